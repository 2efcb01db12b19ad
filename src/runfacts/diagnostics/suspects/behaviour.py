"""Signals from the sampled calls: which code did something else than when the step passed."""

from collections.abc import Iterator

from runfacts.diagnostics.suspects.scene import Clue, Scene


def made_a_difference(scene: Scene) -> Iterator[Clue]:
    for blame in {each.definition: each for each in reversed(scene.conduct.blames)}.values():
        departure, reason = blame.departure, None
        if departure.maker and departure.maker.name == blame.definition.name:
            reason = str(departure)
        elif blame.is_close:
            reason = f"may explain this: {departure}"
        yield Clue(blame.definition, blame.strength, reason)


def did_as_before(scene: Scene) -> Iterator[Clue]:
    for definition, is_telling in scene.conduct.as_before.items():
        yield Clue(definition, 1 if is_telling else 0.4)


def entered_after_the_difference(scene: Scene) -> Iterator[Clue]:
    return (Clue(definition, 1) for definition in scene.conduct.too_late)
