"""Reads the `calls` records of a step as calls, each with what it was given and what it left."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from runfacts.bundles.records import CallsSampled
from runfacts.bundles.rows import Seen, Sighting, Step
from runfacts.diagnostics.case import Case
from runfacts.diagnostics.coverage import address_in
from runfacts.diagnostics.paths import is_code, is_test

T = TypeVar("T")
Leaves = dict[str, str]

# More than capture writes. Anyone may send a record.
_MOST_EVENTS, _MOST_LEAVES = 2_000, 300
_MOST_CALLS = 1_000
_ERROR = re.compile(r"(?!self\.|this\.)\w+\.error_type")
_EVENT = re.compile(r"(?:>([0-9]{1,6}) (?:([0-9]{1,6})|-)|[<?]([0-9]{1,6}))(?: (.*))?")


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
    # It may have been under way when sampling stopped, so what it lacks may only be unrecorded.
    is_cut: bool = False

    @property
    def function(self) -> tuple[str, str]:
        return self.file, self.name

    @property
    def outcome(self) -> Leaves:
        return self.given | (self.left or {})

    @property
    def is_unknown(self) -> bool:
        """Whether it returned or raised: its result was not recorded, or could not be read."""
        return self.is_cut if self.left is None else self.left.get("return") == "~"

    @property
    def errors(self) -> list[str]:
        """A leaf for each exception among its arguments, other than the one that it is part of."""
        return [path for path in self.given if _ERROR.fullmatch(path)]

    def name_of(self, path: str) -> str:
        """What a leaf goes by in any call: its last name, or a result by its function's."""
        name = last_name(path) + "[]" * path.endswith("[]")
        return f"{self.name}({name})" if name.startswith("return") else name

    def is_within(self, other: "Call") -> bool:
        above = self.parent
        while above and above is not other:
            above = above.parent
        return above is other


@dataclass(frozen=True)
class Sample:
    """The product's calls in one step, short of its teardown."""

    step: Step
    records: Sequence[Seen[CallsSampled]]

    @cached_property
    def calls(self) -> list[Call]:
        records = (seen for seen in self.records if seen.record.phase != "teardown")
        return [call for call in calls_in(records) if not is_test(call.file)]

    def seconds_since(self, earlier: "Sample") -> float:
        return ((self.step.start_unix_nano or 0) - (earlier.step.start_unix_nano or 0)) / 1e9


def read_samples(case: Case, steps: Iterable[int]) -> dict[str, Sample]:
    """By the name of each step."""
    numbers = list(steps)
    found: dict[int, list[Seen[CallsSampled]]] = {}
    for seen in case.evidence.records(CallsSampled, numbers) if numbers else ():
        found.setdefault(seen.step or 0, []).append(seen)
    return {case.steps[n].name: Sample(case.steps[n], records) for n, records in found.items()}


def last_name(path: str) -> str:
    return path.rpartition(".")[2].partition("[")[0]


def calls_in(records: Iterable[Seen[CallsSampled]]) -> list[Call]:
    """In order of entry. A line that cannot be read is passed over: redaction may have cut it."""
    calls: list[Call] = []
    for number, seen in enumerate(records):
        calls += _read(seen, number * _MOST_EVENTS, room=_MOST_CALLS - len(calls))
    for call in reversed(calls):
        if call.parent and call.parent.left is None:
            call.parent.end = max(call.parent.end, call.end)
    return calls


def _read(seen: Seen[CallsSampled], clock: int, room: int) -> list[Call]:
    places = [address_in(place) for place in seen.record.places]
    lines = seen.record.events.split("\n", _MOST_EVENTS)
    is_cut = seen.record.cut or len(lines) > _MOST_EVENTS
    entries: list[Call | None] = []
    unfinished: list[Call] = []
    for time, line in enumerate(lines[:_MOST_EVENTS], clock + 1):
        event, call = _EVENT.fullmatch(line), None
        if line.startswith(">"):
            if len(entries) >= room:
                is_cut = True
                break
            function, caller = (_at(places, event and event[n]) for n in (1, 2))
            if event and function and function[2]:
                site = caller[:2] if caller else None
                parent = _running_at(site, unfinished)
                place = function[0], function[1], function[2]
                call = Call(*place, site, _leaves(event[4]), seen, parent, time, time)
                unfinished.append(call)
            entries.append(call)
        elif event and (call := _at(entries, event[3])) and call.left is None:
            if line.startswith("?"):
                call.is_cut = True
            else:
                call.left, call.end = _leaves(event[4]), time
                unfinished.remove(call)
    calls = list(filter(None, entries))
    for call in calls if is_cut else ():
        if call.left is None:
            call.is_cut |= call.parent is None or call.parent.is_cut
        else:
            call.is_cut = call.end > calls[-1].start
    return calls


def _at(items: list[T | None], index: str | None) -> T | None:
    return items[int(index)] if index and int(index) < len(items) else None


def _running_at(site: tuple[str, int] | None, unfinished: list[Call]) -> Call | None:
    """The latest call of the function that starts nearest above the line. Of a template, any."""
    if site and not is_code(site[0]):
        return next(reversed(unfinished), None)
    above = (c for c in unfinished[-50:] if site and c.file == site[0] and c.line <= site[1])
    return max(above, key=lambda call: (call.line, call.start), default=None)


def _leaves(text: str | None) -> Leaves:
    pairs = (leaf.partition("=") for leaf in (text or "").split(" ")[:_MOST_LEAVES])
    return {path: scalar for path, _, scalar in pairs if scalar}
