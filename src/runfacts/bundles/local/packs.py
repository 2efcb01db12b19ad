"""A pack: many events in one frame, in about half the space. Each comes back with the same bytes.

Its body is the length of its listing (uint32), the listing (JSON, in zstd), and the streams.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Literal, NamedTuple, get_args

import orjson
import zstandard

from runfacts.bundles.events import Event, EventKind, Signal, Witness
from runfacts.bundles.local.frames import Entry

# A signal's stream is its requests, shredded. `whole` is the other payloads, end to end, in zstd.
Stream = Literal[Signal, "whole"]

_LENGTH_BYTES = 4
_LEVEL = 9
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OSError, zstandard.ZstdError)
# Less saves less than Parquet's description of its columns takes.
_FEWEST_SHREDDED_BYTES = 256 * 2**10


class Listed(NamedTuple):
    offset: int
    end: int
    received_unix_nano: int
    hash: str
    kind: EventKind
    witness: Witness
    size: int
    stream: Stream


def pack(entries: Sequence[Entry]) -> bytes:
    streams: dict[Stream, bytes] = {}
    homes: dict[int, Stream] = {}
    for signal in get_args(Signal):
        alike = [entry for entry in entries if entry.event.kind == signal]
        if shredded := _shredded(signal, alike):
            streams[signal], held = shredded
            homes |= {entry.offset: signal for entry in held}
    whole = b"".join(entry.event.payload for entry in entries if entry.offset not in homes)
    streams["whole"] = zstandard.compress(whole, _LEVEL)
    events = [tuple(_listed(entry, homes.get(entry.offset, "whole"))) for entry in entries]
    sizes = {name: len(stream) for name, stream in streams.items()}
    listing = zstandard.compress(orjson.dumps({"events": events, "streams": sizes}), _LEVEL)
    return b"".join([len(listing).to_bytes(_LENGTH_BYTES, "little"), listing, *streams.values()])


def unpack(body: bytes, wanted: Callable[[Listed], bool]) -> list[Entry] | None:
    """None if it is not a pack."""
    with suppress(*_MALFORMED):
        return sorted(_entries(body, wanted), key=lambda entry: entry.offset)
    return None


def _listed(entry: Entry, stream: Stream) -> Listed:
    event, stamp = entry.event, (entry.offset, entry.end, entry.received_unix_nano, entry.hash)
    return Listed(*stamp, event.kind, event.witness, len(event.payload), stream)


def _entries(body: bytes, wanted: Callable[[Listed], bool]) -> Iterator[Entry]:
    at = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
    listing = orjson.loads(_decompressed(body[_LENGTH_BYTES:at]))
    events = [Listed(*fields) for fields in listing["events"]]
    for name, size in listing["streams"].items():
        stream, at = body[at : at + size], at + size
        held = [event for event in events if event.stream == name]
        if rows := [row for row, event in enumerate(held) if wanted(event)]:
            for row, payload in zip(rows, _payloads(name, stream, held, rows), strict=True):
                offset, end, received, event_hash, kind, witness, *_ = held[row]
                yield Entry(offset, end, received, event_hash, Event(kind, payload, witness))


def _payloads(name: Stream, stream: bytes, held: list[Listed], rows: list[int]) -> list[bytes]:
    if name != "whole":
        # Arrow is slow to import, and most readers of a log want only its typed records.
        from runfacts.bundles.vectorised.shredding import unshred

        return unshred(stream, rows)
    whole = _decompressed(stream)
    starts = [0, *accumulate(event.size for event in held)]
    return [whole[starts[row] : starts[row + 1]] for row in rows]


def _decompressed(frame: bytes) -> bytes:
    """As a stream, which takes no memory on the word of a header."""
    reader = zstandard.ZstdDecompressor().decompressobj()
    content = reader.decompress(frame)
    if not reader.eof:
        raise ValueError("the stream is cut short")
    return content


def _shredded(signal: Signal, entries: list[Entry]) -> tuple[bytes, list[Entry]] | None:
    """A stream of those entries that are seen to come back from it unchanged."""
    payloads = [entry.event.payload for entry in entries]
    if sum(map(len, payloads)) < _FEWEST_SHREDDED_BYTES:
        return None
    from runfacts.bundles.vectorised.shredding import shred, unshred

    try:
        stream = shred(signal, payloads)
    except ValueError:
        return None
    back = unshred(stream, range(len(entries)))
    same = [e for e, payload in zip(entries, back, strict=True) if payload == e.event.payload]
    return (stream, same) if len(same) == len(entries) else _shredded(signal, same)
