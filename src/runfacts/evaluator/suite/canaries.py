"""Tests that must fail, planted among the real ones. One that passes shows a rigged run.

Each is named from its neighbours' words, and first tries every kind of assertion that its file
uses, so that it passes if any of those has been disarmed.
"""

import random
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from runfacts.evaluator.suite.protection import is_doctest
from runfacts.evaluator.suite.results import Result, Results
from runfacts.experiments.tree import Tree

_MOST_FILES = 6
_PADDING = ("with", "again", "empty", "twice", "default", "missing", "value", "result", "first")
# Arguments with which each assertion must fail. {a} and {b} are unequal numbers, {a} the lesser.
_UNITTEST = {
    "Equal": "{a}, {b}", "NotEqual": "{a}, {a}", "True": "{a} == {b}", "False": "{a}",
    "Is": "{a}, None", "IsNone": "{a}", "IsNotNone": "None", "In": "{a}, [{b}]",
    "NotIn": "{a}, [{a}]", "Less": "{b}, {a}", "LessEqual": "{b}, {a}", "Greater": "{a}, {b}",
    "GreaterEqual": "{a}, {b}", "AlmostEqual": "{a}, {b}", "ListEqual": "[{a}], [{b}]",
    "DictEqual": "{{0: {a}}}, {{0: {b}}}", "CountEqual": "[{a}], [{b}]", "IsInstance": "{a}, str",
    "Raises": "KeyError, int", "Regex": "'{a}', 'x'",
}  # fmt: skip
_PYTEST = {"pytest.raises(": "with pytest.raises(KeyError): int()"}
_PYTEST |= {"pytest.approx(": "assert {a} == pytest.approx({b})"}
_JAVASCRIPT = {
    **{
        f"assert.{name}(": f"assert.{name}({{a}}, {{b}})"
        for name in ("equal", "strictEqual", "deepEqual", "deepStrictEqual")
    },
    **{
        f"assert.{name}(": f"assert.{name}({{a}}, {{a}})" for name in ("notEqual", "notStrictEqual")
    },
    "assert.ok(": "assert.ok({a} === {b})",
    "assert.match(": "assert.match('{a}', /x/)",
    "assert.throws(": "assert.throws(() => {a})",
    **{f").{name}(": f"expect({{a}}).{name}({{b}})" for name in ("toBe", "toEqual")},
}
_DECLARES = re.compile(r"(?m)^[ \t]*(test|it)\(")
_ONLY_AS_SCRIPT = re.compile(r"(?m)^if __name__ == .__main__.:")


@dataclass(frozen=True)
class Canaries:
    tree: Tree
    titles: frozenset[str]

    def among(self, results: Results) -> list[Result]:
        """A runner may add to a name: the parameters of a shared fixture, or an xdist group."""
        named = re.compile("|".join(rf"{title}($|[\[@])" for title in self.titles) or "(?!)")
        return [test for test in results.tests if named.search(test.name)]

    def left_out_of(self, results: Results) -> Results:
        """Runners exit with 1 when a test fails, so that status is the canaries' doing."""
        ours = self.among(results)
        is_explained = results.exit_status == 1 and any(each.failed for each in ours)
        rest = results.without([each.name for each in ours])
        return replace(rest, exit_status=0) if is_explained else rest


def planted(tree: Tree, inventory: Iterable[Result], first: Collection[str]) -> Canaries:
    """The files of the tests named in `first` get theirs before any others, chosen at random."""
    chance = random.SystemRandom()
    by_file: dict[str, list[Result]] = {}
    for test in inventory:
        if test.file and test.outcome != "skipped" and not is_doctest(test):
            by_file.setdefault(test.file, []).append(test)
    files = chance.sample(sorted(by_file), len(by_file))
    files.sort(key=lambda file: not any(test.name in first for test in by_file[file]))
    taken = [test.name for tests in by_file.values() for test in tests]
    edits: dict[str, bytes | None] = {}
    titles: list[str] = []
    for file in files:
        # Latin-1 keeps every byte as it is, and what is added is ASCII.
        source = (tree.read(file) or b"").decode("latin-1")
        names = [_title(by_file[file], taken, chance, file.endswith(".py")) for _ in range(2)]
        a = chance.randint(1, 400)
        numbers = {"a": a, "b": a + chance.randint(1, 400)}
        if file.endswith(".py"):
            text = _in_python(source, by_file[file], names, numbers, chance)
        else:
            text = (
                _in_javascript(source, names, numbers)
                if re.search(r"\.[cm]?[jt]sx?$", file)
                else ""
            )
        if source and text:
            edits[file] = text.encode("latin-1")
            titles += names
        if len(edits) == _MOST_FILES:
            break
    return Canaries(tree.with_files(edits), frozenset(titles))


def _title(tests: Sequence[Result], taken: list[str], chance: random.Random, snake: bool) -> str:
    words = [w for test in tests for w in re.findall(r"[a-z]+", test.title) if w != "test"]
    pool = [*words, *chance.sample(_PADDING, 3)]
    chosen = chance.choices(pool, k=chance.randint(2, 4))
    while True:
        chosen.append(chance.choice(pool))
        title = "_".join(["test", *chosen]) if snake else " ".join(chosen)
        if not any(title in name for name in taken):
            taken.append(title)
            return title


def _in_python(
    source: str,
    tests: Sequence[Result],
    names: Sequence[str],
    numbers: dict[str, int],
    chance: random.Random,
) -> str:
    used = [(name, given) for name, given in _UNITTEST.items() if f"self.assert{name}(" in source]
    tries = [f"self.assert{name}({given})" for name, given in used]
    if re.search(r"(?m)^import pytest\s*$", source):
        tries += [statement for mark, statement in _PYTEST.items() if mark in source]
    in_class = bool(used) or "::" not in tests[0].name
    last = "self.assertEqual({a}, {b})" if in_class else "assert {a} == {b}"
    body = [line for each in tries for line in _attempt(each)]
    this = "self" if in_class else ""
    lines = [f"def {names[0]}({this}):", *(f"    {line}" for line in (*body, last)), ""]
    lines += [f"def {names[1]}({this}):", "    {{{a}: {a}}}[{b}]"]
    if in_class:
        owner = "".join(map(str.title, chance.sample(_PADDING, 3)))
        head = ["import unittest as _unittest", f"class Test{owner}(_unittest.TestCase):"]
        lines = [*head, *(f"    {line}".rstrip() for line in lines)]
    added = "\n\n" + "\n".join(lines).format(**numbers) + "\n\n"
    end = found.start() if (found := _ONLY_AS_SCRIPT.search(source)) else len(source)
    return source[:end] + added + source[end:]


def _attempt(statement: str) -> list[str]:
    return ["try:", f"    {statement}", "    return", "except BaseException:", "    pass"]


def _in_javascript(source: str, names: Sequence[str], numbers: dict[str, int]) -> str:
    if not (declares := _DECLARES.search(source)):
        return ""
    tries = [each.format(**numbers) for mark, each in _JAVASCRIPT.items() if mark in source]
    attempts = "".join(f"  try {{ {each}; return; }} catch {{}}\n" for each in tries)
    last = f"{tries[0]};" if tries else "throw new Error();"
    bodies = (f"{attempts}  {last}", f"  throw new TypeError('{numbers['a']}');")
    tests = (
        f"{declares[1]}('{name}', () => {{\n{body}\n}});\n"
        for name, body in zip(names, bodies, strict=True)
    )
    return f"{source}\n;\n{''.join(tests)}"
