"""Finds the project and reads its settings. Each part declares the section that it uses."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from runfacts.problems import Problem

STORE_VARIABLE = "RUNFACTS_STORE"
_ROOT_MARKERS = (
    "runfacts.toml",
    ".runfacts",
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "package.json",
    "manage.py",
    ".git",
)


class Section(BaseModel):
    """One table of the settings file. A misspelt key is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


S = TypeVar("S", bound=Section)
T = TypeVar("T")


@dataclass(frozen=True)
class Settings:
    root: Path
    file: Path | None = None
    tables: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def discover(cls, start: Path | None = None) -> "Settings":
        root = project_root(start or Path.cwd())
        return cls.of_files(root, lambda name: _read(root / name))

    @classmethod
    def of_files(cls, root: Path, read: Callable[[str], bytes | None]) -> "Settings":
        """`read` gives the content of a file in the root, which need not be what is on disk."""
        own, shared = root / "runfacts.toml", root / "pyproject.toml"
        if (content := read(own.name)) is not None:
            return cls(root, own, _parsed(own, content))
        # Someone else's file must not stop us unless it speaks of us.
        if b"tool.runfacts" in (content := read(shared.name) or b"").replace(b"\0", b""):
            tool = _parsed(shared, content).get("tool", {})
            if not isinstance(tool, dict) or not isinstance(tool.get("runfacts", {}), dict):
                raise Problem("SETTINGS_INVALID", f"{shared}: [tool.runfacts] must be one table.")
            return cls(root, shared, tool.get("runfacts", {}))
        return cls(root)

    def section(self, name: str, model: type[S]) -> S:
        shape: TypeAdapter[S] = _adapter(model)
        return self._validated(name, shape)

    def named_sections(self, name: str, model: type[S]) -> dict[str, S]:
        """The tables `[name.first]`, `[name.second]` and so on."""
        return self._validated(name, TypeAdapter(dict[str, model]))  # type: ignore[valid-type]

    def _validated(self, name: str, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_python(self.tables.get(name, {}))
        except ValidationError as error:
            raise Problem(
                "SETTINGS_INVALID", f"{self.file}, table [{name}]: {describe_invalid(error)}."
            ) from error

    def store_path(self, chosen: Path | None = None) -> Path:
        return Path(chosen or os.environ.get(STORE_VARIABLE) or self.root / ".runfacts").resolve()


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    """Building one takes a millisecond, and a server reads a section for every request."""
    return TypeAdapter(shape)


def server_url(chosen: Path | None = None) -> str | None:
    """The store that was named, if it is a server. A `Path` keeps one slash of a URL's two."""
    named = str(chosen or os.environ.get(STORE_VARIABLE, ""))
    found = re.fullmatch(r"(https?):/+(.*?)/*", named, re.IGNORECASE | re.DOTALL)
    return f"{found[1].lower()}://{found[2]}" if found else None


def project_root(start: Path) -> Path:
    """The nearest folder at or above `start` that looks like a project, else `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if any((folder / marker).exists() for marker in _ROOT_MARKERS):
            return folder
    return start


def describe_invalid(error: ValidationError, limit: int = 3) -> str:
    """Names the offending fields without echoing their values, which may be secret."""
    faults = [
        f"{'.'.join(map(str, fault['loc'])) or 'the value'}: {fault['msg']}"
        for fault in error.errors(include_input=False)[:limit]
    ]
    more = error.error_count() - len(faults)
    return "; ".join(faults) + (f"; and {more} more" if more else "")


def decoded(data: bytes) -> str:
    """A text file as editors save it: UTF-8, or UTF-16 with its byte-order mark."""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError as error:
        raise Problem("SETTINGS_INVALID", f"Cannot read {path} as TOML: {error}.") from error


def _parsed(path: Path, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decoded(content))
    except (ValueError, RecursionError) as error:
        raise Problem("SETTINGS_INVALID", f"Cannot read {path} as TOML: {error}.") from error
