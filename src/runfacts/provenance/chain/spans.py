"""Reads a step's spans as hops, and ties each to its parent."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson

from runfacts.bundles.evidence import SPAN_COLUMNS, RunEvidence, among_steps, span_of
from runfacts.bundles.rows import Span, Step
from runfacts.provenance import names
from runfacts.provenance.chain.hops import Graph, Hop, Role
from runfacts.provenance.chain.model import NodeKind

_OTHER_KEYS = ["/http.response.status_code", "/db.system.name", "/db.query.text", "/sql.query"]
# The `json_array` is one text for all that alike spans share, so each role is worked out once.
_SPANS = f"""
    SELECT trace_id || span_id, trace_id || parent_span_id, step, basis, citation,
           coalesce(start_unix_nano, 0), coalesce(greatest(start_unix_nano, end_unix_nano), 0),
           coalesce(status = 'error' OR try_cast(other[1] AS INTEGER) >= 500, false),
           nullif(concat_ws(' ', other[1], nullif(status_message, '')), ''),
           if(parent_span_id IS NULL, (links ->> '$[0].trace_id') || (links ->> '$[0].span_id'),
              NULL),
           json_array(kind, service, name, coalesce(other[2], other[3], other[4]) IS NOT NULL,
                      fields)
           {{more}}
    FROM (
        SELECT *, if(is_telling, attributes ->> {names.KEY_POINTERS}, NULL) AS fields,
               if(is_telling, attributes ->> {_OTHER_KEYS}, NULL) AS other
        FROM (SELECT *, regexp_matches(attributes, ?) AS is_telling FROM spans)
        WHERE run = ? AND {{steps}}
    )
    ORDER BY position
"""
_HOP_COLUMNS = 11
_ANY_KEY = "|".join(re.escape(key[1:]) for key in names.KEY_POINTERS + _OTHER_KEYS)
_SERVING = ("server", "consumer")
_VARYING = re.compile(r"\b[0-9a-f-]{16,}\b|(?<![A-Za-z\d])\d+")


@dataclass(frozen=True)
class SpansRead:
    """Some steps' spans, both whole and as hops, for little more than the cost of either."""

    steps: frozenset[int]
    # In order of their start.
    spans: list[Span]
    hop_rows: list[tuple[Any, ...]]

    @classmethod
    def of(cls, evidence: RunEvidence, steps: Collection[int]) -> "SpansRead":
        rows = _rows(evidence, steps, more=f", {SPAN_COLUMNS}")
        spans = [span_of(row[_HOP_COLUMNS:]) for row in rows]
        spans.sort(key=lambda span: (span.start_unix_nano is None, span.start_unix_nano or 0))
        return cls(frozenset(steps), spans, [row[:_HOP_COLUMNS] for row in rows])


def add_spans(
    graph: Graph, evidence: RunEvidence, steps: Mapping[int, Step], read: SpansRead | None = None
) -> None:
    """A span that only stands for its step is not a hop of its own."""
    role_of = cache(_role)
    rows = read.hop_rows if read and read.steps == steps.keys() else _rows(evidence, steps)
    by_span = graph.by_span
    namesakes: dict[str, list[Hop]] = defaultdict(list)
    pending = []
    for key, parent, step, basis, citation, start, end, failed, detail, link, role in rows:
        hop = Hop(role_of(role), citation, start, end, failed, detail, basis, key[32:])
        if parent is None and step in graph.by_step and _is_the_step(hop, steps[step]):
            by_span[key] = graph.by_step[step]
            continue
        if (first := by_span.setdefault(key, hop)) is not hop:
            namesakes[key] += [hop] if namesakes[key] else [first, hop]
        graph.hops.append(hop)
        pending.append((hop, parent, link, step))
    for hop, parent, link, step in pending:
        if cause := by_span.get(parent):
            if parent in namesakes:
                cause = _likeliest(namesakes[parent], hop)
            hop.cause, hop.basis = cause, "parent_span"
        elif cause := by_span.get(link):
            hop.follow(cause, "span_link")
        else:
            hop.cause = graph.by_step.get(step)
            if parent:
                graph.lacks("missing_parent", hop, f"Its parent, span {parent[32:]}, is missing.")
    for sharing in namesakes.values():
        _pair_sides(graph, sharing)


def _rows(evidence: RunEvidence, steps: Collection[int], more: str = "") -> list[tuple[Any, ...]]:
    sql = _SPANS.format(more=more, steps=among_steps(steps))
    return evidence.snapshot.query(sql, _ANY_KEY, evidence.run)


def _is_the_step(hop: Hop, step: Step) -> bool:
    return hop.role.span_kind == "internal" and hop.role.label == step.name


def _likeliest(sharing: Sequence[Hop], child: Hop) -> Hop:
    """Of the spans with the parent's id. A few are enough to look at, however many there are."""
    return max(
        sharing[:8],
        key=lambda hop: (
            hop is not child,
            hop.role.service == child.role.service,
            hop.role.span_kind in _SERVING,
            hop.start <= child.start <= hop.end,
        ),
    )


def _pair_sides(graph: Graph, sharing: Collection[Hop]) -> None:
    """Zipkin gives the two sides of a call one id. Any other shared id is a fault."""
    asking = [hop for hop in sharing if hop.role.span_kind in ("client", "producer")]
    serving = [hop for hop in sharing if hop.role.span_kind in _SERVING]
    for hop in serving if asking else ():
        hop.follow(asking[0], "parent_span")
    if len(asking) != 1 or len(asking) + len(serving) != len(sharing):
        first = next(iter(sharing))
        detail = f"{len(sharing):,} spans have the id {first.span_id}, so a child may be any one's."
        graph.lacks("duplicate_span_id", first, detail)


def _role(described: str) -> Role:
    span_kind, service, name, is_database, found = orjson.loads(described)
    fields = found or [None] * len(names.KEY_POINTERS)
    attributes = dict(zip(names.SPAN_KEYS, fields, strict=False))
    file, line, column, _ = fields[-len(names.CODE_KEYS) :]
    contract = names.span_contract(span_kind, service, name, attributes)
    method, path = attributes["http.request.method"], names.path_of(attributes)
    request = f"{method} {path}" if method and path else None
    label = f"{method} {attributes['http.route'] or path}" if request else name
    # A COMMIT is the same operation whichever service, or copy of the project, sends it.
    owner = "database" if is_database and not method else service or "unknown"
    return Role(
        _kind(span_kind, contract or "", is_database=is_database, is_http=bool(method)),
        contract or f"operation:{owner} {_VARYING.sub('{}', label)}",
        label,
        service,
        file,
        names.number(line),
        names.number(column),
        span_kind,
        request,
    )


def _kind(span_kind: str, contract: str, *, is_database: bool, is_http: bool) -> NodeKind:
    used = contract.partition(":")[0]
    if span_kind == "server":
        return "handler"
    if (is_database and not is_http) or used == "table":
        return "query"
    if used == "job" and span_kind != "producer":
        return "job"
    if used == "topic" or span_kind in ("producer", "consumer"):
        return "message"
    if span_kind == "client":
        return "provider" if used == "provider" else "call"
    return "operation"
