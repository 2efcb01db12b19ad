import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runfacts.evaluator.settings import GateSettings
from runfacts.evaluator.suite.protected_paths import ProtectedPaths
from runfacts.evaluator.suite.protection import Protection, without_stowaways
from runfacts.evaluator.suite.results import Result
from runfacts.evaluator.suite.shared_files import restored
from runfacts.experiments.tree import File, Link, Tree

ROOT = Path("/nowhere/project")
BASE = {
    ".gitignore": "_version.py\nconftest.py\n",
    "pyproject.toml": "[project]\nname = 'shop'\n[tool.pytest.ini_options]\naddopts = '-p extra'\n",
    "setup.cfg": "[metadata]\nname = shop\n[tool:pytest]\ntestpaths = tests\n",
    "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
    "extra.py": "",
    "run_all.sh": "pytest",
    "shop/__init__.py": "from shop import prices",
    "shop/prices.py": 'def total():\n    """\n    >>> total()\n    5\n    """\n    return 4\n',
    "shop/settings.py": "DEBUG = True\n",
    "shop/spec/routes.py": "",
    "shop/ab_test.py": "def bucket(): ...",
    "shop/fixtures/members.json": "[]",
    "shop/fixtures/countries.json": "[]",
    "shop/tests.py": "from shop.cases import Case\nfixtures = ['members']",
    "shop/cases.py": "class Case(django.test.TestCase): ...",
    "tests/data/order.csv": "1",
    "tests/expected.txt": Link("../golden.txt"),
    "golden.txt": "5",
    "web/cart.js": "",
    "web/cart.test.js": "require('../support/world')",
    "support/world.js": "",
    "checks/tour.txt": ">>> 1\n1",
}
INVENTORY = [
    Result("shop/prices.py::shop.prices.total", "failed", file="shop/prices.py"),
    Result("checks/tour.txt::tour.txt", "passed", file="checks/tour.txt"),
]


def tree(own, ignored=None):
    def nodes(files):
        return {
            p: File(c.encode()) if isinstance(c, str) else c
            for p, c in files.items()
            if c is not None
        }

    return Tree(ROOT, nodes(own), nodes(ignored or {}))


def paths_for(candidate, **rules):
    return ProtectedPaths(tree(BASE), candidate, ["sh", "run_all.sh"], ".", GateSettings(**rules))


def combined(edits, **rules):
    candidate = tree(BASE | edits)
    return Protection(paths_for(candidate, **rules), INVENTORY).combined(candidate, tree(BASE))


@pytest.mark.parametrize(
    "path",
    [
        *("shop/tests.py", "shop/cases.py", "shop/fixtures/members.json", "tests/data/order.csv"),
        *("web/cart.test.js", "support/world.js", "checks/tour.txt", "golden.txt", "extra.py"),
        *("run_all.sh", "conftest.py", "shop/conftest.py", "pytest.ini", "tox.ini", "manage.py"),
        *("sitecustomize.py", "src/sitecustomize/__init__.py", "early.pth", "runfacts.toml"),
        *("pytest.py", "_pytest/__init__.py", "unittest.pyc", "src/pluggy.py", "jest.config.js"),
        *("x-1.dist-info/entry_points.txt", "node_modules/jest/index.js", "tests/new_helper.py"),
    ],
)
def test_what_judges_the_candidate_comes_from_the_base(path):
    for content in ("changed", None):
        assert combined({path: content}).changed_since(tree(BASE)) == []


@pytest.mark.parametrize(
    "path",
    ["shop/spec/routes.py", "shop/ab_test.py", "shop/fixtures/countries.json", "shop/types.py"],
)
def test_the_product_comes_from_the_candidate_whatever_it_is_called(path):
    assert combined({path: "changed = 1"}).read(path) == b"changed = 1"


def test_the_protected_settings_can_move_the_line_either_way():
    edits = {"shop/settings.py": "x = 1", "tests/data/order.csv": "2"}
    found = combined(edits, protect=["settings.py"], unprotect=["tests/data/"])
    assert found.changed_since(tree(BASE)) == ["tests/data/order.csv"]


def test_a_shared_file_keeps_the_candidates_other_parts():
    found = combined(
        {
            "pyproject.toml": "[project]\nname = 'new'\n[tool.pytest]\naddopts = ['-k', 'x']\n",
            "setup.cfg": "[metadata]\nname = new\n[tool:pytest]\ntestpaths = none\n",
            "package.json": '{"type": "commonjs", "scripts": {"test": "true"}, "jest": {}}',
        }
    )
    assert tomllib.loads(found.read("pyproject.toml").decode()) == {
        "project": {"name": "new"},
        "tool": {"pytest": {"ini_options": {"addopts": "-p extra"}}},
    }
    assert (
        found.read("setup.cfg").split()
        == b"[metadata] name = new [tool:pytest] testpaths = tests".split()
    )
    scripts = {"test": "node --test"}
    assert json.loads(found.read("package.json")) == {"type": "commonjs", "scripts": scripts}


def test_settings_behind_a_link_are_restored_too():
    edits = {"pyproject.toml": Link("other.toml"), "other.toml": "[tool.pytest]\nx = 1\n"}
    assert b"-p extra" in combined(edits).read("pyproject.toml")


def test_a_doctest_is_the_bases_and_its_function_is_the_candidates():
    edited = BASE["shop/prices.py"].replace("    5", "    6").replace("return 4", "return 6")
    names = {}
    exec(combined({"shop/prices.py": edited}).read("shop/prices.py"), names)
    assert (names["total"](), names["total"].__doc__.split()) == (6, [">>>", "total()", "5"])


@pytest.mark.parametrize(
    ("addition", "error"),
    [("many = 1" + " + 1" * 900, ImportError), ("def broken(:", SyntaxError)],
    ids=["too deep to take apart", "broken"],
)
def test_a_doctest_that_cannot_be_restored_is_not_left_to_the_candidate(addition, error):
    edited = BASE["shop/prices.py"].replace("    5", "    4") + addition
    with pytest.raises(error):
        exec(combined({"shop/prices.py": edited}).read("shop/prices.py"), {})


def test_the_candidate_cannot_choose_djangos_runner():
    names = {}
    edits = {"shop/settings.py": "DEBUG = False\nTEST_RUNNER = 'shop.Lenient'\n"}
    exec(combined(edits).read("shop/settings.py"), names)
    assert (names["DEBUG"], names["TEST_RUNNER"]) == (False, "django.test.runner.DiscoverRunner")


def test_code_that_no_commit_would_hold_is_left_out():
    ignored = {"conftest.py": "", "shop/patch.py": "", "shop/_version.py": "", "notes.db": ""}
    candidate = tree(BASE | {"shop/away.py": Link("/elsewhere/away.py")}, ignored)
    kept, left_out = without_stowaways(candidate, tree(BASE), paths_for(candidate))
    assert left_out == ["conftest.py", "shop/away.py", "shop/patch.py"]
    assert sorted(kept.ignored) == ["notes.db", "shop/_version.py"]


@given(
    st.sampled_from(["pyproject.toml", "setup.cfg", "package.json"]),
    st.binary() | st.text().map(str.encode),
)
def test_no_content_of_a_shared_file_loses_the_bases_judging_parts(path, content):
    mark = {"pyproject.toml": b"-p extra", "setup.cfg": b"testpaths", "package.json": b"--test"}
    assert mark[path] in restored(path, BASE[path].encode(), content, None)
