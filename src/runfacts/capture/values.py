"""Bounded text for the program's values, made without running any of the program's code.

A `__repr__` can run a query, use up an iterator or add a call to a mock, and so can a property or
`isinstance`. So this looks only at real types, and reads objects through their built-in bases.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from runfacts.capture import interruptions
from runfacts.capture.clipping import CUT, clip

__all__ = [
    "attributes",
    "clip",
    "describe",
    "instance_dict",
    "is_plain",
    "message_of",
    "quiet_message_of",
    "type_name",
]

_DEPTH = 3
_SHORTEST_TEXT = 40
_LONGEST_INT_BITS = 1000
_SCALARS = (str, int, float, bool, type(None), bytes, complex)
_BRACKETS = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}
# The standard library's value types, whose `repr` and `str` only format.
_VALUE_MODULES = {"datetime", "decimal", "fractions", "ipaddress", "pathlib", "uuid", "zoneinfo"}


def describe(value: object, limit: int = 200) -> str:
    """Like `repr`, in about `limit` characters. An object shows its public attributes."""
    try:
        return _describe(value, limit, _DEPTH)
    except Exception as error:
        interruptions.pass_on(error)
        return f"<{type(value).__name__}>"


def is_plain(value: Any, depth: int = _DEPTH) -> bool:
    """Whether formatting the value is sure to run none of the program's code."""
    kind = type(value)
    if kind in _SCALARS or _is_value_type(kind):
        return True
    if kind not in (tuple, list, dict, set) or not depth or len(value) > 100:
        return False
    items = [*value, *value.values()] if kind is dict else value
    return all(is_plain(item, depth - 1) for item in items)


def type_name(kind: type) -> str:
    module = kind.__module__
    return kind.__qualname__ if module == "builtins" else f"{module}.{kind.__qualname__}"


def message_of(error: BaseException, limit: int = 4000) -> str:
    try:
        return clip(str(error), limit)
    except Exception as failure:
        interruptions.pass_on(failure)
        return "<str() failed>"


def quiet_message_of(error: BaseException, limit: int = 500) -> str:
    """For an exception that the program itself may never turn into text."""
    arguments = vars(BaseException)["args"].__get__(error)
    if not isinstance(type(error).__str__, FunctionType) and is_plain(arguments):
        return message_of(error, limit)
    texts = (clip(a, limit) if type(a) is str else describe(a) for a in arguments)
    return _joined(texts, limit)


def _is_value_type(kind: type) -> bool:
    return kind is range or str(kind.__module__).partition(".")[0] in _VALUE_MODULES


def _describe(value: Any, limit: int, depth: int) -> str:
    text = _scalar(value, max(limit, _SHORTEST_TEXT)) or _named(value)
    if text:
        return text
    kind = type(value)
    shown = _container(value, limit, depth)
    if shown:
        return shown if kind.__module__ == "builtins" else f"{kind.__name__}({shown})"
    fields = _fields(value) if depth else []
    if not fields:
        return f"<{kind.__name__}>"
    share = limit // min(len(fields), 3)
    # Objects tend to point at everything else, so their fields go less deep than a container's.
    parts = (f"{name}={_describe(item, share, depth // 2)}" for name, item in fields)
    return f"{kind.__name__}({_joined(parts, limit)})"


def _scalar(value: Any, limit: int) -> str | None:
    kind = type(value)
    if issubclass(kind, Enum):
        return f"{kind.__name__}.{value._name_}"
    if value is None or kind in (bool, complex):
        return repr(value)
    if issubclass(kind, str):
        return repr(clip(str.__str__(value), limit))
    if issubclass(kind, int):
        bits = int.bit_length(value)
        return int.__repr__(value) if bits < _LONGEST_INT_BITS else f"<int of {bits} bits>"
    if issubclass(kind, float):
        return float.__repr__(value)
    if kind in (bytes, bytearray):
        # Decoded far enough past the limit to see the end of a secret that starts before it.
        text = clip(value[: limit + 8192].decode("utf-8", "surrogateescape"), limit)
        whole = text.removesuffix(CUT)
        return repr(whole.encode("utf-8", "surrogateescape")) + text[len(whole) :]
    return clip(repr(value), limit) if _is_value_type(kind) else None


def _named(value: Any) -> str | None:
    kind = type(value)
    if issubclass(kind, type):
        return f"<class {type_name(value)}>"
    if kind is MethodType:
        return _named(value.__func__)
    if kind is FunctionType:
        return f"<function {value.__qualname__}>"
    if issubclass(kind, ModuleType):
        return f"<module {instance_dict(value).get('__name__')}>"
    if issubclass(kind, BaseException):
        return f"{kind.__name__}({quiet_message_of(value, 200)!r})"
    if any(base.__name__ == "NonCallableMock" for base in kind.__mro__):
        return f"<{kind.__name__}>"
    return None


def _container(value: Any, limit: int, depth: int) -> str | None:
    kind = type(value)
    if issubclass(kind, dict):
        share = limit // max(1, min(dict.__len__(value), 3))
        pairs = (
            f"{_describe(key, share, min(depth - 1, 1))}: {_describe(item, share, depth - 1)}"
            for key, item in dict.items(value)
        )
        return "{" + _joined(pairs if depth else (), limit, dict.__len__(value)) + "}"
    base: Any
    for base, brackets in _BRACKETS.items():
        if issubclass(kind, base):
            opening, closing = brackets[0], brackets[1]
            size = base.__len__(value)
            if not size and opening == "{":
                return f"{base.__name__}()"
            share = limit // max(1, min(size, 3))
            items = (_describe(item, share, depth - 1) for item in base.__iter__(value))
            body = _joined(_with_field_names(kind, items) if depth else (), limit, size)
            return opening + body + ("," if kind is tuple and size == 1 else "") + closing
    return None


def _with_field_names(kind: type, items: Iterator[str]) -> Iterator[str]:
    """The redactor knows a named tuple's password by its name."""
    names = getattr(kind, "_fields", None)
    if type(names) is not tuple:
        return items
    return (f"{name}={item}" for name, item in zip(names, items))


def _joined(parts: Iterable[str], limit: int, total: int | None = None) -> str:
    """Whole parts only, and none is made once the limit is reached."""
    kept = []
    for part in parts:
        kept.append(part)
        limit -= len(part) + 2
        if limit <= 0:
            break
    if total is None:
        return ", ".join(kept if limit > 0 else [*kept, CUT])
    return ", ".join(kept if len(kept) >= total else [*kept, f"{CUT}{total - len(kept)} more"])


def _fields(value: object) -> list[tuple[str, object]]:
    found = attributes(value).items()
    return [(name, item) for name, item in found if type(name) is str and name[:1] != "_"]


def attributes(value: object) -> dict[str, object]:
    """What an object holds in its `__dict__` and its slots."""
    found = dict(instance_dict(value))
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if type(slot) is MemberDescriptorType:
                    try:
                        found[name] = slot.__get__(value)
                    except AttributeError:
                        continue
    return found


def instance_dict(value: object) -> dict[str, Any]:
    for base in type(value).__mro__:
        slot = vars(base).get("__dict__")
        if isinstance(slot, (GetSetDescriptorType, MemberDescriptorType)):
            found = slot.__get__(value)
            return found if type(found) is dict else {}
    return {}
