"""Which traces a run mentions, as sorted hashes. It is made when first needed, and then extended.

Its file holds 64-bit words: the projection's version, how much of the log is covered, the hashes.
"""

from array import array
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from runfacts.bundles.local.files import replace_file
from runfacts.bundles.tables import PROJECTION_VERSION, Table

# To search for one hash costs as much as to walk past this many.
_STEPS_A_SEARCH = 20


@dataclass(frozen=True)
class TraceIndex:
    log_offset: int = 0
    hashes: Sequence[int] = ()

    @classmethod
    def saved(cls, path: Path) -> "TraceIndex":
        with suppress(OSError, TypeError, IndexError):
            words = memoryview(path.read_bytes()).cast("Q")
            if words[0] == PROJECTION_VERSION:
                return cls(words[1], words[2:])
        return cls()

    def save(self, path: Path) -> None:
        words = array("Q", [PROJECTION_VERSION, self.log_offset, *self.hashes])
        with suppress(OSError):
            replace_file(path, words.tobytes(), durable=False)

    def extended(self, segments: Mapping[Table, Sequence[str]], log_offset: int) -> "TraceIndex":
        """`segments` hold the run's rows up to `log_offset`."""
        from runfacts.bundles.database import session
        from runfacts.bundles.views import ATTRIBUTED, read_parquet

        files = [file for table in ATTRIBUTED for file in segments[table]]
        sql = f"""SELECT DISTINCT trace_id FROM {read_parquet(files)}
                  WHERE log_offset >= {self.log_offset} AND trace_id IS NOT NULL"""
        with session(files) as connection:
            rows = connection.execute(sql).fetchall() if files else []
        added = {_hash(trace_id) for (trace_id,) in rows}.difference(self.hashes)
        return TraceIndex(log_offset, sorted([*self.hashes, *added]))

    def may_hold(self, trace_id: str) -> bool:
        return self._holds(_hash(trace_id))

    def among(self, hashes: set[int]) -> set[int]:
        if len(hashes) * _STEPS_A_SEARCH < len(self.hashes):
            return set(filter(self._holds, hashes))
        return hashes.intersection(self.hashes)

    def _holds(self, wanted: int) -> bool:
        at = bisect_left(self.hashes, wanted)
        return at < len(self.hashes) and self.hashes[at] == wanted


def _hash(trace_id: str) -> int:
    return int.from_bytes(blake2b(trace_id.encode(errors="replace"), digest_size=8).digest())
