"""Says how a failing step differs from its last pass, and which invariants it broke."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from runfacts.bundles.records import Delta, HttpExchange
from runfacts.bundles.rows import Sighting, Span
from runfacts.diagnostics import calls
from runfacts.diagnostics.contrast.activity import Activity, answer_shape, endpoint
from runfacts.diagnostics.contrast.contrast import Contrast
from runfacts.diagnostics.contrast.invariants import broken_invariants
from runfacts.diagnostics.diagnostic import Comparison, Difference, DifferenceKind
from runfacts.diagnostics.wording import counted, listed

_MOST_OF_A_KIND = 3
_MUCH_SLOWER, _NOTICEABLE_NANOSECONDS = 3, 200_000_000


def comparison(contrast: Contrast, changed_code: Sequence[str]) -> Comparison | None:
    """One difference of each kind comes before the second of any."""
    now, before = contrast.now, contrast.before
    kinds: list[Iterable[Difference]] = [
        _weightiest_call(contrast),
        _first_value(contrast),
        _first_divergence(now, before) if before else (),
        (_said("world", f"{drift}.") for drift in contrast.drift),
        [_said("world", f"The code of {listed(changed_code)} changed.")] if changed_code else (),
        (
            _said("invariant", broken.statement, broken.request, broken.support)
            for broken in broken_invariants(contrast)
        ),
    ]
    if before:
        kinds += [
            [*_counts(contrast, before, "state", "write"), *_columns(now, before)],
            _answers(now, before),
            _counts(contrast, before, "log", "log"),
            _counts(contrast, before, "call", "call", "query"),
            _functions(now, before),
            (_said("latency", statement, span) for span, statement in slower(now, before)),
        ]
    rounds = zip_longest(*(islice(each, _MOST_OF_A_KIND) for each in kinds))
    found = [difference for each in rounds for difference in each if difference]
    against = contrast.earlier.run if contrast.earlier else None
    return Comparison(against=against, differences=found) if against or found else None


def changed_fields(now: HttpExchange, before: HttpExchange) -> list[str]:
    """How the shape of an answer differs. What a null or an empty list would hold is unknown."""
    new, old = answer_shape(now), answer_shape(before)
    if new is None or old is None or now.status != before.status:
        return []
    gone = [
        f"`{path}` is gone" if path not in new else f"`{path}` is {new[path]}, not {kind}"
        for path, kind in old.items()
        if new.get(path) != kind and kind != "null" and _has_parent(path, new)
    ]
    return gone + [f"`{path}` is new" for path in new if path not in old and _has_parent(path, old)]


def slower(now: Activity, before: Activity) -> Iterator[tuple[Span, str]]:
    """Where the step spent much more time than before, most first."""
    (spent, spans), (spent_before, _) = _own_times(now), _own_times(before)
    for name, gain in (spent - spent_before).most_common():
        if gain >= _NOTICEABLE_NANOSECONDS and spent[name] >= _MUCH_SLOWER * spent_before[name]:
            after, earlier = spent[name] // 1_000_000, spent_before[name] // 1_000_000
            yield spans[name], f"{name} took {after:,} ms, against {earlier:,} ms."


def _own_times(activity: Activity) -> tuple[Counter[str], dict[str, Span]]:
    """A caller's time that its callee does not account for is the gap between them."""
    spans = activity.trace.spans
    below: Counter[str | None] = Counter()
    for span in spans:
        below[span.parent_span_id] += calls.duration(span)
    spent: Counter[str] = Counter()
    examples = {}
    for span in spans:
        is_gap = calls.is_outbound(span) and span.span_id in below
        name = (
            f"{'The way to and from' if is_gap else 'The own work of'} {calls.stable_label(span)}"
        )
        spent[name] += max(0, calls.duration(span) - below[span.span_id])
        examples[name] = span
    return spent, examples


def _has_parent(path: str, shape: dict[str, str]) -> bool:
    parent = path.rpartition(".")[0]
    return not path.endswith("[]") and (not parent or shape.get(parent) == "an object")


def _said(
    kind: DifferenceKind, statement: str, source: Sighting | None = None, support: int | None = None
) -> Difference:
    evidence = [source.citation] if source else []
    return Difference(kind=kind, statement=statement, evidence=evidence, support=support)


def _first_value(contrast: Contrast) -> Iterator[Difference]:
    if wrong := contrast.wrong_value:
        yield _said("value", f"The first value to differ: {wrong}.", wrong.document.source)


def _weightiest_call(contrast: Contrast) -> Iterator[Difference]:
    sure = {each: weight for each, weight in contrast.departures.items() if not each.is_doubtful}
    if first := max(sure, key=sure.__getitem__, default=None):
        yield _said("result", f"A call differs: {first}.", first.call.source)


def _first_divergence(now: Activity, before: Activity) -> Iterator[Difference]:
    # Rows are seen when their transaction ends or later, so their place in the order is not kept.
    chains = ([event for event in each.events if event.kind != "write"] for each in (now, before))
    last = "At the start"
    for new, old in zip_longest(*chains):
        if not (new and old and new.name == old.name):
            came, due = (f"`{event.name}`" if event else "nothing more" for event in (new, old))
            statement = f"{last} came {came}, in place of {due}."
            yield _said("first_divergence", statement, new.source if new else None)
            return
        last = f"After `{new.name}`"


def _counts(
    contrast: Contrast, before: Activity, kind: DifferenceKind, *event_kinds: str
) -> Iterator[Difference]:
    was, now = contrast.counts
    events = {e.name: e for e in (*before.events, *contrast.now.events) if e.kind in event_kinds}
    for name in sorted(events, key=lambda name: was[name] - now[name]):
        source = events[name].source if now[name] else None
        if not (was[name] and now[name]):
            times = f", {count:,} times" if (count := now[name] or was[name]) > 1 else ""
            yield _said(kind, f"{'New' if now[name] else 'Vanished'}: `{name}`{times}.", source)
        elif was[name] != now[name]:
            statement = f"`{name}` came {counted(now[name], 'time')}, against {was[name]}."
            yield _said(kind, statement, source)


def _columns(now: Activity, before: Activity) -> Iterator[Difference]:
    def written(delta: Delta) -> set[str]:
        old, new = (side if isinstance(side, dict) else {} for side in (delta.before, delta.after))
        return {column for column, value in new.items() if value != old.get(column)}

    then: dict[tuple[str, str], set[str]] = {}
    for seen in before.deltas:
        key = (seen.record.operation, seen.record.entity)
        then[key] = then.get(key, set()) | written(seen.record)
    for (operation, entity), columns in then.items():
        same = [
            s for s in now.deltas if (s.record.operation, s.record.entity) == (operation, entity)
        ]
        if same and (unset := columns.difference(*(written(seen.record) for seen in same))):
            statement = f"The {operation} of {entity} no longer sets {listed(sorted(unset))}."
            yield _said("state", statement, same[0])


def _answers(now: Activity, before: Activity) -> Iterator[Difference]:
    earlier = {(endpoint(s.record), s.record.status): s.record for s in before.of(HttpExchange)}
    latest = {(endpoint(s.record), s.record.status): s for s in now.of(HttpExchange)}
    for key, seen in latest.items():
        if key in earlier and (fields := changed_fields(seen.record, earlier[key])):
            yield _said("answer", f"In the answer to {key[0]}, {listed(fields)}.", seen)


def _functions(now: Activity, before: Activity) -> Iterator[Difference]:
    for words, one, other in (("Newly ran", now, before), ("No longer ran", before, now)):
        known = set(other.functions)
        if known and (names := [each[1] for each in one.functions if each not in known]):
            yield _said("functions", f"{words}: {listed(names)}.")
