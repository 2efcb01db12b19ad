"""An agent's own hypothesis, with the one intervention that would test it."""

import os
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import ConfigDict, Field, model_validator

from runfacts.bundles.experiment_log import Intervention, Observable, ObservableKind, Place
from runfacts.bundles.records import Model
from runfacts.collector.providers.settings import parse_injection
from runfacts.diagnostics.function_names import is_among
from runfacts.experiments.candidate import Candidate, sham_edit
from runfacts.experiments.expectations import judges
from runfacts.experiments.interventions import configuration
from runfacts.experiments.interventions.hunks import Difference
from runfacts.experiments.past_run import PastRun
from runfacts.experiments.repository import REPOSITORY_VARIABLES
from runfacts.experiments.subject import Subject
from runfacts.experiments.tree import Tree
from runfacts.problems import Forbidden, NotFound, Problem
from runfacts.provenance.names import function_id
from runfacts.provenance.syntax.outline import MODULE

LARGEST_PATCH = 1 << 20
Sentence = Annotated[str, Field(min_length=1, max_length=500)]
_INTERVENTIONS = ("patch", "set_variable", "bind", "inject", "pin")
_PATCHED = re.compile(r'^(?:---|\+\+\+) "?(?:[ab]/)?([^\t\r\n"]+)', re.MULTILINE)
# They can change what a runner collects or how it judges, as well as a test can.
_RUNNER_FILES = ("pyproject.toml", "setup.cfg", "package.json", "manage.py", "runfacts.toml")
_RUNNER_VARIABLE = re.compile(r"(PYTEST|RUNFACTS|LD)_\w*|PYTHON(PATH|OPTIMIZE)|NODE_OPTIONS|PATH")


class Proposal(Model):
    model_config = ConfigDict(extra="forbid")

    hypothesis: Sentence
    prediction: Sentence | None = None
    # Each is KIND:SUBJECT, or KIND:SUBJECT=VALUE for what it should read under the treatment.
    observe: Annotated[list[Sentence], Field(max_length=10)] = []
    # A unified diff.
    patch: Annotated[str, Field(max_length=LARGEST_PATCH)] | None = None
    # NAME=VALUE, or NAME to unset it.
    set_variable: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*(=[^\x00]*)?$")] | None = None
    # KEY=TARGET.
    bind: Annotated[str, Field(pattern=r"^[^=]+=.+$")] | None = None
    # As for `runfacts run --inject`.
    inject: str | None = None
    # NAME==VERSION.
    pin: Annotated[str, Field(pattern=r"^(@\w[\w.-]*/)?\w[\w.-]*==\d[\w.+!-]*$")] | None = None

    @model_validator(mode="after")
    def _changes_one_thing(self) -> Self:
        if sum(getattr(self, name) is not None for name in _INTERVENTIONS) != 1:
            raise ValueError(f"give exactly one of {', '.join(_INTERVENTIONS)}")
        return self

    def observables(self) -> tuple[Observable, ...]:
        return tuple(map(_observable, self.observe))

    def worded(self, candidate: Candidate, author: str) -> Candidate:
        """Trials show what the intervention does, not that the author's account of it is true."""
        return replace(
            candidate,
            hypothesis=f'{candidate.hypothesis} As proposed: "{self.hypothesis}"',
            prediction=self.prediction or candidate.prediction,
            observables=(*candidate.observables, *self.observables()),
            author=author,
        )


def candidate_of(
    proposal: Proposal, subject: Subject, run: PastRun, tree: Tree, may_bind: configuration.MayBind
) -> Candidate:
    """For any intervention but a pin, which has to be installed first."""
    if proposal.patch is not None:
        return _patching(proposal.patch, subject, tree)
    if proposal.set_variable is not None:
        name, is_set, value = proposal.set_variable.partition("=")
        if _RUNNER_VARIABLE.fullmatch(name):
            raise _edits_tests(name)
        hypothesis = f"The value of {name} causes it."
        return configuration.setting(name, value if is_set else None, hypothesis)
    if proposal.bind is not None:
        return _binding(proposal.bind, run, may_bind)
    injection = parse_injection(proposal.inject or "")
    return Candidate(
        "dependency",
        f"The answer of the provider {injection.provider} causes it.",
        "With the given answer in its place, the step passes.",
        Intervention(operation="replace_response", target=injection.provider),
        lambda world: replace(world, injections=(injection,)),
        (Observable(kind="provider", subject=injection.provider),),
        identity=f"provider:{injection.provider}",
    )


def _binding(text: str, run: PastRun, may_bind: configuration.MayBind) -> Candidate:
    key, _, target = text.partition("=")
    current = next((each for each in run.bindings if each.key == key), None)
    if current is None:
        known = ", ".join(each.key for each in run.bindings) or "none"
        raise NotFound("CAPABILITY_UNKNOWN", f"There is no capability {key!r}. Declared: {known}.")
    if target not in current.allowed or not may_bind(current, target):
        raise Forbidden(
            "BINDING_REFUSED",
            f"{key} may not be bound to {target!r} in {current.environment}, which allows "
            f"{', '.join(current.allowed) or 'nothing'}. A secret also needs the authority to bind "
            "it and, where no simulator stands in for its provider, --allow-live.",
        )
    return configuration.binding(current, target)


def _patching(patch: str, subject: Subject, tree: Tree) -> Candidate:
    files = _applied(patch, tree)
    patched = tree.with_files(files)
    changed = patched.changed_since(tree)
    for path in changed:
        if judges(path, subject) or path.rpartition("/")[2] in _RUNNER_FILES:
            raise _edits_tests(path)
    hunks = Difference(patched, tree, changed).hunks
    if not hunks:
        raise Problem("PATCH_INVALID", "The patch changes no file. Give a unified diff.")
    hunks.sort(key=lambda hunk: not is_among((hunk.file, hunk.function or ""), subject.ran))
    places = {
        (h.file, h.function): Place(
            file=h.file, function=None if h.function == MODULE else h.function, line=h.start + 1
        )
        for h in hunks
    }
    first, *others = places.values()
    target = f"{first.file}:{first.function}" if first.function else first.file
    where = f"{first.function} in {first.file}" if first.function else first.file
    return Candidate(
        "code",
        f"A patch to {where}{f' and {len(others)} more' if others else ''} cures it.",
        "With the patch applied, the step passes.",
        Intervention(
            operation="patch_function", target=target, places=[first, *others], patch=patch
        ),
        lambda world: world.with_files(files),
        (Observable(kind="code", subject=target),),
        identity=function_id(first.file, first.function) if first.function else None,
        rival=sham_edit(first.file),
    )


def _applied(patch: str, tree: Tree) -> dict[str, bytes | None]:
    """What each file becomes. Git applies it, in a folder that holds only the files it names."""
    paths = [path for path in _PATCHED.findall(patch) if tree.read(path) is not None]
    variables = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
    strip = "-p1" if re.search(r'^(--- "?a|\+\+\+ "?b)/', patch, re.MULTILINE) else "-p0"
    with tempfile.TemporaryDirectory(prefix="runfacts-") as name:
        folder = Path(name).resolve()
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(tree.read(path) or b"")
        # Editors and chat windows add blanks at the ends of lines, which git takes for content.
        for text in (patch, re.sub(r"(?m)(?<![ \t])[ \t]++$", "", patch)):
            done = subprocess.run(
                ["git", "apply", strip, "--recount", "--ignore-whitespace", "--unidiff-zero"],
                cwd=folder,
                env=variables | {"GIT_CEILING_DIRECTORIES": str(folder.parent)},
                input=(text.rstrip() + "\n").encode(errors="replace"),
                capture_output=True,
                check=False,
            )
            if done.returncode == 0:
                break
        else:
            said = " ".join(done.stderr.decode(errors="replace").split())[:300]
            raise Problem(
                "PATCH_INVALID",
                f"The patch does not apply to the files as the run found them ({said}). "
                "Give a unified diff with paths from the project's root.",
            )
        written = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
        return dict.fromkeys(paths) | {str(p.relative_to(folder)): p.read_bytes() for p in written}


def _observable(text: str) -> Observable:
    kind, _, rest = text.partition(":")
    subject, has_value, value = rest.rpartition("=") if "=" in rest else (rest, "", "")
    if kind not in get_args(ObservableKind) or not subject:
        raise Problem(
            "OBSERVABLE_INVALID",
            f"Cannot observe {text[:100]!r}. Write KIND:SUBJECT or KIND:SUBJECT=VALUE, as in "
            f"'request:POST /checkout=303'. The kinds are {', '.join(get_args(ObservableKind))}.",
        )
    fields = {"kind": kind, "subject": subject, "becomes": value if has_value else None}
    return Observable.model_validate(fields)


def _edits_tests(what: str) -> Problem:
    return Problem(
        "INTERVENTION_EDITS_TESTS",
        f"Changing {what} changes the tests or how they run, so a pass would confirm nothing. "
        "Change only the product.",
    )
