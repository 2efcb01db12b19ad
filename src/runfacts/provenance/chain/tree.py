"""Builds all that a step caused from its evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from runfacts.bundles.evidence import RunEvidence
from runfacts.bundles.records import (
    AccessibilityTree,
    BrowserAction,
    Delta,
    ExceptionRecord,
    HttpExchange,
)
from runfacts.bundles.rows import Seen, Step
from runfacts.provenance import names
from runfacts.provenance.chain import browser, calls, changes, spans, timing
from runfacts.provenance.chain.hops import Graph, Hole, Hop, Role
from runfacts.provenance.chain.model import NodeKind
from runfacts.provenance.identities import Identities


class Link(NamedTuple):
    """A cause and its effect by identity alone, so that it is equal in another run or version."""

    cause: str | None
    kind: NodeKind
    identity: str
    failed: bool


@dataclass(frozen=True)
class CausalTree:
    identities: Identities
    step: Step
    roots: list[Hop]
    hops: list[Hop]
    holes: list[Hole]

    @classmethod
    def of(
        cls, identities: Identities, step: Step, read: spans.SpansRead | None = None
    ) -> "CausalTree":
        """The step, and the steps that are nested in it."""
        graph, roots = grow(identities, family_of(identities.evidence, step), read)
        if len(graph.hops) == 1 and graph.by_step:
            detail = "No request, query or span of this step was recorded."
            graph.lacks("nothing_recorded", roots[0], detail)
        return cls(identities, step, roots, graph.hops, graph.holes)

    def links(self) -> Counter[Link]:
        """Subtract one run's from another's to see where the two part."""
        name = self.identities.name
        return Counter(
            Link(
                name(hop.cause.role.identity) if hop.cause else None,
                hop.role.kind,
                name(hop.role.identity),
                hop.failed,
            )
            for hop in self.hops
        )


def grow(
    identities: Identities, steps: Sequence[Step], read: spans.SpansRead | None = None
) -> tuple[Graph, list[Hop]]:
    """All that these steps caused, and the hops that have no cause among them."""
    evidence, graph = identities.evidence, Graph()
    numbered = {step.step: step for step in steps}
    models = BrowserAction, AccessibilityTree, HttpExchange, Delta, ExceptionRecord
    records = evidence.records_of(models, numbered)
    _add_steps(graph, steps, records.of(BrowserAction))
    spans.add_spans(graph, evidence, numbered, read)
    _add_exceptions(graph, records.of(ExceptionRecord))
    exchanges = records.of(HttpExchange)
    calls.add_providers(graph, evidence, exchanges)
    browser.add_requests(graph, identities, exchanges)
    changes.add_changes(graph, records.of(Delta))
    browser.add_rendered(graph, records.of(AccessibilityTree))
    roots = timing.arrange(graph)
    calls.note_unanswered(graph)
    _note_unmapped(graph, identities)
    return graph, roots


def family_of(evidence: RunEvidence, step: Step) -> list[Step]:
    """Each step after the one that it is nested in."""
    nested = defaultdict(list)
    for each in evidence.steps() if step.type != "trace" else ():
        nested[each.parent].append(each)
    family = [step]
    for each in family:
        family += [inner for inner in nested[each.step] if inner.step != step.step]
    return family


def _add_steps(graph: Graph, steps: Iterable[Step], seen: Iterable[Seen[BrowserAction]]) -> None:
    """A step that is only a trace has no hop of its own."""
    actions = {each.step: each for each in seen}
    for step in steps:
        if step.citation is None:
            continue
        action = actions.get(step.step)
        kind: NodeKind = "ui" if action else "test" if step.type == "test" else "step"
        identity = names.ui_id(action.record.node) if action else None
        role = Role(kind, identity or step.name, step.name, None, step.file, step.line)
        start = step.start_unix_nano or 0
        hop = Hop(
            role,
            action.citation if action else step.citation,
            start,
            max(start, step.end_unix_nano or 0),
            step.outcome == "failed",
            step.detail,
            cause=graph.by_step.get(step.parent),
        )
        graph.by_step[step.step] = graph.add(hop)


def _add_exceptions(graph: Graph, exceptions: Iterable[Seen[ExceptionRecord]]) -> None:
    for seen in exceptions:
        raised = seen.record
        if raised.fate == "failed_step":
            hop = graph.by_step.get(seen.step)
        else:
            hop = graph.span(raised.trace_id, raised.span_id)
        if hop and hop.failed and raised.fate != "caught":
            hop.detail = f"{raised.type}: {raised.message}".partition("\n")[0].removesuffix(": ")


def _note_unmapped(graph: Graph, identities: Identities) -> None:
    for role, hop in {hop.role: hop for hop in graph.hops if hop.role.column}.items():
        if gap := identities.code_at(role.file, role.line, role.column).gap:
            graph.lacks("source_map", hop, gap)
