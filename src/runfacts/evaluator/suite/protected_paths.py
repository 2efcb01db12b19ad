"""Decides which files judge the candidate, and so come whole from the protected side."""

import posixpath
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from runfacts.evaluator.settings import GateSettings
from runfacts.evaluator.suite.commands import PYTEST_FILES
from runfacts.experiments.tree import Link, Tree

CODE = re.compile(r"\.(py[co]?|so|pth|[cm]?[jt]sx?|node)$")
_TEST_FILE = re.compile(
    r"""(test_.*|tests)\.py | (test|test-.*|.*[._-](test|spec))\.[cm]?[jt]sx? | .*\.(snap|snapshot)
      | .*_(test|spec)\.(go|rb|exs?) | .*(Tests?|IT)\.(java|kt|scala|php|cs)""",
    re.VERBOSE,
)
# A product's module may be called this too, so its content decides.
_MAYBE_TEST_FILE = re.compile(r"(test.*|.*_tests?)\.py")
_HOLDS_TESTS = re.compile(rb"(?m)^[ \t]*(async )?def test|^class \w+\(.*TestCase")
_USES_A_RUNNER = re.compile(rb"(?m)^(import|from) pytest\b|\(.*TestCase\):|['\"]node:test['\"]")
_TEST_FOLDER = re.compile(r"tests|__(tests|snapshots|fixtures|mocks)__|test[-_]?data|\w+_tests")
_MAYBE_TEST_FOLDER = re.compile(r"test|testing|specs?|e2e|cypress")
_SUPPORT_FOLDER = re.compile(r"support|mocks|fakes|stubs|test(ing|[-_]?(support|utils|helpers))")
_RUNNER_FILES = frozenset(
    {*PYTEST_FILES, "conftest.py", "tox.ini", "tox.toml", "noxfile.py", ".coveragerc", "manage.py"}
    | {"runfacts.toml", ".npmrc", ".yarnrc", ".yarnrc.yml", ".taprc", "node.config.json"}
)
_RUNNER_FILE = re.compile(
    r"(jest|vitest|playwright|ava|cypress)\.(config|setup|workspace)\..*|\.(mocha|c8|nyc)rc.*"
    r"|phpunit\.xml.*|.*\.pth"
)
_RUNNER_MODULES = sys.stdlib_module_names | {
    "sitecustomize", "usercustomize", "pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging",
    "pygments", "exceptiongroup", "tomli", "xdist", "execnet", "coverage", "hypothesis", "anyio",
    "mock", "django", "asgiref", "nose2", "tox", "nox", "runfacts",
}  # fmt: skip
_MODULE = re.compile(r"(\w+)(/__init__)?\.(pyc?|([\w-]+\.)?so)")
_PLUGINS = re.compile(rb"(?:pytest_plugins\s*=\s*[\[(]([^\])]*)|pytest_plugins\s*=(.*)|"
                      rb"TEST_RUNNER\s*=(.*)|(?<![\w-])-p[ =\"',]*([\w.]+))")  # fmt: skip


class ProtectedPaths:
    """Only the base is asked what a folder is for, so a candidate cannot talk a file out of it."""

    def __init__(
        self, base: Tree, candidate: Tree, words: Sequence[str], directory: str, rules: GateSettings
    ) -> None:
        """`words` are those of the commands that run the tests, from `directory`."""
        self._base = base
        self._candidate = candidate
        self._words = words
        self._directory = directory
        self._added = GitIgnoreSpec.from_lines(rules.protect)
        self._exempt = GitIgnoreSpec.from_lines(rules.unprotect)

    def is_exempt(self, path: str) -> bool:
        return self._exempt.match_file(path)

    def covers(self, path: str, with_tests: Collection[str]) -> bool:
        """`with_tests` are the files in which the base's run found tests."""
        if self.is_test(path) or self.loads_into_runner(path) or self._added.match_file(path):
            return True
        if path in with_tests:
            # A module with doctests or a few tests of its own is the product too.
            return not path.endswith((".py", ".rs"))
        return path in self._named or path in self._linked or self._supports_tests(path)

    def is_test(self, path: str) -> bool:
        folders = map(str, PurePosixPath(path).parents[:-1])
        return self.is_test_file(path) or any(map(self._is_test_folder, folders))

    def loads_into_runner(self, path: str) -> bool:
        place = PurePosixPath(path)
        if "node_modules" in place.parts:
            return path in self._candidate.own or path in self._base.own
        if place.name in _RUNNER_FILES or _RUNNER_FILE.fullmatch(place.name):
            return True
        if place.name == "entry_points.txt" and place.parent.suffix.endswith("-info"):
            return not self._is_a_plugin
        return any(self._shadows(path.removeprefix(root)) for root in self._import_roots)

    def _shadows(self, path: str) -> bool:
        """Whether it would be imported in place of a part of the runner."""
        found = _MODULE.fullmatch(path)
        name = found[1] if found else ""
        if name in ("sitecustomize", "usercustomize"):
            return True
        is_taken = name in _RUNNER_MODULES or name.startswith("pytest_")
        usual = (f"{name}.py", f"{name}/__init__.py")
        own = self._base.own
        return is_taken and not any(r + each in own for r in self._import_roots for each in usual)

    def is_test_file(self, path: str) -> bool:
        name = posixpath.basename(path)
        if _MAYBE_TEST_FILE.fullmatch(name) and not _TEST_FILE.fullmatch(name):
            return bool(
                _HOLDS_TESTS.search(self._base.read(path) or self._candidate.read(path) or b"")
            )
        return bool(_TEST_FILE.fullmatch(name))

    def _is_test_folder(self, folder: str) -> bool:
        name = posixpath.basename(folder)
        if folder == "test" or _TEST_FOLDER.fullmatch(name):
            return True
        return bool(_MAYBE_TEST_FOLDER.fullmatch(name)) and folder in self._folders_with_tests

    def _supports_tests(self, path: str) -> bool:
        """Data that tests name, and code that tests use and the product does not."""
        place = PurePosixPath(path)
        if "fixtures" in place.parts[:-1] and not CODE.search(path):
            return _names(self._test_code, place.stem) or _names(self._test_code, place.name)
        folder = place.parts[0] if len(place.parts) > 1 else ""
        if _SUPPORT_FOLDER.fullmatch(folder):
            return self._only_tests_name(folder, f"{folder}/")
        uses_runner = CODE.search(path) and _USES_A_RUNNER.search(self._base.read(path) or b"")
        return (
            bool(uses_runner) and not self._is_a_plugin and self._only_tests_name(place.stem, path)
        )

    def _only_tests_name(self, name: str, itself: str) -> bool:
        others = [text for path, text in self._product_code.items() if not path.startswith(itself)]
        return bool(others) and _names(self._test_code, name) and not _names(others, name)

    @cached_property
    def _code(self) -> dict[str, bytes]:
        return {path: self._base.read(path) or b"" for path in self._base.own if CODE.search(path)}

    @cached_property
    def _product_code(self) -> dict[str, bytes]:
        code = self._code.items()
        return {p: text for p, text in code if not (self.is_test(p) or p.endswith("conftest.py"))}

    @cached_property
    def _test_code(self) -> list[bytes]:
        return [text for path, text in self._code.items() if path not in self._product_code]

    @cached_property
    def _folders_with_tests(self) -> set[str]:
        files = filter(self.is_test_file, self._base.own)
        return {str(folder) for path in files for folder in PurePosixPath(path).parents}

    @cached_property
    def _import_roots(self) -> set[str]:
        return {"", "src/", "lib/", f"{self._directory}/".removeprefix("./")}

    @cached_property
    def _is_a_plugin(self) -> bool:
        files = ("pyproject.toml", "setup.cfg", "setup.py")
        return any(b"pytest11" in (self._base.read(each) or b"") for each in files)

    @cached_property
    def _named(self) -> set[str]:
        """Scripts and settings that the command names, plugins, and Django's runner."""
        words = [word.rpartition("=")[2] for word in self._words if not word.startswith("--cov=")]
        if "make" in words:
            words += ["Makefile", "makefile", "GNUmakefile"]
        inside = (word.removeprefix(f"{self._base.root}/") for word in words)
        named = {posixpath.normpath(posixpath.join(self._directory, word)) for word in inside}
        return named | set(() if self._is_a_plugin else self._plugin_files())

    def _plugin_files(self) -> Iterator[str]:
        wanted = (*_RUNNER_FILES, "pyproject.toml", "setup.cfg")
        paths = (p for p in self._base.own if posixpath.basename(p) in wanted or "settings" in p)
        texts = [" ".join(self._words).encode(errors="replace"), *map(self._base.read, paths)]
        lists = b" ".join(b" ".join(found) for t in texts for found in _PLUGINS.findall(t or b""))
        for dotted in re.findall(r"[\w.]+", lists.decode(errors="replace")):
            module, _, last = dotted.rpartition(".")
            file = (module if last[:1].isupper() else dotted).replace(".", "/")
            for root in self._import_roots:
                yield from (f"{root}{file}.py", f"{root}{file}/__init__.py")

    @cached_property
    def _linked(self) -> set[str]:
        """What protected links lead to."""
        targets = [
            posixpath.normpath(posixpath.join(posixpath.dirname(path), node.target))
            for path, node in self._base.own.items()
            if isinstance(node, Link) and (self.is_test(path) or self.loads_into_runner(path))
        ]
        # A link from the tests to a package only puts the product on their path.
        folders = tuple(f"{t}/" for t in targets if f"{t}/__init__.py" not in self._base.own)
        return {*targets, *(path for path in self._base.own if path.startswith(folders))}


def _names(texts: Iterable[bytes], name: str) -> bool:
    """Whether any of them imports this name, or has it in a quoted path."""
    word = re.escape(name.encode(errors="replace"))
    named = re.compile(rb"(?m)^\s*(from|import) .*\b%b\b|[\"'/]%b[\"'/.]" % (word, word))
    return any(named.search(text) for text in texts if word.replace(b"\\", b"") in text)
