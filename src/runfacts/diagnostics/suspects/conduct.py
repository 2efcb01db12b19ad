"""Which code is behind the differences in a step's sampled calls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from runfacts.diagnostics.contrast.contrast import Contrast
from runfacts.diagnostics.contrast.departures import Departure
from runfacts.diagnostics.contrast.samples import Call
from runfacts.diagnostics.paths import is_code, is_test
from runfacts.diagnostics.suspects.changes import Change
from runfacts.diagnostics.suspects.codebase import Codebase
from runfacts.diagnostics.suspects.outline import Definition, names_in

# A departure of less weight than this is no case against a change.
_TELLING = 0.5
_DIRECT, _NEW, _NEARBY, _UNSEEN, _UNCHANGED = 1.0, 0.9, 0.8, 0.5, 0.4


@dataclass(frozen=True)
class Blame:
    definition: Definition
    departure: Departure
    # How closely the definition is tied to the difference, and how much that difference says.
    closeness: float
    weight: float

    @property
    def strength(self) -> float:
        return self.closeness * self.weight

    @property
    def is_close(self) -> bool:
        return self.closeness >= _NEARBY


class Conduct:
    def __init__(
        self, codebase: Codebase, changes: Mapping[Definition, Change], contrast: Contrast | None
    ) -> None:
        self._codebase, self._changes, self._contrast = codebase, changes, contrast
        self._pairing = contrast.pairing if contrast else None

    @cached_property
    def blames(self) -> list[Blame]:
        """Strongest first."""
        contrast = self._contrast
        found: list[Blame] = []
        # The edits that made an earlier difference. A later one that no edit made may follow from
        # it by a way that no call shows, such as a database.
        upstream: list[Definition] = []
        for departure, weight in contrast.departures.items() if contrast else ():
            if departure.skipped and not self._still_exists(departure.skipped):
                continue
            behind = list(self._behind(departure))
            makers = [each for each, closeness in behind if closeness == _DIRECT]
            if upstream and not makers:
                behind = [(each, min(closeness, _UNSEEN)) for each, closeness in behind]
                behind += [(each, _NEW) for each in upstream]
            if departure.is_doubtful:
                behind = [(each, closeness) for each, closeness in behind if closeness >= _NEARBY]
            is_ambient = contrast and departure.is_ambient(contrast.background.marks)
            if departure.skipped or not (departure.is_doubtful or is_ambient):
                upstream += makers
            found += [Blame(each, departure, closeness, weight) for each, closeness in behind]
        return sorted(found, key=lambda blame: -blame.strength)

    @cached_property
    def as_before(self) -> dict[Definition, bool]:
        """The changed functions whose calls all ended as before, and whether they show how."""
        if not (self._contrast and self._pairing):
            return {}
        same = self._pairing.as_before()
        acted = {each.maker.function for each in self._contrast.departures if each.maker}
        code = self._edited_calls
        return {
            code[c]: is_telling for c, is_telling in same if c in code and c.function not in acted
        }

    @cached_property
    def too_late(self) -> set[Definition]:
        """The changed functions first called after the likeliest difference that a change made."""
        made = (b for b in self.blames if b.is_close and b.definition in self._changes)
        if (first := next(made, None)) is None or first.weight < _TELLING:
            return set()
        weightiest = max(self.blames, key=lambda blame: blame.weight)
        time = max(first.departure.time, weightiest.departure.time)
        calls = self._edited_calls.items()
        early = {each for call, each in calls if call.start <= time}
        direct = (b for b in self.blames if b.closeness == _DIRECT and b.weight > _TELLING / 2)
        return {each for _, each in calls} - early - {blame.definition for blame in direct}

    @property
    def clears_the_product(self) -> bool:
        """Whether calls were compared, and no change to the product is close to a difference."""
        blamed = (b.definition for b in self.blames if b.is_close and b.weight > _TELLING)
        is_blamed = any(each in self._changes and not is_test(each.file) for each in blamed)
        return self._pairing is not None and not is_blamed

    def _behind(self, departure: Departure) -> Iterator[tuple[Definition, float]]:
        """The function in which it arose, and the changes that that function could feel."""
        maker = self._maker(departure)
        is_edited = maker in self._changes and not self._read_other_rows(departure)
        if maker:
            yield maker, _DIRECT if is_edited else _UNCHANGED
        if departure.kind == "queried":
            return
        if departure.kind == "given" and self._has_another_default(departure):
            yield self._edited_calls[departure.call], _NEARBY
        is_from_outside = maker is None or is_test(maker.file)
        for definition in self._edits_naming(departure):
            yield definition, _DIRECT if is_from_outside else _NEARBY
        functions = list(self._functions_before(departure, is_edited))
        helpers = [each for each, closeness in functions if closeness == _NEW]
        used = {name for each in (maker, *helpers) if each for name in each.names}
        yield from functions
        yield from self._declarations(departure, used, is_edited)

    def _edits_naming(self, departure: Departure) -> Iterator[Definition]:
        for definition, change in self._changes.items():
            is_early = self._first_calls.get(definition, 0) < departure.time
            is_open = not (self.as_before.get(definition) or is_test(definition.file))
            if is_early and is_open and (departure.names - {definition.short_name}) & change.names:
                yield definition

    def _functions_before(
        self, departure: Departure, is_edited: bool
    ) -> Iterator[tuple[Definition, float]]:
        maker = departure.maker
        for call, definition in self._edited_calls.items():
            if call.start >= departure.time or self.as_before.get(definition):
                continue
            if maker and call.is_within(maker):
                yield definition, _NEW if self._changes[definition].is_new else _NEARBY
            elif not is_edited:
                # A caller that passed on the same arguments had little say in it.
                yield definition, _UNCHANGED if maker and maker.is_within(call) else _UNSEEN

    def _declarations(
        self, departure: Departure, used: set[str], is_edited: bool
    ) -> Iterator[tuple[Definition, float]]:
        for definition, change in self._changes.items():
            if definition.kind == "function" or is_test(definition.file):
                continue
            is_named = bool(_edited_names(definition, change) & used)
            if is_code(definition.file) and is_named:
                # Where the function was edited too, the two edits often go together.
                yield definition, _NEW if is_edited else _DIRECT
            elif is_named or not is_edited:
                # A row that was only added is most often harmless, but then little else shows.
                matters = change.old_text.strip() or not (is_edited or departure.only_lengthens)
                yield definition, _NEARBY if matters and not is_code(definition.file) else _UNSEEN

    def _read_other_rows(self, departure: Departure) -> bool:
        contrast, maker = self._contrast, departure.maker
        return bool(contrast and maker and contrast.read_other_rows(maker))

    @cached_property
    def _first_calls(self) -> dict[Definition, int]:
        return {code: call.start for call, code in reversed(self._edited_calls.items())}

    def _has_another_default(self, departure: Departure) -> bool:
        callee = self._edited_calls.get(departure.call)
        edits = self._changes[callee].edits if callee else ()
        names = {each.path.split(".")[0].split("[")[0] for each in departure.mismatches}
        return any(callee and callee.line in e.lines and names & names_in(e.new) for e in edits)

    def _maker(self, departure: Departure) -> Definition | None:
        if departure.kind != "given" or departure.raiser:
            return self._code(departure.raiser or departure.call)
        site = departure.call.site
        return self._codebase.outline(site[0]).at(site[1]) if site else None

    @cached_property
    def _edited_calls(self) -> dict[Call, Definition]:
        files = {definition.file for definition in self._changes}
        calls = (call for call in self._pairing.now if call.file in files) if self._pairing else ()
        return {call: code for call in calls if (code := self._code(call)) in self._changes}

    def _code(self, call: Call) -> Definition:
        return self._codebase.outline(call.file).at(call.line, call.name)

    def _still_exists(self, call: Call) -> bool:
        """A function that is gone from its file was inlined or renamed, and not skipped."""
        return any(each.name == call.name for each in self._codebase.outline(call.file).definitions)


def _edited_names(definition: Definition, change: Change) -> set[str]:
    names = change.constants_in(definition)
    if definition.kind == "module" and not names and not change.only_imports:
        return {PurePosixPath(definition.file).stem}
    return names | {definition.short_name}
