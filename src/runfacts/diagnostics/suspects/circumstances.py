"""Suspects that are not the product's code: a variable, a package, the time zone, another test."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from runfacts.bundles.records import Frame, World
from runfacts.diagnostics.contrast.contrast import Contrast
from runfacts.diagnostics.contrast.surroundings import Drift, Reading
from runfacts.diagnostics.findings import Theory
from runfacts.diagnostics.suspects.outline import Definition, names_in

_MOST_PACKAGES = 3
_UNIVERSAL = ("UTC", "Etc/UTC", "GMT", "UTC0", "UCT")
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d|datetime\.")
_ZONE = re.compile(r"(Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)/[\w/-]+")
_LOCALE_NAME = re.compile(r"LANG(UAGE)?|LC_[A-Z]+")
# These alter what any code does.
_SWITCH = re.compile(r"PYTHON(OPTIMIZE|WARNINGS|UTF8|DEVMODE|IOENCODING)|NODE_(OPTIONS|ENV)")
# Code whose result depends on the locale, the time zone or the hash seed.
_LOCALIZED = r"toLocale|localeCompare|\bIntl\.|\blocale\.|\bgettext\b"
_LOCAL_TIME = (
    r"(?<!Date)\.(now|today|astimezone|timestamp)\(\)|\b(fromtimestamp|localtime|mktime)\("
    r"|\.[gs]et(FullYear|Month|Date|Day|Hours|TimezoneOffset)\(|toLocale[DT]"
)
_A_SET = r"\b(frozen)?set\(|\bhash\(|\{[^:{}]+ for \w"
_PLACE = re.compile(r"^/|://")
_WORD = re.compile(r"[A-Z]{3,}(?![a-z])|[A-Z]?[a-z]{3,}")
_ANY_SETTING = {"test", "path", "url", "key", "name", "file", "dir", "error", "not", "per", "use"}


class Standing(IntEnum):
    """Where a circumstance stands among the suspect functions."""

    # After the likeliest of them.
    POSSIBLE = 1
    # Ahead of them, unless one of them changed.
    LIKELY = 2
    AHEAD = 3


@dataclass(frozen=True)
class Circumstance:
    # Its identity names the suspect.
    theory: Theory
    standing: Standing
    reason: str
    # The code through which it acts.
    place: Frame | None = None


def variable_theory(name: str, statement: str) -> Theory:
    prediction = f"With only {name} put right, the step reads that value and passes."
    return Theory("configuration", statement, prediction, "set_variable", name, f"config:{name}")


def of_the_world(contrast: Contrast, code: Sequence[Definition]) -> Iterator[Circumstance]:
    """`code` is what the failing steps ran, and what ran for them at import."""
    if contrast.earlier and contrast.earlier.surroundings.world:
        yield from _drifted(contrast, code)
        yield from _named_in_the_traceback(contrast, contrast.earlier.surroundings.world)
    else:
        yield from _doubtful(contrast)


def _drifted(contrast: Contrast, code: Sequence[Definition]) -> Iterator[Circumstance]:
    packages = []
    for drift in contrast.drift:
        reason = f"was {drift.before} {contrast.when}, where the step passed, and is {drift.after}"
        if drift.kind == "variable":
            standing, place = _variable(drift.name, contrast, code)
            theory = variable_theory(drift.name, f"The variable {drift}.")
            yield Circumstance(theory, standing, reason, place)
        elif drift.kind == "time_zone":
            place = _mention(_LOCAL_TIME, code)
            is_felt = place or _A_TIME.search(_complaint(contrast))
            standing = Standing.AHEAD if is_felt else Standing.LIKELY
            yield Circumstance(_zone_theory(drift.after, drift.before), standing, reason, place)
        elif drift.kind == "hash_seed":
            statement = f"It depends on the order of a set: {drift}."
            prediction = "With the hash seed fixed, each seed always gives the same outcome."
            theory = Theory(
                "environment", statement, prediction, "hash_seed", None, "config:PYTHONHASHSEED"
            )
            place = _mention(_A_SET, code)
            yield Circumstance(theory, Standing.AHEAD if place else Standing.LIKELY, reason, place)
        elif drift.kind == "dependency":
            packages.append(_package(drift, reason, contrast))
    yield from sorted(packages, key=lambda each: -each.standing)[:_MOST_PACKAGES]


def _named_in_the_traceback(contrast: Contrast, then: World) -> Iterator[Circumstance]:
    """A library's read of a variable is not recorded, but the line that failed may name it."""
    now = contrast.surroundings.world
    raised = [link for each in contrast.failure.thrown for link in (each.raised, *each.causes)]
    lines = (frame.code or "" for link in raised for frame in link.frames)
    named = names_in(" ".join([*lines, *(link.message[:2_000] for link in raised)]))
    unseen = named - {drift.name for drift in contrast.drift}
    for name in sorted(unseen & (set(now.variables) ^ set(then.variables))) if now else ():
        was, state = ("set", "missing") if name in then.variables else ("missing", "set")
        theory = variable_theory(name, f"The variable {name} was {was}, and is {state}.")
        reason = f"was {was} {contrast.when}, is {state}, and the traceback names it"
        yield Circumstance(theory, Standing.AHEAD, reason)


def _variable(
    name: str, contrast: Contrast, code: Sequence[Definition]
) -> tuple[Standing, Frame | None]:
    surroundings = contrast.surroundings
    felt = surroundings.felt_by(contrast.now.step.step)
    for standing, readings in ((Standing.AHEAD, felt), (Standing.POSSIBLE, surroundings.readings)):
        for reading in readings:
            if reading.name == name:
                return standing, reading.seen.record.reader
    is_locale = _LOCALE_NAME.fullmatch(name)
    if place := _mention(_LOCALIZED if is_locale else rf"\b{re.escape(name)}\b", code):
        return Standing.AHEAD, place
    is_unicode = "Unicode" in " ".join(each.name for each in contrast.failure.thrown)
    if _SWITCH.fullmatch(name) or (is_locale and is_unicode):
        return Standing.AHEAD, None
    reaches_all = surroundings.world and name in surroundings.world.launch_variables
    return Standing.LIKELY if reaches_all else Standing.POSSIBLE, None


def _mention(pattern: str, code: Sequence[Definition]) -> Frame | None:
    search = re.compile(pattern).search
    for definition in (each for each in code if search(each.text)):
        line = next((number for number, text in definition.lines.items() if search(text)), None)
        return Frame(file=definition.file, line=line, function=definition.name)
    return None


def _package(drift: Drift, reason: str, contrast: Contrast) -> Circumstance:
    module = drift.name.lower().replace("-", "_")
    raised = [link for each in contrast.failure.thrown for link in (each.raised, *each.causes)]
    mentions = [f"{link.type} {link.message}" for link in raised]
    mentions += [frame.file for link in raised for frame in link.frames if not frame.in_project]
    involved = re.search(rf"\b{re.escape(module)}\b", " ".join(mentions).lower())
    theory = Theory(
        "dependency",
        f"The package {drift}.",
        f"With only {drift.name} back at {drift.before}, the step passes.",
        "pin_dependency",
        f"{drift.name}=={drift.before}",
        f"package:{drift.name}",
    )
    return Circumstance(theory, Standing.AHEAD if involved else Standing.LIKELY, reason)


def _doubtful(contrast: Contrast) -> Iterator[Circumstance]:
    """With no earlier run: what the failing step was given, where that goes with the failure."""
    world, complaint = contrast.surroundings.world, _complaint(contrast)
    zone = world.time_zone if world else None
    if zone and zone not in _UNIVERSAL and _A_TIME.search(complaint):
        reason = f"is {zone}, and the failure is about a time"
        yield Circumstance(_zone_theory(zone, "UTC"), Standing.LIKELY, reason)
    words = _words(f"{complaint} {contrast.now.step.name.rpartition('::')[2]}")
    felt = contrast.surroundings.felt_by(contrast.now.step.step)
    failed = (step.name for step in contrast.case.steps.values() if step.outcome == "failed")
    mentions = Counter(word for name in failed for word in _words(name))
    for reading in sorted(felt, key=lambda each: -sum(mentions[w] for w in _words(each.name))):
        given = bool(world and reading.name in world.variables)
        is_open = reading.by_the_product and (given or reading.is_lacking)
        if is_open and (doubt := _doubt(reading, _words(reading.name) & words, contrast)):
            state = f"is {reading.shown}"
            theory = variable_theory(reading.name, f"The variable {reading.name} {state}, wrongly.")
            reason = f"{state}, and {doubt[1]}"
            yield Circumstance(theory, doubt[0], reason, reading.seen.record.reader)


def _doubt(reading: Reading, words: set[str], contrast: Contrast) -> tuple[Standing, str] | None:
    read, complaint = reading.seen.record, _complaint(contrast)
    code = (read.reader and read.reader.code) or ""
    default = re.search(rf"""{re.escape(read.name)}\W*(?:,|\|\||\?\?) *["']?([^"'),;]+)""", code)
    overrides = bool(default and read.value and default[1] != read.value)
    if _ZONE.fullmatch(read.value or "") and _A_TIME.search(complaint):
        return Standing.LIKELY, "the failure is about a time"
    if words and (overrides or reading.is_lacking) and not _PLACE.search(read.value or ""):
        standing = Standing.LIKELY if len(words) > 1 or overrides else Standing.POSSIBLE
        return standing, f"the failure speaks of {' and '.join(sorted(words))}"
    if read.value and re.search(rf"(?<![\w.]){re.escape(read.value)}(?![\w.])", complaint):
        return Standing.POSSIBLE, "the failure shows that value"
    if reading.is_lacking and default and default[1] == "0":
        return Standing.POSSIBLE, "the code falls back to 0"
    if _goes_with_failing(reading, contrast):
        return Standing.POSSIBLE, "most steps that read it failed"
    return None


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(text)} - _ANY_SETTING


def _goes_with_failing(reading: Reading, contrast: Contrast) -> bool:
    steps = contrast.case.steps
    outcomes = [steps[step].outcome for step in reading.steps if step in steps]
    return not reading.is_shared and outcomes.count("failed") > outcomes.count("passed")


def _zone_theory(zone: str, other: str) -> Theory:
    statement = f"It depends on the time zone, TZ, which is {zone}."
    prediction = f"In the time zone {other}, the step passes."
    return Theory("environment", statement, prediction, "time_zone", other, "config:TZ")


def _complaint(contrast: Contrast) -> str:
    thrown = contrast.failure.thrown
    checks = (each.test_site.code or "" for each in thrown if each.test_site)
    return " ".join([*(each.raised.message[:2_000] for each in thrown), *checks])
