"""Checks of what reads a project's own files and commands."""

from pathlib import Path

from runfacts.diagnostics.suspects.changes import reverted
from runfacts.diagnostics.suspects.edits import edits_between
from runfacts.diagnostics.suspects.meaning import meanings
from runfacts.diagnostics.suspects.outline import MODULE, Outline
from runfacts.evaluator.suite import commands
from runfacts.evaluator.suite.shared_files import restored
from runfacts.experiments.interventions.hunks import Difference, patch_between
from runfacts.experiments.narrowing import Test, narrowed, sifted
from runfacts.experiments.tree import File, Tree


def code_change(data: bytes) -> None:
    """The halves are two versions of a file. To undo every change gives the first again."""
    old, _, new = data.partition(b"\n===\n")
    path = "app.js" if b"const" in data else "app.py"
    good, bad = _tree(path, old), _tree(path, new)
    difference = Difference(good, bad, [path])
    assert difference.reverted(bad, difference.with_needs(difference.hunks)).read(path) == old
    before, after = (each.decode(errors="replace") for each in (old, new))
    assert all(map(str, edits_between(before, after)))
    for definition in Outline(path, after, {1: "f"}).definitions:
        definition.name_at(1)
    meanings(after, {MODULE})
    reverted(after, before)
    if b"\r" not in data and before.endswith("\n") and after.endswith("\n"):
        assert reverted(after, patch_between(good, bad, [path])) == before
    for name in ("pyproject.toml", "package.json", "setup.cfg", "app.py"):
        restored(name, old, new, ["test_a"])


def runner_command(data: bytes) -> None:
    """The first line is a command, and the rest is the project's `package.json`."""
    line, _, package = data.partition(b"\n")
    command, base = line.decode(errors="replace").split(), _tree("package.json", package)
    commands.detected(base, "")
    if command:
        commands.words_of(commands.running_all(commands.widened(command)), base)
        commands.only_runs_tests(command, base)
        narrowed(command, [Test(command[-1], command[0])])
        sifted(command, command[-1:])


def _tree(path: str, content: bytes) -> Tree:
    return Tree(Path("/no-such-project"), {path: File(content)}, {})
