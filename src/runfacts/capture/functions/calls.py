"""Notes what the first few calls of each function were given and what they returned."""

from __future__ import annotations

import sys
from types import FrameType, SimpleNamespace
from typing import Any, TypeVar

from runfacts.capture import clock, interruptions, options
from runfacts.capture.functions.hits import Latch
from runfacts.capture.functions.leaves import leaves
from runfacts.capture.functions.limits import CALLS_OF_EACH, MOST_EVENTS
from runfacts.capture.guard import report_fault
from runfacts.capture.project import project_path
from runfacts.capture.suite_paths import is_test

T = TypeVar("T")

# So many later calls may pass while a sampled one is open. It may have ended by an exception.
_PATIENCE = 50
_FREE_NANOSECONDS, _SHARE_OF_TIME = 500_000_000, 0.03
_FARTHEST_CALLER = 40
_VARIADIC, _GENERATOR = (0x04, 0x08), 0x20 | 0x200
_ENABLED = options.enabled("calls") and options.enabled("locals")
# Before Python 3.13, reading a frame's locals makes a copy that would keep them alive.
_LOCALS_ARE_COPIED = sys.version_info < (3, 13)


class Log:
    """The fields of one `CallsSampled` record."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.events: list[str] = []
        self.entries = 0

    def place(self, label: str) -> int:
        return self.places.setdefault(label, len(self.places))

    def fields(self) -> dict[str, Any]:
        cut = len(self.events) >= MOST_EVENTS
        return {"places": list(self.places), "events": "\n".join(self.events), "cut": cut}


class _Sampling:
    def __init__(self) -> None:
        self.log = Log()
        self.is_on = _ENABLED
        self.began = clock.now()
        self.spent = 0


_sampling = _Sampling()


def take() -> Log:
    log, _sampling.log = _sampling.log, Log()
    return log


def decide() -> None:
    """For a whole step or request, as a part of its calls would compare with nothing."""
    allowed = _FREE_NANOSECONDS + _SHARE_OF_TIME * (clock.now() - _sampling.began)
    _sampling.is_on = _ENABLED and _sampling.spent < allowed


def stop() -> None:
    _sampling.is_on = False


class Sampler(Latch):
    """Of one function. While `due`, it calls `enter`; while `open`, its returns call `leave`."""

    __slots__ = ("_count", "_label", "_log", "_most", "_unfinished", "open")

    # A finalizer may call a function at exit, after this module's own names are gone.
    _shared = _sampling

    def __init__(self, label: str) -> None:
        self.due, self.open = True, False
        self._label = label
        self._log: Log | None = None
        self._count = 0
        self._most = 0 if is_test(label.rsplit(":", 2)[0]) else CALLS_OF_EACH
        # By the id of each frame: its entry's number, and its arguments' ids and leaves.
        self._unfinished: dict[int, tuple[int, list[tuple[str, int, list[str]]]]] = {}

    def __reduce__(self) -> tuple[type, tuple[()], dict[str, bool]]:
        return SimpleNamespace, (), {"due": False, "open": False}

    def enter(self, depth: int = 1) -> None:
        log, is_on = self._shared.log, self._shared.is_on
        if self._log is not log:
            self._log, self._count, self._unfinished = log, 0, {}
        self._count += 1
        if is_on and self._count <= self._most and len(log.events) < MOST_EVENTS:
            _timed(self._entered, sys._getframe(depth), log)
        elif self._unfinished and self._count < _PATIENCE:
            # A call that raised has left its frame's id behind, and this frame may have it now.
            self._unfinished.pop(id(sys._getframe(depth)), None)
        else:
            self.due = self.open = False
            # One that is still running would otherwise seem to have raised.
            # They are taken in one step, since another thread may be here too.
            given_up, self._unfinished = self._unfinished, {}
            for number, _ in list(given_up.values())[::-1]:
                log.events.append(f"?{number}")

    def leave(self, value: T, depth: int = 1) -> T:
        if self._log is not self._shared.log:
            self.open = False
        elif id(frame := sys._getframe(depth)) in self._unfinished:
            _timed(self._left, frame, value)
        return value

    def _entered(self, frame: FrameType, log: Log) -> None:
        code, values = frame.f_code, frame.f_locals
        count = code.co_argcount + code.co_kwonlyargcount
        count += sum(bool(code.co_flags & flag) for flag in _VARIADIC)
        given = [
            (name, id(values[name]), leaves(name, values[name]))
            for name in code.co_varnames[:count]
            if name in values
        ]
        if _LOCALS_ARE_COPIED:
            values.clear()
        caller = _caller(frame)
        head = f">{log.place(self._label)} {log.place(caller) if caller else '-'}"
        text = " ".join([head, *(leaf for _, _, each in given for leaf in each)])
        # Nothing is called between these, so no other thread comes between them.
        number = log.entries
        log.entries += 1
        log.events.append(text)
        if not code.co_flags & _GENERATOR:
            holders = [each for each in given if each[2] and each[2][0][len(each[0])] != "="]
            if code.co_name == "__init__":
                holders = given[:1] + holders
            self._unfinished[id(frame)] = number, holders
            self.open = True

    def _left(self, frame: FrameType, value: object) -> None:
        number, holders = self._unfinished.pop(id(frame))
        self.open = bool(self._unfinished)
        found = leaves("return", value, any_object=True)
        values = frame.f_locals if holders else {}
        for name, identity, before in holders:
            if id(values.get(name)) == identity and (after := leaves(name, values[name])) != before:
                found += [leaf for leaf in after if leaf not in before and leaf not in found]
        _sampling.log.events.append(" ".join([f"<{number}", *found]))


def _timed(note: Any, frame: FrameType, subject: object) -> None:
    began = clock.now()
    try:
        note(frame, subject)
    except RuntimeError as error:
        # The stack is full, or another thread changed a container as it was read.
        interruptions.pass_on(error)
    except Exception as error:
        report_fault("sampling calls", error)
    _sampling.spent += clock.now() - began


def _caller(frame: FrameType) -> str | None:
    above = frame.f_back
    for _ in range(_FARTHEST_CALLER):
        if above is None:
            break
        if path := project_path(above.f_code.co_filename):
            return f"{path}:{above.f_lineno}"
        above = above.f_back
    return None
