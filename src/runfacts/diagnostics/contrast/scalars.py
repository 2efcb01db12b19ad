"""Says where two sets of leaves differ, passing over what any two runs would differ in."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from runfacts.diagnostics.contrast.samples import Leaves, last_name

_UNSTEADY_NAME = re.compile(
    r"(^|_)(pid|port|ms|elapsed|duration|took|nonce|seed|fd|ident|address\[1\])$|[a-z](Ms|Port)$"
    # Variables that the recorder or a runner sets, in an environment that is passed around.
    r"|^(RUNFACTS_|OTEL_|PYTEST_|NODE_(TEST|OPTIONS)|TRACEPARENT|BAGGAGE|PYTHONPATH|(OLD)?PWD$|_$)"
)
_MANY_DIGITS = re.compile(r"-?\d+\.\d{5,}[1-9](e.*)?")
_ABSENT = "absent"
# By how much a moment may be off the time between the runs, and still be the same moment.
_SLACK_SECONDS = 30
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Mismatch:
    path: str
    now: str
    before: str
    # Of a mapping's length: that it has more fields, and has lost none.
    only_gains: bool = False

    @property
    def name(self) -> str:
        return last_name(self.path)

    @property
    def values(self) -> tuple[str, str]:
        return self.now, self.before

    @property
    def trail(self) -> tuple[str, ...]:
        """What it is known by when it is passed on. Small values meet by chance, so need a name."""
        return (*self.values, self.name) if is_small(self.values) else self.values

    @property
    def is_longer(self) -> bool:
        """Whether something that had items has more."""
        is_length = self.path.endswith("[]") and (self.now + self.before).isdecimal()
        now, before = ((len(each), each) for each in self.values)
        return is_length and self.before != "0" and now > before

    @property
    def is_faint(self) -> bool:
        """Whether it may well be no difference: a new field or result, 1.50 for 1.5, a clock."""
        if self.path == "return" and _is_nothing(self.before):
            return True
        with suppress(ArithmeticError):
            return self.only_gains or self.is_measured or Decimal(self.now) == Decimal(self.before)
        return False

    @property
    def is_measured(self) -> bool:
        """Whether both use every digit, as readings of a clock or of a random source do."""
        return all(_MANY_DIGITS.fullmatch(scalar) for scalar in (self.now, self.before))


def is_small(scalars: tuple[str, ...]) -> bool:
    return all(len(scalar) < 3 or scalar.isalpha() for scalar in scalars)


def mismatches(now: Leaves, before: Leaves, seconds_between: float) -> list[Mismatch]:
    """A path that only one side has counts if it was renamed, or `None` is in its place."""
    found = []
    for path, scalar in now.items():
        earlier = before.get(path)
        if earlier is None and _is_nothing(scalar) and _has_parts(path, before):
            found.append(Mismatch(path, scalar, "an object"))
        elif earlier and earlier != scalar:
            is_steady = not _UNSTEADY_NAME.search(path.rpartition(".")[2])
            if is_steady and not _may_be_alike(scalar, earlier, seconds_between):
                found.append(Mismatch(path, scalar, earlier, _only_gained_keys(path, now, before)))
    for path in (path for path in before if path not in now):
        holder, _, field = path.removesuffix("[]").rpartition(".")
        if _is_nothing(before[path]) and _has_parts(path, now):
            found.append(Mismatch(path, "an object", before[path]))
        elif _was_renamed(holder, field, now, before):
            found.append(Mismatch(f"{holder}.{field}", _ABSENT, "present"))
    # Where items came or went, those after them have only moved.
    resized = tuple(each.path[:-1] for each in found if each.path.endswith("[]"))
    return [each for each in found if not _is_an_item(each.path, resized)]


def _is_an_item(path: str, openings: tuple[str, ...]) -> bool:
    return any(path.startswith(each) and path != f"{each}]" for each in openings)


def _was_renamed(holder: str, field: str, now: Leaves, before: Leaves) -> bool:
    """Whether a mapping of the same size has lost the field, and has one that it had not."""
    if now.get(f"{holder}[]", "") != before.get(f"{holder}[]"):
        return False
    fields, earlier = _fields(holder, now), _fields(holder, before)
    return field in earlier - fields and bool(fields - earlier)


def _fields(holder: str, leaves: Leaves) -> set[str]:
    inner = (path.removeprefix(f"{holder}.") for path in leaves if path.startswith(f"{holder}."))
    return {re.split(r"[.\[]", path)[0] for path in inner}


def _is_nothing(scalar: str) -> bool:
    return scalar in ("None", "null", "undefined")


def _has_parts(path: str, leaves: Leaves) -> bool:
    return any(other.startswith((f"{path}.", f"{path}[")) for other in leaves)


def _only_gained_keys(path: str, now: Leaves, before: Leaves) -> bool:
    """A field that was added to a mapping takes nothing from those who read it."""
    holder = path.removesuffix("[]")
    return holder != path and _fields(holder, now) > _fields(holder, before)


def _may_be_alike(now: str, before: str, seconds_between: float) -> bool:
    if "~" in (now, before) or "[REDACTED" in now + before:
        return True
    with suppress(ValueError, ArithmeticError):
        return _numbers_may_be_alike(now, before, seconds_between)
    with suppress(ValueError, OverflowError):
        later, earlier = (datetime.fromisoformat(t).replace(tzinfo=UTC) for t in (now, before))
        moved = (later - earlier).total_seconds()
        if "T" in now:
            return abs(moved - seconds_between) <= _SLACK_SECONDS
        # A day's turn may lie between two runs, however close.
        return seconds_between > 600 and abs(moved - seconds_between) < _DAY_SECONDS
    return False


def _numbers_may_be_alike(now: str, before: str, seconds_between: float) -> bool:
    """Raises `ValueError` for what is not a number."""
    later, earlier = float(now), float(before)
    moved = (abs((later - earlier) / unit - seconds_between) for unit in (1, 1000))
    is_clock = min(later, earlier) > 1e9 and min(moved) <= _SLACK_SECONDS
    is_rounding = Mismatch("", now, before).is_measured and math.isclose(later, earlier)
    return is_clock or is_rounding
