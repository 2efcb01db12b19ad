"""The project's code as one run found it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

from runfacts.bundles.records import Frame
from runfacts.bundles.sources import Sources
from runfacts.capture.functions import syntax
from runfacts.diagnostics.case import Case
from runfacts.diagnostics.coverage import Coverage, Place
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.suspects.outline import Definition, Outline
from runfacts.provenance.syntax.reader import can_read, read_outline

# Files are read in order of suspicion. Past this much text, only functions' names are used.
_MOST_CHARACTERS = 1_200_000
_MODULE = re.compile(r"(\w+?)(?:/__init__|/index)?\.(?:py|[cm]?[jt]sx?)$")


class Codebase:
    def __init__(self, case: Case, coverage: Coverage) -> None:
        self.case = case
        self.coverage = coverage
        self._outlines: dict[str, Outline] = {}
        self._allowance = _MOST_CHARACTERS

    @property
    def sources(self) -> Sources | None:
        return self.case.sources

    def outline(self, file: str, *, essential: bool = True) -> Outline:
        if file not in self._outlines:
            affordable = essential or self._allowance > 0
            text = self.sources.text(file) if self.sources and affordable else None
            self._allowance -= len(text or "")
            starts = self._starts.get(file, {})
            if text and essential and can_read(file) and not file.endswith(".py"):
                starts = _unseen_functions(file, text, starts) | starts
            self._outlines[file] = Outline(file, text, starts)
        return self._outlines[file]

    def holding(self, frame: Frame) -> Definition:
        return self.outline(frame.file).at(frame.line, frame.function)

    def around(self, place: Place) -> Definition:
        return self.outline(place.file, essential=False).at(place.line, place.function)

    def lines_not_reached(self, file: str, failed: int) -> set[int]:
        """Those of a Python file's branches that these steps were seen not to take."""
        branches = [p for p in self.coverage.places if p.file == file and not p.function]
        # One that ran at import or in a shared fixture ran for them too.
        taken = {place.line for place in branches if place.failed & failed or not place.failed}
        text = self.sources.text(file) if self.sources and file.endswith(".py") else None
        with suppress(RecursionError):
            return {
                line
                for site in syntax.sites(syntax.parsed((text or "").removeprefix("\ufeff")))
                if branches and site.kind == "block" and site.line not in taken
                for line in range(site.line, (site.body[-1].end_lineno or 0) + 1)
            }
        return set()

    @cached_property
    def modules(self) -> dict[str, list[str]]:
        """The product's files by the name that imports them, in the folders where code ran."""
        tops = {place.file.rpartition("/")[0].partition("/")[0] for place in self.coverage.product}
        modules: dict[str, list[str]] = {}
        for file in self.sources.files if self.sources else ():
            is_near = file.rpartition("/")[0].partition("/")[0] in tops
            if is_near and (module := _MODULE.search(file)) and not is_test(file):
                modules.setdefault(module[1], []).append(file)
        return modules

    @cached_property
    def _starts(self) -> dict[str, dict[int, str]]:
        starts: dict[str, dict[int, str]] = {}
        for place in self.coverage.places:
            if place.function:
                starts.setdefault(place.file, {})[place.line] = place.function
        # A JavaScript test is a function with no name, so it goes by its title.
        for step in self.case.steps.values():
            if step.type == "test" and step.file and step.line:
                starts.setdefault(step.file, {})[step.line] = step.name.rpartition("::")[2]
        return starts


def _unseen_functions(file: str, text: str, seen: Mapping[int, str]) -> dict[int, str]:
    """An edit to a function that never ran is no edit to its module."""
    names = {name.rpartition(".")[2] for name in seen.values()}
    functions = read_outline(file, text).functions[1:]
    return {f.line: f.name for f in functions if f.name.rpartition(".")[2] not in names}
