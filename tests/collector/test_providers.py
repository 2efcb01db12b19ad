import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.cli import environment, write_files

from runfacts.bundles.records import Delta, HttpExchange, HttpMessage, PanelStatus
from runfacts.collector.providers.answers import Request, forward
from runfacts.collector.providers.external_state import ExternalState
from runfacts.collector.providers.outer_proxy import proxy_for
from runfacts.collector.providers.settings import parse_injection
from runfacts.collector.recorder.invocation import Invocation
from runfacts.operations.context import Context
from runfacts.operations.record import provider_calls, record_command
from runfacts.problems import Problem

CLIENT = """
import json, os, urllib.error, urllib.request
seen = []
for path, body in [("/orders", b"{}"), ("/orders", iter([b"ch", b"unks"])), ("/feed?page=2", None)]:
    request = urllib.request.Request(os.environ["SHIP_URL"] + path, body)
    request.add_header("Authorization", "Bearer carrier-pigeon-7731")
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    seen.append([response.status, response.read().decode()])
json.dump(seen, open("seen.json", "w"))
"""


class Carrier(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.calls.append((self.path, body, self.headers["traceparent"]))
        self.server.login = self.headers["Authorization"]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"answer {len(self.server.calls)}".encode())

    do_GET = do_POST

    def do_CONNECT(self):
        self.server.calls.append((self.path, self.headers["Proxy-Authorization"]))
        self.send_error(403)


@pytest.fixture
def carrier():
    with ThreadingHTTPServer(("127.0.0.1", 0), Carrier) as server:
        server.calls = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def project(tmp_path, provider):
    settings = f'[providers.carrier]\nvariable = "SHIP_URL"\n{provider}'
    write_files(tmp_path, {"runfacts.toml": settings, "client.py": CLIENT})
    return Context.local(tmp_path / ".runfacts", tmp_path)


def before(carrier):
    return f'url = "http://127.0.0.1:{carrier.server_port}/v2"'


def run(context, variables=None, **options):
    root = context.settings.root
    command = [sys.executable, "client.py"]
    invocation = Invocation(command, root, root, environment(variables), **options)
    recorded = record_command(context, invocation)
    return recorded.run, json.loads((root / "seen.json").read_text())


def test_calls_pass_through_unchanged_and_are_witnessed_without_their_credential(tmp_path, carrier):
    context = project(tmp_path, before(carrier))
    name, seen = run(context)
    assert seen == [[200, "answer 1"], [200, "answer 2"], [200, "answer 3"]]
    assert carrier.calls == [
        ("/v2/orders", "{}", None),
        ("/v2/orders", "chunks", None),
        ("/v2/feed?page=2", "", None),
    ]
    with context.store.read(name) as evidence:
        calls = [c for c in evidence.of(name).records(HttpExchange) if c.record.provider]
    assert {(call.witness, call.step, call.record.live) for call in calls} == {
        ("witnessed", 1, False)
    }
    assert sorted(call.record.response.body for call in calls) == [body for _, body in seen]
    assert not any(b"carrier-pigeon" in event.payload for event in context.store.events(name))


@pytest.mark.parametrize("own", [None, "Bearer mine"])
def test_the_login_in_a_providers_url_reaches_it_unless_the_client_has_its_own(carrier, own):
    request = Request("GET", "/", [("authorization", own)] if own else [], b"")
    answer = forward(f"http://ann:p%40ss@127.0.0.1:{carrier.server_port}", request)
    assert (b"".join(answer.body), carrier.login) == (b"answer 1", own or "Basic YW5uOnBAc3M=")


def test_behind_a_networks_proxy_calls_are_witnessed_and_go_on_through_it(tmp_path, carrier):
    context = project(tmp_path, 'url = "http://carrier.invalid/v2"')
    name, seen = run(context, {"http_proxy": f"127.0.0.1:{carrier.server_port}"})
    assert seen == [[200, "answer 1"], [200, "answer 2"], [200, "answer 3"]]
    assert carrier.calls[0][:2] == ("http://carrier.invalid/v2/orders", "{}")
    assert len(provider_calls(context, name)) == 3


def test_an_https_provider_is_asked_for_by_tunnel_and_a_refusal_is_named(carrier):
    variables = {"HTTPS_PROXY": f"http://ann:p%40ss@127.0.0.1:{carrier.server_port}"}
    answer = forward("https://carrier.invalid/v2", Request("GET", "/", [], b""), variables)
    assert carrier.calls == [("carrier.invalid:443", "Basic YW5uOnBAc3M=")]
    assert answer.status == 502 and "403" in answer.failure


@pytest.mark.parametrize(
    ("url", "exempt", "is_proxied"),
    [
        ("https://api.carrier.invalid", "", True),
        ("https://api.carrier.invalid", "a, .Carrier.invalid", False),
        ("https://api.carrier.invalid:8443", "api.carrier.invalid:8443", False),
        ("https://api.carrier.invalid", "rier.invalid,", True),
        ("https://api.carrier.invalid", "*", False),
        ("https://localhost", "", False),
        ("http://api.carrier.invalid", "", False),
    ],
)
def test_a_proxy_is_used_for_its_scheme_unless_the_host_is_exempt(url, exempt, is_proxied):
    assert bool(proxy_for(url, {"https_proxy": "proxy.invalid", "NO_PROXY": exempt})) == is_proxied


def test_a_replay_gives_the_recorded_answers_and_never_calls_the_provider(tmp_path, carrier):
    context = project(tmp_path, before(carrier))
    name, seen = run(context)
    recorded = provider_calls(context, name)
    assert run(context, replay=recorded)[1] == seen
    only_orders = [call for call in recorded if call.method == "POST"]
    status, body = run(context, replay=only_orders)[1][2]
    assert status == 502
    assert "no answer to GET /feed" in body
    assert len(carrier.calls) == 3


def test_an_injected_fault_reaches_only_the_requests_that_it_names(tmp_path, carrier):
    context = project(tmp_path, before(carrier))
    faults = ["carrier POST /orders: status=503 times=1 body=try later", "carrier GET: delay=0.3"]
    name, seen = run(context, injections=list(map(parse_injection, faults)))
    assert seen == [[503, "try later"], [200, "answer 1"], [200, "answer 2"]]
    calls = sorted(provider_calls(context, name), key=lambda call: call.start_unix_nano)
    assert [call.injected for call in calls] == [True, False, True]
    assert calls[2].end_unix_nano - calls[2].start_unix_nano >= 3e8


@pytest.mark.parametrize("text", ["", "a", "a: soon", "a: status=99", "a: times=2", "a: delay=nan"])
def test_an_unreadable_injection_is_refused_with_its_form(text):
    with pytest.raises(Problem, match="Write 'PROVIDER"):
        parse_injection(text)


def test_a_simulator_that_dies_refuses_the_run_and_says_why(tmp_path):
    context = project(tmp_path, """simulator = ["{python}", "-c", "exit('no licence')"]""")
    with pytest.raises(Problem, match="exited with status 1: no licence"):
        run(context)
    assert context.store.runs() == []


def test_a_simulator_that_tells_no_state_leaves_the_panel_partial(tmp_path):
    command = '["{python}", "-m", "http.server", "-b", "127.0.0.1", "{port}"]'
    context = project(tmp_path, f"simulator = {command}")
    name, _ = run(context)
    with context.store.read(name) as evidence:
        statuses = [s.record for s in evidence.of(name).records(PanelStatus)]
        assert [d for d in evidence.of(name).records(Delta) if d.record.panel == "external"] == []
    [gap] = [s for s in statuses if (s.source, s.status) == ("carrier", "partial")]
    assert "answered 404" in gap.reason


def test_overlapping_calls_each_get_the_changes_that_share_their_id():
    external = ExternalState("carrier", {"orders": {"o0": 1}})
    for order, trace in (("o1", "a" * 32), ("o2", "b" * 32)):
        answer = HttpMessage(body=json.dumps({"id": order}))
        external.note(
            HttpExchange(seen_by="proxy", method="POST", url="/", response=answer, trace_id=trace)
        )
    state = {"orders": {"o1": {}, "o2": {}}, "labels": {"l1": {"order": "o1"}}}
    assert [(d.key, d.operation, d.trace_id) for d in external.advance(state, 1)] == [
        ("o0", "delete", None),
        ("o1", "insert", "a" * 32),
        ("o2", "insert", "b" * 32),
        ("l1", "insert", "a" * 32),
    ]
