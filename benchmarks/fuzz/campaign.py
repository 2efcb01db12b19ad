"""Judges each execution, and keeps the shortest input for each way of failing."""

import resource
import signal
import sys
import time
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path

from fuzz.mutations import stretched
from runfacts.problems import Problem, Unexpected

Check = Callable[[bytes], object]

_MOST_GROWTH = 256 * 2**20
_SHARE_FOR_STRETCHED = 0.25


class Hang(BaseException):
    """Not an `Exception`, which the code under test might catch."""


def fault_of(check: Check, data: bytes, cpu_seconds: float = 2) -> BaseException | None:
    """What went wrong, if anything did. To refuse the input with a `Problem` is right."""

    def interrupt(*_: object) -> None:
        raise Hang(f"it took over {cpu_seconds} CPU seconds")

    peak, handler = _peak_memory(), signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, cpu_seconds)
        try:
            check(data)
        except Unexpected:
            raise
        except Problem as problem:
            # It is printed, or sent in a reply.
            problem.detail.encode()
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except (Exception, Hang) as fault:
        return fault
    finally:
        signal.signal(signal.SIGVTALRM, handler)
    if (growth := _peak_memory() - peak) > _MOST_GROWTH:
        return MemoryError(f"it took {growth >> 20} MiB more than any input before")
    return None


class Campaign:
    """Goes on after a finding, so that the first does not hide the others."""

    def __init__(self, check: Check, folder: Path, cpu_seconds: float = 2) -> None:
        self.executions = 0
        # The length of the input that is kept for each.
        self.findings: dict[str, int] = {}
        self._check = check
        self._folder = folder
        self._cpu_seconds = cpu_seconds
        self._began = time.process_time()
        self._on_stretched = 0.0

    def execute(self, data: bytes) -> None:
        self._judge(data)
        now = time.process_time()
        if self._on_stretched < _SHARE_FOR_STRETCHED * (now - self._began):
            self._judge(stretched(data, zlib.crc32(data)))
            self._on_stretched += time.process_time() - now

    def _judge(self, data: bytes) -> None:
        self.executions += 1
        if (fault := fault_of(self._check, data, self._cpu_seconds)) is None:
            return
        name = _name(fault)
        if len(data) < self.findings.get(name, sys.maxsize):
            self.findings[name] = len(data)
            self._folder.mkdir(exist_ok=True)
            (self._folder / name).write_bytes(data)
            story = "".join(traceback.format_exception(fault, limit=-8))
            (self._folder / f"{name}.txt").write_text(story, errors="backslashreplace")


def _name(fault: BaseException) -> str:
    """Its type, and the innermost line of ours that it passed."""
    places = [
        f"-{Path(frame.f_code.co_filename).stem}-{line}"
        for frame, line in traceback.walk_tb(fault.__traceback__)
        if frame.f_globals["__name__"].startswith(("runfacts.", "fuzz."))
        and frame.f_globals["__name__"] != __name__
    ]
    return type(fault).__name__ + "".join(places[-1:])


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
