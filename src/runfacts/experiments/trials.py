"""The one primitive: run a scenario in a world, from fresh state, and store it as a trial."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from runfacts.bundles.records import Outcome
from runfacts.bundles.store import Store
from runfacts.cancellation import Cancellation
from runfacts.collector.capture_settings import without_capture_of
from runfacts.collector.recorder.invocation import Invocation, Recorded
from runfacts.collector.recorder.observers import configured_observers
from runfacts.collector.recorder.recording import record
from runfacts.experiments.scenario import Scenario
from runfacts.experiments.workspace import Workspace
from runfacts.experiments.world import World
from runfacts.settings import Settings

# Changes a trial's invocation just before it starts, as a sandbox does.
Adjust = Callable[[Invocation, Workspace], Invocation]


@dataclass(frozen=True)
class Trial:
    recorded: Recorded
    # The digest of its world.
    world: str
    # As it would be typed in the original project.
    command: tuple[str, ...]
    # Modules that were loaded from the original tree. With any, the trial proves nothing.
    strays: list[str]

    def outcome(self, step: str) -> Outcome | None:
        """None when the step never ran. Of several with one name, the worst counts."""
        found = {each.outcome for each in self.recorded.steps if each.name == step}
        worst_first: tuple[Outcome, ...] = ("failed", "unknown", "skipped", "passed")
        return next((outcome for outcome in worst_first if outcome in found), None)


def invocation_in(workspace: Workspace, scenario: Scenario, world: World) -> Invocation:
    """Lay the world out in the workspace, and say how to run the scenario there."""
    workspace.lay_out(world.tree)
    narrowed = scenario.only(world.order)
    directory = Path(os.path.normpath(workspace.root / scenario.directory))
    directory.mkdir(parents=True, exist_ok=True)
    given = {**world.environ(), **narrowed.variables}
    ahead = [*world.overlays, *([directory / narrowed.import_from] if narrowed.import_from else [])]
    if ahead:
        entries = [*map(str, ahead), given.get("PYTHONPATH", "")]
        given["PYTHONPATH"] = os.pathsep.join(filter(None, entries))
    if scenario.packages:
        given["RUNFACTS_PACKAGES"] = os.pathsep.join(sorted(scenario.packages))
    return Invocation(
        command=[workspace.remapped(word) for word in narrowed.command],
        directory=directory,
        root=workspace.root,
        variables=workspace.variables(given) | {"PWD": str(directory)},
        environment=world.environment,
        origin="trial",
        snapshot=False,
        named_variables=frozenset(world.variables),
        bindings=world.bindings,
        injections=world.injections,
        replay=world.replay,
    )


class Lab:
    """Runs trials. Threads may share it: each trial has a workspace to itself while it lasts.

    With no `settings`, each trial obeys those in its own tree. Setting `cancel` ends every trial.
    So does the caller's `cancellation`, and then `run` raises `Cancelled`.
    """

    def __init__(
        self,
        store: Store,
        store_path: Path,
        settings: Settings | None = None,
        cancellation: Cancellation | None = None,
    ) -> None:
        self.store = store
        self.cancel = Cancellation(cancellation)
        self._cancellation = cancellation or Cancellation()
        self._store_path = store_path
        self._settings = settings
        self._idle: list[Workspace] = []
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel.set()
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def run(
        self,
        scenario: Scenario,
        world: World,
        *,
        timeout_seconds: float | None = None,
        adjust: Adjust | None = None,
    ) -> Trial:
        self._cancellation.check()
        with self._workspace(world.tree.root) as workspace:
            invocation = invocation_in(workspace, scenario, world)
            invocation = replace(invocation, timeout_seconds=timeout_seconds, cancel=self.cancel)
            if adjust:
                invocation = adjust(invocation, workspace)
            # No trial is judged by its sampled calls, and it is quicker without them.
            settings = without_capture_of(self._settings or _settings_in(workspace.root), "calls")
            recorded = record(
                invocation,
                self.store,
                settings,
                store_path=self._store_path,
                observers=configured_observers(settings, invocation),
            )
            self._cancellation.check()
            command = scenario.only(world.order).command
            return Trial(recorded, world.digest, command, workspace.strays())

    @contextmanager
    def _workspace(self, original: Path) -> Iterator[Workspace]:
        with self._lock:
            spare = next((each for each in self._idle if each.original == original), None)
            if spare:
                self._idle.remove(spare)
        workspace = spare or Workspace(original)
        try:
            yield workspace
        finally:
            with self._lock:
                if self.cancel.is_set():
                    workspace.close()
                else:
                    self._idle.append(workspace)


def _settings_in(root: Path) -> Settings:
    found = Settings.discover(root)
    return found if found.root == root else Settings(root)
