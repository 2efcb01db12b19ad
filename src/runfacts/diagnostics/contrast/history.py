"""Finds the run in which a step last passed, and reads what a contrast needs from it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice

from runfacts.bundles.sources import Sources
from runfacts.diagnostics.case import Case
from runfacts.diagnostics.contrast.activity import Activity, read_activities
from runfacts.diagnostics.contrast.samples import Sample, read_samples
from runfacts.diagnostics.contrast.surroundings import Surroundings
from runfacts.problems import NotFound

_RUNS_TO_CONSIDER = 20
_RUNS_TO_OPEN = 3


@dataclass(frozen=True)
class EarlierRun:
    run: str
    passed: frozenset[str]
    failed: frozenset[str]
    sources: Sources | None
    surroundings: Surroundings
    # Of the steps that were asked for, by name.
    activities: Mapping[str, Activity]
    # Of their neighbours.
    samples: Mapping[str, Sample]


class History:
    def __init__(self, case: Case, names: Collection[str], neighbours: Collection[str]) -> None:
        """`names` are the steps whose activity is read. A run's baseline is its only history."""
        self._case = case
        self._names, self._neighbours = names, neighbours
        self._opened: list[EarlierRun] = []
        self._unopened = self._earlier_runs()

    def last_pass(self, step_name: str) -> EarlierRun | None:
        while not (found := [run for run in self._opened if step_name in run.passed]):
            if (run := next(self._unopened, None)) is None:
                # A step that is new to the baseline still ran in a world that differs from it.
                return self._opened[0] if self._case.baseline else None
            self._opened.append(run)
        return found[0]

    def _earlier_runs(self) -> Iterator[EarlierRun]:
        """Newest first. Opening a run is slow, so one that ended like the last is passed over."""
        case = self._case
        if case.baseline:
            yield self._read(Case(case.store, case.baseline))
            return
        earlier = islice(dropwhile(lambda ref: ref.run != case.run, case.store.runs()), 1, None)
        recorded = (ref.run for ref in earlier if ref.origin == "recorded")
        endings: set[tuple[int, int]] = set()
        for run in islice(recorded, _RUNS_TO_CONSIDER if case.world else 0):
            with suppress(NotFound):
                summary = case.store.summary(run)
                ending = (summary.steps, summary.failed_steps)
                if ending in endings or summary.steps == summary.failed_steps:
                    continue
                endings.add(ending)
                with case.store.read(run) as snapshot:
                    found = self._read(Case(case.store, snapshot.of(run)))
                yield found
            if len(endings) == _RUNS_TO_OPEN:
                return

    def _read(self, case: Case) -> EarlierRun:
        passed = {
            step.name: step.step
            for step in case.steps.values()
            if step.outcome == "passed" or (step.type, step.outcome) == ("trace", "unknown")
        }
        activities = read_activities(case, (passed[name] for name in self._names if name in passed))
        is_sampled = any(activity.sample.records for activity in activities.values())
        neighbours = (passed[name] for name in self._neighbours if is_sampled and name in passed)
        return EarlierRun(
            case.run,
            frozenset(passed),
            frozenset(step.name for step in case.steps.values() if step.outcome == "failed"),
            case.sources,
            Surroundings.of(case),
            {activity.step.name: activity for activity in activities.values()},
            read_samples(case, neighbours),
        )
