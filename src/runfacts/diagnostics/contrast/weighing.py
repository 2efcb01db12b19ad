"""How much each difference in the sampled calls says about the failure."""

import re
from decimal import Decimal, InvalidOperation

from runfacts.capture.functions.leaves import leaves
from runfacts.diagnostics.causes import Failure
from runfacts.diagnostics.contrast.background import Background
from runfacts.diagnostics.contrast.departures import Departure
from runfacts.diagnostics.contrast.scalars import is_small

# A difference may be harmless, so the later ones count too, each less than the one before.
_MOST_DEPARTURES, _DECAY = 6, 0.25
_ALSO_IN_PASSING_STEPS, _DOUBTFUL = 0.55, 0.7
_BEFORE_THE_ONE_SHOWN, _AFTER_THE_ONE_SHOWN = 0.9, 0.6
_LONGEST_SIDE = 2_000
_VALUE = re.compile(
    r"""(["'])(.*?)\1|-?\d+(?:\.\d+)?|\b(?:None|null|undefined|[Tt]rue|[Ff]alse)\b"""
)


def weighed(
    departures: list[Departure], background: Background, failure: Failure
) -> dict[Departure, float]:
    """The first few that are unlike, in order of time, each with a weight from 0 to 1."""
    weights, rest = {}, 1.0
    unlike = {frozenset(each.marks): each for each in reversed(departures)}.values()
    first = [each for each in departures if each in unlike][:_MOST_DEPARTURES]
    comparisons = filter(None, (thrown.comparison for thrown in failure.thrown))
    checks = [(_scalars(left), _scalars(right)) for left, _, right in comparisons]
    showing = {frozenset(each.marks) for each in departures if _reaches_a_check(each, checks)}
    shown = [each for each in first if each.marks in showing]
    for departure in first:
        share = _ALSO_IN_PASSING_STEPS if background.shows(departure) else 1
        share *= _DOUBTFUL if departure.is_doubtful or departure.is_ambient(background.marks) else 1
        share *= _DOUBTFUL if departure.kind == "queried" else 1
        if shown:
            # An earlier one may have led to it by a way that no call shows.
            is_earlier = departure.time < shown[0].time
            other = _BEFORE_THE_ONE_SHOWN if is_earlier else _AFTER_THE_ONE_SHOWN
            share = (1 + share) / 2 if departure in shown else share * other
        weights[departure] = rest * share
        rest *= 1 - _DECAY * share**2
    return weights


def _reaches_a_check(departure: Departure, checks: list[tuple[set[object], set[object]]]) -> bool:
    """One side of a failed comparison has a value as it now is, and the other as it was."""
    for one, other in checks:
        is_simple = len(one) == len(other) == 1
        for values in (v for v in departure.spread if is_simple or not is_small(v)):
            now, before = map(_plain, values)
            if (now in one - other and before in other) or (now in other - one and before in one):
                return True
    return False


def _scalars(side: str) -> set[object]:
    """As capture would have written each. A text that holds a number counts as both."""
    found: set[object] = set()
    for value in _VALUE.finditer(side[:_LONGEST_SIDE]):
        if value[1]:
            found.add(leaves("", value[2])[0].removeprefix("="))
        found.add(_plain(value[2] if value[1] else value[0]))
    return found


def _plain(scalar: str) -> object:
    try:
        return number if (number := Decimal(scalar)).is_finite() else scalar
    except InvalidOperation:
        return scalar
