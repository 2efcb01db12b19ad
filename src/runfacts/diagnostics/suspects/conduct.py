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
_DIRECT, _NEARBY, _UNSEEN, _UNCHANGED = 1.0, 0.8, 0.5, 0.4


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
        weights = self._contrast.departures if self._contrast else {}
        found = [
            Blame(definition, departure, closeness, weight)
            for departure, weight in weights.items()
            if not departure.skipped or self._still_exists(departure.skipped)
            for definition, closeness in self._behind(departure)
            if closeness >= _NEARBY or not departure.is_doubtful
        ]
        return sorted(found, key=lambda blame: -blame.strength)

    @cached_property
    def as_before(self) -> dict[Definition, bool]:
        """The changed functions whose calls all ended as before, and whether they show how."""
        if not (self._contrast and self._pairing):
            return {}
        same = self._pairing.as_before()
        acted = {each.call for each in self._contrast.departures if each.deed}
        code = self._edited_calls
        return {code[c]: is_telling for c, is_telling in same if c in code and c not in acted}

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
        is_edited = maker in self._changes
        if maker:
            yield maker, _DIRECT if is_edited else _UNCHANGED
        used = set(maker.names if maker else ())
        for call, definition in self._edited_calls.items():
            if call.start < departure.time and not self.as_before.get(definition):
                is_inner = departure.maker is not None and call.is_within(departure.maker)
                if is_inner and self._changes[definition].is_new:
                    used |= definition.names
                    yield definition, _DIRECT
                elif is_inner or (not is_edited and self._departed_before(call, departure)):
                    yield definition, _NEARBY
                elif not is_edited:
                    # A caller that passed on the same arguments had little say in it.
                    is_outer = departure.maker is not None and departure.maker.is_within(call)
                    yield definition, _UNCHANGED if is_outer else _UNSEEN
        if departure.kind == "given" and self._has_another_default(departure):
            yield self._edited_calls[departure.call], _NEARBY
        for definition, change in self._changes.items():
            if definition.kind == "function" or is_test(definition.file):
                continue
            is_named = bool(_edited_names(definition, change) & used)
            if is_code(definition.file) and is_named:
                yield definition, _DIRECT
            elif is_named or not is_edited:
                # A row that was only added is most often harmless, but then little else shows.
                matters = change.old_text.strip() or not (is_edited or departure.only_lengthens)
                yield definition, _NEARBY if matters and not is_code(definition.file) else _UNSEEN

    def _departed_before(self, call: Call, later: Departure) -> bool:
        """Then what it left behind, as in a database, may be what differs now."""
        contrast = self._contrast
        return contrast is not None and any(
            each.maker is call and each.time < later.time
            for each in contrast.departures
            if not (each.is_doubtful or each.is_ambient(contrast.background.marks))
        )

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
    lines = {line for edit in change.edits for line in edit.lines}
    names = {each.name for each in definition.constants if lines & each.lines.keys()}
    if definition.kind == "module" and not names and not change.only_imports:
        return {PurePosixPath(definition.file).stem}
    return names | {definition.short_name}
