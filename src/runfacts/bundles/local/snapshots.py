"""Opens snapshots of the embedded store's runs, and keeps their summaries."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

from pydantic import ValidationError

from runfacts.bundles.evidence import Evidence
from runfacts.bundles.local.files import locked, replace_file
from runfacts.bundles.local.reading import Reading, Strangers
from runfacts.bundles.local.run_folder import RunFolder, Stamp, readers_lock
from runfacts.bundles.local.settling import settle_if_due
from runfacts.bundles.records import Model
from runfacts.bundles.snapshot_cache import snapshot_of
from runfacts.bundles.store import RunSummary
from runfacts.bundles.summary import summarize
from runfacts.bundles.tables import PROJECTION_VERSION
from runfacts.bundles.warehouse import WAREHOUSE_VERSION, Edition

# Many loose runs are derived together far more quickly than they are settled one by one.
_MOST_RUNS_SETTLED = 2
# A larger run would keep its reader waiting too long. A server or `rebuild` settles it.
_MOST_ROWS_SETTLED = 1_000_000
_SUMMARIES_AT_ONCE = 100
# More than a page of runs is a search, which is repeated at each key and each poll.
_MOST_SUMMARIES_READ = 500
SMALL_LOG_BYTES = 2**20


class _Grounds(Model):
    """A summary stays true for as long as these stay the same."""

    version: int
    has_owner: bool
    # Of the run and of those that share its traces.
    log_sizes: dict[str, int]


class _SavedSummary(Model):
    grounds: _Grounds
    summary: RunSummary


class Snapshots:
    """Threads may share one. `folders` is always every run of the store."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._strangers: Strangers = {}
        self._untidy: set[RunFolder] = set()
        # The finished runs of the last search, each with the stamps of its log and its sharers'.
        self._searched: dict[str, tuple[list[Stamp], RunSummary]] = {}

    @contextmanager
    def open(
        self, wanted: Sequence[RunFolder], folders: Collection[RunFolder], *, settle: bool = True
    ) -> Iterator[Evidence]:
        settled = wanted if settle and len(wanted) <= _MOST_RUNS_SETTLED else ()
        for folder in settled:
            settle_if_due(folder, most_rows=_MOST_ROWS_SETTLED)
        try:
            with self._reading(folders) as reading, snapshot_of(reading.load(wanted)) as snapshot:
                yield snapshot
        finally:
            self.tidy(settled)

    def summaries(
        self, wanted: Sequence[RunFolder], folders: Collection[RunFolder]
    ) -> list[RunSummary]:
        """Less the runs that another process has removed since they were listed."""
        if len(wanted) <= _MOST_SUMMARIES_READ:
            found = self._read_summaries(wanted, folders)
        else:
            found = self._search_summaries(wanted, folders)
        return [found[folder.run] for folder in wanted if folder.run in found]

    def with_trace(self, trace_id: str, folders: Collection[RunFolder]) -> list[RunFolder]:
        with self._reading(folders) as reading:
            return [folder for folder in folders if reading.traces(folder).may_hold(trace_id)]

    def editions(self, folders: Collection[RunFolder]) -> list[Edition]:
        editions = []
        with self._reading(folders) as reading:
            for folder in (folder for folder in folders if folder.origin != "trial"):
                with suppress(FileNotFoundError):
                    stamps = reading.stamps(folder)
                    logs = [(stamp.run, stamp.inode) for stamp in stamps]
                    extent = WAREHOUSE_VERSION, PROJECTION_VERSION, folder.has_owner(), stamps
                    name = f"{_digest(logs[0], sorted(logs))}-{_digest(*extent)}"
                    editions.append(Edition(folder.run, name, stamps[0].written_unix_nano))
        return editions

    def index(self, folder: RunFolder) -> None:
        """Do now what the first search for a trace would otherwise do."""
        with self._reading([folder]) as reading:
            reading.traces(folder)

    def tidy(self, folders: Collection[RunFolder] = ()) -> None:
        """Delete these runs' replaced segments, and those that an open snapshot kept before."""
        self._untidy.update(folders)
        for folder in self._untidy.copy():
            with suppress(OSError):
                if not folder.projection().tidy():
                    return
            self._untidy.discard(folder)

    def _search_summaries(
        self, wanted: Sequence[RunFolder], folders: Collection[RunFolder]
    ) -> dict[str, RunSummary]:
        """A finished run that the last search met costs one `stat`, unless its log has changed."""
        last, kept = self._searched, {}
        changed: dict[RunFolder, list[Stamp]] = {}
        with self._reading(folders) as reading:
            for folder in wanted:
                try:
                    stamps = reading.stamps(folder)
                except FileNotFoundError:
                    continue
                if (known := last.get(folder.run)) and known[0] == stamps:
                    kept[folder.run] = known
                else:
                    changed[folder] = stamps
        found = self._read_summaries(list(changed), folders)
        for folder, stamps in changed.items():
            # Any other run's status changes when its writer dies, which no stamp shows.
            if (summary := found.get(folder.run)) and summary.end_unix_nano is not None:
                kept[folder.run] = stamps, summary
        self._searched = kept
        return {run: summary for run, (_, summary) in kept.items()} | found

    def _read_summaries(
        self, wanted: Sequence[RunFolder], folders: Collection[RunFolder]
    ) -> dict[str, RunSummary]:
        found: dict[str, RunSummary] = {}
        stale: dict[RunFolder, _Grounds] = {}
        with self._reading(folders) as reading:
            sharers = reading.sharers_of(wanted)
            for folder in wanted:
                with suppress(FileNotFoundError):
                    grounds = _Grounds(
                        version=PROJECTION_VERSION,
                        has_owner=folder.has_owner(),
                        log_sizes={f.run: f.log_size() for f in (folder, *sharers.get(folder, ()))},
                    )
                    if summary := _saved(folder, grounds):
                        found[folder.run] = summary
                    else:
                        stale[folder] = grounds
        batches = _batches(stale)
        while batches:
            batch = batches.pop()
            owned = {folder.run for folder in batch if stale[folder].has_owner}
            try:
                with self.open(batch, folders, settle=len(wanted) == 1) as snapshot:
                    summaries = summarize(snapshot, owned)
            except FileNotFoundError:
                if (left := [folder for folder in batch if folder.path.exists()]) == batch:
                    raise
                batches.append(left)
                continue
            for folder, summary in zip(batch, summaries, strict=True):
                found[folder.run] = summary
                saved = _SavedSummary(grounds=stale[folder], summary=summary)
                text = saved.model_dump_json(exclude_computed_fields=True)
                with suppress(OSError):
                    replace_file(folder.summary, text.encode(), durable=False)
        return found

    @contextmanager
    def _reading(self, folders: Collection[RunFolder]) -> Iterator[Reading]:
        with ExitStack() as stack:
            if folders:
                stack.enter_context(locked(readers_lock(self._store), shared=True))
            yield Reading(folders, self._strangers, stack)


def _digest(*parts: object) -> str:
    return blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


def _saved(folder: RunFolder, grounds: _Grounds) -> RunSummary | None:
    with suppress(OSError, ValidationError):
        saved = _SavedSummary.model_validate_json(folder.summary.read_bytes())
        if saved.grounds == grounds:
            return saved.summary
    return None


def _batches(stale: dict[RunFolder, _Grounds]) -> list[list[RunFolder]]:
    """Small runs go together, unless they borrow: two may have a claim on the same trace."""
    small = {
        folder: None
        for folder, grounds in stale.items()
        if len(grounds.log_sizes) == 1 and grounds.log_sizes[folder.run] <= SMALL_LOG_BYTES
    }
    together = list(small)
    return [
        *([folder] for folder in stale if folder not in small),
        *(together[n : n + _SUMMARIES_AT_ONCE] for n in range(0, len(small), _SUMMARIES_AT_ONCE)),
    ]
