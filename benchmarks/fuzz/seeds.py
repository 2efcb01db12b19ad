"""Small valid inputs, from which the fuzzer starts."""

import base64
import bz2
import gzip
import io
import json
import lzma
import sqlite3
import tarfile
import tempfile
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import zstandard

from fuzz.evidence import archived, zipped
from runfacts.bundles.events import Event
from runfacts.bundles.local.frames import entries_in, frames_of
from runfacts.bundles.local.packs import pack
from runfacts.collector.otlp_json import decode

_PARTS = {
    "$ATTRIBUTES": """[
      {"key": "http.target", "value": {"stringValue": "/pay?token=k93jd82hs7"}},
      {"key": "http.status_code", "value": {"intValue": "500"}},
      {"key": "runfacts.step", "value": {"doubleValue": 1.5}},
      {"key": "password", "value": {"bytesValue": "aHVudGVyMmh1bnRlcg=="}},
      {"key": "runfacts.run", "value": {"arrayValue": {"values": [{"boolValue": true},
        {"kvlistValue": {"values": [{"key": "a", "value": {"stringValue": "b"}}]}}]}}}]""",
    "$RESOURCE": '{"attributes": [{"key": "service.name", "value": "shop"}]}',
    "$ENTRY": """{"pageref": "p", "startedDateTime": "2024-05-01T10:00:00Z", "time": 12.5,
      "serverIPAddress": "192.0.2.1", "request": {"method": "POST", "url": "http://shop.test/pay",
        "headers": [{"name": "Cookie", "value": "sid=k93jd82hs7"}],
        "postData": {"mimeType": "form", "params": [{"name": "a", "value": "b"}]}},
      "response": {"status": 500, "bodySize": 2, "content": {"mimeType": "application/json",
        "encoding": "base64", "text": "e30=", "_sha1": "a1"}}}""",
    "$RECORDS": """[{"kind": "step", "name": "pay", "step": "1", "line": 3, "start_unix_nano": 5},
      {"kind": "exception", "type": "KeyError", "message": "x", "trace_id": "$TRACE",
        "frames": [{"file": "a.py", "line": 1, "locals": {"token": "k93jd82hs7"}}]},
      {"kind": "config_read", "name": "API_KEY", "state": "present", "value": "k93jd82hs7"},
      {"kind": "output", "stream": "stdout", "text": "password=k93jd82hs7", "process_id": 7},
      {"kind": "runtime", "language": "python", "version": "3", "executable": "python",
        "dependencies": {"flask": "3"}},
      {"kind": "screenshot", "artifact": "$HASH", "viewport": {"width": 1, "height": 1.5}},
      {"kind": "delta", "source": "sqlite", "entity": "users", "operation": "update", "key": 1,
        "before": {"password": "k93jd82hs7"}, "after": {"tags": ["a", 1.5]}},
      {"kind": "http_exchange", "seen_by": "client", "method": "GET", "url": "http://shop.test/",
        "status": 200, "request": {"headers": {"cookie": "a=b"}, "body": "{\\"pin\\": 1}"}}]""",
    "$TRACE": "4b" * 16,
    "$SPAN": "7c" * 8,
    "$HASH": "sha256:" + "ab" * 32,
}


def _lines(*documents: str) -> bytes:
    """Each on one line, which is how mutations find them."""
    for name, part in _PARTS.items():
        documents = tuple(document.replace(name, part) for document in documents)
    return "\n".join(json.dumps(json.loads(document)) for document in documents).encode()


def _tarred(content: bytes) -> bytes:
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("é.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()[:3072]


def _database() -> bytes:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            """PRAGMA page_size = 512;
            CREATE TABLE orders (id INTEGER PRIMARY KEY, total REAL, note TEXT DEFAULT 'x');
            CREATE TABLE tags (name TEXT PRIMARY KEY, data BLOB) WITHOUT ROWID;
            INSERT INTO orders VALUES (1, 2.5, hex(zeroblob(400))), (2, 3, hex(zeroblob(150)));
            INSERT INTO tags VALUES ('new', x'00ff');"""
        )
        return connection.serialize()


def _write_ahead_log() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "app.db")).write_bytes(_database())
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(
                "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; DELETE FROM tags;"
            )
            return Path(f"{path}-wal").read_bytes()


OTLP_JSON = {
    "spans": _lines("""{"resourceSpans": [{"resource": $RESOURCE, "scopeSpans": [{
      "scope": {"name": "web"}, "spans": [{"traceId": "$TRACE", "spanId": "$SPAN",
      "parentSpanId": "$SPAN", "name": "pay", "kind": 2, "startTimeUnixNano": "1000",
      "endTimeUnixNano": 2000, "attributes": $ATTRIBUTES, "status": {"code": "ERROR"},
      "events": [{"name": "retry", "timeUnixNano": "1500", "attributes": {"n": 1}}],
      "links": [{"traceId": "$TRACE", "spanId": "$SPAN"}]}]}]}]}"""),
    "logs": _lines("""{"resourceLogs": [{"resource": $RESOURCE, "scopeLogs": [{"logRecords": [{
      "timeUnixNano": "1000", "severityNumber": 17, "severityText": "err", "traceId": "$TRACE",
      "body": {"stringValue": "no"}, "attributes": $ATTRIBUTES}]}]}]}"""),
    "metrics": _lines("""{"resourceMetrics": [{"resource": $RESOURCE, "scopeMetrics": [{
      "metrics": [{"name": "n", "sum": {"aggregationTemporality": 1, "isMonotonic": true,
        "dataPoints": [{"asInt": "3", "timeUnixNano": "1000", "attributes": $ATTRIBUTES}]}},
      {"name": "t", "unit": "s", "histogram": {"dataPoints": [{"count": "2", "sum": 0.5,
        "bucketCounts": [1, 1], "explicitBounds": [0.1], "exemplars": [{"asDouble": 1}]}]}}]}]}]}
    """),
}
OTLP = {signal: decode(signal, json.loads(text)).payload for signal, text in OTLP_JSON.items()}
OTLP_FILES = [
    *OTLP.values(),
    len(OTLP["spans"]).to_bytes(4) + OTLP["spans"],
    b"\n".join(OTLP_JSON.values()),
]
RECORDS = _lines("$RECORDS")
SUBMISSION = _lines('{"run": "run-1", "records": $RECORDS}')
CHANNEL = _lines(
    '{"secrets": ["k93jd82hs7"]}',
    '{"variable": ["DATABASE_URL", "postgres://shop:k93jd82hs7@db/shop"]}',
    '{"screenshot": "e30="}',
    '{"records": $RECORDS}',
)
HAR = _lines("""{"log": {"entries": [$ENTRY],
  "pages": [{"id": "p", "title": "Pay", "startedDateTime": "2024-05-01T10:00:00Z"}]}}""")
JAEGER = _lines("""{"data": [{"traceID": "$TRACE", "spans": [{"traceID": "$TRACE",
  "spanID": "$SPAN", "operationName": "pay", "startTime": 10, "duration": 5, "processID": "p",
  "references": [{"refType": "CHILD_OF", "spanID": "1"}], "warnings": ["late"],
  "tags": [{"key": "error", "type": "bool", "value": "true"}],
  "logs": [{"timestamp": 11, "fields": [{"key": "event", "type": "int64", "value": "1"}]}]}],
  "processes": {"p": {"serviceName": "shop", "tags": []}}}]}""")
ZIPKIN = _lines("""[{"traceId": "$TRACE", "id": "$SPAN", "parentId": "1", "name": "pay",
  "kind": "SERVER", "timestamp": 10, "duration": 5, "tags": {"error": "no"},
  "localEndpoint": {"serviceName": "shop", "port": 80}, "remoteEndpoint": {"ipv4": "192.0.2.1"}},
  {"traceId": "$TRACE", "id": "$SPAN", "binaryAnnotations": [{"key": "sa", "value": true,
    "endpoint": {"serviceName": "db"}}],
  "annotations": [{"timestamp": 10, "value": "cs", "endpoint": {"serviceName": "shop"}}]}]""")
PROV = _lines("""{"prefix": {"x": "urn:x:"}, "agent": {"x:g": {}},
  "entity": {"x:a": {"prov:label": {"$": "A", "type": "xsd:string"}, "prov:location": "a.py"}},
  "activity": {"x:r": {"prov:startTime": "2024-05-01T10:00:00"}},
  "wasGeneratedBy": {"_:1": {"prov:entity": "x:a", "prov:activity": "x:r"}},
  "wasAssociatedWith": {"_:2": {"prov:activity": "x:r", "prov:agent": "x:g"}},
  "bundle": {"x:b": {"used": {"_:3": {"prov:activity": "x:r", "prov:entity": "x:s"}}}}}""")
PLAYWRIGHT = b"\n\n".join(
    [
        _lines(
            '{"type": "context-options", "title": "pay", "wallTime": 9000, "monotonicTime": 1}',
            """{"type": "before", "callId": "call@1", "startTime": 2, "class": "Frame",
              "parentId": "call@0", "method": "fill", "params": {"selector": "#a", "value": "b"}}
            """,
            '{"type": "log", "callId": "call@1", "message": "waiting"}',
            """{"type": "frame-snapshot", "snapshot": {"callId": "call@1", "isMainFrame": true,
              "html": ["P", {}, ["INPUT", {"type": "password", "__playwright_value_": "b"}]]}}""",
            '{"type": "after", "callId": "call@1", "endTime": 3, "error": {"message": "no"}}',
            '{"type": "screencast-frame", "sha1": "a1", "width": 1, "height": 1, "timestamp": 2}',
            '{"type": "console", "time": 2, "text": "hi", "location": {"url": "a.js"}}',
            '{"type": "error", "message": "Error: no", "stack": [{"file": "a.js", "line": 1}]}',
        ),
        _lines('{"snapshot": $ENTRY}'),
        _lines('{"files": ["a.py"], "stacks": [[1, [[0, 3, 0, "pay"]]]]}'),
    ]
)
STACKS = [
    b'Traceback (most recent call last):\n  File "/app/a.py", line 3, in pay\n    x()\nKeyError: 1',
    b"    def test_pay():\n>       assert 1 == 2\nE       assert 1 == 2\n\na.py:3: AssertionError",
    b"TypeError: no\n    at async pay (file:///app/a.js:3:7) {\n  [cause]: Error\n    at b.js:1:1",
    b"java.lang.Error: no\n\tat app//a.B.pay(B.java:3)\nCaused by: a.Failure\n\tat a.B.c(Native)",
    b'Fatal Python error: Aborted\nStack (most recent call first):\n  File "/app/a", line 3 in f',
]
JUNIT = [
    b"""<?xml version="1.0" encoding="latin-1"?><testsuite name="pytest" timestamp="2024-05-01">
    <testcase classname="a.B" name="c\xe9" time="1,5" line="3"><failure message="no">%b</failure>
    <system-out><![CDATA[hi]]>&#27;</system-out></testcase><testcase name="d"><skipped/></testcase>
    <error type="Error"/></testsuite>"""
    % stack
    for stack in STACKS[1:3]
]
_SMALL = _lines('[{"traceId": "1", "id": "2"}]')
COMPRESSED = [gzip.compress(_SMALL, mtime=0), zstandard.compress(_SMALL)]
BODIES = [*COMPRESSED, zlib.compress(_SMALL)]
PACKED = [
    *COMPRESSED,
    bz2.compress(_SMALL),
    lzma.compress(_SMALL, preset=0),
    zipped({"a.json": _SMALL, "b/c.gz": COMPRESSED[0]}, zipfile.ZIP_DEFLATED),
    _tarred(_SMALL),
    zstandard.ZstdDecompressor().decompressobj().decompress(archived(Event("logs", OTLP["logs"]))),
]
FRAMES = frames_of([Event("records", b"[]"), Event("logs", _SMALL, "witnessed")], 1)
DATABASE, WRITE_AHEAD_LOG = _database(), _write_ahead_log()
SOURCE_MAP = _lines("""{"version": 3, "sections": [{"offset": {"line": 1, "column": 2}, "map": {
  "version": 3, "sourceRoot": "src", "sources": ["a.ts", null], "sourcesContent": ["x"],
  "names": ["pay"], "ignoreList": [1], "mappings": "AAAAA,gBCCC;;E,CDAD"}}]}""")
_MAP = _lines('{"version": 3, "sources": ["../src/app.ts"], "mappings": "AAAA", "debugId": "a"}')
SCRIPTS = [
    _MAP + b"\npay()\n//# debugId=a\n//# sourceMappingURL=app.js.map",
    b"\npay()\n//# sourceMappingURL=data:application/json;base64," + base64.b64encode(_MAP),
]
MESSAGES = [
    b"Content-Type: text/plain; charset=latin-1\nContent-Length: 4\n\ncaf\xe9",
    b"Content-Encoding: gzip\n\n" + COMPRESSED[0],
]
REPORTS = [
    _lines("""{"format": 1, "run": "run-1", "actions": [{"text": "revert", "impact": "low"}],
      "claims": [{"id": "a", "label": "observation", "text": "no", "evidence": ["$HASH#1"]}]}"""),
    _lines("""{"items": [{"id": "d", "probes": [{"id": "p", "target": "a.py"}],
      "facts": [{"id": "f", "type": "hypothesis", "probe": "p"}, {"type": "confirmed"}],
      "cause": {"status": "confirmed", "file": "a.py"}}]}"""),
    b"```json\n{}\n```",
]
PATCH = _lines("""{"base": "abc", "files": [{"path": "a/b.py", "content": "e30="},
  {"path": "a/c", "link": "../d/e"}, {"path": "f"}]}""")
CITATION = _PARTS["$HASH"].encode() + b"#12"
HEADERS = [b"runfacts.run=run-1;a=b, runfacts.step=a%20b", b"00-%b-%b-01" % (b"4b" * 16, b"7c" * 8)]
VARIABLES = b"""OTEL_EXPORTER_OTLP_ENDPOINT=http://[::1]:2/v1/traces
OTEL_EXPORTER_OTLP_LOGS_PROTOCOL=grpc\nOTEL_SDK_DISABLED=true\nHTTP_PROXY=a\nNO_PROXY=b,.c:1"""
CALLS = b""">0 - n=2 o.at=2024-03-04T10:00:00
>1 2 a[]=1 a[0]=#3f\n<1 return=0.1234567\n<0 return=None

>0 - n=2 o.at=2024-03-04T09:59:00\n>1 2 a[]=1 a[0]=#3f\n<1 return.x=1e3 a[]=2\n>1 2 e.type=~
?0"""
INJECTION = b'payments POST /v1/*: status=503 delay=0.5 times=2 body={"a": 1}'
SECRETS = [
    b'password="k93jd82hs7" url=postgres://shop:p%40ss1234@db/shop?token=a1b2c3d4e5',
    b'Authorization: Bearer k93jd82hs7aa\nCookie: sid=a1b2c3d4e5\n{"api_key": ["x9y8z7w6"]}',
    b"INSERT INTO users (name, password) VALUES ('a', ?) [parameters: ('k93jd82hs7',)]",
    b"run --token k93jd82hs7 <secret>a1b2c3d4e5</secret>\n-----BEGIN PRIVATE" + b" KEY-----\nAAAA",
]
SQL = [
    b"INSERT OR IGNORE INTO s.\"t\" (a, password) VALUES (?, 'b'), ($1, %(c)s) ON CONFLICT (a)",
    b"UPDATE t AS x SET (a, b) = (1, :b) FROM u WHERE x.id IN (%s) RETURNING *",
    b"WITH c AS (DELETE FROM t WHERE a LIKE $$x$$) SELECT 1; TRUNCATE a, b; SAVEPOINT s -- end",
]
SOURCES = [
    b'r = APIRouter(prefix="/a")\nclass A:\n  @r.get("/b")\n  def f(x):\n    # @identity a\n    1',
    b'export class A { f = () => <b id="c"/> }\napp.get("/a", function g() { fetch(`/b/${x}`) })',
]
CHANGES = [
    *(b"%b\n\n===\n%b\n" % (source, source.replace(b"/b", b"/c")) for source in SOURCES),
    b'import a\nN = {"KEY": 1}\ndef test_a():\n  """>>> 1"""\n  return a\n\n===\nTEST_RUNNER = 2\n',
    b"const a = require('a')\nfunction f() {\n  return a\n}\n\n===\nfunction f() {\n  1\n}\n",
    b"[tool.pytest]\na = 1\n[tool:pytest]\nb = 2\n===\n[tool]\nc = 3",
    b"[tool.pytest]\na = 1\n===\n[tool]\nc = 3",
    b'{"scripts": {"test": "jest"}}\n===\n{"jest": 1}',
    b"@@ -1,2 +1,1 @@\n a\n-b\n===\na\n",
]
COMMANDS = [
    b"python -m pytest -k a -x --maxfail=1 tests/a.py::b -- c",
    b"python manage.py test --failfast -p a.py a.B.c",
    b'npm test\n{"scripts": {"pretest": "a", "test": "node --test --test-name-pattern=\'a b\'"}}',
]
PROXIED = [
    b"POST /a HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}GET / HTTP/1.1\r\n\r\n",
    b"PUT /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a\r\n{}\r\n0\r\nA: b\r\n\r\n",
]
PACKS = [
    pack(list(entries_in(FRAMES, 0, "log"))),
    _lines(f"""{{"events": [[0, 61, 1, "0a", "records", "capture", 2, "whole"]],
        "streams": {{"whole": {len(zstandard.compress(b"{}"))}}}}}"""),
    OTLP["spans"],
]
