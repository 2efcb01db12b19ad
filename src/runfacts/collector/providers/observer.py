"""Puts a proxy, and a simulator if there is one, behind each provider's variable for one run."""

import re
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace

from runfacts.bundles.records import HttpExchange, HttpMessage, PanelStatus, StepRecord, TraceJoined
from runfacts.collector.environments.settings import Environment, environment_settings
from runfacts.collector.providers.answers import (
    Answer,
    Faults,
    Headers,
    Replay,
    Request,
    forward,
    injected_answer,
)
from runfacts.collector.providers.external_state import ExternalState
from runfacts.collector.providers.outer_proxy import exempting_loopback, is_loopback
from runfacts.collector.providers.proxy import BODY_KEPT_BYTES, Call, Proxy
from runfacts.collector.providers.settings import Provider
from runfacts.collector.providers.simulator import Simulator
from runfacts.collector.recorder.invocation import Invocation
from runfacts.collector.recorder.observers import Testimony
from runfacts.problems import Problem
from runfacts.settings import Settings

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-")
_TRACE_HEADERS = ("traceparent", "tracestate", "baggage", "runfacts-trace")
_STOP_PATIENCE_SECONDS = 2


class ProvidersObserver:
    def __init__(self, settings: Settings, invocation: Invocation) -> None:
        self._open_steps: dict[str | None, StepRecord] = {}
        environment = environment_settings(settings, invocation.environment)
        self._watches = [
            _Watch(name, provider, environment, invocation, self._only_open_step)
            for name, provider in settings.named_sections("providers", Provider).items()
        ]
        self._variables = {**invocation.variables, **environment.variables}
        self._running = ExitStack()

    def start(self, testimony: Testimony) -> Mapping[str, str]:
        with ExitStack() as starting:
            urls = {watch.variable: watch.start(testimony, starting) for watch in self._watches}
            self._running = starting.pop_all()
        return urls and exempting_loopback(self._variables) | urls

    def step_started(self, step: StepRecord) -> None:
        self._open_steps[step.step] = step

    def step_ended(self, step: StepRecord) -> None:
        self._open_steps.pop(step.step, None)

    def stop(self, command_step: StepRecord | None) -> None:
        self._running.close()
        for watch in self._watches:
            watch.give_strays_to(command_step)

    def _only_open_step(self) -> str | None:
        steps = list(self._open_steps.values())
        innermost = {step.step for step in steps} - {step.parent for step in steps}
        return innermost.pop() if len(innermost) == 1 else None


class _Watch:
    def __init__(
        self,
        name: str,
        provider: Provider,
        environment: Environment,
        invocation: Invocation,
        only_open_step: Callable[[], str | None],
    ) -> None:
        self.variable = provider.variable
        self._name = name
        self._invocation = invocation
        self._only_open_step = only_open_step
        self._faults = Faults([each for each in invocation.injections if each.provider == name])
        self._replay = None
        if invocation.replay is not None:
            self._replay = Replay([each for each in invocation.replay if each.provider == name])
        self._command = [] if environment.live or self._replay else provider.simulator
        self._variables = {**invocation.variables, **environment.variables}
        self._url = self._variables.get(self.variable) or provider.url or ""
        self._simulator: Simulator | None = None
        self._external: ExternalState | None = None
        self._telling = threading.Condition()
        self._untold_calls = 0
        # For calls that carry no trace and come while no one step is open.
        self._stray_trace: str | None = None
        self._stopping = threading.Event()
        if not (self._command or self._replay or self._url.startswith(("http://", "https://"))):
            raise Problem(
                "PROVIDER_HAS_NO_URL",
                f"Provider {name!r} has no http(s) URL. Set {self.variable}, or give "
                f"[providers.{name}] a `url` or a `simulator`.",
            )

    def start(self, testimony: Testimony, running: ExitStack) -> str:
        self._testimony = testimony
        if self._command:
            where = self._invocation
            self._simulator = Simulator(self._name, self._command, where.root, where.variables)
            running.callback(self._simulator.stop)
            self._url = self._simulator.url
        self._proxy = Proxy(self._answer, self._tell)
        running.callback(self._stop)
        testimony.records([PanelStatus(panel="external", source=self._name, status="captured")])
        self._read_state()
        return self._proxy.url

    def give_strays_to(self, step: StepRecord | None) -> None:
        if step and self._stray_trace:
            key = step.step or step.name
            joined = TraceJoined(step=key, trace_id=self._stray_trace, basis="time_window")
            self._testimony.records([joined])

    def _stop(self) -> None:
        self._stopping.set()
        self._proxy.stop()
        with self._telling:
            if not self._telling.wait_for(lambda: not self._untold_calls, _STOP_PATIENCE_SECONDS):
                self._gap("a call was still unanswered when the run ended")
            self._read_state()

    def _answer(self, request: Request) -> Answer:
        with self._telling:
            self._untold_calls += 1
        fault = self._faults.take(request)
        if fault:
            self._stopping.wait(fault.delay)
        answer = injected_answer(fault) if fault else None
        if answer is None and self._replay:
            answer = self._replay.answer(request)
        if answer is None:
            # Trace headers are added for the proxy's sake. A real provider has no use for them.
            headers = [pair for pair in request.headers if pair[0].lower() not in _TRACE_HEADERS]
            answer = forward(self._url, replace(request, headers=headers), self._variables)
        return replace(answer, injected=fault is not None)

    def _tell(self, call: Call) -> None:
        exchange = self._exchange(call)
        self._testimony.records([exchange])
        with self._telling:
            self._untold_calls -= 1
            if self._external:
                self._external.note(exchange)
            # A call in flight may have made a change whose id only its answer will give.
            if not self._untold_calls:
                self._read_state()
                self._telling.notify_all()

    def _exchange(self, call: Call) -> HttpExchange:
        request, answer = call.request, call.answer
        sent = _message(request.headers, request.body[:BODY_KEPT_BYTES], len(request.body))
        context = _TRACEPARENT.match(sent.headers.get("traceparent", ""))
        step = None if context else self._only_open_step()
        trace_id = context and context[1]
        if not (trace_id or step):
            trace_id = self._stray_trace = self._stray_trace or secrets.token_hex(16)
        answered = answer.failure is None
        return HttpExchange(
            seen_by="proxy",
            provider=self._name,
            provider_path=request.path.partition("?")[0],
            method=request.method,
            url=self._url.rstrip("/") + request.path,
            request=sent,
            status=answer.status if answered else None,
            response=_message(answer.headers, call.body, call.body_size) if answered else None,
            failure=call.failure,
            replayed=answer.replayed,
            injected=answer.injected,
            live=answer.forwarded and not is_loopback(self._url),
            trace_id=trace_id,
            span_id=context and context[2],
            step=step,
            basis="time_window" if step else None,
            time_unix_nano=call.start_unix_nano,
            start_unix_nano=call.start_unix_nano,
            end_unix_nano=time.time_ns(),
        )

    def _read_state(self) -> None:
        if self._simulator is None:
            return
        try:
            state = self._simulator.state()
        except ValueError as error:
            self._simulator = self._external = None
            self._gap(f"calls are recorded, but not the simulator's state: {error}")
            return
        if self._external is None:
            self._external = ExternalState(self._name, state)
        elif deltas := list(self._external.advance(state, time.time_ns())):
            self._testimony.records(deltas)

    def _gap(self, reason: str) -> None:
        status = PanelStatus(panel="external", source=self._name, status="partial", reason=reason)
        self._testimony.records([status])


def _message(headers: Headers, body: bytes, size: int) -> HttpMessage:
    joined: dict[str, str] = {}
    for name, value in headers:
        name = name.lower()
        joined[name] = f"{joined[name]}, {value}" if name in joined else value
    truncated = len(body) < size
    text = None
    with suppress(UnicodeDecodeError):
        text = body.decode(errors="ignore" if truncated else "strict") or None
    return HttpMessage(headers=joined, body=text, body_size=size, truncated=truncated)
