"""Pairs the sampled calls of a step with those of the same step in an earlier run."""

from collections.abc import Container, Iterator
from functools import cached_property

from runfacts.capture.functions.limits import CALLS_OF_EACH
from runfacts.diagnostics.contrast.samples import Call, Leaves
from runfacts.diagnostics.contrast.scalars import Mismatch, mismatches

Function = tuple[str, str]

# A function with as many calls as capture samples may have had more.
_SAMPLED = CALLS_OF_EACH


class Pairing:
    def __init__(
        self,
        now: list[Call],
        before: list[Call],
        seconds_between: float,
        unsteady: Container[str] = (),
    ) -> None:
        """`unsteady` has the names of leaves that differ between any two runs."""
        self.now, self._before = now, before
        self._seconds, self._unsteady = seconds_between, unsteady
        self._calls, self._earlier = _by_function(self.now), _by_function(self._before)
        self.twins: dict[Call, Call] = {}
        for function, calls in self._calls.items():
            self._pair(calls, list(self._earlier.get(function, ())))

    def given_otherwise(self, call: Call) -> list[Mismatch]:
        found = self._differ(call, call.given, self.twins[call].given)
        return [each for each in found if not each.is_faint]

    def left_otherwise(self, call: Call) -> list[Mismatch]:
        """A faint difference counts only if there was none in the arguments."""
        twin = self.twins[call]
        if any(each.is_cut and each.left is None for each in (call, twin)):
            return []
        is_exact = all(each.only_gains for each in self._differ(call, call.given, twin.given))
        found = self._differ(call, call.outcome, twin.outcome)
        return [each for each in found if is_exact or not each.is_faint]

    def no_longer_made_by(self, call: Call) -> tuple[Call, float] | None:
        """The first call that its twin made, of a function that nothing inside it calls now.

        With it, when it would have come. One that raised before then skipped nothing.
        """
        if call.is_cut:
            return None
        made = self._made.get(call, [])
        ends = {self.twins[each]: each.end for each in made if each in self.twins}
        due = call.start
        for earlier in self._made.get(self.twins[call], ()):
            calls = self._calls.get(earlier.function, [])
            has_moved = len(calls) >= min(len(self._earlier[earlier.function]), _SAMPLED)
            if not (has_moved or any(each.is_within(call) for each in calls)):
                went_on = call.left is not None or any(each.start > due for each in made)
                return (earlier, due + 0.75) if went_on else None
            due = max(due, ends.get(earlier, due))
        return None

    def made_more_often_by(self, call: Call) -> Call | None:
        """A call that its twin made too, but fewer times."""
        if self.twins[call].is_cut:
            return None
        now, then = (_by_function(self._made.get(each, [])) for each in (call, self.twins[call]))
        more = (f for f in then if len(then[f]) < len(now.get(f, ())))
        return next((now[f][0] for f in more if len(self._earlier[f]) < _SAMPLED), None)

    def called_as_before(self, function: Function) -> Call | None:
        """Its first call, if it had as many, with the same arguments, and each returned."""
        calls = self._calls.get(function, [])
        is_whole = 0 < len(calls) == len(self._earlier.get(function, ())) < _SAMPLED
        return calls[0] if is_whole and all(map(self._began_and_ended_alike, calls)) else None

    def as_before(self) -> Iterator[tuple[Call, bool]]:
        """The first call of each function whose calls all ended as before, and if they show how."""
        for function, calls in self._calls.items():
            if self.called_as_before(function) and not any(map(self._did_otherwise, calls)):
                yield calls[0], all(map(self._is_telling, calls))

    def _began_and_ended_alike(self, call: Call) -> bool:
        twin = self.twins.get(call)
        is_whole = all(each and each.left is not None and not each.is_cut for each in (call, twin))
        return is_whole and not self.given_otherwise(call)

    def _did_otherwise(self, call: Call) -> bool:
        calls = self.no_longer_made_by(call) or self.made_more_often_by(call)
        return bool(calls or self.left_otherwise(call))

    def _is_telling(self, call: Call) -> bool:
        alike = (call.left or {}).items() & (self.twins[call].left or {}).items()
        return any(scalar not in ("None", "undefined", "~") for _, scalar in alike)

    @cached_property
    def _made(self) -> dict[Call | None, list[Call]]:
        made: dict[Call | None, list[Call]] = {}
        for call in (*self._before, *self.now):
            made.setdefault(call.parent, []).append(call)
        return made

    def _pair(self, calls: list[Call], earlier: list[Call]) -> None:
        """Alike arguments pair first, as an edit may add a call or take one away."""
        places = {call: place for each in (calls, earlier) for place, call in enumerate(each)}
        is_whole = max(len(calls), len(earlier)) < _SAMPLED
        for exactly in (True, False):
            for call in (call for call in calls if call not in self.twins):
                for other in sorted(earlier, key=lambda e: abs(places[e] - places[call]))[
                    :_SAMPLED
                ]:
                    if exactly:
                        fits = all(
                            m.only_gains for m in self._differ(call, call.given, other.given)
                        )
                    else:
                        is_in_step = is_whole or places[other] == places[call]
                        fits = is_in_step and self._have_one_caller(call, other)
                    if fits:
                        self.twins[call] = other
                        earlier.remove(other)
                        break

    def _have_one_caller(self, call: Call, earlier: Call) -> bool:
        """A caller that only one of the runs has may be the other's, split off or renamed."""
        now, then = call.parent, earlier.parent
        if now is None or then is None or now.function == then.function:
            return True
        return now.function not in self._earlier or then.function not in self._calls

    def _differ(self, call: Call, now: Leaves, before: Leaves) -> list[Mismatch]:
        found = [] if now == before else mismatches(now, before, self._seconds)
        return [each for each in found if call.name_of(each.path) not in self._unsteady]


def _by_function(calls: list[Call]) -> dict[Function, list[Call]]:
    found: dict[Function, list[Call]] = {}
    for call in calls:
        found.setdefault(call.function, []).append(call)
    return found
