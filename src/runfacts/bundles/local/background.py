"""Settles and packs each large run as it ends, so that no reader has to wait for that."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from runfacts.background import in_background
from runfacts.bundles.local.projector import PROJECTOR
from runfacts.bundles.local.run_folder import RunFolder, Stamp
from runfacts.bundles.local.settling import pack_log_if_due, settle_if_due
from runfacts.bundles.local.snapshots import SMALL_LOG_BYTES, Snapshots
from runfacts.problems import Problem

_PAUSE_SECONDS = 3
# Packing rewrites the whole run, so it waits for a trickle of late telemetry to end.
_AT_REST_NANO = 600 * 10**9


@contextmanager
def settling_in_background(
    folders: Callable[[], Sequence[RunFolder]], snapshots: Snapshots, *, pack_logs: bool
) -> Iterator[None]:
    """Each run is tried once, and again after late telemetry. The rest is left to its readers."""

    def keep_settling(stopping: threading.Event) -> None:
        tried: dict[RunFolder, Stamp | None] = {}
        while not stopping.wait(_PAUSE_SECONDS):
            listed = folders()
            for folder in listed:
                # Heavy ingest comes first, for the memory as much as for the cores.
                if PROJECTOR.is_busy():
                    break
                with suppress(OSError, Problem):
                    at_rest = _stamp_at_rest(folder)
                    is_due = folder not in tried or at_rest not in (None, tried[folder])
                    if is_due and not (stopping.is_set() or folder.has_owner()):
                        tried[folder] = at_rest
                        if _is_large(folder) and not prepare(folder, listed, stopping):
                            del tried[folder]
            tried = {folder: tried[folder] for folder in listed if folder in tried}
            snapshots.tidy()

    def prepare(folder: RunFolder, listed: Sequence[RunFolder], stopping: threading.Event) -> bool:
        """False if it must be tried again: a reader was settling the run, and will not pack it."""
        # A run with no segments was thinned, and waits for a reader.
        if folder.projection().saved().segments:
            if not settle_if_due(folder, pack=True, in_background_until=stopping):
                return False
            snapshots.tidy([folder])
        if folder.projection().saved().is_settled:
            snapshots.index(folder)
            snapshots.summaries([folder], listed)
        if pack_logs:
            pack_log_if_due(folder, stopping)
        return True

    with in_background("settling", keep_settling):
        yield


def _stamp_at_rest(folder: RunFolder) -> Stamp | None:
    stamp = folder.stamp()
    return stamp if abs(time.time_ns() - stamp.written_unix_nano) > _AT_REST_NANO else None


def _is_large(folder: RunFolder) -> bool:
    return folder.stamp().size > SMALL_LOG_BYTES
