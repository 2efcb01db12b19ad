from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bundle import CLIENT, SERVER, TEST, declared, project, request, write_bundle, write_run
from support.otlp import log, logs_event, span, spans_event, trace_id

from runfacts.bundles import records as r
from runfacts.operations.citing import resolve_citation
from runfacts.operations.filters import EvidenceFilter
from runfacts.operations.panels.registry import PANELS
from runfacts.operations.panels.trace import by_parentage
from runfacts.operations.show import BRIEF_LIMIT, open_step, show_panel, show_step
from runfacts.problems import Problem


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    context = project(tmp_path_factory.mktemp("shop"))
    write_bundle(context)
    return context


@pytest.fixture(scope="module")
def shown(shop):
    return show_step(shop, "latest", TEST)


def panel_of(folder, name, *evidence, step="1"):
    context = project(folder)
    write_run(context, *evidence)
    return show_panel(context, "latest", step, name)


@pytest.mark.parametrize("name", PANELS)
def test_a_tests_panel_holds_its_own_and_its_nested_steps_evidence(shown, name):
    assert f"mark-{name}" in shown.panels[name].model_dump_json()


@pytest.mark.parametrize("name", PANELS)
def test_a_panel_is_the_same_alone_as_among_the_others(shop, shown, name):
    assert show_panel(shop, "latest", TEST, name, limit=BRIEF_LIMIT) == shown.panels[name]


def test_spans_that_are_read_with_their_chain_are_those_that_are_read_alone(tmp_path):
    context = project(tmp_path)
    starts = [3000, 0, 1000, 3000, 1000, 0, 2000]
    write_run(context, spans_event(*(span(1, 9 - n, start=at) for n, at in enumerate(starts))))
    with open_step(context, "latest", "1") as alone:
        assert len(alone.spans) == len(starts)
        assert replace(alone, with_chain=True).spans == alone.spans


def test_every_panel_name_has_a_reader():
    assert list(PANELS) == list(r.PanelName.__args__)


def test_another_steps_evidence_stays_out(shop, shown):
    assert [item.url for item in shown.panels["network"].items] == ["http://a/mark-network"]
    assert "mark-" not in show_step(shop, "latest", "test_other").model_dump_json()


def test_each_panels_citations_resolve_with_the_witness_that_it_gives(shop, shown):
    for item in (panel.items[0] for panel in shown.panels.values()):
        assert resolve_citation(shop, "latest", item.citation).witness == item.witness


@pytest.mark.parametrize(
    ("panel", "wanted", "summaries"),
    [
        ("logs", {"severity": "warning"}, ["mark-logs"]),
        ("logs", {"text": '"100%_DONE'}, ['said "100%_done"']),
        ("logs", {"service": "other"}, []),
        ("logs", {"text": "sha256"}, []),
        ("trace", {"status": "error"}, ["mark-trace"]),
    ],
)
def test_filters_keep_only_what_they_name(shop, panel, wanted, summaries):
    page = show_panel(shop, "latest", TEST, panel, EvidenceFilter(**wanted))
    assert [item.summary for item in page.items] == summaries


@pytest.mark.parametrize(
    ("step", "panel", "code"),
    [("9", "logs", "STEP_NOT_FOUND"), ("1", "log", "PANEL_NOT_FOUND")],
)
def test_an_unanswerable_question_is_an_error_and_not_an_empty_list(shop, step, panel, code):
    with pytest.raises(Problem) as refusal:
        show_panel(shop, "latest", step, panel)
    assert refusal.value.code == code


def test_pages_hold_every_item_once(tmp_path):
    context = project(tmp_path)
    write_run(context, declared("t", 1), logs_event(*(log(str(n), 1) for n in range(7))))
    first = show_panel(context, "latest", "t", "logs", limit=4)
    second = show_panel(context, "latest", "t", "logs", limit=4, cursor=first.next)
    assert [item.body for item in first.items + second.items] == list("0123456")
    assert (first.total, second.next) == (7, None)


def test_errors_beyond_the_page_are_counted(shop):
    page = show_panel(shop, "latest", TEST, "logs", limit=1, cursor="2")
    assert (page.items, page.total, page.errors) == ([], 2, 1)


def test_a_huge_item_is_clipped_at_both_ends_and_says_so(tmp_path):
    body = "first " + "x" * 2_000_000 + " last"
    panel = panel_of(tmp_path, "logs", declared("t", 1), logs_event(log(body, 1), log("small", 1)))
    huge, small = panel.items
    assert len(panel.model_dump_json()) < 12_000
    assert (huge.body[:5], huge.body[-4:], huge.clipped) == ("first", "last", True)
    assert not small.clipped


def said(status, step=None, source="a"):
    return r.PanelStatus(panel="logs", source=source, status=status, step=step, reason=status)


LOGGED = logs_event(log("hello", 1))


@pytest.mark.parametrize(
    ("evidence", "status"),
    [
        ([LOGGED], "partial"),
        ([said("captured", "other")], "absent"),
        ([said("captured"), said("partial", "inner")], "partial"),
        ([said("captured"), said("partial", "other")], "captured"),
        ([said("captured"), r.StepRecord(step="t", detail="crashed")], "partial"),
    ],
)
def test_only_reports_about_the_run_or_this_steps_family_count(tmp_path, evidence, status):
    steps = [declared("t", 1), declared("inner", 2, parent="t"), declared("other", 3)]
    panel = panel_of(tmp_path, "logs", *steps, *evidence)
    assert panel.status == status
    assert bool(panel.reason) == (status != "captured")


def test_a_tests_actions_vouch_for_its_screenshots(tmp_path):
    told = r.PanelStatus(panel="visual", source="browser", status="captured", step="click")
    steps = [declared("t", 1), declared("click", 2, type="action", parent="t")]
    assert panel_of(tmp_path, "visual", *steps, told).status == "captured"


def test_a_request_that_several_parties_saw_is_listed_once(tmp_path):
    told = r.HttpExchange(
        trace_id=trace_id(1), span_id=f"{1:016x}", seen_by="client", method="GET", url="/sent"
    )
    spans = spans_event(
        span(1, 1, kind=CLIENT, attributes=request("GET", "/sent", 200)),
        span(1, 2, 1, kind=SERVER, attributes=request("GET", "/sent", 200)),
        span(1, 3, kind=SERVER, attributes=request("GET", "/in-process", 200)),
        span(1, 4, kind=CLIENT, attributes={"http.method": "GET", "http.url": "/old-names"}),
        span(1, 6, kind=CLIENT, attributes={"rpc.service": "shop.Cart", "rpc.method": "Add"}),
        span(1, 5, kind=CLIENT, attributes={"db.system.name": "sqlite"}),
    )
    panel = panel_of(tmp_path, "network", declared("t", 1), told, spans)
    urls = ["/in-process", "/old-names", "/sent", "shop.Cart/Add"]
    assert sorted(item.url for item in panel.items) == urls


def test_the_request_that_began_a_trace_is_not_one_that_it_made(tmp_path):
    spans = spans_event(
        span(1, 1, kind=SERVER, attributes=request("GET", "/received", 200)),
        span(1, 2, 1, kind=CLIENT, attributes=request("GET", "/made", 200)),
    )
    assert [item.url for item in panel_of(tmp_path, "network", spans).items] == ["/made"]


def test_a_webhook_shows_as_a_callback_with_the_key_that_ties_it(tmp_path):
    def exchange(trace, seen_by, url, **sides):
        return r.HttpExchange(
            trace_id=trace_id(trace), seen_by=seen_by, method="POST", url=url, status=200,
            start_unix_nano=trace, **sides,
        )  # fmt: skip

    body = r.HttpMessage(body='{"id": "cs_12345"}')
    call, hook = (
        exchange(1, "proxy", "/pay", response=body),
        exchange(2, "server", "/hook", request=body),
    )
    _, callback = panel_of(tmp_path, "external", declared("t", 1), call, hook).items
    assert (callback.url, callback.key, callback.basis) == ("/hook", "cs_12345", "shared_key")


class Linked:
    trace_id = "t"

    def __init__(self, number, parent):
        self.citation, self.span_id, self.parent_span_id = number, number, parent


@given(st.lists(st.none() | st.integers(0, 12), max_size=12))
def test_any_parentage_even_a_loop_gives_each_span_once_and_after_its_parent(parents):
    spans = [Linked(number, parent) for number, parent in enumerate(parents)]
    depths = {}
    for found, depth in by_parentage(spans):
        assert found.span_id not in depths
        assert depth == 0 or depths[found.parent_span_id] == depth - 1
        depths[found.span_id] = depth
    assert len(depths) == len(spans)
