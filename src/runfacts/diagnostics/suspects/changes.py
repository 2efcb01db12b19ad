"""The definitions that changed: since the step last passed, else by what git says."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from runfacts.diagnostics.contrast.history import EarlierRun
from runfacts.diagnostics.paths import is_code, is_test
from runfacts.diagnostics.suspects.codebase import Codebase
from runfacts.diagnostics.suspects.edits import Edit, edits_between, without_messages
from runfacts.diagnostics.suspects.meaning import meanings
from runfacts.diagnostics.suspects.outline import Definition, names_in
from runfacts.problems import NotFound

_MOST_FILES = 50
_MANIFEST = re.compile(r"(^|/)(package(-lock)?\.json|pyproject\.toml|.*\.(lock|map))$")
_IMPORT = re.compile(r"(from \S+ )?import |(const|let|var) [^=]+= require\(|module\.exports = \{")
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Change:
    line: int
    is_new: bool
    # In words: "in the last commit", or "since run 3, where the step passed".
    when: str
    # Those to the definition, from the top.
    edits: tuple[Edit, ...]
    # The whole file, as it was.
    before: str

    @property
    def edit(self) -> Edit:
        return max(self.edits, key=lambda edit: edit.gravity)

    def constants_in(self, definition: Definition) -> set[str]:
        """The names of the definition's constants that it edited."""
        lines = {line for edit in self.edits for line in edit.lines}
        return {each.name for each in definition.constants if lines & each.lines.keys()}

    @property
    def only_imports(self) -> bool:
        return all(_IMPORT.match(text) for e in self.edits for text in (e.old, e.new) if text)

    @cached_property
    def names(self) -> frozenset[str]:
        return names_in(without_messages(f"{self.old_text}\n{self.new_text}"))

    @property
    def old_text(self) -> str:
        return "\n".join(edit.old for edit in self.edits)

    @property
    def new_text(self) -> str:
        return "\n".join(edit.new for edit in self.edits)


class Changes:
    def __init__(self, codebase: Codebase) -> None:
        self._codebase = codebase
        self._known: dict[str | None, dict[Definition, Change]] = {}

    def since(self, earlier: EarlierRun | None) -> dict[Definition, Change]:
        key = earlier.run if earlier and earlier.sources else None
        if key not in self._known:
            self._known[key] = self._since_run(earlier) if earlier and key else self._in_git()
        return self._known[key]

    def _since_run(self, earlier: EarlierRun) -> dict[Definition, Change]:
        now, then = self._codebase.sources, earlier.sources
        changes: dict[Definition, Change] = {}
        if now and then:
            when = f"since run {earlier.run}, where the step passed"
            for file in self._worth_reading(now.changed_since(then)):
                changes |= self._compared(file, now.text(file), then.text(file) or "", when)
        return changes

    def _in_git(self) -> dict[Definition, Change]:
        world = self._codebase.case.world
        if world is None:
            return {}
        uncommitted = self._in_diff(world.git_diff, "since the last commit")
        if any(not is_test(definition.file) for definition in uncommitted):
            return uncommitted
        return self._in_diff(world.git_recent_diff, "in the last commit") | uncommitted

    def _in_diff(self, diff: str | None, when: str) -> dict[Definition, Change]:
        store, sources = self._codebase.case.store, self._codebase.sources
        changes: dict[Definition, Change] = {}
        if sources and diff:
            with suppress(NotFound):
                patches = _patches(store.artifact(diff).decode(errors="replace"))
                for file in self._worth_reading(list(patches)):
                    text = sources.text(file)
                    changes |= self._compared(file, text, reverted(text or "", patches[file]), when)
        return changes

    def _worth_reading(self, files: list[str]) -> list[str]:
        ran = {place.file for place in self._codebase.coverage.places}
        worth = (file for file in files if is_code(file) or self._is_product_data(file))
        return sorted(worth, key=lambda f: (f not in ran, not is_code(f)))[:_MOST_FILES]

    def _is_product_data(self, file: str) -> bool:
        """A template, query or table of settings: kept with the code that ran, or named by it."""
        sources = self._codebase.sources
        if not sources or file not in sources.files or _MANIFEST.search(file):
            return False
        top, _, inner = file.partition("/")
        if inner and any(each.startswith(f"{top}/") for each in self._product_files):
            return True
        named = re.compile(rf"""["'`/]{re.escape(file.rpartition("/")[2])}["'`]""")
        return any(named.search(sources.text(each) or "") for each in self._product_files)

    @cached_property
    def _product_files(self) -> list[str]:
        places = self._codebase.coverage.product
        return list(dict.fromkeys(place.file for place in places))[:_MOST_FILES]

    def _compared(
        self, file: str, text: str | None, before: str, when: str
    ) -> dict[Definition, Change]:
        if text is None:
            return {}
        outline = self._codebase.outline(file)
        rows = text.split("\n")
        edits = {n: edit for edit in edits_between(before, text) for n in _code_lines(edit, rows)}
        lines = list(edits)
        touched = {outline.at(line): line for line in reversed(lines)}
        touched |= {d: n for n in reversed(lines) if n in (d := outline.at(n)).lines}
        names = {definition.name for definition in touched}
        now, then = (meanings(t, names) if file.endswith(".py") else None for t in (text, before))
        edited = set(lines)
        own: dict[Definition, dict[Edit, None]] = {}
        for line, edit in edits.items():
            own.setdefault(outline.at(line), {})[edit] = None
        return {
            definition: Change(
                line, _is_new(definition, edited, then), when, tuple(own[definition]), before
            )
            for definition, line in touched.items()
            if not (now and then) or now.get(definition.name) != then.get(definition.name)
        }


def _code_lines(edit: Edit, rows: list[str]) -> Sequence[int]:
    """A blank line or a closing bracket beside a new function is no edit to what is around it."""
    return [n for n in edit.lines if "".join(rows[n - 1 : n]).strip(" \t\r})];")] or edit.lines


def _is_new(definition: Definition, edited: set[int], then: Container[str] | None) -> bool:
    if then is None or definition.kind == "module":
        return edited.issuperset(definition.lines)
    return definition.name not in then


def reverted(text: str, patch: str) -> str:
    """The text as it was before a unified diff's hunks were applied."""
    lines = text.split("\n")
    before: list[str] = []
    taken = None
    for line in patch.split("\n"):
        if hunk := _HUNK.match(line):
            start = int(hunk[1]) - (hunk[2] != "0")
            before += lines[taken or 0 : start]
            taken = start
        elif taken is not None and line:
            taken += line[0] in " +"
            before += [line[1:]] if line[0] in " -" else []
    return "\n".join(before + lines[taken or 0 :])


def _patches(diff: str) -> dict[str, str]:
    parts = re.split(r"(?m)^diff --git ", diff)
    paths = (re.search(r"(?m)^\+\+\+ b/([^\t\n]+)", part) for part in parts)
    return {path[1]: part for path, part in zip(paths, parts, strict=True) if path}
