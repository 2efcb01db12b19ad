"""Finds known secret values in text, however they were encoded or cut short."""

import base64
import html
import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from urllib.parse import quote, quote_plus

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

from runfacts.collector.redaction.names import vocabulary, words_of

Range = tuple[int, int]

_SHORTEST = 6
_SHORTEST_WORD = 9
_LONGEST = 16_384
# How much of a secret's start or end gives it away: beside an ellipsis, and anywhere.
_EDGE = 6
_FRAGMENT = 20
_ELLIPSIS = re.compile(r"(?=\.{3}|…)")
_ORDINARY = vocabulary(
    "a my the not no none null true false yes on off test testing tests dev development local "
    "localhost prod production staging preview default example sample dummy fake mock changeme "
    "change me secret password passwd pass token key api access refresh auth authorization bearer "
    "basic admin root user username postgres postgresql mysql redis guest enabled disabled "
    "required optional undefined unknown invalid missing expired redacted placeholder anonymous "
    "identifier credentials include same origin keyword operator session cookie csrf value new old"
)
_PATH = re.compile(r"(?:~|\.{0,2})/[a-z0-9_./-]*|/.*/[\w-]*\.\w{2,5}")


def is_searchable(value: str) -> bool:
    """Searching for a short or ordinary value would blank out innocent text, and so reveal it."""
    if not _SHORTEST <= len(value) <= _LONGEST or len(set(value)) < 4 or "[REDACTED" in value:
        return False
    if value.isdigit() or (value.isalpha() and value[1:].islower()):
        return len(value) >= _SHORTEST_WORD and value.lower() not in _ORDINARY
    only_words = re.fullmatch(r"[A-Za-z_. -]+[12]?", value) and _ORDINARY.issuperset(
        words_of(value)
    )
    return not only_words and not _PATH.fullmatch(value)


class KnownValues:
    """An immutable set of secrets. Search time does not grow with their number."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = frozenset(values)
        self._whole = {form for value in self.values for form in _spellings(value)}
        forms = {form for value in self.values for form in (value, repr(value)[1:-1])}
        self._heads = _Beginnings(forms)
        self._tails = _Beginnings(form[::-1] for form in forms)
        self._first = {form[:_EDGE] for form in forms}
        self._last = {form[-_EDGE:] for form in forms}
        self._patterns = list(self._whole | self._first | self._last)
        quick_to_build = Implementation.NoncontiguousNFA
        self._in_text = AhoCorasick(self._patterns, implementation=quick_to_build)
        self._in_bytes: BytesAhoCorasick | None = None

    def offsets(self, data: bytes) -> list[int]:
        """Where one of the values, or a part of one, may be."""
        if not self.values:
            return []
        if self._in_bytes is None:
            self._in_bytes = BytesAhoCorasick([pattern.encode() for pattern in self._patterns])
        return [start for _, start, _ in self._in_bytes.find_matches_as_indexes(data)]

    def ranges(self, text: str) -> Iterator[Range]:
        if not self.values:
            return
        starts, ends = [], []
        for index, start, end in self._in_text.find_matches_as_indexes(text, overlapping=True):
            pattern = self._patterns[index]
            if pattern in self._whole:
                yield start, end
            if pattern in self._first:
                starts.append(start)
            if pattern in self._last:
                ends.append(end)
        yield from self._heads.ranges(text, starts)
        if ends:
            size = len(text)
            for start, end in self._tails.ranges(text[::-1], [size - at for at in ends[::-1]]):
                yield size - end, size - start


class _Beginnings:
    """Finds what is left of values whose end was cut off."""

    def __init__(self, values: Iterable[str]) -> None:
        self._sorted = sorted(values)

    def ranges(self, text: str, starts: Iterable[int]) -> Iterator[Range]:
        """`starts` ascend, and a value's first few characters stand at each."""
        reached = 0
        for start in starts:
            # In a value that repeats itself every character starts a match, so each goes on from
            # where the last one ended.
            known = max(reached, start + _FRAGMENT - 1)
            if (end := self._extended(text, start, known)) > known:
                reached = end
                yield start, end
            elif reached < start + _FRAGMENT:
                for cut in _ELLIPSIS.finditer(text, start + _EDGE, known + len("...")):
                    if cut.start() <= known and self._begins(text[start : cut.start()]):
                        yield start, cut.start()

    def _extended(self, text: str, start: int, end: int) -> int:
        step = 1
        while step:
            if end + step <= len(text) and self._begins(text[start : end + step]):
                end, step = end + step, step * 2
            else:
                step //= 2
        return end

    def _begins(self, piece: str) -> bool:
        index = bisect_left(self._sorted, piece)
        return index < len(self._sorted) and self._sorted[index].startswith(piece)


@lru_cache(maxsize=512)
def _spellings(value: str) -> set[str]:
    escaped = json.dumps(value)[1:-1]
    encoded = {quote(value), quote(value, safe=""), quote_plus(value), quote(value, safe="!*'()")}
    forms = {
        value,
        escaped,
        escaped.replace("/", "\\/"),
        json.dumps(escaped)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        repr(value + '"')[1:-2],
        repr(value.encode())[2:-1],
        value.replace("'", "''"),
        html.escape(value),
        value.encode().hex(),
        *encoded,
        *(re.sub("%..", lambda code: code[0].lower(), form) for form in encoded),
        *_in_base64(value.encode()),
    }
    # Output is redacted line by line.
    lines = (line.strip() for line in value.splitlines())
    return forms | {line for line in lines if len(line) >= _FRAGMENT and "-----" not in line}


def _in_base64(data: bytes) -> Iterator[str]:
    """Inside a longer text, the encoding depends on the value's offset modulo three."""
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        for offset in range(3):
            encoded = encode(bytes(offset) + data).decode()
            yield encoded[(0, 2, 3)[offset] : (offset + len(data)) * 4 // 3]
