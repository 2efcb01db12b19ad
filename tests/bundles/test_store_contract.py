"""What every back end of the store protocol must do."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.otlp import log, logs_event, span, spans_event, trace_id

from runfacts.bundles.citations import resolve
from runfacts.bundles.records import Delta, RunStarted, StepRecord, TraceJoined, records_event
from runfacts.bundles.store import Artifact, Mark, Tombstone
from runfacts.problems import NotFound, Problem


@pytest.fixture(params=["embedded", "shared"])
def store(request, store):
    if request.param == "embedded":
        return store
    return request.getfixturevalue("cluster").project().open(store.path)


def begin(store, origin="recorded"):
    return store.begin(RunStarted(origin=origin, command=["pytest"]))


def records(*items):
    return records_event(items, "reported")


def rows(store, sql):
    with store.read(*(ref.run for ref in store.runs())) as evidence:
        return evidence.query(sql)


def test_an_acknowledged_event_is_visible_at_once(store):
    writer = begin(store)
    writer.append([spans_event(span(1, 1, name="GET /", attributes={"n": 3}))])
    with store.read(writer.run) as evidence:
        [seen] = evidence.of(writer.run).spans()
    assert (seen.name, seen.service, seen.attributes, seen.step) == ("GET /", "shop", {"n": 3}, 1)


def test_a_retried_export_is_counted_once_even_when_batched_differently(store):
    writer = begin(store)
    first = [spans_event(span(1, 1), span(1, 2, 1)), logs_event(log("twice"), log("twice"))]
    writer.append(first)
    writer.project()
    writer.append([*first, spans_event(span(1, 2, 1), span(1, 3, 1), span(1, 3, 1))])
    summary = store.summary(writer.run)
    assert (summary.spans, summary.logs) == (3, 2)


def test_both_sides_of_a_shared_span_id_are_kept(store):
    writer = begin(store)
    writer.append([spans_event(span(1, 1, kind=3), span(1, 1, kind=2))])
    assert rows(store, "SELECT kind FROM spans ORDER BY kind") == [("client",), ("server",)]


def test_telemetry_joins_a_step_that_is_declared_later(store):
    writer = begin(store)
    writer.append([spans_event(span(7, 1), span(8, 1)), logs_event(log("hello", trace=7))])
    writer.project()
    writer.append([records(StepRecord(name="test_a", type="test", trace_id=trace_id(7)))])
    writer.append([records(StepRecord(name="test_a", outcome="failed"))])
    assert rows(store, "SELECT step, name, outcome FROM steps") == [(1, "test_a", "failed")]
    assert rows(store, "SELECT step, basis FROM spans ORDER BY trace_id") == [
        (1, "same_trace"),
        (None, "unattributed"),
    ]
    assert rows(store, "SELECT step, body FROM logs") == [(1, "hello")]


def test_a_step_label_is_a_number_or_a_name(store):
    writer = store.join("nightly")
    writer.append(
        [
            spans_event(span(1, 1, name="pay", attributes={"runfacts.step": 12}), span(1, 2, 1)),
            spans_event(span(2, 1, status={"code": 2}), resource={"runfacts.step": "refund"}),
            spans_event(span(3, 1, name="stray", status={"code": 1})),
        ]
    )
    assert rows(store, "SELECT run, step, name, outcome FROM steps") == [
        ("nightly", 12, "pay", "unknown"),
        ("nightly", 13, "refund", "failed"),
        ("nightly", 14, "stray", "passed"),
    ]
    assert rows(store, "SELECT count(*) FROM spans WHERE step = 12") == [(2,)]


def test_other_traces_join_by_link_or_shared_key_and_say_so(store):
    writer = begin(store)
    link = {"trace_id": (1).to_bytes(16), "span_id": (1).to_bytes(8)}
    writer.append(
        [
            records(
                StepRecord(name="buy", trace_id=trace_id(1)),
                TraceJoined(step="buy", trace_id=trace_id(3), basis="shared_key", key="cs_1"),
            ),
            spans_event(span(1, 1), span(2, 1, links=[link]), span(3, 1)),
        ]
    )
    assert rows(store, "SELECT step, basis FROM spans ORDER BY trace_id") == [
        (1, "same_trace"),
        (1, "span_link"),
        (1, "shared_key"),
    ]


def test_telemetry_that_names_no_run_joins_the_run_that_knows_its_trace(store):
    ambient = begin(store, "ambient")
    ambient.append([spans_event(span(1, 2, 1, name="child"), span(9, 1, name="other"))])
    store.join("ci").append([spans_event(span(1, 1, attributes={"runfacts.step": "buy"}))])
    with store.read("ci") as evidence:
        assert [(s.name, s.step) for s in evidence.of("ci").spans()] == [("work", 1), ("child", 1)]
        child = evidence.of("ci").spans()[1]
    assert resolve(store, "ci", child.citation).content["name"] == "child"
    with store.read(ambient.run) as evidence:
        assert [step.name for step in evidence.of(ambient.run).steps()] == ["other"]


def test_runs_that_are_listed_together_each_borrow_only_their_own_traces(store):
    begin(store, "ambient").append([spans_event(span(1, 2, 1), span(1, 3, 1), span(9, 1))])
    begin(store, "ambient").append([spans_event(span(2, 2, 1))])
    for trace, run in enumerate("abc", 1):
        store.join(run).append([spans_event(span(trace, 1, attributes={"runfacts.step": "buy"}))])
    assert [summary.spans for summary in store.summaries(["a", "b", "c"])] == [3, 2, 1]


def test_a_step_is_found_by_number_name_or_unique_ending(store):
    writer = begin(store)
    names = ["a.py::test_one", "a.py::test_two", "b.py::test_two"]
    child = StepRecord(name="click", parent=names[0])
    writer.append([records(*(StepRecord(name=name) for name in names), child)])
    with store.read(writer.run) as evidence:
        run = evidence.of(writer.run)
        assert [run.step(key).step for key in (3, "2", names[1], "test_one")] == [3, 2, 2, 1]
        assert run.step("click").parent == 1
        with pytest.raises(Problem, match="fits 2 steps"):
            run.step("test_two")
        with pytest.raises(NotFound):
            run.step("test_three")


def test_a_citation_resolves_to_the_stored_record_and_a_false_one_does_not(store):
    writer = begin(store)
    delta = Delta(source="sqlite", entity="orders", operation="insert", after={"note": None})
    writer.append([records(StepRecord(name="buy"), delta)])
    with store.read(writer.run) as evidence:
        [seen] = evidence.of(writer.run).records(Delta)
    assert seen.record == delta
    assert resolve(store, writer.run, seen.citation).content["after"] == {"note": None}
    for false in (seen.citation + "9", "sha256:" + "0" * 64 + "#0"):
        with pytest.raises(NotFound):
            resolve(store, writer.run, false)
    with pytest.raises(Problem, match="not a citation"):
        resolve(store, writer.run, "md5:abc")


def test_a_run_is_running_then_finished_or_interrupted(store):
    finished, dropped = begin(store), begin(store)
    assert store.summary(finished.run).status == "running"
    assert store.manifest(finished.run) is None
    [name] = finished.put_artifacts([Artifact(data=b"x", media_type="text/plain", panel="process")])
    finished.finish(exit_status=1)
    dropped.close()
    summary = store.summary(finished.run)
    assert (summary.status, summary.exit_status, summary.command) == ("finished", 1, ["pytest"])
    assert store.summary(dropped.run).status == "interrupted"
    assert store.manifest(finished.run).artifacts == [name]
    assert store.artifact(name) == b"x"
    assert store.verify(finished.run, dropped.run) == []


def test_a_discarded_run_takes_with_it_the_artifacts_that_no_other_run_has(store):
    def put(writer, *contents):
        return writer.put_artifacts(
            [Artifact(data=data, media_type="text/plain", panel="logs") for data in contents]
        )

    put(begin(store), b"earlier")
    doomed = begin(store, "imported")
    earlier, meanwhile, own = put(doomed, b"earlier", b"meanwhile", b"own")
    put(doomed, b"own")
    put(begin(store), b"meanwhile")
    doomed.discard()
    assert (store.artifact(earlier), store.artifact(meanwhile)) == (b"earlier", b"meanwhile")
    with pytest.raises(NotFound):
        store.artifact(own)


def test_latest_passes_over_trials_ambient_telemetry_and_discarded_runs(store):
    with pytest.raises(NotFound, match="no runs yet"):
        store.find("latest")
    ambient = begin(store, "ambient")
    assert store.find("latest").run == ambient.run
    begin(store)
    imported = begin(store, "imported")
    begin(store, "trial")
    begin(store, "ambient")
    begin(store).discard()
    assert store.find("latest").run == imported.run == "2"


@pytest.mark.parametrize("name", ["../up", "it's [*]", "a=b/ü", "7"])
def test_any_printable_text_can_name_a_run(store, name):
    store.join(name).append([spans_event(span(1, 1))])
    assert rows(store, "SELECT run FROM spans") == [(name,)]


def test_writers_and_readers_work_at_once_and_rebuild_gives_the_same_answers(store):
    def write(worker):
        writer = store.join("shared")
        for batch in range(10):
            writer.append([spans_event(*(span(worker, batch * 250 + n) for n in range(1, 251)))])
            writer.project()
        return store.summary("shared").spans

    with ThreadPoolExecutor(4) as pool:
        assert all(count >= 2500 for count in pool.map(write, range(1, 5)))
    everything = "SELECT * FROM spans ORDER BY position"
    before = rows(store, everything)
    store.rebuild("shared")
    assert len(before) == 10_000
    assert rows(store, everything) == before


def test_the_journal_orders_and_chains_entries_from_many_threads(store):
    begin(store)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: store.journal.append("odd" if n % 2 else "even", n), range(20)))
    entries = store.journal.entries()
    assert [entry.sequence for entry in entries] == list(range(1, 21))
    assert [entry.previous for entry in entries[1:]] == [entry.hash for entry in entries[:-1]]
    assert sorted(entry.body for entry in store.journal.entries("odd")) == list(range(1, 20, 2))


def text(data):
    return Artifact(data=data, media_type="text/plain", panel="logs")


def doom(store):
    return [
        (each, Tombstone(run=each.run, origin=each.origin, reason="age", time_unix_nano=1))
        for each in store.footprints()
    ]


def test_an_expired_run_leaves_a_tombstone_and_its_id_is_never_used_again(store):
    begin(store).finish()
    store.join("nightly").close()
    assert [tombstone.run for tombstone in store.expire(doom(store))] == ["nightly", "1"]
    store.sweep()
    assert (store.runs(), store.verify()) == ([], [])
    assert {tombstone.run for tombstone in store.tombstones()} == {"1", "nightly"}
    for naming in (store.find, store.summary, store.join):
        with pytest.raises(NotFound, match="expired") as raised:
            naming("nightly")
        assert raised.value.code == "RUN_EXPIRED"
    assert begin(store).run == "2"


def test_a_run_that_is_running_or_grew_since_it_was_measured_does_not_expire(store):
    running = begin(store)
    begin(store).finish()
    doomed = doom(store)
    store.join("2").append([spans_event(span(1, 1))])
    assert [footprint.running for footprint, _ in doomed] == [False, True]
    assert store.expire(doomed) == store.tombstones() == []
    assert [ref.run for ref in store.runs()] == ["2", running.run]


def test_a_sweep_deletes_only_the_artifacts_that_no_run_lists(store):
    old, new = begin(store), begin(store)
    own, both = old.put_artifacts([text(b"own"), text(b"in both")])
    new.put_artifacts([text(b"in both")])
    old.finish()
    assert [each.artifacts for each in store.footprints()] == [{both: 7}, {own: 3, both: 7}]
    store.expire(doom(store))
    store.sweep()
    assert store.artifact(both) == b"in both"
    with pytest.raises(NotFound):
        store.artifact(own)


def test_a_rewritten_run_answers_from_its_new_events_and_can_still_be_appended_to(store):
    writer = begin(store)
    leaked = logs_event(log("a long line that should never have been kept"))
    writer.append([leaked, logs_event(log("second"))])
    writer.project()
    writer.finish()
    store.rewrite(writer.run, {leaked.hash: logs_event(log("first"))}, [])
    writer.append([logs_event(log("third"))])
    assert sorted(rows(store, "SELECT body FROM logs")) == [("first",), ("second",), ("third",)]
    assert leaked.hash not in store.manifest(writer.run).events
    assert store.verify(writer.run) == []


def test_a_rewritten_entry_keeps_its_hash_and_its_place_in_the_chain(store):
    hashes = [store.journal.append("note", body).hash for body in ("leaked", "kept")]
    assert store.knowledge.append(Mark(), "note", "leaked")
    store.journal.rewrite({1: "gone"})
    store.knowledge.rewrite({1: "gone"})
    hashes.append(store.journal.append("note", "later").hash)
    entries = store.journal.entries()
    assert [(e.body, e.purged) for e in entries[:2]] == [("gone", True), ("kept", False)]
    assert [entry.hash for entry in entries] == hashes
    [(entry, mark)] = store.knowledge.after(Mark())
    assert entry.body == "gone"
    assert store.knowledge.append(mark, "note", "later")
    assert store.verify() == []


def test_editors_of_the_vault_take_turns(store):
    def add(_):
        with store.vault.editing("tokens.json") as write:
            write((store.vault.read("tokens.json") or b"") + b"x")

    store.ping()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(12)))
    assert store.vault.read("tokens.json") == b"x" * 12
    assert store.vault.read("fingerprint.key") is None
