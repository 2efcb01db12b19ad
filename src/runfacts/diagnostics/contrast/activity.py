"""Everything that one step did, in terms that can be compared with another step's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import orjson

from runfacts.bundles.records import (
    AccessibilityTree,
    BaseRecord,
    BrowserAction,
    CallsSampled,
    ConsoleMessage,
    Delta,
    ExceptionRecord,
    FunctionsRun,
    HttpExchange,
    HttpMessage,
)
from runfacts.bundles.rows import Log, Seen, Sighting, Span, Step
from runfacts.diagnostics import calls
from runfacts.diagnostics.case import Bundle, Case
from runfacts.diagnostics.contrast.samples import Sample
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.wording import route_template, template

R = TypeVar("R", bound=BaseRecord)
EventKind = Literal["request", "call", "query", "write", "log"]

_MOST_ROWS = 2_000
_FIRST_ROWS = f"QUALIFY row_number() OVER (PARTITION BY step ORDER BY position) <= {_MOST_ROWS}"
_MODELS: dict[str, type[BaseRecord]] = {
    model.model_fields["kind"].default: model
    for model in (
        AccessibilityTree, BrowserAction, CallsSampled, ConsoleMessage, Delta, ExceptionRecord,
        FunctionsRun, HttpExchange,
    )
}  # fmt: skip
_RECORDS = """
    SELECT step, witness, basis, citation, kind, body FROM records
    WHERE run = ? AND step IN ({steps}) AND kind IN {kinds} {first_rows} ORDER BY position
"""
_DEEPEST_FIELD = 3


@dataclass(frozen=True)
class Event:
    """One thing that a step did. Its name leaves out the values that differ from run to run."""

    kind: EventKind
    name: str
    # Verbatim in the source.
    value: str
    source: Sighting
    span_id: str | None
    time: int
    # Whether it changed something outside the process.
    is_effect: bool = False


@dataclass
class Activity:
    """A step together with the actions inside it."""

    step: Step
    # Only its spans are filled in.
    trace: Bundle
    logs: list[Log] = field(default_factory=list)
    records: list[Seen[Any]] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return max(len(self.trace.spans), len(self.logs), len(self.records)) < _MOST_ROWS

    def of(self, model: type[R]) -> list[Seen[R]]:
        return [seen for seen in self.records if isinstance(seen.record, model)]

    @cached_property
    def functions(self) -> list[tuple[str, str]]:
        """The product's, as file and name, in order of first call."""
        texts = (text for seen in self.of(FunctionsRun) for text in seen.record.functions)
        parts = (text.split(":", 2) for text in texts)
        named = ((part[0], part[2]) for part in parts if len(part) == 3 and part[2][-1:] != ">")
        return [each for each in dict.fromkeys(named) if not is_test(each[0])]

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.step, self.of(CallsSampled))

    @cached_property
    def deltas(self) -> list[Seen[Delta]]:
        return [seen for seen in self.of(Delta) if seen.record.phase in (None, "call")]

    @cached_property
    def outbound(self) -> list[Seen[HttpExchange]]:
        """The application's calls to others, and not the test's calls to the application."""
        proxied = [seen for seen in self.of(HttpExchange) if seen.record.seen_by == "proxy"]
        at_proxy = {seen.record.span_id for seen in proxied}
        return proxied + [
            seen
            for seen in self.of(HttpExchange)
            if seen.record.seen_by == "client" and seen.record.span_id not in at_proxy
            if (span := self.trace.span(seen.record.span_id)) and self._is_the_products(span)
        ]

    @cached_property
    def events(self) -> list[Event]:
        """In the order in which they ended."""
        events = [*self._span_events(), *map(_write, self.deltas), *map(_logged, self.logs)]
        return sorted(events, key=lambda event: event.time)

    @cached_property
    def calls_within(self) -> set[str | None]:
        """The calls that the product's own code answered, unlike those to a test's stand-in."""
        root = self.trace.case.root
        handlers = ((each, calls.code_frame(each, root)) for each in self.trace.requests)
        return {each.parent_span_id for each, code in handlers if code and not is_test(code.file)}

    def _is_the_products(self, call: Span) -> bool:
        frame = calls.code_frame(call, self.trace.case.root)
        is_outward = frame and not is_test(frame.file) and call.span_id not in self.calls_within
        return bool(self.trace.request(call) or is_outward)

    def _span_events(self) -> Iterator[Event]:
        for span in self.trace.spans:
            name, status = calls.stable_label(span), calls.response_status(span)
            answered = f"{name} answered {status}" if status else name
            rest = (span.name, span, span.span_id, span.end_unix_nano or 0)
            if span.kind == "server":
                yield Event("request", answered, *rest)
            elif calls.is_query(span):
                yield Event("query", name, *rest)
            elif calls.is_outbound(span) and self._is_the_products(span):
                writes = span.kind == "producer" or calls.method(span) not in (
                    None,
                    *calls.READ_METHODS,
                )
                yield Event("call", answered, *rest, writes and not calls.has_failed(span))


def read_activities(case: Case, steps: Iterable[int]) -> dict[int, Activity]:
    found = {n: Activity(case.steps[n], Bundle(case, case.steps[n])) for n in steps}
    homes: dict[int | None, Activity] = {
        number: found[unit] for number, unit in case.units.items() if unit in found
    }
    homes |= found.items()
    if not found:
        return found
    numbers = [number for number in homes if number is not None]
    for span in case.evidence.spans(numbers, where=f"true {_FIRST_ROWS}"):
        homes[span.step].trace.spans.append(span)
    for log in case.evidence.logs(numbers, where=f"body <> '' {_FIRST_ROWS}"):
        homes[log.step].logs.append(log)
    listed = ", ".join(map(str, numbers))
    sql = _RECORDS.format(steps=listed, kinds=tuple(_MODELS), first_rows=_FIRST_ROWS)
    for step, witness, basis, citation, kind, body in case.evidence.snapshot.query(sql, case.run):
        record = _MODELS[kind].model_validate_json(body)
        homes[step].records.append(Seen(step, witness, basis, citation, record))
    return found


def endpoint(exchange: HttpExchange) -> str:
    path = exchange.provider_path or ""
    with suppress(ValueError):
        path = path or urlsplit(exchange.url).path
    return f"{exchange.method} {route_template(path)}"


def answer_shape(exchange: HttpExchange) -> dict[str, str] | None:
    """The JSON type of each field of the answer, by its path. None if it is not whole JSON."""
    for value in whole_json(exchange.response):
        return dict(_fields(value, "", _DEEPEST_FIELD))
    return None


def whole_json(message: HttpMessage | None) -> list[object]:
    """Its body's one value, which may be null, or nothing if the body is not whole JSON."""
    with suppress(orjson.JSONDecodeError):
        if message and message.body and not message.truncated:
            return [orjson.loads(message.body)]
    return []


def _fields(value: object, path: str, depth: int) -> Iterator[tuple[str, str]]:
    names = {dict: "an object", list: "a list", str: "text", bool: "a boolean", type(None): "null"}
    if path:
        yield path, names.get(type(value), "a number")
    if depth and isinstance(value, dict):
        for key, item in value.items():
            yield from _fields(item, f"{path}.{key}".removeprefix("."), depth - 1)
    elif depth and isinstance(value, list) and value:
        yield from _fields(value[0], f"{path}[]", depth - 1)


def _write(seen: Seen[Delta]) -> Event:
    delta = seen.record
    name = f"{delta.operation} of {route_template(delta.entity)}"
    return Event("write", name, delta.entity, seen, delta.span_id, delta.time_unix_nano or 0, True)


def _logged(log: Log) -> Event:
    body = log.body or ""
    return Event("log", template(body), body, log, log.span_id, log.time_unix_nano or 0)
