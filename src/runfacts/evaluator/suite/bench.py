"""Runs the suite on a tree, in a clean copy and a sandbox, and reads what became of each test."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from runfacts.bundles.records import Output
from runfacts.bundles.store import Store
from runfacts.collector.capture_settings import without_capture_of
from runfacts.collector.environments.bindings import resolve_bindings
from runfacts.collector.environments.settings import SECRET_PREFIX, Secret
from runfacts.collector.recorder.invocation import Invocation
from runfacts.collector.redaction.redactor import Redactor
from runfacts.evaluator.hearing import Hearing
from runfacts.evaluator.policy.surroundings import suite_under, without_policy
from runfacts.evaluator.secret_files import without_secrets
from runfacts.evaluator.suite import junit_reports
from runfacts.evaluator.suite.commands import PYTEST_RUNS_ALL, running_all
from runfacts.evaluator.suite.results import Result, Results, by_name
from runfacts.experiments.sandbox import Sandbox, inherited_variables, why_no_sandbox
from runfacts.experiments.scenario import Scenario
from runfacts.experiments.tree import Tree
from runfacts.experiments.trials import Lab
from runfacts.experiments.workspace import Workspace
from runfacts.experiments.world import World
from runfacts.problems import Undecided

# What only a diagnosis needs. A deciding run is quicker, and less disturbed, without.
_DETAIL = ("functions", "caught", "locals", "database", "files", "state", "config", "logging")
_LAST_WORDS = 600


class Bench:
    """Its runs go in `store`, whose folder is `store_path`. Its copies go when `cleanup` closes."""

    def __init__(
        self,
        hearing: Hearing,
        scenario: Scenario,
        store: Store,
        store_path: Path,
        cleanup: ExitStack,
    ) -> None:
        self.store = store
        self._store_path = store_path
        self.timeout_seconds = hearing.submission.timeout_seconds or hearing.rules.timeout_seconds
        self.stall_seconds: float | None = None
        self._hearing = hearing
        self._scenario = replace(scenario, command=running_all(scenario.command))
        pattern = hearing.submission.junit or hearing.rules.junit
        self._junit = junit_reports.from_root(pattern, hearing.root)
        self._passed = {*hearing.submission.pass_env, *hearing.rules.pass_env}
        self._plain, self._detailed = (
            cleanup.enter_context(Lab(self.store, store_path, settings, hearing.cancellation))
            for settings in (without_capture_of(hearing.settings, *_DETAIL), hearing.settings)
        )

    def can_narrow(self, tests: Sequence[Result]) -> bool:
        return self._knowing(tests).can_narrow([test.name for test in tests])

    def run(
        self,
        tree: Tree,
        only: Sequence[Result] = (),
        *,
        is_base: bool = False,
        in_detail: bool = False,
    ) -> Results:
        """The base runs without the candidate's bindings. Detail is what a diagnosis needs."""
        hearing = self._hearing
        tree = junit_reports.without_reports(without_secrets(tree, hearing.rules), self._junit)
        tree = without_policy(tree, hearing.policy) if hearing.policy else tree
        bindings = {} if is_base else dict(hearing.bindings)
        world = World(
            tree,
            self._variables(bindings),
            environment=hearing.submission.environment,
            bindings=bindings,
            order=tuple(test.name for test in only) or None,
        )
        sandbox = None if why_no_sandbox() else self._sandbox()
        copies: list[Path] = []

        def adjust(invocation: Invocation, workspace: Workspace) -> Invocation:
            copies.append(workspace.root)
            invocation = replace(invocation, snapshot=in_detail, stall_seconds=self.stall_seconds)
            if hearing.policy:
                return suite_under(hearing.policy, invocation, workspace, sandbox)
            return sandbox.adjust(invocation, workspace) if sandbox else invocation

        if not is_base:
            hearing.notes.sandboxed.append(sandbox is not None)
        lab = self._detailed if in_detail else self._plain
        trial = lab.run(
            self._knowing(only), world, timeout_seconds=self.timeout_seconds, adjust=adjust
        )
        if trial.strays:
            raise Undecided(
                "ORIGINAL_CODE_RAN",
                f"The tests loaded code from {hearing.root} itself, and not from the gate's copy, "
                "so they judged neither side. Let them find the project by a relative path.",
            )
        recorded = trial.recorded
        run, (found, last_words) = recorded.run, self._read(recorded.run)
        if (self._junit or not found) and recorded.ending == "exited":
            reports = list(junit_reports.written_reports(copies[0], tree, self._junit))
            redactor = Redactor.for_project(hearing.settings, self.store.vault, world.inherited)
            run = junit_reports.imported(reports, self.store, redactor) if reports else run
            found = self._read(run)[0] if reports else {}
        ending = recorded.ending, recorded.exit_status, recorded.summary
        return Results(run, found, *ending, last_words, recorded.seconds)

    def _knowing(self, tests: Sequence[Result]) -> Scenario:
        return replace(self._scenario, tests={test.name: test.file for test in tests})

    def _read(self, run: str) -> tuple[dict[str, Result], str]:
        with self.store.read(run) as snapshot:
            evidence = snapshot.of(run)
            found = by_name(evidence.steps())
            is_plain = found and not any(each.is_group for each in found.values())
            output = [] if is_plain else evidence.records(Output)
        return found, "".join(each.record.text for each in output).strip()[-_LAST_WORDS:]

    def _variables(self, bindings: dict[str, str]) -> dict[str, str]:
        hearing = self._hearing
        names = {*self._passed, *self._secret_sources(bindings)}
        variables = inherited_variables()
        variables |= {name: text for name, text in hearing.variables.items() if name in names}
        options = f"{variables.get('PYTEST_ADDOPTS', '')} {PYTEST_RUNS_ALL}"
        path = [variables.get("PYTHONPATH", ""), *_package_folders(hearing.base)]
        return variables | {
            "PYTEST_ADDOPTS": options.strip(),
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
        }

    def _secret_sources(self, bindings: dict[str, str]) -> Iterator[str]:
        """Only a secret that is bound reaches the run."""
        hearing = self._hearing
        label = hearing.submission.environment
        resolved = resolve_bindings(hearing.settings, label, bindings, hearing.variables)
        bound = {each.binding.target for each in resolved if each.binding.state == "bound"}
        for name, secret in hearing.settings.named_sections("secrets", Secret).items():
            if secret.variable and SECRET_PREFIX + name in bound:
                yield secret.variable

    def _sandbox(self) -> Sandbox:
        """A file that the command or a passed variable names is meant to be read."""
        hearing, asked = self._hearing, self._hearing.submission
        values = [hearing.variables.get(name, "") for name in self._passed]
        # Not a recorded run's command, which the candidate's author chose.
        values += [word.rpartition("=")[2] for word in (asked.command or hearing.rules.command)[1:]]
        named = [Path(value) for value in values if value.startswith("/")]
        private = [hearing.home.path, self._store_path, asked.hidden]
        return Sandbox(hidden=[Path(each) for each in private if each], readable=named)


def _package_folders(base: Tree) -> Iterator[str]:
    """They go on Python's path, or an installed copy of the project would be tested instead."""
    for folder in ("src/", ""):
        inside = [path.removeprefix(folder) for path in base.own if path.startswith(folder)]
        packages = {p.split("/")[0] for p in inside if p.partition("/")[2] == "__init__.py"}
        modules = {path.removesuffix(".py") for path in inside if path.endswith(".py")}
        is_packaged = any(each in base.own for each in ("pyproject.toml", "setup.py", "setup.cfg"))
        hides = (packages | modules) & (sys.stdlib_module_names | {"__init__"})
        if is_packaged and packages - {"tests"} and not hides:
            yield str(base.root / folder)
