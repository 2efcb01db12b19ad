"""The `[capture]` table. The recorder hands it to each process as JSON in `RUNFACTS_CAPTURE`."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeInt, StringConstraints

from runfacts.capture.integrations import SOURCES
from runfacts.settings import Section, Settings


def _known_source(name: str) -> str:
    if name not in SOURCES:
        choices = get_close_matches(name, SOURCES, n=1) or sorted(SOURCES)
        raise ValueError(f"{name[:80]!r} names no source of evidence. Try {', '.join(choices)}")
    return name


class CaptureSettings(Section):
    # Sources to leave off, by the names in docs/capture.md.
    disable: list[Annotated[str, AfterValidator(_known_source)]] = []
    # Folders that hold the project's code, or do not, whatever was found. Relative to the root.
    include: list[str] = []
    exclude: list[str] = []
    # How many statement spans and changed rows to keep for each phase of a step.
    max_statements: NonNegativeInt = 1000
    max_rows: NonNegativeInt = 1000
    # The application's own origins beyond loopback. Requests to them carry the step's trace.
    origins: list[Annotated[str, StringConstraints(pattern=r"^https?://[^/\s]+/?$")]] = []
    # How many characters of each HTTP body to keep.
    body_limit: Annotated[int, Field(ge=0, le=1 << 20)] = 8192
    # Selectors of the elements that screenshots cover.
    mask: list[str] = []
    # The browser to launch when Playwright's own is not installed.
    chromium: str | None = None


def without_capture_of(settings: Settings, *sources: str) -> Settings:
    capture = settings.section("capture", CaptureSettings)
    table = capture.model_dump() | {"disable": [*capture.disable, *sources]}
    return replace(settings, tables=settings.tables | {"capture": table})
