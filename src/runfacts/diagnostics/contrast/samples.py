"""Reads the `calls` records of a step as calls, each with what it was given and what it left."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from runfacts.bundles.records import CallsSampled
from runfacts.bundles.rows import Seen, Sighting

T = TypeVar("T")
Leaves = dict[str, str]

_PLACE = re.compile(r"(.*?):([0-9]{1,9})(?::(.*))?", re.DOTALL)
_EVENT = re.compile(r"(?:>([0-9]{1,6}) (?:([0-9]{1,6})|-)|<([0-9]{1,6}))(?: (.*))?")


@dataclass(eq=False)
class Call:
    file: str
    line: int
    name: str
    # The project's file and line that made it.
    site: tuple[str, int] | None
    given: Leaves
    source: Sighting
    # The sampled call that it was made in.
    parent: "Call | None"
    # Places in the step's order of events. One that raised ends with the last that it called.
    start: int
    end: int
    # What it returned, and the arguments that it changed. None if it was not seen to return.
    left: Leaves | None = None

    @property
    def function(self) -> tuple[str, str]:
        return self.file, self.name

    @property
    def outcome(self) -> Leaves:
        return self.given | (self.left or {})

    def is_within(self, other: "Call") -> bool:
        above = self.parent
        while above and above is not other:
            above = above.parent
        return above is other


def calls_in(records: Iterable[Seen[CallsSampled]]) -> list[Call]:
    """In order of entry. A line that cannot be read is passed over: redaction may have cut it."""
    calls: list[Call] = []
    clock = 0
    for seen in records:
        places = [_PLACE.fullmatch(place) for place in seen.record.places]
        entries: list[Call | None] = []
        unfinished: list[Call] = []
        for line in seen.record.events.split("\n"):
            clock += 1
            event, call = _EVENT.fullmatch(line), None
            if line.startswith(">"):
                function, caller = (_at(places, event and event[n]) for n in (1, 2))
                if event and function and function[3]:
                    site = (caller[1], int(caller[2])) if caller else None
                    parent = _running_at(site, unfinished)
                    place = function[1], int(function[2]), function[3]
                    call = Call(*place, site, _leaves(event[4]), seen, parent, clock, clock)
                    unfinished.append(call)
                    calls.append(call)
                entries.append(call)
            elif event and (call := _at(entries, event[3])) and call.left is None:
                call.left = _leaves(event[4])
                call.end = clock
                unfinished.remove(call)
    for call in reversed(calls):
        if call.parent and call.parent.left is None:
            call.parent.end = max(call.parent.end, call.end)
    return calls


def _at(items: list[T | None], index: str | None) -> T | None:
    return items[int(index)] if index and int(index) < len(items) else None


def _running_at(site: tuple[str, int] | None, unfinished: list[Call]) -> Call | None:
    """The latest call of the function that starts nearest above the line."""
    above = (c for c in unfinished[-50:] if site and c.file == site[0] and c.line <= site[1])
    return max(above, key=lambda call: (call.line, call.start), default=None)


def _leaves(text: str | None) -> Leaves:
    pairs = (leaf.partition("=") for leaf in (text or "").split(" "))
    return {path: scalar for path, _, scalar in pairs if scalar}
