"""Finds the functions that write, commit, query or call out more or less often than they did."""

import re
from collections import Counter
from collections.abc import Iterator

from runfacts.bundles.rows import Span
from runfacts.diagnostics import calls
from runfacts.diagnostics.contrast.activity import Activity
from runfacts.diagnostics.contrast.departures import Departure, Kind
from runfacts.diagnostics.contrast.pairing import Function, Pairing
from runfacts.diagnostics.contrast.samples import Call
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


def last_query_of(call: Call, activity: Activity) -> int | None:
    """When it began. Calls have no times, so a function's queries are dealt out among its calls."""
    root = activity.trace.case.root
    reads = (s for s in activity.trace.spans if _verb(s) == "SELECT")
    frames = ((span, calls.code_frame(span, root)) for span in reads)
    own = (span for span, at in frames if at and (at.file, at.function) == call.function)
    times = sorted(span.start_unix_nano or 0 for span in own)
    alike = [each for each in activity.sample.calls if each.function == call.function]
    dealt = (alike.index(call) + 1) * len(times) // len(alike) if call in alike else 0
    return times[dealt - 1] if dealt else None


def _effects(activity: Activity) -> Counter[tuple[Function, str]]:
    found: Counter[tuple[Function, str]] = Counter()
    for span in activity.trace.spans:
        frame = calls.code_frame(span, activity.trace.case.root)
        if not (frame and frame.function):
            continue
        if verb := _verb(span):
            found[(frame.file, frame.function), verb] += 1
        elif calls.is_outbound(span):
            found[(frame.file, frame.function), f"a {calls.method(span) or 'remote'} call"] += 1
    return found


def _verb(span: Span) -> str | None:
    found = _VERB.match(calls.query(span) or "")
    return found[1].upper() if found else None
