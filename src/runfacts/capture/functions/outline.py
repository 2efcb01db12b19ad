"""What starts on each line of a source file, for code that has no markers in it."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from runfacts.capture.functions.cache import cached
from runfacts.capture.layout import read_bytes


class Outline(NamedTuple):
    # The qualified name of the function that starts on a line.
    functions: dict[int, str]
    # Any line of a branch's first statement may be the first to run. Each gives the first line.
    blocks: dict[int, int]
    # The first lines of the handlers that do not raise again.
    handlers: set[int]


@cache
def outline_of(filename: str) -> Outline:
    if not filename.endswith(".py"):
        return Outline({}, {}, set())
    source = read_bytes(filename)
    return Outline(*cached(filename, "outline", source, lambda: tuple(_outline(source))))


def _outline(source: bytes) -> Outline:
    from runfacts.capture.functions import syntax

    outline = Outline({}, {}, set())
    for site in syntax.sites(syntax.parsed(source)):
        if site.kind == "function":
            outline.functions[site.line] = site.name
        elif site.kind == "handler":
            outline.handlers.add(site.line)
        else:
            statement = site.body[site.offset]
            inner = getattr(statement, "body", None) or getattr(statement, "cases", None)
            last = getattr(inner[0], "pattern", inner[0]).lineno - 1 if inner else None
            lines = range(site.line, max(site.line, last or statement.end_lineno or 0) + 1)
            outline.blocks.update(dict.fromkeys(lines, site.line))
    return outline
