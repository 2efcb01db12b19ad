"""Rewrites a test command so that it runs only some of its tests, in a given order."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Test:
    name: str
    # From the folder in which the command runs.
    file: str | None = None


@dataclass(frozen=True)
class Narrowed:
    command: tuple[str, ...]
    # A folder, from the command's own, that the original command put on Python's path.
    import_from: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Options:
    """Options that take a value in the next word, and those that choose or shuffle tests."""

    valued: frozenset[str]
    dropped: frozenset[str]

    def split(self, words: Sequence[str]) -> Iterator[tuple[str | None, list[str]]]:
        """Each option's name with its words, and None with each word that is no option."""
        rest = list(words)
        while rest:
            word = rest.pop(0)
            if not word.startswith("-"):
                yield None, [word]
            elif word in self.valued and rest and not rest[0].startswith("-"):
                yield word, [word, rest.pop(0)]
            else:
                joined = word[:2] in self.valued
                yield word[:2] if joined else word.partition("=")[0], [word]

    def kept(self, words: Sequence[str], selects: Callable[[str], bool]) -> list[str]:
        return [
            word
            for name, parts in self.split(words)
            if not (selects(parts[0]) if name is None else name in (*self.dropped, "--"))
            for word in parts
        ]


def _options(valued: str, dropped: str) -> _Options:
    return _Options(frozenset(valued.split()), frozenset(dropped.split()))


_PYTEST = _options(
    "-c -k -m -n -o -p -r -W --basetemp --config-file --confcutdir --cov --cov-config --deselect "
    "--dist --ignore --ignore-glob --junit-xml --junitxml --maxfail --numprocesses --rootdir "
    "--randomly-seed --random-order-seed --random-order-bucket",
    "-k -m -n -x --deselect --dist --exitfirst --failed-first --ff --last-failed --lf --maxfail "
    "--new-first --nf --numprocesses --random-order --random-order-bucket --random-order-seed "
    "--stepwise --sw",
)
_UNITTEST = _options(
    "-k -p -s -t --durations --pattern --start-directory --top-level-directory",
    "-f -k -p -s -t --failfast --pattern --start-directory --top-level-directory",
)
_DJANGO = _options(
    "-k -p -t -v --durations --exclude-tag --parallel --pattern --pythonpath --settings --shuffle "
    "--tag --testrunner --top-level-directory --verbosity",
    "-k -r --failfast --parallel --reverse --shuffle",
)
_NODE = _options(
    "-C -r --conditions --env-file --experimental-loader --import --loader --require "
    "--test-concurrency --test-name-pattern --test-reporter --test-reporter-destination "
    "--test-shard --test-timeout",
    "--test-name-pattern --test-shard",
)
# Linux takes no variable of 128 KB.
_LONGEST_VARIABLE = 100_000
_DOTTED = re.compile(r"\w+(\.\w+)*")
_CLASS_FIXTURE = re.compile(r"\w+ \(([\w.]+)\)")


def narrowed(command: Sequence[str], tests: Sequence[Test]) -> Narrowed | None:
    """None when the command's runner is unknown, or hidden behind a script."""
    names = [PurePosixPath(word).name for word in command]
    last_test_flag = max((at for at, word in enumerate(command) if word == "--test"), default=0)
    for end, (before, name) in enumerate(pairwise(["", *names]), 1):
        if name in ("pytest", "py.test") and before != "--with":
            return _pytest(command[:end], command[end:], tests)
        if name == "unittest" and before == "-m":
            return _unittest(command[:end], command[end:], tests)
        if name == "test" and before in ("manage.py", "django-admin", "django"):
            labels, options = _labels(tests), _DJANGO.kept(command[end:], bool)
            return Narrowed((*command[:end], *labels, *options)) if labels else None
        if name in ("node", "tsx") and last_test_flag >= end:
            return _node(command[:end], command[end:], tests)
    return None


def sifted(command: Sequence[str], names: Sequence[str]) -> Narrowed | None:
    """For Mocha, whose capture leaves out the other tests, behind whatever script starts it."""
    wanted = json.dumps(list(names))
    fits = len(wanted) < _LONGEST_VARIABLE
    return Narrowed(tuple(command), variables={"RUNFACTS_ONLY_TESTS": wanted}) if fits else None


def _pytest(head: Sequence[str], rest: Sequence[str], tests: Sequence[Test]) -> Narrowed | None:
    if "--pyargs" in rest or not all(test.file for test in tests):
        return None
    # A node id starts at pytest's root folder, which need not be where the command runs.
    ids = [f"{test.file}{''.join(test.name.partition('::')[1:])}" for test in tests]
    options = list(_PYTEST.split(rest))
    # The word after an unknown option may be its value, unless it leads to tests.
    values = {
        parts[0]
        for (name, earlier), (kind, parts) in pairwise(options)
        if kind is None and name and earlier == [name] and name.startswith("--")
        if not re.search(r"::|\.py$|(^|/)tests?(/|$)|^\.$", parts[0])
        if not any(each.startswith(parts[0].rstrip("/") + "/") for each in ids)
    }
    kept = _PYTEST.kept(rest, lambda word: word not in values)
    shuffles = any(word.startswith("--randomly") for word in kept)
    steady = ("--randomly-dont-reorganize",) if shuffles else ("-p", "no:randomly")
    return Narrowed((*head, *dict.fromkeys(ids), *kept, *steady))


def _unittest(head: Sequence[str], rest: Sequence[str], tests: Sequence[Test]) -> Narrowed | None:
    if not (labels := _labels(tests)):
        return None
    options = list(_UNITTEST.split(rest))
    folder = None
    if "discover" in rest:
        given = {name: parts[-1].removeprefix(name).lstrip("=") for name, parts in options if name}
        plain = [parts[0] for name, parts in options if name is None][1:]
        choices = [given.get("-t"), given.get("--top-level-directory"), *plain[2:3]]
        choices += [given.get("-s"), given.get("--start-directory"), *plain[:1]]
        folder = next(filter(None, choices), None)
    return Narrowed((*head, *_UNITTEST.kept(rest, bool), *labels), folder)


def _labels(tests: Sequence[Test]) -> list[str]:
    """A failed `setUpClass (module.Class)` is run again by running its class."""
    names = [found[1] if (found := _CLASS_FIXTURE.fullmatch(t.name)) else t.name for t in tests]
    return list(dict.fromkeys(names)) if all(map(_DOTTED.fullmatch, names)) else []


def _node(head: Sequence[str], rest: Sequence[str], tests: Sequence[Test]) -> Narrowed | None:
    """Node decides the order itself: files by name, and a file's tests as they are written."""
    if not all(test.file for test in tests):
        return None
    titles = [re.sub(r" #\d+$", "", test.name).split("::")[1:] for test in tests]
    # The last title is the test's own. An enclosing test must be named too, or it is skipped.
    wanted = dict.fromkeys(title for lineage in titles for title in lineage) if all(titles) else ()
    patterns = (re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title) for title in wanted)
    options = [f"--test-name-pattern=^{pattern}$" for pattern in patterns]
    files = dict.fromkeys(str(test.file) for test in tests)
    return Narrowed((*head, *_NODE.kept(rest, bool), *options, *files))
