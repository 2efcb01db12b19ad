"""Checks of the binary formats that are not telemetry."""

import gzip
import io
import tempfile
import zlib
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import zstandard

from runfacts.bundles.local.frames import entries_in
from runfacts.bundles.local.packs import unpack
from runfacts.bundles.vectorised.shredding import shred, unshred
from runfacts.collector.providers.answers import Answer
from runfacts.collector.providers.proxy import Call, _Handler
from runfacts.collector.receivers.bodies import decompressed_pieces
from runfacts.collector.watchers.sqlite import SqliteWatcher
from runfacts.problems import Problem

_BODY_LIMIT = 2**16
# Where a frame's header holds its own checksum.
_CHECKSUM_AT = 55


def request_body(data: bytes) -> None:
    for encoding in ("gzip", "deflate", "zstd"):
        with suppress(Problem):
            body = b"".join(decompressed_pieces(data, encoding, _BODY_LIMIT))
            assert len(body) <= _BODY_LIMIT
            if data.startswith(b"\x1f\x8b") and encoding == "gzip":
                with suppress(OSError):
                    assert body == gzip.decompress(data)


def resealed(log: bytes) -> bytes:
    fields = log[:_CHECKSUM_AT]
    return fields + zlib.crc32(fields).to_bytes(4, "little") + log[_CHECKSUM_AT + 4 :]


def frames(data: bytes) -> None:
    """Every byte is in one entry or one stretch of damage, even where a checksum vouches for it."""
    for log in (data, resealed(data)):
        items = list(entries_in(log, 0, "log"))
        assert all(one.end == following.offset for one, following in pairwise(items))
        assert sum(item.end - item.offset for item in items) == len(log)


def log_pack(data: bytes) -> None:
    """It is read as a pack, as the listing of one, and as a request to take apart."""
    listing = zstandard.compress(data)
    relisted = len(listing).to_bytes(4, "little") + listing + zstandard.compress(b"{}")
    for body in (data, relisted):
        assert all(type(each.event.payload) is bytes for each in unpack(body, bool) or ())
    with suppress(ValueError):
        shredded = shred("spans", [data])
        [again] = unshred(shredded, [0])
        assert unshred(shred("spans", [again]), [0]) == [again]


def proxied_request(data: bytes) -> None:
    """The proxy answers it or refuses it, and hands on no more than was sent."""
    calls: list[Call] = []
    server = SimpleNamespace(answer=lambda _: Answer(200, [], [b"ok"], None), tell=calls.append)
    connection = SimpleNamespace(
        makefile=lambda *_: io.BytesIO(data), sendall=len, setsockopt=lambda *_: None
    )
    _Handler(connection, ("127.0.0.1", 0), server)
    assert sum(len(call.request.body) for call in calls) <= len(data)


def sqlite_file(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "app.db")).write_bytes(data)
        SqliteWatcher(path).close()
        path.unlink()
        # A database that appears later is all change, so each of its rows is read.
        with closing(SqliteWatcher(path)) as watcher:
            path.write_bytes(data)
            # The observer reports any fault of a later look as a gap.
            with suppress(Exception):
                watcher.look()


def sqlite_log(database: bytes, data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "app.db").write_bytes(database)
        Path(folder, "app.db-wal").write_bytes(data)
        SqliteWatcher(Path(folder, "app.db")).close()
