"""A settled run answers exactly as its log would from scratch, whatever happens meanwhile."""

import os
import random
import shutil
import threading
import time

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.otlp import log, logs_event, span, spans_event, trace_id

from runfacts.bundles import settled
from runfacts.bundles.local import background, settling
from runfacts.bundles.local.files import locked
from runfacts.bundles.local.log_packing import is_worth_packing
from runfacts.bundles.local.projection import Projection
from runfacts.bundles.local.run_folder import RunFolder
from runfacts.bundles.local.store import LocalStore
from runfacts.bundles.records import Delta, RunStarted, StepRecord, TraceJoined, records_event
from runfacts.bundles.user_sql import run_user_sql
from runfacts.bundles.user_sql_rules import PUBLIC_VIEWS
from runfacts.bundles.views import LoadedRun, connect, narrow_attributes

VIEWS = (*PUBLIC_VIEWS, "shared_keys", "stored_events", "stored_spans")


def telemetry(chance):
    """Few traces and labels, so that they meet in every way and in any order."""

    def trace():
        return chance.randint(1, 12)

    def label():
        return chance.choice(["a", "b", "c", "2", "7"])

    def labelled():
        return {"runfacts.step": label()} if chance.random() < 0.1 else {"n": chance.random()}

    def a_span():
        links = [{"trace_id": trace().to_bytes(16), "span_id": b"12345678"}]
        fields = {"status": {"code": chance.randrange(3)}, "links": links[: chance.randrange(2)]}
        ids = trace(), chance.randint(1, 6), chance.randrange(2)
        return span(*ids, name=label(), attributes=labelled(), **fields)

    def a_record():
        kind, outcome = chance.choice(["block", "action"]), chance.choice([None, "failed"])
        return chance.choice(
            [
                StepRecord(name=label(), type=kind, outcome=outcome, trace_id=trace_id(trace())),
                TraceJoined(step=label(), trace_id=trace_id(trace()), basis="time_window"),
                Delta(source="db", entity="t", operation="insert", trace_id=trace_id(trace())),
            ]
        )

    events = [
        *(spans_event(*(a_span() for _ in range(8))) for _ in range(3)),
        logs_event(*(log("said", chance.randrange(14), attributes=labelled()) for _ in range(6))),
        records_event([a_record() for _ in range(5)], "reported"),
    ]
    return chance.sample(events, len(events))


def folder_of(store):
    return RunFolder.named(store.path, next(store.path.glob("runs/*")).name)


def contents(query):
    return {view: query(f"FROM {view} ORDER BY ALL") for view in VIEWS}


def from_scratch(store, scratch):
    folder = folder_of(store)
    projection = folder.projection(scratch)
    files = projection.files(projection.catch_up())
    return connect([LoadedRun(folder.run, folder.origin, wanted=True, segments=files)])


def is_settled(store, run="1"):
    with store.read(run) as snapshot:
        return snapshot.loaded[0].derived is not None


def span_ids(snapshot):
    return [int(each, 16) for (each,) in snapshot.query("SELECT span_id FROM spans ORDER BY ALL")]


def ended_run(store):
    writer = store.begin(RunStarted(origin="recorded"))
    writer.append([spans_event(span(1, 1))])
    writer.finish()
    return writer


def stray_files(store):
    projection = folder_of(store).projection()
    kept = {segment.file for segment in projection.saved().files} | {"state.json"}
    return {path.name for path in projection.drafts.parent.iterdir()} - kept


@settings(max_examples=3, phases=[Phase.generate], derandomize=True, deadline=None)
@given(st.integers())
def test_settled_and_from_scratch_agree_also_after_late_telemetry(tmp_path_factory, seed):
    store, chance = LocalStore(tmp_path_factory.mktemp("store")), random.Random(seed)

    def check():
        with from_scratch(store, tmp_path_factory.mktemp("scratch")) as plain:
            expected = contents(lambda sql: plain.execute(sql).fetchall())
        with store.read("1") as snapshot:
            assert snapshot.loaded[0].derived is not None
            assert contents(snapshot.query) == expected
        return expected

    writer = store.begin(RunStarted(origin="recorded"))
    writer.append(early := telemetry(chance))
    writer.finish()
    before = check()
    writer.append([*early, *telemetry(chance)])
    assert not is_settled(store)
    os.utime(folder_of(store).log.path, (0, 0))
    after = check()
    assert after["spans"] != before["spans"]
    store.rebuild("1")
    with store.read("1") as snapshot:
        assert contents(snapshot.query) == after
    assert stray_files(store) == set()


def test_settled_loose_and_empty_views_have_the_same_columns_and_join_up(store):
    def described(*runs):
        with store.read(*runs) as snapshot:
            return [[row[:2] for row in snapshot.query(f"DESCRIBE {view}")] for view in VIEWS]

    ended_run(store).append(telemetry(random.Random(1)))
    running = store.begin(RunStarted(origin="recorded"))
    running.append([spans_event(span(1, 99))])
    assert described("1") == described("1", "2") == described()
    with store.read("1", "2") as both:
        assert [run.derived is None for run in both.loaded] == [False, True]
        assert {1, 99} <= set(span_ids(both))


def test_a_snapshot_keeps_its_files_while_the_run_is_settled_and_they_go_after_it(store):
    writer = store.begin(RunStarted(origin="recorded"))
    writer.append([spans_event(span(1, 1))])
    with store.read("1") as earlier:
        writer.finish()
        assert is_settled(LocalStore(store.path))
        assert stray_files(store)
        assert span_ids(earlier) == [1]
    assert stray_files(store) == set()


def test_what_arrives_while_a_run_is_being_settled_is_not_lost(store, monkeypatch):
    writer, write = ended_run(store), settled.write_settled

    def write_and_be_overtaken(job, connection):
        written = write(job, connection)
        writer.append([spans_event(span(1, 2))])
        writer.project()
        return written

    monkeypatch.setattr(settled, "write_settled", write_and_be_overtaken)
    with store.read("1") as snapshot:
        assert (snapshot.loaded[0].derived, span_ids(snapshot)) == (None, [1, 2])
    assert stray_files(store) == set()


def test_a_run_whose_settling_cannot_be_saved_still_answers_and_is_settled_later(
    store, monkeypatch
):
    ended_run(store).project()

    def refuse(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(Projection, "_save", refuse)
        with store.read("1") as snapshot:
            assert (snapshot.loaded[0].derived, span_ids(snapshot)) == (None, [1])
    # As a killed process leaves it.
    (drafts := folder_of(store).projection().drafts).mkdir()
    (drafts / "spans-0.parquet").write_bytes(b"PAR1")
    assert is_settled(store)
    assert stray_files(store) == set()


def test_only_a_run_that_shares_a_trace_is_loaded_with_another(store):
    ambient = store.begin(RunStarted(origin="ambient"))
    ambient.append([spans_event(span(2, 5), span(3, 6))])
    ambient.finish()
    writer = ended_run(store)
    with store.read("1") as alone:
        assert ([run.run for run in alone.loaded], span_ids(alone)) == (["1"], [1])
    assert store.summary(ambient.run).spans == 2
    writer.append([spans_event(span(2, 2))])
    with store.read("1") as borrowing:
        assert span_ids(borrowing) == [1, 2, 5]
    assert [each.spans for each in store.summaries([ambient.run, "gone", "1"])] == [1, 3]


def test_a_search_reads_again_only_the_summaries_that_may_have_changed(store, monkeypatch):
    monkeypatch.setattr("runfacts.bundles.local.snapshots._MOST_SUMMARIES_READ", 1)
    ended, running = ended_run(store), store.begin(RunStarted(origin="recorded"))

    def search():
        return [(each.status, each.spans) for each in store.summaries(["1", "2"])]

    assert search() == [("finished", 1), ("running", 0)]
    [saved] = store.path.glob("runs/*.1/summary.json")
    saved.unlink()
    running.close()
    assert (search(), saved.exists()) == ([("finished", 1), ("interrupted", 0)], False)
    ended.append([spans_event(span(2, 2))])
    assert search()[0] == ("finished", 2)
    ambient = store.begin(RunStarted(origin="ambient"))
    for spans in (3, 4):
        ambient.append([spans_event(span(2, spans))])
        assert search()[0] == ("finished", spans)


def test_a_snapshot_is_used_again_only_if_it_is_current_and_unaltered(store):
    writer = ended_run(store)
    with store.read("1") as first:
        span_ids(first)
    with store.read("1") as second:
        assert second is first
        second.connection.execute("CREATE OR REPLACE TEMP VIEW spans AS FROM placed_spans LIMIT 0")
    with store.read("1") as third:
        assert span_ids(third) == [1]
    writer.append([spans_event(span(1, 2))])
    with store.read("1") as fourth:
        assert span_ids(fourth) == [1, 2]


def test_a_reader_leaves_packing_to_the_server(store, monkeypatch):
    monkeypatch.setattr(settling, "_FEWEST_ROWS_PACKED", 1)
    ended_run(store)
    assert is_settled(store)
    assert not folder_of(store).projection().saved().is_packed


def test_the_server_comes_back_to_a_run_that_a_reader_was_settling(store, monkeypatch):
    def write_and_tell(job, _):
        packed.set()

    packed = threading.Event()
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(background, "SMALL_LOG_BYTES", 0)
    monkeypatch.setattr(settling, "_write_apart", write_and_tell)
    ended_run(store).project()
    (drafts := folder_of(store).projection().drafts).mkdir()
    with store.settling():
        with locked(drafts):
            assert not packed.wait(0.2)
        assert packed.wait(20)


def test_the_server_packs_a_run_again_once_its_late_telemetry_has_ended(store, monkeypatch):
    packings = threading.Semaphore(0)
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr(background, "SMALL_LOG_BYTES", 0)
    monkeypatch.setattr(background, "pack_log_if_due", lambda *_: packings.release())
    writer = ended_run(store)
    with store.settling():
        assert packings.acquire(timeout=20)
        writer.append([spans_event(span(77, 1))])
        assert not packings.acquire(timeout=0.2)
        os.utime(folder_of(store).log.path, (time.time() - 601,) * 2)
        assert packings.acquire(timeout=20)
        assert not packings.acquire(timeout=0.2)


def test_a_sweep_deletes_the_drafts_of_killed_processes_and_no_others(store):
    ended_run(store).project()
    folder = folder_of(store)
    drafts, copy = folder.projection().drafts, folder.path / ".events.log.packed-1"
    drafts.mkdir()
    for file in (drafts / "spans-1.parquet", copy):
        file.write_bytes(b"half")
    with locked(drafts), locked(copy):
        store.sweep()
    assert (drafts / "spans-1.parquet").exists() and copy.exists()
    store.sweep()
    assert not (drafts.exists() or copy.exists())


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Settled by a reader, and then packed in the background, by processes of their own."""
    store, chance = LocalStore(tmp_path_factory.mktemp("large")), random.Random(1)
    values = ['say "hi" é', "", 7, 1.5, True, '},"rare1":\\']

    def attributes(number):
        common = {"a.b": values[number % 6], "A.b": number % 3} if number % 7 else {}
        own = common | {f"rare{number % 50}": 1, "unique": chance.randbytes(120).hex()}
        return own if number % 11 else {}

    writer = store.begin(RunStarted(origin="served"))
    spans = (span(1 + n % 99, n, attributes=attributes(n)) for n in range(1, 10_001))
    writer.append([spans_event(*spans)])
    writer.finish()
    with store.read("1") as snapshot:
        before = contents(snapshot.query), list(store.events("1"))
    folder, deadline = folder_of(store), time.monotonic() + 250
    with store.settling():
        while is_worth_packing(folder.log) and time.monotonic() < deadline:
            time.sleep(0.1)
    assert folder.projection().saved().is_packed
    assert folder.stamp().size < folder.log_size()
    return store, before


def test_a_packed_run_gives_the_same_answers_events_and_citations(large):
    store, (answers, events) = large
    with store.read("1") as snapshot:
        assert contents(snapshot.query) == answers
    assert list(store.events("1")) == events
    assert [store.event("1", event.hash) for event in events] == events
    assert store.verify("1") == []


def test_late_telemetry_joins_a_packed_run(large, tmp_path):
    store = LocalStore(shutil.copytree(large[0].path, tmp_path / "copy"))
    store.join("1").append([spans_event(span(2, 1), span(1, 10_001, attributes={"a.b": "late"}))])
    with store.read("1") as snapshot:
        counts = snapshot.query("SELECT count(*), count(attributes -> 'a.b') FROM spans")
    assert counts == [(10_001, 1 + sum(n % 7 > 0 and n % 11 > 0 for n in range(1, 10_001)))]
    assert store.verify("1") == []


@pytest.mark.parametrize("keys", [["a.b"], ["rare1"], ["A.b", "a.b", "rare7"], ["absent"]])
def test_an_attribute_reads_the_same_from_its_own_part(large, keys):
    taken = ", ".join(f"attributes -> '{key}', attributes ->> '{key}'" for key in keys)
    sql = f"SELECT span_id, {taken} FROM spans ORDER BY span_id"
    with large[0].read("1") as snapshot:
        whole = snapshot.query(sql)
        narrow_attributes(snapshot.connection, snapshot.loaded, set(keys))
        assert snapshot.query(sql) == whole
        assert snapshot.query("SELECT count(attributes -> 'unique') FROM spans") == [(0,)]


def test_a_users_filter_on_a_packed_run_is_answered(large):
    query = "SELECT count(*) FROM spans WHERE (attributes ->> 'A.b') = '0'"
    with large[0].read("1") as snapshot:
        answer = run_user_sql(snapshot, query, hidden=(), rows=1, seconds=120)
    assert answer.rows == [[sum(n % 3 == 0 and n % 7 > 0 and n % 11 > 0 for n in range(1, 10_001))]]
