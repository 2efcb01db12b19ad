"""Pairs a failing step's calls with those of its last pass, and finds where they part."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from runfacts.diagnostics.contrast.samples import Call, Leaves
from runfacts.diagnostics.contrast.scalars import Mismatch, mismatches

# Capture samples this many calls of a function, so one with as many may have had more.
_SAMPLED = 8
_MOST_CALLS = 1_000


@dataclass(frozen=True)
class Departure:
    """A call that was given something else, or that did something else with the same."""

    kind: Literal["given", "left", "raised", "returned"]
    call: Call
    mismatches: tuple[Mismatch, ...] = ()

    @property
    def time(self) -> float:
        return self.call.start if self.kind == "given" else self.call.end + 0.5

    @property
    def maker(self) -> Call | None:
        """The call in which the difference arose."""
        return self.call.parent if self.kind == "given" else self.call

    def __str__(self) -> str:
        name = self.call.name
        if not self.mismatches:
            other = "returned" if self.kind == "raised" else "raised"
            return f"{name} {self.kind}, where with the same arguments it {other}"
        first = self.mismatches[0]
        path, subject = first.path.removesuffix("[]"), f"{name} was given"
        if self.kind == "left":
            is_returned = path == "return" or path.startswith(("return.", "return["))
            subject = f"with the same arguments, {name} {'returned' if is_returned else 'left'}"
            path = path.removeprefix("return").lstrip(".") if is_returned else path
        if first.now.startswith("#") and first.before.startswith("#"):
            return f"{subject} another text{f' in `{path}`' if path else ''}"
        now, before = ("a text" if s.startswith("#") else s for s in (first.now, first.before))
        what = f"`{path}` " if path else ""
        length = "of length " if first.path.endswith("[]") else "as " if path else ""
        return f"{subject} {what}{length}{now}, not {before}"


class Pairing:
    def __init__(self, now: list[Call], before: list[Call], seconds_between: float) -> None:
        self.now = now[:_MOST_CALLS]
        self._before = _by_function(before[:_MOST_CALLS])
        self._seconds = seconds_between
        # The earlier call of each, and how their arguments differ.
        self._pairs: dict[Call, tuple[Call, list[Mismatch]]] = {}
        for function, calls in _by_function(self.now).items():
            self._pair(calls, list(self._before.get(function, ())))

    @cached_property
    def departures(self) -> list[Departure]:
        """In order of time, without those that only carry an earlier one further."""
        found: list[Departure] = []
        known: set[tuple[str, str]] = set()
        every = (each for call in self._pairs if (each := self._departure(call)))
        for each in sorted(every, key=lambda each: (each.time, -each.call.start)):
            values = {(mismatch.now, mismatch.before) for mismatch in each.mismatches}
            if not (values & known or any(_follows(each, earlier) for earlier in found)):
                found.append(each)
            known |= values
        return found

    def did_as_before(self) -> Iterator[tuple[Call, bool]]:
        """The first call of each function whose calls all ended as before, and if they said how."""
        for function, calls in _by_function(self.now).items():
            is_whole = len(calls) == len(self._before.get(function, ())) < _SAMPLED
            if is_whole and all(c in self._pairs and not self._departure(c) for c in calls):
                yield calls[0], all(_is_telling(c, self._pairs[c][0]) for c in calls)

    def _pair(self, calls: list[Call], earlier: list[Call]) -> None:
        """Alike arguments pair first, as an edit may add a call or take one away."""
        places = {call: place for each in (calls, earlier) for place, call in enumerate(each)}
        is_whole = max(len(calls), len(earlier)) < _SAMPLED
        spare = []
        for call in calls:
            nearest = sorted(earlier, key=lambda other: abs(places[other] - places[call]))
            twin = next((e for e in nearest if not self._differ(call.given, e.given)), None)
            if twin:
                self._pairs[call] = twin, []
                earlier.remove(twin)
            else:
                spare.append(call)
        for call in spare:
            alike = (e for e in earlier if is_whole or places[e] == places[call])
            if twin := min(alike, key=lambda e: abs(places[e] - places[call]), default=None):
                self._pairs[call] = twin, self._differ(call.given, twin.given)
                earlier.remove(twin)

    def _departure(self, call: Call) -> Departure | None:
        twin, given = self._pairs[call]
        if given:
            return Departure("given", call, tuple(given))
        if (call.left is None) != (twin.left is None):
            return Departure("raised" if call.left is None else "returned", call)
        left = self._differ(call.outcome, twin.outcome)
        return Departure("left", call, tuple(left)) if left else None

    def _differ(self, now: Leaves, before: Leaves) -> list[Mismatch]:
        return [] if now == before else mismatches(now, before, self._seconds)


def _follows(later: Departure, earlier: Departure) -> bool:
    """Whether it arose in a call that had been handed the earlier difference."""
    maker = later.maker
    if maker is None:
        return False
    was_given = earlier.kind == "given" and (maker is earlier.call or maker.is_within(earlier.call))
    return was_given or earlier.call.is_within(maker)


def _is_telling(call: Call, twin: Call) -> bool:
    shared = (call.left or {}).keys() & (twin.left or {}).keys()
    return any(call.outcome[path] not in ("None", "undefined", "~") for path in shared)


def _by_function(calls: list[Call]) -> dict[tuple[str, str], list[Call]]:
    found: dict[tuple[str, str], list[Call]] = {}
    for call in calls:
        found.setdefault(call.function, []).append(call)
    return found
