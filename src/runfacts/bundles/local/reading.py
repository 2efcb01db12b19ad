"""One look at a store: its runs' files, brought level with their logs, and who shares traces."""

from __future__ import annotations

import tempfile
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from runfacts.bundles.local.projection import Projection, State
from runfacts.bundles.local.run_folder import RunFolder, Stamp
from runfacts.bundles.local.trace_index import TraceIndex
from runfacts.problems import writing_to

if TYPE_CHECKING:
    from runfacts.bundles.views import LoadedRun

# How far apart in time a run and the ambient telemetry of its traces may be written.
LENDING_WINDOW_NANO = 3600 * 10**9


# For a run as it once was, the runs that were then found to share no trace with it.
Strangers = dict[str, tuple[Stamp, frozenset[Stamp]]]


class _Near(NamedTuple):
    """A run, and those that were written close enough to it to share a trace."""

    folder: RunFolder
    own: Stamp
    stamps: frozenset[Stamp]
    # Those of them that are not known to be strangers.
    unknown: dict[Stamp, RunFolder]


class Reading:
    """Its maker holds the readers' lock. `scratch` outlives every use of the files."""

    def __init__(
        self, folders: Collection[RunFolder], strangers: Strangers, scratch: ExitStack
    ) -> None:
        self._folders = folders
        self._strangers = strangers
        self._scratch = scratch
        self._projected: dict[str, tuple[Projection, State]] = {}
        self._indexes: dict[str, TraceIndex] = {}
        self._sides: dict[bool, list[tuple[Stamp, RunFolder]]] = {}

    def load(self, wanted: Sequence[RunFolder]) -> list[LoadedRun]:
        """The wanted runs, and then those that lend to them or borrow from them."""
        from runfacts.bundles.views import LoadedRun

        lenders: dict[RunFolder, set[str]] = {}
        for folder, sharers in self._sharers([*filter(None, map(self._near, wanted))]).items():
            for other in sharers:
                lender, owner = (folder, other) if folder.origin == "ambient" else (other, folder)
                lenders.setdefault(lender, set())
                lenders.setdefault(owner, set()).add(lender.run)
        chosen, loaded = set(wanted), []
        for folder in [*wanted, *sorted(lenders.keys() - chosen, key=lambda f: -f.sequence)]:
            projection, state = self._level(folder)
            loaded.append(
                LoadedRun(
                    run=folder.run,
                    origin=folder.origin,
                    wanted=folder in chosen,
                    segments=projection.files(state),
                    derived=None if folder in lenders else projection.derived_files(state),
                    lenders=sorted(lenders.get(folder, ())),
                    part_bounds=projection.part_bounds(state),
                )
            )
        return loaded

    def sharers(self, folder: RunFolder) -> list[RunFolder]:
        """The runs that hold parts of this run's traces, or a claim on them."""
        return self._sharers([near])[folder] if (near := self._near(folder)) else []

    def sharers_of(self, folders: Iterable[RunFolder]) -> dict[RunFolder, list[RunFolder]]:
        """Quicker than asking for each. A run with none may be left out."""
        found = []
        for folder in folders:
            with suppress(FileNotFoundError):
                found.append(self._near(folder))
        return self._sharers([near for near in found if near])

    def stamps(self, folder: RunFolder) -> list[Stamp]:
        """Of every log that the run's evidence comes from, its own first."""
        return [each.stamp() for each in (folder, *self.sharers(folder))]

    def traces(self, folder: RunFolder) -> TraceIndex:
        if folder.run not in self._indexes:
            try:
                self._indexes[folder.run] = self._level_index(folder)
            except FileNotFoundError:
                # Another process removed the run after it was listed.
                return TraceIndex()
        return self._indexes[folder.run]

    def _near(self, folder: RunFolder) -> _Near | None:
        if folder.origin == "imported" or not (side := self._side(folder.origin != "ambient")):
            return None
        own = folder.stamp()
        first = bisect_left(side, ((folder.began_unix_nano - LENDING_WINDOW_NANO,),))
        latest = own.written_unix_nano + LENDING_WINDOW_NANO
        near = {stamp: other for stamp, other in side[first:] if other.began_unix_nano <= latest}
        then, strangers = self._strangers.get(folder.run, (None, frozenset()))
        unknown = near.keys() - strangers if then == own else near.keys()
        return _Near(folder, own, frozenset(near), {stamp: near[stamp] for stamp in unknown})

    def _sharers(self, asked: Sequence[_Near]) -> dict[RunFolder, list[RunFolder]]:
        """An ambient run is large, so each is held once against all the others' traces together."""
        runs = {run for n in asked if n.unknown for run in (n.folder, *n.unknown.values())}
        ambient = {run for run in runs if run.origin == "ambient"}
        claimed = {each for run in runs - ambient for each in self.traces(run).hashes}
        lent = {run: self.traces(run).among(claimed) for run in ambient}

        def share(one: RunFolder, other: RunFolder) -> bool:
            lender, owner = (one, other) if one in lent else (other, one)
            return bool(lent[lender] and self.traces(owner).among(lent[lender]))

        found = {}
        for folder, own, near, unknown in asked:
            sharing = {stamp for stamp, other in unknown.items() if share(folder, other)}
            if unknown:
                self._strangers[folder.run] = own, near - sharing
            found[folder] = [unknown[stamp] for stamp in sorted(sharing)]
        return found

    def _level_index(self, folder: RunFolder) -> TraceIndex:
        index = TraceIndex.saved(folder.trace_index)
        if index.log_offset == folder.log_size():
            return index
        projection, state = self._level(folder)
        if index.log_offset != state.log_offset:
            known = index if index.log_offset < state.log_offset else TraceIndex()
            index = known.extended(projection.files(state), state.log_offset)
            index.save(folder.trace_index)
        return index

    def _level(self, folder: RunFolder) -> tuple[Projection, State]:
        if folder.run not in self._projected:
            projection = folder.projection()
            try:
                state = projection.catch_up()
            except OSError:
                if not folder.path.exists():
                    raise
                # A read-only or full store still answers, from a scratch projection.
                with writing_to(folder.path):
                    scratch = self._scratch.enter_context(tempfile.TemporaryDirectory())
                    projection = folder.projection(Path(scratch))
                    state = projection.catch_up()
            projection.mark_used()
            self._projected[folder.run] = projection, state
        return self._projected[folder.run]

    def _side(self, ambient: bool) -> list[tuple[Stamp, RunFolder]]:
        """The runs that may lend, or those that may borrow, in order of their last write."""
        if ambient not in self._sides:
            origins = ("ambient",) if ambient else ("recorded", "served", "trial")
            self._sides[ambient] = sorted(_stamped(f for f in self._folders if f.origin in origins))
        return self._sides[ambient]


def _stamped(folders: Iterator[RunFolder]) -> Iterator[tuple[Stamp, RunFolder]]:
    for folder in folders:
        try:
            yield folder.stamp(), folder
        except FileNotFoundError:
            continue
