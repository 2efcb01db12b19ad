"""What the signals look at: one group of failures, and the code that could have caused it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from runfacts.bundles.records import Frame
from runfacts.bundles.rows import Span
from runfacts.diagnostics import calls
from runfacts.diagnostics.causes import Failure
from runfacts.diagnostics.contrast.contrast import Contrast
from runfacts.diagnostics.coverage import Place
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.suspects.changes import Change
from runfacts.diagnostics.suspects.circumstances import Circumstance, of_the_world
from runfacts.diagnostics.suspects.codebase import Codebase
from runfacts.diagnostics.suspects.conduct import Conduct
from runfacts.diagnostics.suspects.outline import Definition
from runfacts.diagnostics.suspects.pollution import polluters

_SAMPLE = 8
_MOST_DEFINITIONS = 400
_MOST_IMPORTERS, _MOST_IMPORTED = 10, 40


@dataclass(frozen=True)
class Clue:
    """What one signal holds against one definition. `strength` is about 1 at its most."""

    definition: Definition
    strength: float
    reason: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Scene:
    codebase: Codebase
    failures: Sequence[Failure]
    changes: Mapping[Definition, Change]
    # Of the first failure. None when that is the run's own.
    contrast: Contrast | None = None
    # The changes that git knows of, when the step has passed with the same code in the same world.
    unreliable_since: Mapping[Definition, Change] | None = None

    @cached_property
    def circumstances(self) -> list[Circumstance]:
        if self.contrast is None:
            return []
        return [
            *polluters(self.codebase, self.contrast, [*self.ran, *self._aids], self.changes),
            *of_the_world(self.contrast, [*self.ran, *self.loaded]),
        ]

    @cached_property
    def conduct(self) -> Conduct:
        return Conduct(self.codebase, self.changes, self.contrast)

    @cached_property
    def sample(self) -> list[Failure]:
        """A few failures to read closely, spread over the group."""
        return list(self.failures[:: -(-len(self.failures) // _SAMPLE)])

    @cached_property
    def mask(self) -> int:
        return self.codebase.coverage.mask(s for failure in self.failures for s in failure.steps)

    @cached_property
    def ran(self) -> dict[Definition, list[Place]]:
        """The product's definitions that these steps ran: the likeliest, and all that changed."""
        places = [place for place in self.codebase.coverage.product if place.failed & self.mask]
        edited_files = {definition.file for definition in self.changes}
        ran: dict[Definition, list[Place]] = {}
        for place in sorted(places, key=lambda place: -place.likeness(self.mask)):
            if len(ran) < _MOST_DEFINITIONS or place.file in edited_files:
                ran.setdefault(self.codebase.around(place), []).append(place)
        return ran

    @cached_property
    def _aids(self) -> list[Definition]:
        """The stand-ins and helpers that these steps ran, from outside their own files."""
        own = {step.file for failure in self.failures if (step := failure.bundle.step)}
        ran = (p for p in self.codebase.coverage.places if p.function and p.failed & self.mask)
        aids = (place for place in ran if is_test(place.file) and place.file not in own)
        return [self.codebase.around(place) for place in islice(aids, _MOST_IMPORTED)]

    @cached_property
    def felt(self) -> dict[Definition, Change]:
        """The product's changes that these steps could feel.

        A step that was killed may not say what it ran. Then it goes by what it ran before.
        """
        earlier = self.contrast and self.contrast.earlier
        step = self.failures[0].bundle.step
        before = earlier.activities.get(step.name) if earlier and step and not self.ran else None
        ran_before = {(file, _last(name)) for file, name in before.functions} if before else set()

        def may_have_run(definition: Definition, change: Change) -> bool:
            if self.ran:
                return definition in self.ran or definition in self.loaded
            was_run = (definition.file, _last(definition.name)) in ran_before
            return was_run or change.is_new or not ran_before

        return {
            definition: change
            for definition, change in self.changes.items()
            if not is_test(definition.file)
            if definition.kind != "function" or may_have_run(definition, change)
        }

    @cached_property
    def likeness(self) -> dict[Definition, tuple[float, Place]]:
        return self.likeness_to(self.mask)

    def likeness_to(self, failed: int) -> dict[Definition, tuple[float, Place]]:
        """Each definition's best place, with its likeness as a share of the best of all."""
        best = {
            definition: max(places, key=lambda p: (p.likeness(failed), bool(p.function)))
            for definition, places in self.ran.items()
        }
        top = max((p.likeness(failed) for p in best.values() if not p.describes), default=1)
        return {d: (min(place.likeness(failed) / top, 1), place) for d, place in best.items()}

    @cached_property
    def loaded(self) -> list[Definition]:
        """The product's code that ran for all steps at once: at import, or in a shared fixture."""
        places = (p for p in self.codebase.coverage.places if p.function and not p.failed)
        files = {definition.file for definition in self.ran}
        found = [self.codebase.around(place) for place in places if not is_test(place.file)]
        for file in sorted(files | self._imported_files()):
            outline = self.codebase.outline(file, essential=file in files)
            found += [each for each in outline.definitions if each.kind != "function"]
        return [definition for definition in dict.fromkeys(found) if definition not in self.ran]

    def _imported_files(self) -> set[str]:
        """Those that the likeliest code names. A module of constants has no function to run."""
        likeliest = sorted(self.likeness, key=lambda each: -self.likeness[each][0])
        outlines = (self.codebase.outline(each.file) for each in likeliest[:_MOST_IMPORTERS])
        names = {name for outline in outlines for name in outline.definitions[0].names}
        files = (file for name in sorted(names) for file in self.codebase.modules.get(name, ()))
        return set(islice(files, _MOST_IMPORTED))

    @cached_property
    def too_late(self) -> list[Definition]:
        """What was first called after the first wrong value.

        Calls have an order and no times, so the first span of a function stands for its start.
        """
        contrast = self.contrast
        if not (contrast and (wrong := contrast.wrong_value)):
            return []
        earlier, later = set[Definition | None](), set[Definition | None]()
        for span in contrast.now.trace.spans:
            is_later = (span.start_unix_nano or 0) > wrong.document.time
            (later if is_later else earlier).add(self.code_of(span))
        order = self.call_order([contrast.now.step.step])
        called = order[0] if order else []
        last_early = max((n for n, each in enumerate(called) if each in earlier), default=0)
        cuts = (n for n in range(last_early + 1, len(called)) if called[n] in later)
        return called[next(cuts, len(called)) :]

    def code_of(self, span: Span) -> Definition | None:
        frame = calls.code_frame(span, self.codebase.case.root)
        return self.codebase.holding(frame) if frame and frame.in_project else None

    def call_order(self, steps: Sequence[int]) -> list[list[Definition]]:
        """For each step, the product's definitions in order of first call."""
        outline = self.codebase.outline
        return [
            list(
                dict.fromkeys(
                    outline(file, essential=False).at(line, function)
                    for file, line, function in order
                    if not is_test(file)
                )
            )
            for order in (self.codebase.coverage.call_order(steps) if self.ran else ())
        ]

    def test_frames(self, failure: Failure) -> list[Frame]:
        """Where the test stood when it failed, outermost first."""
        frames = failure.thrown[-1].raised.frames if failure.thrown else []
        return [frame for frame in frames if frame.in_project and is_test(frame.file)]


def _last(name: str) -> str:
    return name.rpartition(".")[2]
