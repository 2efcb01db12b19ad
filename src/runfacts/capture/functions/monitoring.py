"""From Python 3.12: `sys.monitoring` reports each line of the project once, and is then silent."""

from __future__ import annotations

import sys
from types import CodeType
from typing import Any

from runfacts.capture.functions import calls, hits
from runfacts.capture.functions.outline import Outline, outline_of
from runfacts.capture.guard import guarded
from runfacts.capture.project import project_path, qualified_name

_monitoring: Any = getattr(sys, "monitoring", None)
# The others are set aside for debuggers, coverage, profilers and optimizers.
_FREE_TOOLS = (4, 3)


class Monitor:
    def __init__(self, tool: int) -> None:
        self._tool = tool
        self._silence = _monitoring.DISABLE
        self._events = _monitoring.events.LINE | _monitoring.events.PY_RETURN
        # By id, because hashing a code object takes time in proportion to its size.
        self._watched: dict[int, tuple[CodeType, str, str, Outline, calls.Sampler]] = {}
        # The line and instruction of each function's first event, which stand for its entry.
        self._entries: dict[int, tuple[int, int]] = {}
        self._reported: dict[int, CodeType] = {}
        self._watch = guarded(self._watch_if_in_project)

    def rearm(self) -> None:
        """`restart_events` would do this too, but to all of every library and for every tool."""
        for key in list(self._reported):
            if code := self._reported.pop(key, None):
                _monitoring.set_local_events(self._tool, code, 0)
                self._watched[key][-1].due = True
                _monitoring.set_local_events(self._tool, code, self._events)

    def on_start(self, code: CodeType, offset: int) -> object:
        self._watch(code)
        return self._silence

    def on_line(self, code: CodeType, line: int) -> object:
        sampler = self._mark(code, line)
        here = line, sys._getframe(1).f_lasti
        if self._entries.setdefault(id(code), here) == here:
            sampler.enter(2)
            if sampler.due:
                return None
        return self._silence

    def on_return(self, code: CodeType, offset: int, value: object) -> object:
        sampler = self._watched[id(code)][-1]
        if sampler.open:
            sampler.leave(value, 2)
        elif id(code) not in self._reported and _is_one_line(code):
            # Python 3.13 reports no line for a warm function whose body is on its `def` line.
            self._mark(code, code.co_firstlineno)
            return self._silence
        return None if sampler.due else self._silence

    def _mark(self, code: CodeType, line: int) -> calls.Sampler:
        _, label, path, outline, sampler = self._watched[id(code)]
        self._reported[id(code)] = code
        hits.function[label] = None
        if start := outline.blocks.get(line):
            hits.block[f"{path}:{start}"] = None
            if start in outline.handlers:
                hits.handler[f"{path}:{start}"] = None
        return sampler

    def _watch_if_in_project(self, code: CodeType) -> None:
        path = project_path(code.co_filename)
        if path is None or code.co_name.startswith("<"):
            return
        outline = outline_of(code.co_filename)
        if code.co_firstlineno in outline.functions:
            label = f"{path}:{code.co_firstlineno}:{qualified_name(code)}"
            self._watched[id(code)] = (code, label, path, outline, calls.Sampler(label))
            _monitoring.set_local_events(self._tool, code, self._events)


def _is_one_line(code: CodeType) -> bool:
    return len({line for _, _, line in code.co_lines() if line}) == 1


def start() -> Monitor | None:
    """None if other tools have taken every id."""
    tool = next((tool for tool in _FREE_TOOLS if _monitoring.get_tool(tool) is None), None)
    if tool is None:
        return None
    monitor = Monitor(tool)
    _monitoring.use_tool_id(tool, "runfacts")
    _monitoring.register_callback(tool, _monitoring.events.PY_START, monitor.on_start)
    _monitoring.register_callback(tool, _monitoring.events.LINE, monitor.on_line)
    _monitoring.register_callback(tool, _monitoring.events.PY_RETURN, monitor.on_return)
    _monitoring.set_events(tool, _monitoring.events.PY_START)
    return monitor
