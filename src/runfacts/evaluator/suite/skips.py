"""Finds skips that the product's code caused, where no earlier run says what to expect."""

import posixpath
import re
from collections.abc import Container
from functools import cache

from runfacts.diagnostics.paths import is_test
from runfacts.evaluator.suite.results import Result, Results
from runfacts.experiments.tree import Tree

_SKIPS = re.compile(rb"skip|xfail|expectedFailure|todo", re.IGNORECASE)
_IMPORTS = re.compile(rb"(?m)^[ \t]*(?:from|import) .*|require\(.*")


def unexplained_skips(results: Results, tree: Tree, known: Container[str] = ()) -> list[Result]:
    """Skips, of tests not `known`, for which no file of the tests in `tree` has a reason."""

    @cache
    def may_skip(file: str) -> bool:
        imports = b" ".join(_IMPORTS.findall(tree.read(file) or b"")).decode(errors="replace")
        names = {"conftest", *re.findall(r"[\w-]+", imports)}
        support = (path for path in tree.own if _module(path) in names and is_test(path))
        return any(_SKIPS.search(tree.read(path) or b"") for path in (file, *support))

    return [
        test
        for test in results.by_name.values()
        if test.outcome == "skipped" and test.name not in known
        if test.file and not may_skip(test.file)
    ]


def _module(path: str) -> str:
    return posixpath.basename(path.removesuffix("/__init__.py")).partition(".")[0]
