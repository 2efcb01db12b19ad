"""Checks of the parsers of text."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from runfacts.bundles.events import cite, parse_citation
from runfacts.bundles.records import CallsSampled, HttpMessage, StepRecord
from runfacts.bundles.rows import Seen
from runfacts.capture.context import from_traceparent
from runfacts.capture.database.lexer import literal, quoted
from runfacts.capture.database.statement import understand
from runfacts.capture.state.writes import read_writes, written_tables
from runfacts.capture.web.messages import Message
from runfacts.collector.intake.baggage import Baggage
from runfacts.collector.providers.settings import parse_injection
from runfacts.collector.recorder.crash_reports import CrashReports
from runfacts.collector.redaction.redactor import Redactor
from runfacts.collector.watchers.postgres_decoding import Decoded
from runfacts.diagnostics.checker.reading import read_report
from runfacts.diagnostics.contrast.departures import departures
from runfacts.diagnostics.contrast.pairing import Pairing
from runfacts.diagnostics.contrast.samples import calls_in
from runfacts.diagnostics.stacktraces import parse_stack
from runfacts.evaluator.service.patch import Patch, nodes_of
from runfacts.experiments.tree import Link
from runfacts.operations.doctor.variables import check_variables
from runfacts.provenance.original_code import OriginalCode
from runfacts.provenance.source_map import SourceMap
from runfacts.provenance.syntax.reader import read_outline

_SECRET = "vq83-Lm2x-planted-7Zr1"
_REDACTOR = Redactor()
_REDACTOR.learn(_SECRET)


def of_text(check: Callable[[str], object]) -> Callable[[bytes], object]:
    return lambda data: check(data.decode(errors="replace"))


def source_map(text: str) -> None:
    parsed = SourceMap.parse(text, "app.js.map")
    last_at_each_place = {mapping[:2]: mapping.original for mapping in parsed.mappings}
    assert all(parsed.original(*place) == found for place, found in last_at_each_place.items())


def built_script(text: str) -> None:
    """The first line is the map, and the rest is the script."""
    files = dict(zip(("dist/app.js.map", "dist/app.js"), text.split("\n", 1), strict=False))
    code = OriginalCode([*files, "src/app.ts"], files.get)
    place = code.resolve("http://shop.test/app.js", 1, 1)
    assert not place.in_project or place.file in (*files, "src/app.ts")
    code.sources_of("dist/app.js")


def http_message(data: bytes) -> None:
    head, _, body = data.partition(b"\n\n")
    message = Message(line.partition(b": ")[::2] for line in head.split(b"\n"))
    message.set_body(body)
    assert HttpMessage.model_validate(message.document()).body_size == len(body)


def stack_trace(text: str) -> None:
    chain = parse_stack(text, "/app")
    assert not chain or any(raised.frames for raised in chain)
    reports = CrashReports()
    reports.read(text)
    for record in [*chain, *reports.records([StepRecord(name="test_pay")], Path("/app"))]:
        record.model_dump_json()


def redaction(text: str) -> None:
    """A known secret goes, wherever it stands, and a second pass finds nothing more."""
    redactor, middle = _REDACTOR, len(text) // 2
    planted = text[:middle] + _SECRET + text[middle:]
    stream = redactor.stream()
    streamed = stream.feed(planted[: middle + 5]) + stream.feed(planted[middle + 5 :])
    assert _SECRET not in streamed + stream.flush()
    assert _SECRET not in redactor.source(planted)
    once = redactor.text(text)
    assert redactor.text(once) == once


def headers(text: str) -> None:
    Baggage.parse(text)
    assert Baggage.parse(f"{text},runfacts.step={quote(text)}").step == (text or None)
    if position := from_traceparent(text):
        assert from_traceparent(position.traceparent) == position
        assert int(position.trace_id, 16) and int(position.span_id, 16)


def exporter_variables(text: str) -> None:
    assert check_variables(dict(line.partition("=")[::2] for line in text.split("\n")), [1], [2])


def citation(text: str) -> None:
    event, ordinal = parse_citation(text)
    assert ordinal is None or parse_citation(cite(event, ordinal)) == (event, ordinal)


def injection(text: str) -> None:
    parsed = parse_injection(text)
    parsed.matches("POST", "/v1/charges?limit=1")
    assert parsed.model_validate_json(parsed.model_dump_json()) == parsed


def logical_decoding(text: str) -> None:
    """Whatever another column is named or holds, the key is read as PostgreSQL wrote it."""
    name, _, value = text.partition("\n")
    fields = f"{quoted('_' + name)}[text]:{literal(value)} id[text]:{literal(value)}"
    assert list(Decoded(1, "public.orders", fields).keys(["id"])) == [(value,)]


def sql(text: str) -> None:
    # One style for each input, since the time limit is for one statement of one driver.
    style = ("qmark", "format", "dollar")[len(text) % 3]
    understand(text, style)
    assert all(write.table in text for write in read_writes(text, style))
    written_tables(text)


def sampled_calls(text: str) -> None:
    """The halves of the text are two runs. A run never differs from itself."""

    def read(events: str) -> list:
        record = CallsSampled(places=["a.py:1:f", "a.py:5:g", "a.py:2", "?"], events=events)
        return calls_in([Seen(1, "capture", "declared", "", record)])

    now, _, before = text.partition("\n\n")
    pairing = Pairing(read(now), read(before), 60)
    assert all(map(str, departures(pairing)))
    assert len(list(pairing.as_before())) <= 2
    assert not departures(Pairing(read(now), read(now), 0))


def outline(text: str) -> None:
    for path in ("app.py", "app.tsx"):
        read_outline(path, text)


def report(data: bytes) -> None:
    read_report(data).model_dump_json()


def patch(data: bytes) -> None:
    """No path and no link leads out of the project."""
    sent = None
    # FastAPI answers for what is not of the model's shape.
    with suppress(ValueError):
        sent = Patch.model_validate_json(data)
    root = Path("/no-such-project")
    for path, node in nodes_of(sent).items() if sent else ():
        reached = (root / path).parent / node.target if isinstance(node, Link) else root / path
        assert root in reached.resolve().parents
