"""Reduces a value to a few named scalars that two runs can be compared by. No text is kept.

The notation is that of `CallsSampled`. As in `capture.values`, none of the program's code is run.
"""

from __future__ import annotations

import re
import sys
import weakref
from collections import deque
from collections.abc import Callable
from enum import Enum
from functools import lru_cache, partial
from itertools import islice
from types import SimpleNamespace
from typing import Any
from zlib import crc32

from runfacts.capture.project import project_path
from runfacts.capture.values import attributes

UNSTEADY = "~"
_MOST_LEAVES, _MOST_ITEMS, _MOST_FIELDS, _DEPTH = 24, 5, 16, 3
_LONGEST_TEXT, _MOST_MEMBERS, _LARGEST = 1000, 50, 10**13
_NAME = re.compile(r"(?!__)[A-Za-z_]{1,40}[0-9]?")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d:\d\d)[\d.:+Z-]*)?", re.ASCII)
# What two healthy runs disagree on: temporary paths, ports, times of day, ids and tokens.
_RANDOM = re.compile(
    r"/(?:tmp|var/folders)/\S*|:\d{4,5}\b|\d\d:\d\d:\d\d[\d.]*"
    r"|(?<![\w+-])(?:(?=[\w+-]*\d)(?=[\w+-]*[A-Za-z])[\w+-]{8,}|[\w+-]{20,})|\d{7,}"
)

Scalar = Callable[[Any], str]
Parts = Callable[[Any], "list[tuple[str, Any]]"]

# By id, since hashing a class can run its metaclass's code. The reference only drops the entry.
_readers: dict[int, tuple[Scalar | None, Parts | None, object]] = {}


def leaves(name: str, value: object, *, any_object: bool = False) -> list[str]:
    """Each is `path=scalar`, shallowest first. A library's object has none, unless asked for."""
    scalar, parts, _ = _readers.get(id(type(value))) or _learn(type(value))
    if scalar:
        return [f"{name}={scalar(value)}"]
    parts = parts or (_public_scalars if any_object else None)
    found: list[str] = []
    waiting = [(name, value, parts, _DEPTH)] if parts else []
    for path, holder, read, depth in waiting:
        for suffix, item in read(holder):
            scalar, parts, _ = _readers.get(id(type(item))) or _learn(type(item))
            if scalar:
                found.append(f"{path}{suffix}={scalar(item)}")
            elif parts and depth > 1 and len(waiting) < _MOST_FIELDS:
                waiting.append((path + suffix, item, parts, depth - 1))
        if len(found) >= _MOST_LEAVES:
            break
    return found


def _learn(kind: type) -> tuple[Scalar | None, Parts | None, object]:
    key = id(kind)
    scalar = _scalar_reader(kind)
    parts = None if scalar else _parts_reader(kind)
    _readers[key] = scalar, parts, weakref.ref(kind, lambda _: _readers.pop(key, None))
    return _readers[key]


def _scalar_reader(kind: type) -> Scalar | None:
    if kind is bool or kind is type(None):
        return repr
    if issubclass(kind, Enum):
        return lambda member: _text(str(vars(member).get("_name_")))
    own: dict[type, Scalar] = {str: _string, int: _integer, float: _real, bytes: _bytes}
    for base in kind.__mro__:
        if reader := own.get(base) if type(base) is type else None:
            return reader
        if through := _VALUE_TYPES.get(f"{base.__module__}.{base.__name__}"):
            return partial(through, base)
    return None


def _parts_reader(kind: type) -> Parts | None:
    if issubclass(kind, dict):
        return _entries
    if issubclass(kind, BaseException):
        return _error
    base: Any
    for base in (list, tuple, deque):
        if issubclass(kind, base):
            return lambda value: _items(base.__len__(value), base.__iter__(value))
    for base in (set, frozenset):
        if issubclass(kind, base):
            return lambda value: _members(base.__len__(value), base.__iter__(value))
    module = sys.modules.get(kind.__module__) if type(kind.__module__) is str else None
    file = getattr(module, "__dict__", {}).get("__file__")
    if issubclass(kind, type) or not (kind is SimpleNamespace or (file and project_path(file))):
        return None
    return _attributes


def _string(value: str) -> str:
    return _text(str.__getitem__(value, slice(_LONGEST_TEXT)))


def _bytes(value: bytes) -> str:
    start = bytes.__getitem__(value, slice(_LONGEST_TEXT))
    return _text(start.decode()) if start.isascii() else UNSTEADY


@lru_cache(maxsize=2048)
def _text(text: str) -> str:
    if moment := _MOMENT.fullmatch(text):
        return "T".join(filter(None, moment.groups()))
    # Eight bits tell texts apart, and are too few to work a secret out from.
    steady = _RANDOM.sub("", text).encode(errors="replace")
    return f"#{crc32(steady) & 0xFF:02x}" if text else "''"


def _integer(value: int) -> str:
    return int.__repr__(value) if int.__abs__(value) < _LARGEST else UNSTEADY


def _real(value: float) -> str:
    return float.__repr__(value)


# Read through the base, as a subclass may be the program's.
_VALUE_TYPES: dict[str, Callable[[Any, Any], str]] = {
    "datetime.datetime": lambda base, value: f"{_day(base, value)}T{base.time(value)!s:.8}",
    "datetime.date": lambda base, value: _day(base, value),
    "datetime.timedelta": lambda base, value: f"{base.total_seconds(value):.0f}s",
    "decimal.Decimal": lambda base, value: base.__str__(value)[:30],
    "uuid.UUID": lambda base, value: UNSTEADY,
}


def _day(base: Any, value: object) -> str:
    year, month, day = (part.__get__(value) for part in (base.year, base.month, base.day))
    return f"{year:04}-{month:02}-{day:02}"


def _entries(value: dict[object, object]) -> list[tuple[str, Any]]:
    pairs = list(islice(dict.items(value), _MOST_FIELDS))
    named = [(_suffix(key, place), item) for place, (key, item) in enumerate(pairs)]
    return [("[]", dict.__len__(value)), *named]


def _suffix(key: object, place: int) -> str:
    """A key that is not a plain name may be data, or differ between runs, so its place stands."""
    return f".{key}" if type(key) is str and _is_name(key) else f"[{place}]"


@lru_cache(maxsize=2048)
def _is_name(key: str) -> bool:
    return bool(_NAME.fullmatch(key))


def _items(size: int, items: Any) -> list[tuple[str, Any]]:
    return [("[]", size), *zip(_PLACES, items)]


_PLACES = [f"[{place}]" for place in range(_MOST_ITEMS)]


def _members(size: int, members: Any) -> list[tuple[str, Any]]:
    """Their order follows the hash seed."""
    plain = [each for each in islice(members, _MOST_MEMBERS) if type(each) in (str, int)]
    ordered = sorted(plain, key=lambda each: _string(each) if type(each) is str else repr(each))
    return _items(size, ordered if len(plain) == size else ())


def _attributes(value: object) -> list[tuple[str, Any]]:
    fields = islice(attributes(value).items(), _MOST_FIELDS)
    return [(f".{name}", item) for name, item in fields if type(name) is str and _is_name(name)]


def _error(error: BaseException) -> list[tuple[str, Any]]:
    arguments = vars(BaseException)["args"].__get__(error)
    return [(".error_type", type(error).__name__), *_attributes(error), (".args", arguments)]


def _public_scalars(value: object) -> list[tuple[str, Any]]:
    """Of a library's object, such as a response's status."""
    fields = () if issubclass(type(value), type) else _attributes(value)
    return [(name, item) for name, item in fields if name[1] != "_" and type(item) in (int, str)]
