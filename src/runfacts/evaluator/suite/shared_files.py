"""Files that hold both the product and what judges it. Only the latter comes from the base."""

import ast
import configparser
import io
import json
import posixpath
import tomllib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

import tomlkit

from runfacts.capture.functions.syntax import parsed
from runfacts.settings import decoded

_PYPROJECT_KEYS = (
    *(("tool", name) for name in ("pytest", "coverage", "tox", "runfacts", "poe", "taskipy")),
    ("tool", "hatch", "envs"),
    ("tool", "pdm", "scripts"),
    ("project", "entry-points", "pytest11"),
)
_PACKAGE_KEYS = tuple(
    (name,) for name in ("scripts", "jest", "vitest", "mocha", "ava", "tap", "c8", "nyc")
)
_SETUP_SECTIONS = ("tool:pytest", "pytest", "coverage:", "tox:", "testenv")
_DJANGO_RUNNER = "TEST_RUNNER"
# Last in the file, so that a real syntax error is still the one that is reported.
_REFUSAL = b"""

raise ImportError(
    "runfacts cannot parse this file, so it cannot restore the base's tests or runner in it. "
    "It is nested too deeply, or its syntax is newer than the Python that runs runfacts."
)
"""
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Document = dict[str, Any]


def restored(
    path: str, base: bytes | None, candidate: bytes | None, tests: Collection[str] | None
) -> bytes | None:
    """The candidate's file with the base's judging parts: the same bytes if those are the same.

    `tests` holds the titles of the tests that the base's run found in it, if it found any.
    """
    name = posixpath.basename(path)
    try:
        if name == "pyproject.toml":
            return _with_keys(base, candidate, _PYPROJECT_KEYS, tomllib.loads, tomlkit.dumps)
        if name == "package.json":
            return _with_keys(base, candidate, _PACKAGE_KEYS, json.loads, json.dumps)
        if name == "setup.cfg":
            return _with_sections(base, candidate)
    except (ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        # What we cannot read, the runner still might.
        return base
    if name.endswith(".py") and candidate is not None:
        return _with_python_parts(base or b"", candidate, tests)
    return candidate


def _with_keys(
    base: bytes | None,
    candidate: bytes | None,
    keys: Collection[tuple[str, ...]],
    load: Callable[[str], _Document],
    dump: Callable[[_Document], str],
) -> bytes | None:
    before, after = (load(decoded(each)) if each else {} for each in (base, candidate))
    differing = [key for key in keys if _at(before, key) != _at(after, key)]
    for key in differing:
        table = after
        for part in key[:-1]:
            table = table.setdefault(part, {})
        table.pop(key[-1], None)
        if (value := _at(before, key)) is not None:
            table[key[-1]] = value
    return dump(after).encode() if differing else candidate


def _at(document: Any, key: tuple[str, ...]) -> Any:
    for part in key:
        document = document.get(part) if isinstance(document, dict) else None
    return document


def _with_sections(base: bytes | None, candidate: bytes | None) -> bytes | None:
    def judging(sections: _Document) -> _Document:
        return {name: keys for name, keys in sections.items() if name.startswith(_SETUP_SECTIONS)}

    before, after = _sections(base), _sections(candidate)
    if judging(before) == judging(after):
        return candidate
    merged, text = _parser(), io.StringIO()
    merged.read_dict({name: after[name] for name in after if name not in judging(after)})
    merged.read_dict(judging(before))
    merged.write(text)
    return text.getvalue().encode()


def _sections(content: bytes | None) -> _Document:
    parser = _parser()
    parser.read_string(decoded(content or b""))
    return {name: dict(parser[name]) for name in parser.sections()}


def _parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(default_section="\0")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    return parser


def _with_python_parts(base: bytes, candidate: bytes, tests: Collection[str] | None) -> bytes:
    """Doctests, tests that live beside the product's code, and Django's choice of runner."""
    sets_runner = _DJANGO_RUNNER.encode() in base + candidate
    if (tests is None and not sets_runner) or (before := parsed(base)) is None:
        return candidate
    with suppress(RecursionError, ValueError):
        if after := parsed(candidate):
            return ast.unparse(after).encode() if _restore(before, after, tests) else candidate
    return candidate + _REFUSAL


def _restore(before: ast.Module, after: ast.Module, tests: Collection[str] | None) -> bool:
    """Whether that changed anything."""
    as_written = ast.dump(after)
    if tests is not None:
        _restore_doctests(before, after)
        _restore_tests(before, after, tests)
    if _runner_choices(before) != _runner_choices(after):
        default = f"{_DJANGO_RUNNER} = 'django.test.runner.DiscoverRunner'"
        after.body += ast.parse("\n".join(_runner_choices(before)) or default).body
    return ast.dump(after) != as_written


def _restore_doctests(before: ast.Module, after: ast.Module) -> None:
    now = dict(_documented(after, ""))
    for name, node in _documented(before, ""):
        text = ast.get_docstring(node, clean=False) or ""
        if ">>>" in text and name in now:
            has_one = ast.get_docstring(now[name]) is not None
            now[name].body[:has_one] = node.body[:1]


def _documented(
    node: ast.Module | _Definition, name: str
) -> Iterator[tuple[str, ast.Module | _Definition]]:
    yield name, node
    for inner in node.body:
        if isinstance(inner, _Definition):
            yield from _documented(inner, f"{name}.{inner.name}")


def _restore_tests(before: ast.Module, after: ast.Module, titles: Collection[str]) -> None:
    tests = {
        node.name: node
        for node in before.body
        if isinstance(node, _Definition)
        and any(each.name in titles for each in ast.walk(node) if isinstance(each, _Definition))
    }
    after.body = [
        tests.get(node.name, node) if isinstance(node, _Definition) else node for node in after.body
    ]


def _runner_choices(module: ast.Module) -> list[str]:
    return [
        ast.unparse(statement)
        for statement in module.body
        if not isinstance(statement, _Definition)
        and any(
            isinstance(each, ast.Name) and each.id == _DJANGO_RUNNER and type(each.ctx) is ast.Store
            for each in ast.walk(statement)
        )
    ]
