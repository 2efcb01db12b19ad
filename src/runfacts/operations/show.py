"""Shows one step: all its panels in brief, or one of them page by page."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from runfacts.bundles.records import Completeness, Model, PanelName
from runfacts.bundles.retention import RetentionSettings
from runfacts.operations.access_settings import AccessSettings, panel_authority
from runfacts.operations.authority import READ_EVIDENCE, Role
from runfacts.operations.context import Context
from runfacts.operations.filters import EvidenceFilter
from runfacts.operations.identities import identities_of
from runfacts.operations.listing import StepSummary
from runfacts.operations.paging import page_of
from runfacts.operations.panels.bundle import StepBundle
from runfacts.operations.panels.completeness import (
    Coverage,
    SourceStatus,
    coverage,
    standing_statuses,
)
from runfacts.operations.panels.items import AnyItem
from runfacts.operations.panels.registry import PANELS
from runfacts.operations.remote.forwarding import on_the_server
from runfacts.operations.restricted_store import restricted
from runfacts.problems import NotFound

BRIEF_LIMIT = 20
PANEL_LIMIT = 500
_MOST_SOURCES = 50


class PanelAuthority(Model):
    requires: str
    # Set when the settings restrict the panel: the roles, and the grant, that open it.
    roles: list[Role] | None
    grant: str | None


class PanelRetention(Model):
    """The evidence goes with its run, once that is past one of these limits and is not pinned."""

    max_age_days: float
    max_bytes: int
    # False when only `runfacts gc` applies them.
    automatic: bool


class Panel(Model):
    run: str
    step: int
    panel: PanelName
    status: Completeness
    reason: str | None
    items: list[AnyItem]
    total: int
    next: str | None
    # How many of `total` have the status `error`, on this page or another.
    errors: int
    sources: list[SourceStatus]
    redaction: str
    retention: PanelRetention
    authority: PanelAuthority


class StepDetail(StepSummary):
    # The steps nested in this one, whose evidence its panels include.
    nested: list[int]
    panels: dict[PanelName, Panel]


@on_the_server("GET /runs/{run}/steps/{step}")
def show_step(
    context: Context,
    run: str,
    step: str,
    wanted: EvidenceFilter | None = None,
    *,
    limit: int = BRIEF_LIMIT,
) -> StepDetail:
    with open_step(context, run, step, with_chain=True) as bundle:
        return StepDetail(
            **StepSummary.of(bundle.step).model_dump(),
            nested=sorted(bundle.numbers - {bundle.step.step}),
            panels={name: _panel(context, bundle, name, wanted, limit, None) for name in PANELS},
        )


@on_the_server("GET /runs/{run}/steps/{step}/panels/{panel}")
def show_panel(
    context: Context,
    run: str,
    step: str,
    panel: str,
    wanted: EvidenceFilter | None = None,
    *,
    limit: int = PANEL_LIMIT,
    cursor: str | None = None,
) -> Panel:
    name = next((name for name in PANELS if name == panel), None)
    if name is None:
        raise NotFound(
            "PANEL_NOT_FOUND", f"There is no panel {panel[:40]!r}. Use one of {', '.join(PANELS)}."
        )
    if name in context.hidden_panels:
        raise restricted("This panel is", frozenset({name}))
    with open_step(context, run, step, with_chain=name == "provenance") as bundle:
        return _panel(context, bundle, name, wanted, limit, cursor)


@contextmanager
def open_step(
    context: Context, run: str, step: str, *, with_chain: bool = False
) -> Iterator[StepBundle]:
    context.require(READ_EVIDENCE)
    run = context.store.find(run).run
    with context.store.read(run) as snapshot:
        evidence = snapshot.of(run)
        identities = partial(identities_of, context, evidence)
        yield StepBundle(context.store, evidence, evidence.step(step), identities, with_chain)


def _panel(
    context: Context,
    bundle: StepBundle,
    name: PanelName,
    wanted: EvidenceFilter | None,
    limit: int,
    cursor: str | None,
) -> Panel:
    reader = PANELS[name]
    hidden = name in context.hidden_panels
    items = [] if hidden else reader.read(bundle)
    sources = standing_statuses(seen for seen in bundle.statuses if seen.record.panel == name)
    covered = coverage(
        sources,
        has_items=bool(items),
        vouching=bundle.lineage | bundle.numbers if reader.per_action else bundle.lineage,
        unfinished=bundle.unfinished,
        advice=reader.advice,
    )
    if hidden:
        covered = Coverage("absent", "The settings keep this panel from this caller.")
    if wanted:
        items = [item for item in items if item.passes(wanted)]
    page = page_of(items, limit, cursor)
    roles = AccessSettings.of(context.settings).panels.get(name)
    return Panel(
        run=bundle.step.run,
        step=bundle.step.step,
        panel=name,
        status=covered.status,
        reason=covered.reason,
        items=[item.bounded() for item in page.items],
        total=page.total,
        next=page.next,
        errors=sum(item.status == "error" for item in items),
        sources=sorted(sources, key=lambda s: s.status == "captured")[:_MOST_SOURCES],
        redaction=reader.redaction,
        retention=PanelRetention(**RetentionSettings.of(context.settings).model_dump()),
        authority=PanelAuthority(
            requires=READ_EVIDENCE,
            roles=roles,
            grant=None if roles is None else panel_authority(name),
        ),
    )
