"""Tests the verdict paths, and judges again what passed through one that was in doubt."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from runfacts.background import in_background
from runfacts.bundles.local.projector import PROJECTOR
from runfacts.bundles.ordered_claims import Result
from runfacts.bundles.records import Model
from runfacts.evaluator.home import Home
from runfacts.evaluator.selftest.cases import Cases, Reopened
from runfacts.evaluator.selftest.exercise import MODULES, Lapse
from runfacts.evaluator.selftest.ledger import DAY_NANO, LIFETIME_NANO, Ledger, Standing, Trust
from runfacts.evaluator.selftest.specification import fingerprint, specification
from runfacts.evaluator.selftest.trust import REPORT_PATHS, prove, trust_in
from runfacts.evaluator.selftest.webhook import notify
from runfacts.operations.authority import MAINTAIN_STORE, READ_EVIDENCE
from runfacts.operations.context import Context
from runfacts.operations.paging import Page, page_of
from runfacts.operations.restricted_store import RestrictedStore
from runfacts.problems import NotFound, Problem

_MODULES = MODULES | {"panels": "runfacts.operations.panel_fixtures"}
# The projects of one server share a ledger, so the first to test spares the others.
_RENEWING = threading.Lock()
# A server answers its first requests before it turns to this.
_FIRST_PAUSE_SECONDS, _PAUSE_SECONDS = 5.0, 3600.0


class PathTrust(Model):
    name: str
    trust: Trust
    passes: int
    faults: list[str]
    # What went wrong in its last self-test.
    lapses: list[Lapse]
    tested_unix_nano: int | None
    expires_unix_nano: int | None


class Selftest(Model):
    # FAIL: a path failed its last test. ERROR: none did, but one has yet to earn its trust.
    result: Result
    paths: list[PathTrust]
    specification: int
    fingerprint: str
    ledger: str
    # The ids of the verdicts that were judged again, latest first, and those that flipped.
    rechecked: list[str] = []
    reopened: list[Reopened] = []
    webhook_error: str | None = None


def selftest(
    context: Context, paths: Sequence[str] = (), progress: Callable[[str], None] = lambda _: None
) -> Selftest:
    """With no paths, all of them."""
    context.require(MAINTAIN_STORE)
    known = specification().paths
    if unknown := [path for path in paths if path not in known]:
        raise NotFound(
            "PATH_UNKNOWN", f"There is no path {unknown[0][:40]!r}. Use one of {', '.join(known)}."
        )
    ledger, chosen = Ledger.found(), list(dict.fromkeys(paths or known))
    for path in chosen:
        context.cancellation.check()
        progress(f"{path}: {trust_in(prove(ledger, path, _MODULES))}")
    return _review(context, ledger, _summary(ledger, chosen))


def trust_ledger(context: Context) -> Selftest:
    """The ledger as it stands. Nothing is tested."""
    context.require(READ_EVIDENCE)
    return _summary(Ledger.found(), [*specification().paths])


def reopened_cases(
    context: Context, owner: str | None = None, limit: int = 50, cursor: str | None = None
) -> Page[Reopened]:
    """Newest first."""
    context.require(READ_EVIDENCE)
    cases = Cases(Home.of_project(context.settings.root), context.store).reopened()
    return page_of([c for c in reversed(cases) if owner in (None, c.owner)], limit, cursor)


@contextmanager
def scheduled_selftests(
    context: Context,
    complain: Callable[[str], object],
    first_pause: float = _FIRST_PAUSE_SECONDS,
    pause: float = _PAUSE_SECONDS,
) -> Iterator[None]:
    """In the background, keep testing each path that is untrusted or was not tested for a day."""

    def keep_testing(stopping: threading.Event) -> None:
        wait = first_pause
        while not stopping.wait(wait):
            wait = pause
            try:
                with _RENEWING:
                    for complaint in _renew(context, stopping):
                        complain(complaint)
            except Exception as error:
                complain(f"The self-test could not run: {error}")

    with in_background("selftest", keep_testing):
        yield


def _renew(context: Context, stopping: threading.Event) -> Iterator[str]:
    ledger, deadline = Ledger.found(), time.monotonic() + _PAUSE_SECONDS
    for path in specification().paths:
        # Heavy ingest comes first, but not for so long that trust lapses.
        while PROJECTOR.is_busy() and time.monotonic() < deadline and not stopping.is_set():
            stopping.wait(0.5)
        if stopping.is_set():
            return
        standing = ledger.standings().get(path, Standing())
        is_recent = standing.is_current(fingerprint(), time.time_ns(), DAY_NANO)
        if not (is_recent and trust_in(standing) == "TRUSTED"):
            yield from (f"{path}: {each.detail}" for each in prove(ledger, path, _MODULES).lapses)
    reviewed = _review(context, ledger, _summary(ledger, REPORT_PATHS))
    yield from (f"{c.id} was {c.was}, and is {c.verdict}." for c in reviewed.reopened)
    yield from filter(None, [reviewed.webhook_error])


def _review(context: Context, ledger: Ledger, tested: Selftest) -> Selftest:
    """Past verdicts stand until the checker is trusted to judge them again."""
    try:
        home = Home.of_project(context.settings.root)
    except Problem:
        # A folder that can have no evaluator, such as the user's own home, has no verdicts.
        return tested
    store = context.store.whole if isinstance(context.store, RestrictedStore) else context.store
    cases, known = Cases(home, store), ledger.standings()
    again = []
    if all(trust_in(known.get(path)) == "TRUSTED" for path in REPORT_PATHS):
        again = list(cases.judge_again(max(known[p].failed_unix_nano for p in REPORT_PATHS)))
    error = notify(cases)
    flipped = {(each.id, each.verdict) for each in again if each.was}
    update = {
        "rechecked": [each.id for each in again],
        "reopened": [case for case in cases.reopened() if (case.id, case.verdict) in flipped],
        "webhook_error": error,
    }
    return tested.model_copy(update=update)


def _summary(ledger: Ledger, names: Sequence[str]) -> Selftest:
    known = ledger.standings()
    paths = [_path(name, known.get(name, Standing())) for name in names]
    is_trusted = all(path.trust == "TRUSTED" for path in paths)
    return Selftest(
        result="PASS" if is_trusted else "FAIL" if any(p.lapses for p in paths) else "ERROR",
        paths=paths,
        specification=specification().version,
        fingerprint=fingerprint(),
        ledger=str(ledger.path),
    )


def _path(name: str, standing: Standing) -> PathTrust:
    trust = trust_in(standing)
    return PathTrust(
        name=name,
        trust=trust,
        passes=standing.passes,
        faults=list(specification().paths[name]),
        lapses=standing.lapses,
        tested_unix_nano=standing.tested_unix_nano or None,
        expires_unix_nano=standing.tested_unix_nano + LIFETIME_NANO if trust == "TRUSTED" else None,
    )
