"""The evidence of one step and of the steps nested in it, read once for all its panels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from runfacts.bundles.evidence import R, Records, RunEvidence
from runfacts.bundles.records import (
    AccessibilityTree,
    BrowserAction,
    ConsoleMessage,
    Delta,
    ExceptionRecord,
    FunctionsRun,
    HttpExchange,
    Output,
    PanelStatus,
    ProcessRecord,
    Screenshot,
    StepRecord,
)
from runfacts.bundles.rows import Seen, Span, Step
from runfacts.bundles.store import Store
from runfacts.operations.panels.items import Item
from runfacts.provenance.chain.spans import SpansRead
from runfacts.provenance.identities import Identities

# What the panels of most steps ask for.
_READ_TOGETHER = (
    *(AccessibilityTree, BrowserAction, ConsoleMessage, Screenshot),
    *(Delta, ExceptionRecord, FunctionsRun, HttpExchange, Output, ProcessRecord),
)


@dataclass(frozen=True)
class StepBundle:
    store: Store
    evidence: RunEvidence
    step: Step
    identities: Callable[[], Identities] | None = None
    # Whether its chain will be asked for too, so that one query of the spans had best serve both.
    with_chain: bool = False

    @cached_property
    def numbers(self) -> set[int]:
        """The step and all that are nested in it."""
        children = defaultdict(list)
        for number, parent in self._parents.items():
            children[parent].append(number)
        found, pending = set(), [self.step.step]
        while pending:
            if (number := pending.pop()) not in found:
                found.add(number)
                pending += children[number]
        return found

    @cached_property
    def lineage(self) -> set[int]:
        """The step and all that it is nested in."""
        found = set()
        number: int | None = self.step.step
        while number is not None and number not in found:
            found.add(number)
            number = self._parents.get(number)
        return found

    @cached_property
    def spans(self) -> list[Span]:
        return self.spans_read.spans if self.spans_read else self.evidence.spans(self.numbers)

    @cached_property
    def spans_read(self) -> SpansRead | None:
        return SpansRead.of(self.evidence, self.numbers) if self.with_chain else None

    @cached_property
    def statuses(self) -> list[Seen[PanelStatus]]:
        return self.records_with_the_runs(PanelStatus, self.numbers | self.lineage)

    @cached_property
    def unfinished(self) -> str | None:
        """Why evidence that a source saw may never have reached the store, or not yet."""
        step = self.step
        if step.detail in ("crashed", "timeout", "interrupted"):
            return f"The step did not run to its end ({step.detail})"
        if step.type != "trace" and step.outcome == "unknown" and step.end_unix_nano is None:
            return "The step has not ended"
        return None

    def records(self, model: type[R]) -> list[Seen[R]]:
        if model in _READ_TOGETHER:
            return self._records.of(model)
        return self.evidence.records(model, self.numbers)

    def records_with_the_runs(self, model: type[R], steps: set[int] | None = None) -> list[Seen[R]]:
        """Also those that belong to no step, and so speak for the whole run."""
        listed = ", ".join(map(str, steps or self.numbers))
        return self.evidence.records(model, where=f"(step IS NULL OR step IN ({listed}))")

    @cached_property
    def _records(self) -> Records:
        return self.evidence.records_of(_READ_TOGETHER, self.numbers)

    @cached_property
    def _parents(self) -> dict[int, int]:
        if not self.evidence.has(StepRecord):
            return {}
        sql = "SELECT step, parent FROM steps WHERE run = ? AND parent IS NOT NULL"
        return dict(self.evidence.snapshot.query(sql, self.evidence.run))


@dataclass(frozen=True)
class PanelReader:
    read: Callable[[StepBundle], Sequence[Item]]
    # What was removed from this evidence before it was stored.
    redaction: str
    # How to get this evidence, for when nothing has watched for it.
    advice: str
    # This evidence exists only for actions, so a test's actions can vouch for the test.
    per_action: bool = False


def in_time_order(items: Iterable[Item]) -> list[Item]:
    """Items with no time keep their order, after the rest."""
    return sorted(items, key=lambda item: (item.time_unix_nano is None, item.time_unix_nano or 0))
