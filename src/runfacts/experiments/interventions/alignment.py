"""Compares two versions of a file function by function, so that a change never cuts one in two."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from runfacts.provenance.syntax.outline import Outline

_HEADER_END = re.compile(rb"(:|\{|=>)\s*+(#.*|//.*)?\s*$")
_PYTHON_IMPORT = re.compile(rb"(from [\w.]+ )?import [\w., ]++\s*$|\s*$")


class Change(NamedTuple):
    """The lines that were replaced, and those that replace them, counted from 0."""

    old: range
    new: range
    # It lies in the decorators or the signature of a function that both versions have.
    in_header: bool = False


class _Block(NamedTuple):
    # A function's name, or the text of a line outside every function.
    key: str | bytes
    lines: range


def changes(
    old: Sequence[bytes], new: Sequence[bytes], outlines: Sequence[Outline]
) -> Iterator[Change]:
    """In order. `outlines` are those of the two versions, or none for a file that is not code.

    New line endings are changes of their own, so that they do not swallow an edit among them.
    """
    bare = ([line.replace(b"\r\n", b"\n") for line in side] for side in (old, new))
    end = Change(range(len(old), len(old)), range(len(new), len(new)))
    old_at = new_at = 0
    for change in (*_edits(next(bare), next(bare), outlines), end):
        if old[old_at : change.old.start] != new[new_at : change.new.start]:
            yield Change(range(old_at, change.old.start), range(new_at, change.new.start))
        if change is not end:
            yield change
        old_at, new_at = change.old.stop, change.new.stop


def _edits(
    old: Sequence[bytes], new: Sequence[bytes], outlines: Sequence[Outline]
) -> Iterator[Change]:
    if not outlines:
        yield from _by_line(old, new, range(len(old)), range(len(new)))
        return
    shared = set.intersection(*({each.name for each in o.functions} for o in outlines))
    before, after = _blocks(old, outlines[0], shared), _blocks(new, outlines[1], shared)
    keys = [block.key for block in before], [block.key for block in after]
    for tag, i, j, start, end in SequenceMatcher(None, *keys, len(after) > 2000).get_opcodes():
        if tag == "equal":
            for was, now in zip(before[i:j], after[start:end], strict=True):
                if isinstance(now.key, str):
                    yield from _in_function(old, new, was.lines, now.lines)
            continue
        removed, added = _span(before, i, j), _span(after, start, end)
        lines = (*(old[n] for n in removed), *(new[n] for n in added))
        if removed and added and all(map(_PYTHON_IMPORT.match, lines)):
            # Apart, so that old code can have its imports back while new code keeps its own.
            yield Change(removed[:0], added)
            yield Change(removed, range(added.stop, added.stop))
        else:
            yield Change(removed, added)


def _blocks(lines: Sequence[bytes], outline: Outline, shared: set[str]) -> list[_Block]:
    """A method of a renamed class goes by its own name alone."""
    starting = {each.line - 1: each for each in reversed(outline.functions[1:])}
    blocks, number = [], 0
    while number < len(lines):
        block = _Block(lines[number], range(number, number + 1))
        if function := starting.get(number):
            name = function.name if function.name in shared else function.name.rpartition(".")[2]
            end = min(max(function.last_line, number + 1), len(lines))
            block = _Block(name, range(number, end))
        blocks.append(block)
        number = block.lines.stop
    return blocks


def _span(blocks: Sequence[_Block], first: int, end: int) -> range:
    start, stop = (blocks[index - 1].lines.stop if index else 0 for index in (first, end))
    return range(start, stop)


def _in_function(
    old: Sequence[bytes], new: Sequence[bytes], was: range, now: range
) -> Iterator[Change]:
    before, after = _header_length(old, was), _header_length(new, now)
    for change in _by_line(old, new, was[:before], now[:after]):
        yield change._replace(in_header=True)
    yield from _by_line(old, new, was[before:], now[after:])


def _header_length(lines: Sequence[bytes], function: range) -> int:
    return next((count for count, n in enumerate(function, 1) if _HEADER_END.search(lines[n])), 0)


def _by_line(
    old: Sequence[bytes], new: Sequence[bytes], was: range, now: range
) -> Iterator[Change]:
    before, after = old[was.start : was.stop], new[now.start : now.stop]
    if before != after:
        matcher = SequenceMatcher(None, before, after, len(after) > 2000)
        for tag, i, j, start, end in matcher.get_opcodes():
            if tag != "equal":
                yield Change(was[i:j], now[start:end])
