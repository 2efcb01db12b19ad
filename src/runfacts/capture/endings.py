"""How threads and processes end: uncaught exceptions, `os._exit`, and the last flush."""

from __future__ import annotations

import atexit
import faulthandler
import functools
import os
import sys
from _thread import get_ident
from collections.abc import Callable
from contextlib import suppress
from types import FrameType, ModuleType
from typing import Any

from runfacts.capture import channel, context, exceptions, options, steps, telemetry
from runfacts.capture.guard import guarded

_at_the_limit: list[Callable[[], object]] = []
_last_words: list[Callable[[], object]] = []


def before_exit(callback: Callable[[], object]) -> None:
    """Call `callback` as the process ends, also by `os._exit`, while evidence can still be sent."""
    _last_words.append(guarded(callback))


def before_time_is_up(callback: Callable[[], object]) -> None:
    """Call `callback` when the recorder is about to end the command at its time limit."""
    _at_the_limit.append(guarded(callback))


def start() -> None:
    # Registered before any of the program's own handlers, and so run after them.
    atexit.register(_at_exit)
    steps.on_step_start(lambda step: _report_crashes())
    if options.TIME_LIMITED:
        _answer_timeouts()
    # An instance, because a function would be bound as a method if a class stored it.
    os._exit = functools.update_wrapper(functools.partial(_exit_at_once, os._exit), os._exit)  # type: ignore[assignment]


def _answer_timeouts() -> None:
    """The recorder sends SIGURG, which other programs ignore, just before it ends the command."""
    import signal

    with suppress(ValueError):  # Only the main thread of the main interpreter may.
        signal.signal(signal.SIGURG, _record_stacks)


@guarded
def _record_stacks(_number: int, interrupted: FrameType | None) -> None:
    frames = {**sys._current_frames(), get_ident(): interrupted}
    own = [step for step in context.open_steps if step.process_id == os.getpid()]
    innermost: dict[int, tuple[context.Position | None, str | None]]
    innermost = {step.thread: (step.position, step.phase) for step in own}
    for thread, (position, phase) in (innermost or {get_ident(): (context.home(), None)}).items():
        stack = exceptions.frame_documents(exceptions.stack_of(frames.get(thread)))
        if innermost or any(frame["in_project"] for frame in stack):
            telemetry.record(
                "exception",
                position,
                type="Timeout",
                message="The command reached its time limit here",
                frames=stack,
                fate="failed_step",
                phase=phase,
            )
    for callback in _at_the_limit:
        callback()
    channel.flush()


@functools.cache
def _report_crashes() -> None:
    """Where a test runner has the fault handler already, the recorder reads it from stderr."""
    if not faulthandler.is_enabled():
        with suppress(OSError):
            faulthandler.enable(channel.Connection(options.CHANNEL).descriptor(), all_threads=False)


def _at_exit() -> None:
    # The interpreter leaves it here whichever `sys.excepthook` the program has set. So do pytest
    # and interactive prompts, but their tracebacks start in a frame that had a caller.
    error = getattr(sys, "last_value", None)
    places = exceptions.places_of(error) if isinstance(error, BaseException) else []
    if error is not None and not hasattr(sys, "ps1") and _ended_the_program(error, places):
        record_unhandled(error)
    _finish()


def _ended_the_program(error: BaseException, places: list[exceptions.Place]) -> bool:
    if not places:
        return isinstance(error, SyntaxError)
    outermost = places[0][0]
    return outermost.f_back is None and outermost.f_globals.get("__name__") in ("__main__", "runpy")


def record_unhandled(error: BaseException) -> None:
    if not isinstance(error, SystemExit):
        exceptions.record_exception(error, "unhandled")


def _finish() -> None:
    for callback in _last_words:
        callback()
    channel.flush()


def _exit_at_once(real_exit: Callable[[int], None], status: int) -> None:
    try:
        _end_open_steps(status, sys._getframe(1))
        _finish()
    finally:
        real_exit(status)


@guarded
def _end_open_steps(status: int, caller: FrameType) -> None:
    # In its thread mode, pytest-timeout ends the whole process from a timer.
    timed_out = caller.f_globals.get("__name__") == "pytest_timeout"
    for step in [step for step in context.open_steps[::-1] if step.process_id == os.getpid()]:
        frame = sys._current_frames().get(step.thread) if timed_out else caller
        telemetry.record(
            "exception",
            step.position,
            type="Timeout" if timed_out else "ProcessExit",
            message="Timeout from pytest-timeout" if timed_out else f"os._exit({status})",
            frames=exceptions.frame_documents(exceptions.stack_of(frame)),
            fate="failed_step" if timed_out else "unhandled",
            phase=step.phase,
        )
        step.end("failed", "timeout" if timed_out else "crashed")


def watch_threads(threading: ModuleType) -> None:
    """Test runners replace `threading.excepthook`, so this wraps what calls it."""
    make_invoker = threading._make_invoke_excepthook

    def make_recording_invoker() -> Callable[[Any], None]:
        invoke = make_invoker()

        def record_and_invoke(thread: Any) -> None:
            if error := sys.exc_info()[1]:
                record_unhandled(error)
            invoke(thread)

        return record_and_invoke

    vars(threading)["_make_invoke_excepthook"] = make_recording_invoker


def watch_children(util: ModuleType) -> None:
    """A `multiprocessing` child prints its exception itself, and calls this on its way out."""
    exit_function = util._exit_function

    @functools.wraps(exit_function)
    def record_and_exit(*arguments: Any, **keywords: Any) -> None:
        if error := sys.exc_info()[1]:
            record_unhandled(error)
        exit_function(*arguments, **keywords)

    vars(util)["_exit_function"] = record_and_exit
