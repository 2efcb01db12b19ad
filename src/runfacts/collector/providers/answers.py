"""Where the proxy's answer comes from: an injected fault, a recording, or the provider itself."""

import base64
import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from runfacts.bundles.records import HttpExchange
from runfacts.collector.providers.outer_proxy import proxy_for
from runfacts.collector.providers.settings import Injection

Headers = list[tuple[str, str]]

_TIMEOUT_SECONDS = 600
# These describe one connection or one encoding of the body, so each hop sets its own.
_PER_HOP = {
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
}


@dataclass(frozen=True)
class Request:
    method: str
    # With its query, below the provider's base URL.
    path: str
    headers: Headers
    body: bytes


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Headers
    body: Iterable[bytes]
    length: int | None
    # Set when the status is the proxy's own, because there was no answer to give.
    failure: str | None = None
    forwarded: bool = False
    replayed: bool = False
    injected: bool = False


def forward(base_url: str, request: Request, variables: Mapping[str, str] | None = None) -> Answer:
    """`variables` are the application's, and may name a proxy."""
    base, connection = urlsplit(base_url), None
    try:
        connection, origin, for_proxy = _connection(base, proxy_for(base_url, variables or {}))
        # With no Accept-Encoding of the client's, the answer is plain and can be recorded.
        connection.putrequest(request.method, origin + base.path.rstrip("/") + request.path)
        headers = _end_to_end(_with_login(request.headers, base), "accept-encoding")
        for name, value in (*headers, *for_proxy):
            connection.putheader(name, value)
        if request.body or request.method in ("POST", "PUT", "PATCH"):
            connection.putheader("Content-Length", str(len(request.body)))
        connection.endheaders(request.body)
        response = connection.getresponse()
    except (OSError, HTTPException, ValueError) as error:
        if connection:
            connection.close()
        return _no_answer(f"the provider did not answer: {type(error).__name__}: {error}")
    declared = response.headers.get("Content-Length", "")
    return Answer(
        response.status,
        _end_to_end(response.getheaders()),
        _chunks(connection, response),
        int(declared) if declared.isdigit() else None,
        forwarded=True,
    )


class Replay:
    """Equal requests get their recorded answers in order, and the last one from then on."""

    def __init__(self, exchanges: Sequence[HttpExchange]) -> None:
        self._answered = [e for e in exchanges if e.status and not e.injected]
        self._used: set[int] = set()
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Answer:
        path, _, query = request.path.partition("?")
        body = request.body.decode(errors="replace") or None
        candidates = [
            (index, exchange)
            for index, exchange in enumerate(self._answered)
            if (exchange.method, exchange.provider_path) == (request.method, path)
        ]
        if not candidates:
            return _no_answer(f"the recording has no answer to {request.method} {path}")

        def preference(candidate: tuple[int, HttpExchange]) -> tuple[bool, bool, bool, int]:
            index, exchange = candidate
            used = index in self._used
            differs = urlsplit(exchange.url).query != query, exchange.request.body != body
            return *differs, used, -index if used else index

        with self._lock:
            index, exchange = min(candidates, key=preference)
            self._used.add(index)
        response = exchange.response
        if not response or response.truncated or (response.body_size and response.body is None):
            return _no_answer(f"the answer to {request.method} {path} was not recorded whole")
        headers = _end_to_end(response.headers.items(), also_without="content-encoding")
        return replace(_whole(exchange.status or 0, headers, response.body or ""), replayed=True)


class Faults:
    def __init__(self, injections: Sequence[Injection]) -> None:
        self._injections = injections
        self._uses = [0] * len(injections)
        self._lock = threading.Lock()

    def take(self, request: Request) -> Injection | None:
        with self._lock:
            for index, fault in enumerate(self._injections):
                if self._uses[index] != fault.times and fault.matches(request.method, request.path):
                    self._uses[index] += 1
                    return fault
        return None


def injected_answer(fault: Injection) -> Answer | None:
    """None for a fault that only delays."""
    if fault.status is None and fault.body is None:
        return None
    body = fault.body or ""
    media_type = "application/json" if body.lstrip().startswith(("{", "[")) else "text/plain"
    return _whole(fault.status or 200, [("Content-Type", media_type)], body)


def _connection(
    base: SplitResult, proxy: SplitResult | None
) -> tuple[HTTPConnection, str, Headers]:
    """With what goes before each path, and the headers that are for the proxy."""
    connect = HTTPSConnection if base.scheme == "https" else HTTPConnection
    host = base.netloc.rpartition("@")[2]
    if proxy is None:
        return connect(host, timeout=_TIMEOUT_SECONDS), "", []
    if proxy.scheme != "http":
        raise ValueError(f"only an http:// proxy can be used, and this is {proxy.scheme}://")
    connection = connect(proxy.hostname or "", proxy.port or 80, timeout=_TIMEOUT_SECONDS)
    login = [(f"Proxy-{name}", value) for name, value in _with_login([], proxy)]
    if base.scheme != "https":
        return connection, f"http://{host}", login
    connection.set_tunnel(host, headers=dict(login))
    return connection, "", []


def _with_login(headers: Headers, base: SplitResult) -> Headers:
    """A client would have sent the user and password of the URL that the proxy's replaces."""
    if base.username is None or any(name.lower() == "authorization" for name, _ in headers):
        return headers
    login = unquote_to_bytes(f"{base.username}:{base.password or ''}")
    return [*headers, ("Authorization", f"Basic {base64.b64encode(login).decode()}")]


def _no_answer(reason: str) -> Answer:
    body = json.dumps({"error": f"runfacts proxy: {reason}"})
    return replace(_whole(502, [("Content-Type", "application/json")], body), failure=reason)


def _whole(status: int, headers: Headers, text: str) -> Answer:
    body = text.encode()
    return Answer(status, headers, [body], len(body))


def _end_to_end(headers: Iterable[tuple[str, str]], also_without: str = "") -> Headers:
    return [pair for pair in headers if pair[0].lower() not in (*_PER_HOP, also_without)]


def _chunks(connection: HTTPConnection, response: HTTPResponse) -> Iterator[bytes]:
    with closing(connection):
        while chunk := response.read1(65536):
            yield chunk
        if response.length:
            raise HTTPException(f"the body ended {response.length} bytes early")
