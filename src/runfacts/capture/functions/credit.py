"""Credits what ran to the steps that were open, or in a server to the request being served."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from runfacts.capture import context, endings, steps, telemetry
from runfacts.capture.context import Position
from runfacts.capture.functions import calls, hits
from runfacts.capture.guard import guarded

_rearm: list[Callable[[], None]] = []
_requests: set[int] = set()


class _Tally:
    def __init__(self) -> None:
        self.functions: dict[str, None] = {}
        self.blocks: dict[str, None] = {}
        self.calls: list[calls.Log] = []
        # Marks name no thread, so unrelated work in the same process is counted too.
        self.shared = False

    def send(self, position: Position | None, phase: str | None = None) -> None:
        if self.functions or self.blocks:
            fields = {"functions": list(self.functions), "blocks": list(self.blocks)}
            basis = "time_window" if self.shared else None
            telemetry.record("functions", position, phase=phase, basis=basis, **fields)
            for log in self.calls:
                telemetry.record("calls", position, phase=phase, basis=basis, **log.fields())
            self.forget()

    def forget(self) -> None:
        self.functions, self.blocks, self.calls = {}, {}, []


_outside = _Tally()


def start() -> None:
    if sys.version_info >= (3, 12):
        from runfacts.capture.functions import monitoring

        monitor = monitoring.start()
        if monitor is None:
            reason = "other tools hold every free sys.monitoring id"
            telemetry.panel_status("provenance", "functions", "absent", reason)
            return
        _rearm.append(monitor.rearm)
    else:
        from runfacts.capture.functions import markers

        markers.start()
    steps.on_step_start(_step_started)
    steps.on_phase_end(_send_step)
    steps.on_step_end(_send_step)
    telemetry.request_listeners.append(guarded(_on_request))
    endings.before_exit(_send_everything)
    endings.before_time_is_up(_send_everything)
    os.register_at_fork(after_in_child=_forget_parent)
    telemetry.panel_status("provenance", "functions")


def settle() -> None:
    """Credit the marks made so far, and start afresh."""
    tallies = _open_tallies() or [_outside]
    if (log := calls.take()).events:
        tallies[-1].calls.append(log)
    functions, blocks = map(dict.fromkeys, discard())
    for tally in tallies:
        tally.functions.update(functions)
        tally.blocks.update(blocks)


def discard() -> tuple[list[str], list[str]]:
    """Take the marks made so far, such as by a runner that was formatting the project's objects."""
    for rearm in _rearm:
        rearm()
    hits.handler.clear()
    calls.take()
    return hits.function.take(), hits.block.take()


def send_outside(position: Position | None, phase: str | None = None) -> None:
    """Send what has run outside any step since this was last called."""
    settle()
    _outside.send(position, phase)


def _open_tallies() -> list[_Tally]:
    return [step.notes["ran"] for step in context.open_steps if "ran" in step.notes]


def _step_started(step: steps.Step) -> None:
    settle()
    if not _open_tallies():
        calls.decide()
    tally = step.notes["ran"] = _Tally()
    threads = getattr(sys.modules.get("threading"), "_active", {}).values()
    tally.shared = any(_may_run_project_code(thread, step) for thread in list(threads))
    ancestors = step.ancestors()
    for other in context.open_steps:
        if other is not step and other not in ancestors and "ran" in other.notes:
            tally.shared = other.notes["ran"].shared = True


def _may_run_project_code(thread: object, step: steps.Step) -> bool:
    idle = type(thread).__name__ in ("_MainThread", "_DummyThread", "Timer")
    return not idle and getattr(thread, "ident", None) != step.thread


def _send_step(step: steps.Step) -> None:
    settle()
    if "ran" in step.notes:
        step.notes["ran"].send(step.position, step.phase)


def _on_request(span: telemetry.Span) -> None:
    if span.ended and id(span) in _requests:
        _requests.remove(id(span))
        send_outside(span.position)
        _outside.shared = bool(_requests)
    elif not span.ended and not context.open_steps:
        if _requests:
            _outside.shared = True
        else:
            send_outside(context.home())
            calls.decide()
        _requests.add(id(span))


def _send_everything() -> None:
    for step in tuple(context.open_steps):
        _send_step(step)
    send_outside(context.home())
    calls.stop()


def _forget_parent() -> None:
    discard()
    _requests.clear()
    for tally in [*_open_tallies(), _outside]:
        tally.forget()
