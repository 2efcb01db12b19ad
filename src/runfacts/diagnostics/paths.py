"""Tells a project's own code from its tests and from libraries, by path."""

import re

from runfacts.capture.suite_paths import is_test as is_test

_LIBRARY = re.compile(
    r"(^|/)(site-packages|dist-packages|node_modules)/|/lib/python\d[\d.]*/|^(<|node:|internal/)"
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?)$")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|\w+://")


def is_code(file: str) -> bool:
    """Whether it is in a language whose functions are captured."""
    return bool(_CODE.search(file))


def placed(file: str, root: str | None) -> tuple[str, bool]:
    """The path relative to the root where it can be, and whether it is the project's own.

    With no root, as in imported telemetry, whatever does not look like a library is taken as own.
    """
    file = file.removeprefix("file://").replace("\\", "/").removeprefix("./")
    if root:
        file = file.removeprefix(root.rstrip("/") + "/")
    outside = bool(root and _ABSOLUTE.match(file))
    return file, not (outside or _LIBRARY.search(file))
