"""What differs between two runs in steps that passed both times, and so explains little."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from runfacts.diagnostics.contrast.departures import Departure, Mark, every_departure
from runfacts.diagnostics.contrast.pairing import Pairing
from runfacts.diagnostics.contrast.samples import Sample

# A text or an id that never agreed, over this many pairs of values, is made afresh for each run.
_VARIED = 3
_ID = re.compile(r"(^|_)(id|pk|number|key)\b|[a-z](Id|Number|Key)\b")


@dataclass(frozen=True)
class Background:
    unsteady: frozenset[str]
    marks: frozenset[Mark]

    @classmethod
    def of(cls, now: Mapping[str, Sample], before: Mapping[str, Sample]) -> "Background":
        pairings = [
            Pairing(sample.calls, before[name].calls, sample.seconds_since(before[name]))
            for name, sample in now.items()
            if name in before
        ]
        # The second pass finds what lies behind the texts that the first found to be common.
        return cls(_unsteady(pairings), _marks(pairings, _marks(pairings, frozenset())))

    def shows(self, departure: Departure) -> bool:
        return departure.marks <= self.marks


def _marks(pairings: list[Pairing], common: frozenset[Mark]) -> frozenset[Mark]:
    found = (each for pairing in pairings for each in every_departure(pairing, common))
    return frozenset(mark for each in found for mark in each.marks)


def _unsteady(pairings: list[Pairing]) -> frozenset[str]:
    values: dict[str, set[tuple[str, str]]] = {}
    for call, twin in (pair for pairing in pairings for pair in pairing.twins.items()):
        earlier = twin.outcome
        for path, scalar in call.outcome.items():
            if path in earlier:
                values.setdefault(call.name_of(path), set()).add((scalar, earlier[path]))
    return frozenset(name for name, pairs in values.items() if _is_made_afresh(name, pairs))


def _is_made_afresh(name: str, pairs: set[tuple[str, str]]) -> bool:
    is_text = all(now.startswith("#") for now, _ in pairs)
    # The digests of two texts agree by chance once in 256 times.
    may_agree = max(len(pairs) // 10, is_text and len(pairs) > _VARIED)
    is_varied = len(pairs) >= _VARIED and sum(now == before for now, before in pairs) <= may_agree
    return is_varied and bool(is_text or _ID.search(name))
