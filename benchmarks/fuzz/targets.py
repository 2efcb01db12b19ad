"""Every parser of ours that reads outside bytes."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from fuzz import binary, evidence, projects, seeds, texts
from fuzz.campaign import Check
from fuzz.texts import of_text
from runfacts.problems import Problem, Unexpected


class Target(NamedTuple):
    check: Check
    seeds: Collection[bytes]
    # Those whose coverage guides the fuzzer. Each one more slows it down.
    modules: Collection[str]
    # How many times the check reads its input. Each reading is allowed two CPU seconds.
    readings: int = 1


def _each(*checks: Check) -> Check:
    """One reader's refusal does not keep the input from the next."""

    def check_all(data: bytes) -> None:
        for check in checks:
            try:
                check(data)
            except Unexpected:
                raise
            except Problem as problem:
                problem.detail.encode()

    return check_all


_IMPORTERS = ["collector.importers"]
_INTAKE = ["collector.intake.otlp", "collector.intake.long", "collector.redaction.otlp"]
_RECORDS = ["collector.receivers.typed", "collector.recorder.lines", "collector.redaction.records"]

TARGETS = {
    **{
        f"otlp-{signal}": Target(
            partial(evidence.otlp_protobuf, signal),
            [request],
            [*_INTAKE, "bundles.otlp_rows", "bundles.vectorised", "bundles.conventions"],
        )
        for signal, request in seeds.OTLP.items()
    },
    "otlp-json": Target(evidence.otlp_json, seeds.OTLP_JSON.values(), ["collector.otlp_json"]),
    "request-body": Target(binary.request_body, seeds.BODIES, ["collector.receivers.bodies"]),
    "typed-records": Target(evidence.typed_records, [seeds.SUBMISSION], _RECORDS),
    "channel": Target(evidence.channel, [seeds.CHANNEL], _RECORDS),
    "otlp-files": Target(evidence.imported, seeds.OTLP_FILES, _IMPORTERS),
    "har": Target(evidence.imported, [seeds.HAR], _IMPORTERS),
    "jaeger-json": Target(evidence.imported, [seeds.JAEGER], _IMPORTERS),
    "zipkin-json": Target(evidence.imported, [seeds.ZIPKIN], _IMPORTERS),
    "prov-json": Target(evidence.imported, [seeds.PROV], _IMPORTERS),
    "junit-xml": Target(evidence.imported, seeds.JUNIT, _IMPORTERS),
    "playwright-trace": Target(evidence.playwright_trace, [seeds.PLAYWRIGHT], _IMPORTERS),
    "packed": Target(evidence.packed, seeds.PACKED, [*_IMPORTERS, "bundles.archive"]),
    "run-archive": Target(evidence.archived_records, [seeds.RECORDS], [*_IMPORTERS, *_RECORDS]),
    "frames": Target(binary.frames, [seeds.FRAMES], ["bundles.local.frames"]),
    "log-pack": Target(binary.log_pack, seeds.PACKS, ["bundles.local.packs", "bundles.vectorised"]),
    "sqlite-file": Target(binary.sqlite_file, [seeds.DATABASE], ["collector.watchers"]),
    "sqlite-log": Target(
        partial(binary.sqlite_log, seeds.DATABASE), [seeds.WRITE_AHEAD_LOG], ["collector.watchers"]
    ),
    "logical-decoding": Target(
        of_text(texts.logical_decoding), [b"a\"[b\nit's [c]:d"], ["collector.watchers"]
    ),
    "source-map": Target(of_text(texts.source_map), [seeds.SOURCE_MAP], ["provenance.source_map"]),
    "built-script": Target(of_text(texts.built_script), seeds.SCRIPTS, ["provenance"]),
    "http-message": Target(texts.http_message, seeds.MESSAGES, ["capture.web.messages"]),
    "outline": Target(of_text(texts.outline), seeds.SOURCES, ["provenance.syntax"], 2),
    "stack-trace": Target(
        of_text(texts.stack_trace), seeds.STACKS, ["diagnostics", "collector.recorder.crash"]
    ),
    "redaction": Target(of_text(texts.redaction), seeds.SECRETS, ["collector.redaction"], 4),
    "sql": Target(of_text(texts.sql), seeds.SQL, ["capture.database", "capture.state.writes"], 3),
    "headers": Target(
        of_text(texts.headers), seeds.HEADERS, ["collector.intake.baggage", "capture.context"]
    ),
    "variables": Target(
        of_text(texts.exporter_variables), [seeds.VARIABLES], ["operations.doctor"]
    ),
    "calls": Target(of_text(texts.sampled_calls), [seeds.CALLS], ["diagnostics.contrast"], 2),
    "citation": Target(of_text(texts.citation), [seeds.CITATION], ["bundles.events"]),
    "provider": Target(
        _each(of_text(texts.injection), binary.proxied_request),
        [seeds.INJECTION, *seeds.PROXIED],
        ["collector.providers"],
    ),
    "report": Target(texts.report, seeds.REPORTS, ["diagnostics.checker"]),
    "gate-request": Target(
        _each(texts.patch, projects.runner_command),
        [seeds.PATCH, *seeds.COMMANDS],
        ["evaluator.service.patch", "evaluator.suite.commands", "experiments.narrowing"],
        3,
    ),
    "code-change": Target(
        projects.code_change,
        seeds.CHANGES,
        ["experiments.interventions", "diagnostics.suspects", "evaluator.suite.shared_files"],
        4,
    ),
}
