"""Signals from what changed: that it did, how gravely, and whether the edit fits the failure."""

import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from runfacts.diagnostics.causes import Failure
from runfacts.diagnostics.paths import is_code
from runfacts.diagnostics.suspects.changes import Change
from runfacts.diagnostics.suspects.edits import without_messages
from runfacts.diagnostics.suspects.imported import set_up_at_import
from runfacts.diagnostics.suspects.outline import names_in
from runfacts.diagnostics.suspects.scene import Clue, Scene
from runfacts.diagnostics.suspects.vocabulary import shared_words, title_of, words_in

_TERM = re.compile(r"[A-Za-z_$][\w$]{2,}|\d{2,}")
_KEYWORDS = {*keyword.kwlist, "const", "function", "let", "new", "null", "this", "undefined", "var"}
# What decides whether code ever ends.
_ENDING = re.compile(
    r"\b(?:while|for|await|return|break|continue|acquire|release|wait|join|lock)\b"
)
_CHANCE = re.compile(
    r"random|shuffle|\buuid|\bnow\(|\btime\(\)|monotonic|perf_counter|\bsleep\(|setTimeout|\bset\("
    r"|Thread|Executor|create_task|gather\(|as_completed|Promise\.(all|race|any)|listdir|readdir",
    re.IGNORECASE,
)


def changed(scene: Scene) -> Iterator[Clue]:
    """The fewer the changes that the steps could feel, the more each of them says."""
    felt = scene.felt
    used = {name for definition in scene.ran for name in definition.names}
    for definition, change in felt.items():
        is_used = not used.isdisjoint(change.constants_in(definition))
        is_direct = definition in scene.ran or is_used or not is_code(definition.file)
        directness = 1 if is_direct or len(felt) == 1 else 0.7
        if all(edit.only_rewords for edit in change.edits):
            directness /= 2
        strength = directness / (1 + math.log(len(felt)) / 2)
        yield Clue(definition, strength, f"changed {change.when}", change.line)


def altered(scene: Scene) -> Iterator[Clue]:
    for definition, change in scene.felt.items():
        is_whole = change.is_new and not change.edit.old
        yield Clue(definition, change.edit.gravity, None if is_whole else str(change.edit))


def only_introduces(scene: Scene) -> Iterator[Clue]:
    """A new constant or class does nothing until other code is edited to use it."""
    felt = scene.felt
    for definition, change in felt.items():
        named = change.constants_in(definition)
        if definition.kind == "class" and change.is_new:
            named = {definition.short_name}
        elif definition.kind != "module" or named & names_in(change.before):
            continue
        users = (other.names for each, other in felt.items() if each is not definition)
        if named and named <= frozenset[str]().union(*users):
            yield Clue(definition, 1)


def declaration_edited(scene: Scene) -> Iterator[Clue]:
    """A library may read settings, fields and tables, so an edit counts though no use was seen."""
    in_use = {clue.definition: clue.strength for clue in set_up_at_import(scene)}
    for definition, change in scene.felt.items():
        if definition.kind != "function" and not change.only_imports:
            yield Clue(definition, 1 - 0.8 * in_use.get(definition, 0))


def edit_shows_in_the_failure(scene: Scene) -> Iterator[Clue]:
    """A name or a number that the failure speaks of. One that the edit kept counts less."""
    sides = {definition: _terms_of(change) for definition, change in scene.felt.items()}
    spread = Counter(term for old, new in sides.values() for term in old | new)
    for failure in scene.sample:
        said = set(_TERM.findall(_complaint(scene, failure))) - _KEYWORDS
        for definition, (old, new) in sides.items():
            weights = {t: (0.3 if t in old & new else 1) / spread[t] for t in (old | new) & said}
            if term := max(sorted(weights), key=weights.__getitem__, default=None):
                reason = f"the edit is about `{term}`, which the failure shows"
                yield Clue(definition, weights[term], reason)


def edit_is_about_the_test(scene: Scene) -> Iterator[Clue]:
    def wording(failure: Failure) -> str:
        return f"{title_of(failure)} {_complaint(scene, failure)}"

    edits = {d: words_in(f"{c.old_text} {c.new_text}") for d, c in scene.felt.items()}
    for definition, strength, _ in shared_words(scene, wording, edits):
        yield Clue(definition, strength)


def edit_was_not_reached(scene: Scene) -> Iterator[Clue]:
    """Every edited line of it is in a branch that no failing step took."""
    skipped_in = cache(lambda file: scene.codebase.lines_not_reached(file, scene.mask))
    for definition, change in scene.felt.items():
        if definition in scene.ran and all(e.new and not e.deepens for e in change.edits):
            skipped = skipped_in(definition.file)
            if all(skipped.issuperset(edit.lines) for edit in change.edits):
                yield Clue(definition, 1)


def edit_can_hang(scene: Scene) -> Iterator[Clue]:
    steps = (failure.bundle.step for failure in scene.sample)
    if any(step and (step.detail == "timeout" or step.outcome == "unknown") for step in steps):
        for definition, change in scene.felt.items():
            old, new = (_ENDING.findall(text) for text in (change.old_text, change.new_text))
            if old != new or {"while", "for"} & set(new):
                yield Clue(definition, 1, "the edit bears on when it ends or waits")


def left_to_chance(scene: Scene) -> Iterator[Clue]:
    """When the step has passed with nothing different, what it ran gives more than one result."""
    if scene.unreliable_since is None:
        return
    for definition in scene.ran:
        if change := scene.unreliable_since.get(definition):
            reason = f"changed {change.when}, and the step has both passed and failed since"
            yield Clue(definition, 0.5 + change.edit.gravity / 4, reason, change.line)
        if found := _CHANCE.search(definition.text):
            reason = f"uses `{found[0].strip('()')}`, and the step has passed with the same code"
            yield Clue(definition, 0.4, reason)


def _terms_of(change: Change) -> tuple[set[str], set[str]]:
    """Before and after. A message shows in a failure that it only reports, so it is left out,
    but for the words that it lost, which a test may expect."""
    texts = change.old_text, change.new_text
    said, says = (set(_TERM.findall(text)) for text in texts)
    old, new = (set(_TERM.findall(without_messages(text))) for text in texts)
    return old | (said - says), new


def _complaint(scene: Scene, failure: Failure) -> str:
    """Of a comparison, only what its sides do not share. With it, the logs that came and went."""
    parts: list[str] = []
    for thrown in failure.thrown:
        if thrown.comparison:
            left, right = (set(_TERM.findall(side[:2_000])) for side in thrown.comparison[::2])
            parts += left ^ right
        elif not thrown.is_assertion:
            parts.append(thrown.raised.message[:1_000])
    contrast = scene.contrast
    if contrast and contrast.failure is failure and contrast.before:
        was, now = contrast.counts
        events = (*contrast.before.events, *contrast.now.events)
        parts += (e.name for e in events if e.kind == "log" and not (was[e.name] and now[e.name]))
    return " ".join(parts)
