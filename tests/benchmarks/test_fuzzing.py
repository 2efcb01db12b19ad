"""The harness of `benchmarks/fuzzing.py`, without atheris, and what it has found."""

import json
import sqlite3
import struct
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from runfacts.bundles.local.frames import Damage, entries_in
from runfacts.bundles.records import Delta, Runtime
from runfacts.capture.database.statement import understand
from runfacts.capture.state.writes import read_writes
from runfacts.collector.recorder.lines import read_lines
from runfacts.collector.redaction.redactor import Redactor
from runfacts.diagnostics.stacktraces import parse_stack
from runfacts.problems import Problem, Unexpected
from runfacts.provenance.manifest import declared_names
from runfacts.settings import Settings

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from fuzz import campaign
    from fuzz.binary import resealed
    from fuzz.mutations import mutated
    from fuzz.seeds import DATABASE, FRAMES, WRITE_AHEAD_LOG
    from fuzz.targets import TARGETS

HUGE = 10**400
DELTA = {"kind": "delta", "source": "app", "entity": "cart", "operation": "insert"}
SHOT = {"kind": "screenshot", "artifact": "sha256:" + "0" * 64}


def encoded(data):
    return data if isinstance(data, bytes) else json.dumps(data).encode()


def sent(*records):
    return {"records": records}


def declaring(encoding, name):
    return b'<?xml version="1.0" encoding="%b"?><testsuite name="\xe9%b"/>' % (encoding, name)


def zipkin_part(name):
    return {"traceId": "1", "id": "1", "annotations": [{"value": name + n} for n in range(9000)]}


def tar_header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


def overwritten(data, at, new):
    return data[:at] + new + data[at + len(new) :]


def with_table_names_as_blobs():
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            """CREATE TABLE orders (total);
               PRAGMA writable_schema = ON;
               UPDATE sqlite_master SET name = CAST(name AS BLOB);"""
        )
        return database.serialize()


def log_claiming(pages):
    log = overwritten(WRITE_AHEAD_LOG, 36, pages.to_bytes(4))
    first, second = struct.unpack_from(">II", log, 24)
    for left, right in struct.iter_unpack(">II" if log[3] & 1 else "<II", log[32:40] + log[56:]):
        first = (first + left + second) % 2**32
        second = (second + right + first) % 2**32
    return overwritten(log, 48, struct.pack(">II", first, second))


# An interior page whose every child is itself.
LOOPING_PAGE = bytes([5, 0, 0, 0, 100, 0, 0, 0, 0, 0, 0, 2]) + b"\0\x08" * 100
REFUSED = [
    ("sqlite-log", log_claiming(2**19), "STATE_DATABASE_UNREADABLE"),
    ("packed", tar_header(".hidden", size=10**15), "FILE_DAMAGED"),
    (
        "packed",
        overwritten(tar_header("a", type=tarfile.GNUTYPE_SPARSE), 482, b"\1"),
        "FILE_DAMAGED",
    ),
    ("sqlite-file", overwritten(DATABASE, 512, LOOPING_PAGE), "STATE_DATABASE_UNREADABLE"),
    ("typed-records", sent({"kind": "step", "name": "a", "line": HUGE}), "RECORDS_INVALID"),
    ("typed-records", sent(SHOT | {"viewport": {"width": 1e999, "height": 1}}), "RECORDS_INVALID"),
    ("typed-records", {"records": [], "\ud800": 1}, "RECORDS_INVALID"),
    ("run-archive", [{"kind": "step", "step": 1}], "ARCHIVE_DAMAGED"),
    ("run-archive", [{"kind": "step", "name": "a", "more": float("nan")}], "ARCHIVE_DAMAGED"),
    ("run-archive", [DELTA | {"after": HUGE}], "ARCHIVE_DAMAGED"),
]
TAKEN = [
    ("typed-records", sent(DELTA | {"after": {"total": HUGE}})),
    ("har", {"log": {"entries": [{"request": {"url": "/"}, "response": {"status": HUGE}}]}}),
    ("log-pack", {"events": [], "streams": 1}),
    ("log-pack", b"\x10\0\0\0\x28\xb5\x2f\xfd\xe0" + (2**50).to_bytes(8, "little") + b"\1\0\0"),
    ("junit-xml", declaring(b"idna", b"")),
    ("junit-xml", declaring(b"utf-7", b"+2AA-")),
    ("junit-xml", declaring(b"raw_unicode_escape", rb"\ud800")),
    ("code-change", b"export " + b"clat " * 13_000),
    ("code-change", b"a = 1\n===\na = " + b"-" * 13_000 + b"1"),
    ("code-change", b"a = 1\n===\na = 1" + b" + 1" * 900),
    # The work on each of these grew as the square of its length.
    ("zipkin-json", [zipkin_part(0), zipkin_part(9000)]),
    ("built-script", b"\n//# sourceMappingURL=" + b"/" * 60_000 + b"'"),
    ("built-script", b"\n" + b"//#sourceMappingURL=" * 6000 + b"'"),
    ("stack-trace", (b"at " + b" (" * 990 + b"\n") * 100),
    ("sqlite-file", with_table_names_as_blobs()),
    ("sql", b"UPDATE t SET " + b"a," * 2000),
    ("sql", b"WITH a AS " + b"(DELETE b) c " * 5000),
    ("redaction", b"password=abc" + b"=" * 8000 + b" " + b"=" * 60_000),
    ("code-change", b"const a\n" + b"\n" * 65_000 + b"b\n===\nc"),
    ("gate-request", b"node " * 30_000),
    ("outline", b'app.g\0\0\0\0\0d="c"/> }\n' * 3000),
]


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_takes_its_seeds_and_survives_some_changes_to_them(name):
    target = TARGETS[name]
    for seed in target.seeds:
        target.check(seed)
        for number in range(3):
            changed = mutated(lambda data, most: data[:-1], seed, 8192, number)
            assert campaign.fault_of(target.check, changed) is None


@pytest.mark.parametrize(("name", "data", "code"), REFUSED, ids=range(len(REFUSED)))
def test_a_finding_that_is_bad_input_is_refused_by_name(name, data, code):
    with pytest.raises(Problem) as refusal:
        TARGETS[name].check(encoded(data))
    assert refusal.value.code == code
    assert refusal.value.detail.isprintable()


@pytest.mark.parametrize(("name", "data"), TAKEN, ids=range(len(TAKEN)))
def test_a_finding_that_can_be_read_is_read(name, data):
    finished = []
    check, limit = TARGETS[name].check, 2 * TARGETS[name].readings
    fault = campaign.fault_of(lambda data: finished.append(check(data)), encoded(data), limit)
    assert fault is None
    assert finished


def test_settings_nested_too_deeply_are_refused_by_name(tmp_path):
    text = "identities = " + "[" * 5000
    (tmp_path / "runfacts.toml").write_text(text)
    with pytest.raises(Problem, match="as TOML"):
        Settings.discover(tmp_path)
    with pytest.raises(Problem, match="Cannot read the identities"):
        declared_names({"runfacts.toml": text}.get)


def test_a_record_with_a_number_past_64_bits_is_dropped_alone():
    steps = [{"kind": "step", "name": "a", "line": line} for line in (2**63, 2**63 - 1)]
    reported = read_lines([encoded(sent(*steps))])
    assert ([step.line for step in reported.records], reported.rejected.total()) == ([2**63 - 1], 1)


def test_state_keeps_every_digit_of_a_number_past_64_bits():
    [delta] = Redactor().records([Delta(**DELTA, before=-HUGE, after=[2**64 - 1, 2**64])])
    assert (delta.before, delta.after) == (str(-HUGE), [2**64 - 1, str(2**64)])


def test_state_that_is_a_bare_number_is_redacted_under_a_secret_name():
    [delta] = Redactor().records([Delta(**DELTA, key="/user/password", after=48151623)])
    assert delta.after.startswith("[REDACTED")


def test_a_lone_surrogate_in_a_package_version_is_replaced():
    runtime = Runtime(language="c", version="1", executable="c", dependencies={"a": "1\ud800"})
    assert Redactor().records([runtime])[0].dependencies == {"a": "1\ufffd"}


def test_a_node_frame_may_have_brackets_in_its_path():
    [raised] = parse_stack("Error: no\n    at pay (/app/a (copy)/b.js:3:7)", "/app")
    assert [(f.function, f.file, f.column) for f in raised.frames] == [("pay", "a (copy)/b.js", 7)]


@pytest.mark.parametrize(("at", "new"), [(5, b"\x09"), (6, b"\x09"), (15, bytes(8))])
def test_a_frame_that_makes_no_sense_is_damage_even_with_a_right_checksum(at, new):
    *damage, last = entries_in(resealed(overwritten(FRAMES, at, new)), 0, "log")
    assert ({type(item) for item in damage}, last.event.kind) == ({Damage}, "logs")


def test_odd_sql_is_still_understood():
    assert understand("SELECT $" + "9" * 5000, "dollar").slots[0].key == "9" * 5000
    assert read_writes("UPDATE t SET a, b = c", "qmark")[0].columns == ("a", "b")


def planted(data):
    if data.startswith(b"crash"):
        return {}[data]
    if data == b"unexpected":
        raise Unexpected("INTERNAL", "A fault of ours.")
    while data == b"hang":
        pass
    raise Problem("BAD", "Refused.")


@pytest.mark.parametrize(
    ("data", "kind"),
    [(b"crash", KeyError), (b"unexpected", Unexpected), (b"hang", campaign.Hang), (b"", None)],
)
def test_the_harness_tells_a_planted_fault_from_a_refusal(data, kind):
    assert type(campaign.fault_of(planted, data, cpu_seconds=0.2)) is (kind or type(None))


def test_the_harness_notices_a_leap_in_memory(monkeypatch):
    monkeypatch.setattr(campaign, "_peak_memory", iter([0, 2**30]).__next__)
    assert type(campaign.fault_of(len, b"")) is MemoryError


def test_a_campaign_goes_on_after_a_crash_and_keeps_its_shortest_input(tmp_path):
    run = campaign.Campaign(planted, tmp_path)
    for data in (b"crash at length", b"crash", b"fine", b"crash again"):
        run.execute(data)
    assert list(run.findings) == ["KeyError"]
    assert (tmp_path / "KeyError").read_bytes() == b"crash"
