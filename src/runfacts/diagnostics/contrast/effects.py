"""Finds the functions that write, commit, query or call out more or less often than they did."""

import re
from collections import Counter
from collections.abc import Iterator

from runfacts.diagnostics import calls
from runfacts.diagnostics.contrast.activity import Activity
from runfacts.diagnostics.contrast.departures import Departure, Kind
from runfacts.diagnostics.contrast.pairing import Function, Pairing
from runfacts.diagnostics.wording import counted

_VERB = re.compile(r"\s*(COMMIT|INSERT|UPDATE|DELETE|SELECT)\b", re.IGNORECASE)


def other_effects(pairing: Pairing, now: Activity, before: Activity) -> Iterator[Departure]:
    """Only of functions that were called as before. An effect that moved elsewhere is no change."""
    made, made_before = _effects(now), _effects(before)
    gained, lost = made - made_before, made_before - made
    for own, others in ((gained, lost), (lost, gained)):
        moved = {effect for _, effect in others}
        for function, effect in own:
            first = pairing.called_as_before(function)
            if first and (effect not in moved or effect == "SELECT"):
                count, then = made[function, effect], made_before[function, effect]
                said = f"made {effect} {counted(count, 'time')}, not {then}"
                kind: Kind = "queried" if effect == "SELECT" else "acted"
                yield Departure(kind, first, first.end + 0.5, deed=said)


def _effects(activity: Activity) -> Counter[tuple[Function, str]]:
    found: Counter[tuple[Function, str]] = Counter()
    for span in activity.trace.spans:
        frame, statement = calls.code_frame(span, activity.trace.case.root), calls.query(span) or ""
        if not (frame and frame.function):
            continue
        if verb := _VERB.match(statement):
            found[(frame.file, frame.function), verb[1].upper()] += 1
        elif calls.is_outbound(span):
            found[(frame.file, frame.function), f"a {calls.method(span) or 'remote'} call"] += 1
    return found
