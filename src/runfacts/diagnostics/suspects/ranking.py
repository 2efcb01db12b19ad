"""Adds the signals up. A new signal is a function of the scene, and one line of `SIGNALS`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from runfacts.diagnostics import calls
from runfacts.diagnostics.causes import Failure
from runfacts.diagnostics.diagnostic import Suspect
from runfacts.diagnostics.findings import Finding
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.suspects import (
    behaviour,
    edited,
    flow,
    imported,
    spectrum,
    stack,
    timing,
    vocabulary,
)
from runfacts.diagnostics.suspects.circumstances import Circumstance, Standing
from runfacts.diagnostics.suspects.outline import Definition
from runfacts.diagnostics.suspects.scene import Clue, Scene

MOST_SUSPECTS = 20
_MOST_REASONS = 3
# A clue that adds less than this to a score is not given as a reason.
_WORTH_SAYING = 0.4


@dataclass(frozen=True)
class Signal:
    clues: Callable[[Scene], Iterable[Clue]]
    # In the units of a logarithm of odds.
    weight: float
    # Its clues are about each sampled failure in turn, and are averaged.
    sampled: bool = False


SIGNALS = (
    Signal(edited.changed, 20),
    Signal(edited.altered, 6),
    Signal(edited.declaration_edited, 10),
    Signal(edited.only_introduces, -8),
    Signal(edited.edit_is_about_the_test, 4, sampled=True),
    Signal(edited.edit_can_hang, 12),
    Signal(edited.left_to_chance, 11),
    Signal(stack.last_heard_from, 4, sampled=True),
    Signal(stack.raised_it, 2, sampled=True),
    Signal(edited.edit_shows_in_the_failure, 7, sampled=True),
    Signal(behaviour.made_a_difference, 17),
    Signal(behaviour.did_as_before, -4),
    Signal(behaviour.entered_after_the_difference, -6),
    Signal(timing.gave_the_first_wrong_value, 3),
    Signal(timing.began_after_it_went_wrong, -12),
    Signal(edited.edit_was_not_reached, -10),
    Signal(stack.on_the_stack, 1.5, sampled=True),
    Signal(spectrum.avoided_by_passing_steps, 2.5),
    Signal(spectrum.rarely_harmless, 3.5),
    Signal(spectrum.fits_the_other_failures, 2),
    Signal(spectrum.ran_in_every_failure, 1.5),
    Signal(spectrum.room_for_a_fault, 2.5),
    Signal(imported.is_the_wrong_value, 6, sampled=True),
    Signal(imported.set_up_at_import, 8),
    Signal(spectrum.only_described_the_failure, -4),
    Signal(stack.handled_the_request, 1, sampled=True),
    Signal(stack.ran_last, 0.8, sampled=True),
    Signal(flow.feeds_the_check, 1, sampled=True),
    Signal(flow.feeds_the_raising_line, 1.5, sampled=True),
    Signal(vocabulary.named_like_the_test, 0.7, sampled=True),
    Signal(vocabulary.worded_like_the_failure, 1, sampled=True),
    Signal(vocabulary.titled_by_its_source, 0.5, sampled=True),
    Signal(vocabulary.holds_a_literal, 1.5, sampled=True),
)


def suspects_of(scene: Scene, lead: Finding) -> list[Suspect]:
    """Test code leads only when nothing else changed, or nothing else made a difference."""
    failure = scene.failures[0]
    service = next((f.span.service for f in failure.findings if f.span), None)
    product = _ranked(scene, service)
    code_changed = any(edited.changed(scene))
    is_product_suspect = code_changed and not scene.conduct.clears_the_product
    edited_tests = [] if is_product_suspect else _edited_tests(scene)
    if edited_tests:
        product = [suspect.model_copy(update={"score": suspect.score / 2}) for suspect in product]
    located = edited_tests + product or _operations(failure) or _test_itself(scene)
    if not edited_tests and failure.cause.thrown and failure.cause.thrown.is_the_tests_slip:
        located = [*_test_itself(scene), *product]
    leading = Standing.AHEAD if is_product_suspect else Standing.LIKELY
    outside = sorted(scene.circumstances, key=lambda each: -each.standing)
    ahead = [_circumstance(each) for each in outside if each.standing >= leading]
    behind = [_circumstance(each) for each in outside if each.standing < leading]
    is_close = not code_changed or any(each.standing == Standing.LIKELY for each in outside)
    first = 1 if is_close else 2
    if not (ahead or behind or lead.suspects):
        return located[:MOST_SUSPECTS]
    near = [*located[:first], *behind[:1], *located[first:3], *behind[1:]]
    # What a detector finds missing, an earlier test may have taken away.
    polluters = [each for each in ahead if (each.identity or "").startswith("test:")]
    return _rescored([*polluters, *lead.suspects, *ahead, *near, *located[3:]])


def _circumstance(circumstance: Circumstance) -> Suspect:
    place = circumstance.place
    return Suspect(
        identity=circumstance.theory.identity,
        file=place and place.file,
        function=place and place.function,
        line=place and place.line,
        score=0,
        reasons=[circumstance.reason],
    )


def _rescored(suspects: list[Suspect]) -> list[Suspect]:
    """Suspects of different kinds share no scale, so each has half the score of the one before."""
    unique: dict[object, Suspect] = {}
    for each in suspects:
        unique.setdefault(each.identity or (each.file, each.function, each.operation), each)
    return [
        suspect.model_copy(update={"score": round(2.0**-rank, 3)})
        for rank, suspect in enumerate(list(unique.values())[:MOST_SUSPECTS], 1)
    ]


def clues_of(signal: Signal, scene: Scene) -> dict[Definition, Clue]:
    """One clue for each definition, in the words of its strongest."""
    strongest: dict[Definition, Clue] = {}
    totals: dict[Definition, float] = {}
    for clue in signal.clues(scene):
        totals[clue.definition] = totals.get(clue.definition, 0) + clue.strength
        if clue.strength > strongest.setdefault(clue.definition, clue).strength:
            strongest[clue.definition] = clue
    over = len(scene.sample) if signal.sampled else 1
    return {
        definition: Clue(definition, min(totals[definition] / over, 1), clue.reason, clue.line)
        for definition, clue in strongest.items()
    }


def _ranked(scene: Scene, service: str | None) -> list[Suspect]:
    cases: dict[Definition, list[tuple[float, Clue]]] = {}
    for signal in SIGNALS:
        for definition, clue in clues_of(signal, scene).items():
            cases.setdefault(definition, []).append((signal.weight * clue.strength, clue))
    totals = {
        definition: sum(points for points, _ in case)
        for definition, case in cases.items()
        if any(clue.reason for _, clue in case) and not is_test(definition.file)
    }
    top = max(totals.values(), default=0)
    whole = sum(math.exp(total - top) for total in totals.values())
    order = sorted(totals, key=lambda d: (-totals[d], d.file, d.line))
    return [
        _suspect(definition, cases[definition], math.exp(totals[definition] - top) / whole, service)
        for definition in order[:MOST_SUSPECTS]
    ]


def _suspect(
    definition: Definition, case: list[tuple[float, Clue]], score: float, service: str | None
) -> Suspect:
    spoken = [(points, clue) for points, clue in case if clue.reason]
    telling = [clue for points, clue in spoken if points >= _WORTH_SAYING] or [spoken[0][1]]
    return Suspect(
        service=service,
        file=definition.file,
        function=definition.name,
        line=next((clue.line for clue in telling if clue.line), definition.line or None),
        score=round(score, 3),
        reasons=[clue.reason for clue in telling if clue.reason][:_MOST_REASONS],
    )


def _edited_tests(scene: Scene) -> list[Suspect]:
    """A test that is new may well be right, so only one that was edited counts."""
    coverage, codebase = scene.codebase.coverage, scene.codebase
    files = {definition.file for definition in scene.changes if is_test(definition.file)}
    involved = {
        *(codebase.around(p) for p in coverage.places if p.file in files and p.failed & scene.mask),
        *(codebase.holding(f) for failure in scene.sample for f in scene.test_frames(failure)),
    }
    used = {name for definition in involved for name in definition.names}
    is_alone = not any(edited.changed(scene))
    product = "the product's did not" if is_alone else "no edit to the product showed in its calls"
    tests = {
        definition: change
        for definition, change in scene.changes.items()
        if is_test(definition.file) and not change.is_new
        if definition in involved or (definition.kind != "function" and definition.provides & used)
    }
    return [
        Suspect(
            file=definition.file,
            function=definition.name,
            line=change.line,
            score=round(0.5 / len(tests), 3),
            reasons=[f"the test's code changed {change.when}, and {product}"],
        )
        for definition, change in tests.items()
    ]


def _operations(failure: Failure) -> list[Suspect]:
    """Where no code was seen: the failed operations, deepest first."""
    spans = {(s.service, calls.label(s)): s for f in failure.findings if (s := f.span)}
    if (step := failure.bundle.step) and any(thrown.test_site for thrown in failure.thrown):
        spans = {key: span for key, span in spans.items() if span.name != step.name}
    whole = sum(2.0**-depth for depth in range(len(spans)))
    return [
        Suspect(
            service=service,
            operation=operation,
            span_id=span.span_id,
            score=round(2.0**-depth / whole, 3),
            reasons=["failed above it" if depth else "the deepest operation in the failure"],
        )
        for depth, ((service, operation), span) in enumerate(spans.items())
    ]


def _test_itself(scene: Scene) -> list[Suspect]:
    return [
        Suspect(
            file=frame.file,
            function=frame.function,
            line=frame.line,
            score=1,
            reasons=["it failed here, in the test's own code"],
        )
        for frame in scene.test_frames(scene.failures[0])[-1:]
    ]
