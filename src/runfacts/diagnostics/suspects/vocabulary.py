"""Signals from the words and literals that a failure shares with a definition's source."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache

from runfacts.diagnostics.causes import Failure
from runfacts.diagnostics.suspects.outline import Definition
from runfacts.diagnostics.suspects.scene import Clue, Scene

_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_ENDING = re.compile(r"(?<=...)(ing|ion|ed|es|er|e|s)$")
_LITERAL = re.compile(r"""(?<![\w'"])[fbr]?(['"`])((?:(?!\1)[^\\\n]){2,80})\1""")
_PLACEHOLDER = re.compile(r"\$?\{[^}]{0,200}\}|%[-\d.(\w)]*?[sdfr]")
_FILLER = {"test", "assert", "self", "equal", "the", "and", "not", "with", "for", "error", "def"}


def named_like_the_test(scene: Scene) -> Iterator[Clue]:
    names = {d: words_in(d.name) for d in (*scene.ran, *scene.loaded)}
    for definition, strength, word in shared_words(scene, title_of, names):
        whole = re.search(rf"{word}(?-i:[a-z]*)", definition.name, re.IGNORECASE)
        reason = f"its name shares `{whole[0] if whole else word}` with the failing test"
        yield Clue(definition, strength, reason)


def worded_like_the_failure(scene: Scene) -> Iterator[Clue]:
    def wording(failure: Failure) -> str:
        frames = scene.test_frames(failure)[:1]
        test = "".join(scene.codebase.holding(frame).text[:3000] for frame in frames)
        return f"{title_of(failure)} {_said(failure)} {test}"

    for definition, strength, _ in shared_words(scene, wording, _vocabularies(scene)):
        yield Clue(definition, strength)


def titled_by_its_source(scene: Scene) -> Iterator[Clue]:
    for definition, strength, _ in shared_words(scene, title_of, _vocabularies(scene)):
        yield Clue(definition, strength)


def holds_a_literal(scene: Scene) -> Iterator[Clue]:
    """Text in the source that turns up in the failure, above all on one side of a comparison."""
    holders: dict[str, list[Definition]] = {}
    for definition in (*scene.ran, *scene.loaded):
        for literal in _literals(definition.text):
            holders.setdefault(literal, []).append(definition)
    for failure in scene.sample:
        said = _said(failure)
        sides = next((t.comparison for t in failure.thrown if t.comparison), None)
        for literal, definitions in holders.items():
            if literal in said and re.search(rf"(?<![a-z]){re.escape(literal)}(?![a-z])", said):
                differs = not sides or (literal in sides[0]) != (literal in sides[2])
                strength = min(len(literal), 8) / 8 / len(definitions) * (1 if differs else 0.3)
                for definition in definitions:
                    line = next((n for n, t in definition.lines.items() if literal in t), None)
                    reason = f"holds {literal[:30]!r}, which the failure shows"
                    yield Clue(definition, strength, reason, line)


def _vocabularies(scene: Scene) -> dict[Definition, frozenset[str]]:
    return {d: words_in(d.text) for d in (*scene.ran, *scene.loaded)}


def shared_words(
    scene: Scene,
    of_failure: Callable[[Failure], str],
    vocabularies: Mapping[Definition, frozenset[str]],
) -> Iterator[tuple[Definition, float, str]]:
    """How many rare words each definition shares, as a share of the most, and the rarest one."""
    spread = Counter(word for words in vocabularies.values() for word in words)
    for wanted, times in Counter(words_in(of_failure(f)) for f in scene.sample).items():
        scores = {
            definition: (
                sum(math.log(1 + len(vocabularies) / spread[word]) for word in common)
                / len(words) ** 0.25,
                min(common, key=spread.__getitem__),
            )
            for definition, words in vocabularies.items()
            if (common := sorted(words & wanted))
        }
        top = max((score for score, _ in scores.values()), default=1)
        yield from ((d, times * score / top, word) for d, (score, word) in scores.items())


def title_of(failure: Failure) -> str:
    step = failure.bundle.step
    return step.name.partition("[")[0] if step and step.type != "command" else ""


def _said(failure: Failure) -> str:
    parts = (part for t in failure.thrown for part in (t.raised.message, *(t.comparison or ())))
    return " ".join(part[:1000] for part in parts)


@lru_cache(maxsize=8192)
def words_in(text: str) -> frozenset[str]:
    words = {word.lower() for word in _WORD.findall(text)} - _FILLER
    return frozenset(_ENDING.sub("", word) for word in words)


@lru_cache(maxsize=8192)
def _literals(text: str) -> list[str]:
    pieces = (piece for match in _LITERAL.finditer(text) for piece in _PLACEHOLDER.split(match[2]))
    return sorted({piece.strip() for piece in pieces if len(piece.strip()) > 1})
