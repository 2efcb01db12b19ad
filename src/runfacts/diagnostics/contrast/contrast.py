"""One failure, beside the same step when it last passed and the passing steps most like it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from runfacts.bundles.records import BrowserAction
from runfacts.bundles.rows import Seen, Span, Step
from runfacts.diagnostics.case import Case
from runfacts.diagnostics.contrast.activity import Activity, read_activities
from runfacts.diagnostics.contrast.background import Background
from runfacts.diagnostics.contrast.departures import Departure, departures
from runfacts.diagnostics.contrast.effects import last_query_of, other_effects
from runfacts.diagnostics.contrast.history import EarlierRun, History
from runfacts.diagnostics.contrast.pairing import Pairing
from runfacts.diagnostics.contrast.samples import Call, read_samples
from runfacts.diagnostics.contrast.surroundings import Drift, Surroundings
from runfacts.diagnostics.contrast.values import WrongValue, first_other_row, first_wrong_value
from runfacts.diagnostics.contrast.weighing import weighed

if TYPE_CHECKING:
    from runfacts.diagnostics.causes import Failure

_MOST_PEERS, _MOST_NEIGHBOURS = 30, 10
_ACTIVATING = ("click", "dblclick", "tap", "press", "check", "uncheck", "select_option")
# Up to ten for each request that a failed step served.
_PEERS = """
    WITH served AS (SELECT DISTINCT step, name FROM spans WHERE run = $1 AND kind = 'server')
    SELECT step FROM served JOIN (SELECT step, outcome FROM steps WHERE run = $1) USING (step)
    WHERE outcome <> 'failed' AND name IN (SELECT name FROM served WHERE step IN ({failed}))
    QUALIFY row_number() OVER (PARTITION BY name ORDER BY step) <= 10
    ORDER BY row_number() OVER (PARTITION BY name ORDER BY step), step
"""


@dataclass(frozen=True)
class Contrast:
    failure: Failure
    now: Activity
    surroundings: Surroundings
    earlier: EarlierRun | None
    # Steps of the same run that did not fail, and served a request that a failed step did.
    peers: Sequence[Activity]
    background_since: Callable[[EarlierRun | None], Background]

    @property
    def case(self) -> Case:
        return self.failure.bundle.case

    @property
    def before(self) -> Activity | None:
        """Only when both sides were read whole, since what was left unread would seem missing."""
        found = self.earlier.activities.get(self.now.step.name) if self.earlier else None
        return found if found and found.is_whole and self.now.is_whole else None

    @property
    def when(self) -> str:
        return f"in run {self.earlier.run}" if self.earlier else "in passing steps"

    @cached_property
    def drift(self) -> list[Drift]:
        earlier = self.earlier
        return list(self.surroundings.drift_since(earlier.surroundings)) if earlier else []

    @cached_property
    def counts(self) -> tuple[Counter[str], Counter[str]]:
        """How often each event happened when the step passed, and how often now."""
        before = self.before.events if self.before else []
        return Counter(e.name for e in before), Counter(e.name for e in self.now.events)

    @cached_property
    def wrong_value(self) -> WrongValue | None:
        return first_wrong_value(self.now, self.before) if self.before else None

    @cached_property
    def pairing(self) -> Pairing | None:
        """None unless the calls of both runs were sampled."""
        now, before = self.now.sample, self.before and self.before.sample
        if not (before and before.calls and now.calls):
            return None
        seconds = now.seconds_since(before)
        return Pairing(now.calls, before.calls, seconds, self.background.unsteady)

    @cached_property
    def departures(self) -> dict[Departure, float]:
        """With the weight of each."""
        if self.pairing is None or self.before is None:
            return {}
        effects = other_effects(self.pairing, self.now, self.before)
        found = departures(self.pairing, self.background.marks, effects)
        return weighed(found, self.background, self.failure)

    def read_other_rows(self, call: Call) -> bool:
        """Whether it queried a database after the step had written otherwise than before."""
        since = self._rows_differ_since
        read = last_query_of(call, self.now) if since is not None else None
        return since is not None and read is not None and since < read

    @cached_property
    def _rows_differ_since(self) -> int | None:
        return first_other_row(self.now, self.before) if self.before else None

    @property
    def background(self) -> Background:
        return self.background_since(self.earlier)

    @property
    def is_silent(self) -> bool:
        """Whether a check failed, with no error seen behind it."""
        cause = self.failure.cause
        return bool(cause.decisive and cause.thrown and not cause.thrown.site)

    @cached_property
    def request(self) -> Span | None:
        """The request in which it went wrong, or else the last."""
        bundle = self.failure.bundle
        around = (bundle.request(finding.span) for finding in self.failure.findings)
        return next(filter(None, around), None) or bundle.last_request

    @cached_property
    def action(self) -> Seen[BrowserAction] | None:
        """What the user did that led to the error, or else what the user did last."""
        done = [seen for seen in self.now.of(BrowserAction) if seen.record.verb in _ACTIVATING]
        erred = self.failure.cause.span
        within = [seen for seen in done if erred and seen.step == erred.step]
        return next(reversed(within or done), None)


class Contrasts:
    """Reads the evidence for the first failures together, and that of any other when asked."""

    def __init__(self, case: Case, first: Sequence[Failure], *, use_history: bool) -> None:
        self._case = case
        self._first = [step for failure in first if (step := failure.bundle.step)]
        self._serves = any(failure.bundle.requests for failure in first)
        names, near = ({step.name for step in steps} for steps in (self._first, self._neighbours))
        self._history = History(case, names, near) if use_history else None
        self._backgrounds: dict[str | None, Background] = {}
        self._known: dict[int, Contrast] = {}

    def last_pass(self, failure: Failure) -> EarlierRun | None:
        step = failure.bundle.step
        return self._history.last_pass(step.name) if self._history and step else None

    def has_read(self, failure: Failure) -> bool:
        return failure.bundle.step in self._first

    def of(self, failure: Failure) -> Contrast | None:
        step = failure.bundle.step
        if step is None:
            return None
        if id(failure) not in self._known:
            read = self._activities
            now = read.get(step.step) or read_activities(self._case, [step.step])[step.step]
            peers = [read[peer] for peer in self._peers if read[peer].is_whole]
            earlier = self.last_pass(failure)
            self._known[id(failure)] = Contrast(
                failure, now, self._surroundings, earlier, peers, self._background
            )
        return self._known[id(failure)]

    def _background(self, earlier: EarlierRun | None) -> Background:
        run, before = (earlier.run, earlier.samples) if earlier else (None, {})
        if run not in self._backgrounds:
            now = read_samples(self._case, (s.step for s in self._neighbours if s.name in before))
            self._backgrounds[run] = Background.of(now, before)
        return self._backgrounds[run]

    @cached_property
    def _neighbours(self) -> list[Step]:
        """The passing steps that ran nearest to the first failure, and so are likely to be akin."""
        passed = (s for s in self._case.steps.values() if (s.type, s.outcome) == ("test", "passed"))
        first = self._first[0].step if self._first else 0
        return sorted(passed, key=lambda step: abs(step.step - first))[:_MOST_NEIGHBOURS]

    @cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings.of(self._case)

    @cached_property
    def _activities(self) -> dict[int, Activity]:
        return read_activities(self._case, [*(step.step for step in self._first), *self._peers])

    @cached_property
    def _peers(self) -> list[int]:
        if not self._serves:
            return []
        case, first = self._case, {step.step for step in self._first}
        failed = [*first, *(inner for inner, unit in case.units.items() if unit in first)]
        sql = _PEERS.format(failed=", ".join(map(str, failed)) or "NULL")
        units = (case.units.get(n, n) for (n,) in case.evidence.snapshot.query(sql, case.run))
        well = (n for n in units if case.steps[n].outcome != "failed" and n not in first)
        return list(dict.fromkeys(well))[:_MOST_PEERS]
