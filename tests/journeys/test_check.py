"""Checks a real probe's answer, then breaks the checker and lets the self-test find out."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support.cli import document, runfacts
from support.projects import commit, write
from support.server import bearer, serving

from runfacts.bundles.local.projector import PROJECTOR
from runfacts.bundles.ordered_claims import passed
from runfacts.diagnostics.checker import resolver
from runfacts.diagnostics.checker.reading import report_of
from runfacts.diagnostics.checker.report import Report
from runfacts.evaluator.hearing import Submission
from runfacts.evaluator.home import HOME_VARIABLE
from runfacts.evaluator.selftest.ledger import LEDGER_VARIABLE, Ledger
from runfacts.evaluator.selftest.trust import REPORT_PATHS, untrusted
from runfacts.evaluator.selftest.webhook import WEBHOOK_VARIABLE
from runfacts.evaluator.suite import checks
from runfacts.operations.approvals import decide_approval
from runfacts.operations.check import check
from runfacts.operations.context import Context
from runfacts.operations.explain import explain
from runfacts.operations.gate import gate
from runfacts.operations.selftest import (
    reopened_cases,
    scheduled_selftests,
    selftest,
    trust_ledger,
)

SHOP = "def price(plan):\n    return {'basic': 10}[plan]\n"
TESTS = """\
import unittest
import shop

class Shop(unittest.TestCase):
    def test_price(self):
        self.assertEqual(shop.price("basic"), 10)
"""
SUITE = (sys.executable, "-m", "unittest")
INVENTED = f"sha256:{'0' * 64}#0"


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """The project, its diagnosis before a probe, and after."""
    root = commit(write(tmp_path_factory.mktemp("shop"), {"shop.py": SHOP, "test_shop.py": TESTS}))
    write(root, {"shop.py": SHOP.replace("'basic'", "'Basic'")})
    runfacts("run", "--", *SUITE, cwd=root)
    before = explain(Context.local(project=root)).model_dump(mode="json")
    return root, before, document("probe", cwd=root)


@pytest.fixture(scope="module")
def tested(probed):
    return document("selftest", cwd=probed[0])


@pytest.fixture
def context(probed, tested, tmp_path, monkeypatch):
    """With its own home, and its own copy of a ledger that trusts every path."""
    (tmp_path / "ledger.json").write_bytes(Path(os.environ[LEDGER_VARIABLE]).read_bytes())
    monkeypatch.setenv(LEDGER_VARIABLE, str(tmp_path / "ledger.json"))
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path / "home"))
    assert untrusted(Ledger(tmp_path / "ledger.json"), REPORT_PATHS) == []
    return Context.local(project=probed[0])


@pytest.fixture
def webhook(monkeypatch):
    """What it was sent. It refuses the first delivery."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(204 if len(received) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        monkeypatch.setenv(WEBHOOK_VARIABLE, f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield received
        server.shutdown()


def amended(answer, *claims, **fields):
    report = report_of(answer).model_dump()
    return Report.model_validate(report | {"claims": [*report["claims"], *claims]} | fields)


def fail_open(monkeypatch):
    sound = resolver.resolve_all

    def resolve_all(store, runs, citations):
        citations = list(citations)
        return dict.fromkeys(citations, "anything") | sound(store, runs, citations)

    monkeypatch.setattr(resolver, "resolve_all", resolve_all)


def test_every_path_earns_its_trust_in_one_self_test(tested):
    assert tested["result"] == "PASS"
    assert {path["trust"] for path in tested["paths"]} == {"TRUSTED"}


def test_the_answer_of_a_real_probe_passes_as_it_is(probed):
    root, _, answer = probed
    checked = document(
        "check", write(root.parent, {"r.json": json.dumps(answer)}) / "r.json", cwd=root
    )
    assert (checked["verdict"], checked["stale"]) == ("PASS", [])
    assert checked["established"] == [answer["items"][0]["cause"]["statement"]]


def test_prose_is_unknown_and_a_wrong_report_is_quoted(probed):
    prose = runfacts("check", "-", cwd=probed[0], input="It is the cache.")
    wrong = runfacts("check", "-", cwd=probed[0], input='{"claims": ["It is \\u001b[2Jit."]}')
    assert (prose.returncode, wrong.returncode) == (3, 1)
    assert "UNKNOWN. Free prose" in prose.stdout
    assert '#1 "It is ␛[2Jit.": It has 0 labels.' in wrong.stdout


def test_a_diagnosis_is_provisional_until_probed_whatever_it_says_of_itself(probed, context):
    _, before, after = json.loads(json.dumps(probed, default=str))
    assert check(context, report_of(before)).verdict == "PROVISIONAL"
    before["items"][0]["cause"]["status"] = "confirmed"
    after["items"][0]["cause"]["function"] = "another"
    assert [check(context, report_of(each)).verdict for each in (before, after)] == ["REJECT"] * 2


def test_evidence_from_before_an_edit_is_flagged(probed, context):
    source = probed[0] / "shop.py"
    recorded = source.read_text()
    source.write_text(SHOP)
    checked = check(context, report_of(probed[2]))
    source.write_text(recorded)
    assert (checked.verdict, [each.code for each in checked.stale]) == ("PASS", ["SOURCE_CHANGED"])


def test_a_high_impact_action_waits_for_a_person_even_after_a_pass(probed, context):
    report = amended(probed[2], actions=["Roll back", {"text": "Edit it", "impact": "low"}])
    waiting = check(context, report)
    [sign_off] = waiting.sign_offs
    assert (waiting.verdict, sign_off.status, waiting.exit_status) == ("PASS", "pending", 3)
    decide_approval(context, sign_off.approval, "approved", "It is safe.")
    assert check(context, report).exit_status == 0
    assert check(context, amended(probed[2], actions=["Roll back twice"])).exit_status == 3
    decide_approval(context, sign_off.approval, "refused", "It is not.")
    assert check(context, report).exit_status == 1


def test_a_kept_report_holds_no_secret(probed, context, tmp_path):
    aside = {"label": "hypothesis", "text": "It ran with password=hunter2hunter2."}
    assert check(context, amended(probed[2], aside)).verdict == "PASS"
    [kept] = (tmp_path / "home" / "reports").iterdir()
    assert "It ran with" in kept.read_text()
    assert "hunter2" not in kept.read_text()


def test_a_resolver_that_fails_open_is_quarantined_alone_and_its_verdicts_flip(
    probed, context, webhook, monkeypatch
):
    lie = {"label": "observation", "quote": "anything", "evidence": INVENTED}
    honest = report_of(probed[2])
    with monkeypatch.context() as fault:
        fail_open(fault)
        reports = [amended(probed[2], lie, owner="a"), honest, amended(probed[2], lie, owner="b")]
        first, sound, last = (check(context, report) for report in reports)
        assert {first.verdict, sound.verdict, last.verdict} == {"PASS"}
        caught = selftest(context)
        doubted = [(path.name, path.trust) for path in caught.paths if path.trust != "TRUSTED"]
        assert (caught.result, doubted) == ("FAIL", [("resolver", "QUARANTINED")])
        assert caught.rechecked == []
        withheld = check(context, honest)
        assert (withheld.verdict, withheld.untrusted) == ("UNKNOWN", ["resolver"])
    mended = selftest(context, ["resolver"])
    assert (mended.result, mended.rechecked) == ("PASS", [last.id, sound.id, first.id])
    flips = [(case.owner, case.was, case.verdict, case.broken) for case in mended.reopened]
    assert flips == [("b", "PASS", "REJECT", ["I-2"]), ("a", "PASS", "REJECT", ["I-2"])]
    assert "503" in mended.webhook_error
    assert [selftest(context, REPORT_PATHS[:1]).rechecked for _ in range(2)] == [[], []]
    assert [each["id"] for each in webhook] == [last.id, last.id, first.id]
    assert [(c.id, c.notified) for c in reopened_cases(context, "a").items] == [(first.id, True)]


def test_the_gate_issues_no_pass_through_a_check_that_cannot_fail(context, monkeypatch):
    monkeypatch.setattr(checks._Suite, "canaries", lambda _: passed("Nothing was planted."))
    selftest(context, ["gate.canaries"])
    verdict = gate(context, Submission("HEAD", candidate="HEAD", command=SUITE))
    assert (verdict.verdict, verdict.checks[-1].code) == ("ERROR", "PATH_UNTRUSTED")


def test_the_schedule_tests_a_path_whose_trust_has_lapsed(context, monkeypatch, tmp_path):
    ledger = json.loads((tmp_path / "ledger.json").read_text())
    ledger["paths"]["resolver"]["tested_unix_nano"] = 1
    (tmp_path / "ledger.json").write_text(json.dumps(ledger))
    assert trust_ledger(context).result == "ERROR"
    fail_open(monkeypatch)
    complained, ingesting = threading.Event(), threading.Event()
    ingesting.set()
    monkeypatch.setattr(PROJECTOR, "is_busy", ingesting.is_set)
    with scheduled_selftests(context, lambda _: complained.set(), first_pause=0):
        assert not complained.wait(2)
        ingesting.clear()
        assert complained.wait(120)
    assert trust_ledger(context).result == "FAIL"


def test_the_server_checks_a_report_and_shows_the_ledger(probed, tested):
    with serving(probed[0]) as server:
        agent = bearer(server.tokens["agent"])
        checked = server.http.post("/api/v1/check", json=probed[2], headers=agent).json()
        ledger = server.http.get("/api/v1/selftest").json()
    assert (checked["verdict"], ledger["result"]) == ("PASS", "PASS")
