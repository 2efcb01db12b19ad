"""The first value that a failing step wrote, sent or answered otherwise than when it passed."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import orjson

from runfacts.bundles.records import Delta, HttpExchange, HttpMessage
from runfacts.bundles.rows import Sighting, Span
from runfacts.diagnostics import calls
from runfacts.diagnostics.contrast.activity import Activity, endpoint, whole_json
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.wording import route_template, shortened

_MOST_FIELDS = 200
_DAY_NANOSECONDS = 86_400 * 10**9
# What differs between any two runs: identifiers, clocks and durations.
_UNSTEADY_NAME = re.compile(
    r"(^|_)(id|pk|pid|port|ms|at|time|timestamp|elapsed|duration|seconds|took|nonce|seed)$"
    r"|[a-z](Id|At|Ms|Time)$"
)
_STEADY_TEXT = re.compile(r"[^\W\d]{0,20}([ -][^\W\d]{1,20}){0,5}|-?\d{1,5}(\.\d{1,4})?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Document:
    """A row or a body. `name` says which, in words that do not differ from run to run."""

    name: str
    fields: dict[str, object]
    source: Sighting
    span: Span
    time: int
    # Whether the test supplied it, and not the product.
    is_input: bool
    is_row: bool = False


@dataclass(frozen=True)
class WrongValue:
    document: Document
    field: str
    before: object

    @property
    def short_name(self) -> str:
        return _last_name(self.field)

    def __str__(self) -> str:
        now, then = (
            shortened(orjson.dumps(value).decode(), 40)
            for value in (self.document.fields[self.field], self.before)
        )
        return f"`{self.field}` in {self.document.name} is {now}, and was {then}"


def first_wrong_value(now: Activity, before: Activity) -> WrongValue | None:
    """None too when the test's own input differs first, as with generated data."""
    first = next((wrong for _, wrong in _compared(now, before) if wrong), None)
    return first if first and not first.document.is_input else None


def first_other_row(now: Activity, before: Activity) -> int | None:
    """When the step first wrote a row that it had not written, or one with another value."""
    rows = (each for each, _ in _compared(now, before) if each.is_row)
    return next((row.time for row in rows), None)


def _compared(now: Activity, before: Activity) -> Iterator[tuple[Document, WrongValue | None]]:
    """The documents that are new, and those that differ, each with its first wrong value."""
    earlier = dict(_numbered(before))
    days = {(each.step.start_unix_nano or 0) // _DAY_NANOSECONDS for each in (now, before)}
    for key, document in _numbered(now):
        if key not in earlier:
            yield document, None
            continue
        for field, value in document.fields.items():
            pair = value, earlier[key].fields.get(field, value)
            if pair[0] != pair[1] and _is_steady(field, pair, same_day=len(days) == 1):
                yield document, WrongValue(document, field, pair[1])
                break


def _numbered(activity: Activity) -> Iterator[tuple[tuple[str, int], Document]]:
    counts: Counter[str] = Counter()
    for document in sorted(_documents(activity), key=lambda each: each.time):
        counts[document.name] += 1
        yield (document.name, counts[document.name]), document


def _documents(activity: Activity) -> Iterator[Document]:
    trace = activity.trace
    for row in activity.of(Delta):
        delta, span = row.record, trace.span(row.record.span_id)
        if span and delta.phase in (None, "setup", "call"):
            frame = calls.code_frame(span, trace.case.root)
            name = f"the {delta.operation} of {route_template(delta.entity)}"
            time = min(filter(None, [span.end_unix_nano, delta.time_unix_nano]), default=0)
            is_input = bool(frame and is_test(frame.file))
            yield Document(name, _flat(delta.after), row, span, time, is_input, is_row=True)
    outbound = {id(seen) for seen in activity.outbound}
    for seen in activity.of(HttpExchange):
        exchange, span = seen.record, trace.span(seen.record.span_id)
        is_outbound = id(seen) in outbound
        if span and (is_outbound or span.kind == "server"):
            sent, answered = _body(exchange.request), _body(exchange.response)
            route = endpoint(exchange)
            from_test = not is_outbound and not trace.request(trace.span(span.parent_span_id))
            start, end = span.start_unix_nano or 0, span.end_unix_nano or 0
            yield Document(f"the request {route}", sent, seen, span, start, from_test)
            yield Document(f"the answer to {route}", answered, seen, span, end, False)


def _body(message: HttpMessage | None) -> dict[str, object]:
    return next(map(_flat, whole_json(message)), {})


def _flat(value: object) -> dict[str, object]:
    return dict(islice(_leaves(value, "", 4), _MOST_FIELDS))


def _leaves(value: object, path: str, depth: int) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if depth:
                yield from _leaves(item, f"{path}.{key}" if path else str(key), depth - 1)
    elif path:
        yield path, value


def _last_name(field: str) -> str:
    return next((part for part in reversed(field.split(".")) if not part.isdigit()), "")


def _is_steady(field: str, values: tuple[object, ...], *, same_day: bool) -> bool:
    """Whether two healthy runs would be expected to agree on it."""

    def is_plain(value: object) -> bool:
        if isinstance(value, str):
            return bool(_STEADY_TEXT.fullmatch(value) or (same_day and _DATE.fullmatch(value)))
        return not isinstance(value, int | float) or abs(value) < 10**9

    return not _UNSTEADY_NAME.search(_last_name(field)) and all(map(is_plain, values))
