"""Finds an earlier test that changed shared state which the failing step's code uses."""

import re
from collections.abc import Collection, Container, Iterator

from runfacts.bundles.records import Frame
from runfacts.bundles.rows import Step
from runfacts.diagnostics.contrast.contrast import Contrast
from runfacts.diagnostics.findings import Theory
from runfacts.diagnostics.paths import is_test
from runfacts.diagnostics.suspects.circumstances import Circumstance, Standing
from runfacts.diagnostics.suspects.codebase import Codebase
from runfacts.diagnostics.suspects.outline import Definition

_MOST_FILES = 20
_MOST_FOLLOWED = 5
_MUTATION = re.compile(
    r"""^[ \t]+(?:(?P<removal>del(?:ete)?\ ))?(?!self\b|this\b|cls\b)
        (?P<target>(?P<root>[A-Za-z_]\w*)(?:\.\w+|\[[^\]\n]*\])*)
        (?(removal)|(?:\ ?(?:[-+*|]|\?\?|\|\|)?=(?!=)
          |\.(?P<method>append|extend|insert|add|update|pop|remove|discard|clear|setdefault|sort
               |reverse|push|shift|unshift|splice|set|delete
               |activate|setlocale|setLevel|disable|register|unregister)\((?P<key>["']\w+["'])?))
    """,
    re.VERBOSE | re.MULTILINE,
)
# Calls that are given the holder of the state, and then the name of what they replace.
_REPLACEMENT = re.compile(
    r"""(?<![\w.])(?:setattr|Object\.assign)\((?P<target>(?P<root>\w+)[^)\n]*)
      | \bpatch(?:\.\w+)?\((?P<patched>[^)\n]{0,300}+).{0,300}\)\.start\(\)
    """,
    re.VERBOSE,
)
_UNDOING = re.compile(
    r"\bfinally\b|addCleanup|addfinalizer|monkeypatch|\.after\(|\.stop(all)?\b|\byield\b"
    r"|(@|with ).{0,300}\bpatch\b|\bmocker\.|\bt\.mock\.|[rR]estore|deactivate"
)
_PROCESS_WIDE = re.compile(
    r"""\w\(\)\.(\w+)[ ]=[ ]
      | \b(chdir|umask|seed|tzset|set(?:context|locale|recursionlimit|default\w+)|simplefilter)\(
    """,
    re.VERBOSE,
)
_PASSED = re.compile(r"""[(\[,]\s*["']?(?:\w+\.)*(\w+)["']?\s*(?=[)\],])""")
_CONTAINERS = {"environ", "env"}


def polluters(
    codebase: Codebase,
    contrast: Contrast,
    ran: Collection[Definition],
    changed: Collection[Definition],
) -> Iterator[Circumstance]:
    """Of the tests that passed before the failing one in its process, the latest first."""
    used = {name for definition in ran for name in definition.names} - _CONTAINERS
    drifted = {drift.name for drift in contrast.drift}
    tests = _earlier_tests(codebase, contrast.now.step, used, {each.file for each in changed})
    edited = [test for test in tests if test in changed][:_MOST_FOLLOWED]
    vanished = _vanished(contrast)
    for test, step in tests.items():
        if _UNDOING.search(test.text):
            continue
        if test in edited and (name := _handed_over(test, vanished)):
            reason = f"ran earlier, and hands `{name}` to something, and that no longer runs"
            yield Circumstance(_theory(step, name), Standing.AHEAD, reason, _frame(test))
            continue
        for writer in [test, *(_called_by(codebase, step) if test in edited else ())]:
            if name := next(_left_changed(codebase, writer, used), None):
                # The product keeps state of its own accord, and as a rule does no harm by it.
                is_sure = name in drifted or (test in changed and is_test(writer.file))
                through = "" if writer is test else f" through {writer.name}"
                yield Circumstance(
                    _theory(step, name),
                    Standing.AHEAD if is_sure else Standing.LIKELY,
                    f"ran earlier, and changes `{name}`{through}, which the step's code uses",
                    _frame(test),
                )
                break
        else:
            if test in edited and (name := _may_have_left_changed(test, used)):
                reason = f"was edited, ran earlier, and changes `{name}`, which may outlive it"
                yield Circumstance(_theory(step, name), Standing.LIKELY, reason, _frame(test))


def _may_have_left_changed(test: Definition, used: set[str]) -> str | None:
    """What it has by a name of its own may come from a cache, and a library has settings too."""
    shared = (name for _, name, is_rebinding in _writes(test.text, used) if not is_rebinding)
    setting = _PROCESS_WIDE.search(test.text)
    return next(shared, None) or (setting[1] or setting[2] if setting else None)


def _frame(test: Definition) -> Frame:
    return Frame(file=test.file, line=test.line, function=test.name)


def _vanished(contrast: Contrast) -> list[str]:
    """The functions that the step ran when it passed, and no longer runs."""
    still = set(contrast.now.functions)
    before = contrast.before.functions if contrast.before and still else []
    return [name.rpartition(".")[2] for file, name in before if (file, name) not in still]


def _handed_over(test: Definition, functions: list[str]) -> str | None:
    """One that the test does not call but passes on, as to disconnect or to override it."""
    passed = set(_PASSED.findall(test.text.partition("\n")[2]))
    return next((name for name in functions if name in passed), None)


def _earlier_tests(
    codebase: Codebase, victim: Step, used: set[str], edited_files: Container[str]
) -> dict[Definition, Step]:
    """Only in files that were edited, or that hold a write to something that is used."""
    earlier = [
        step
        for step in reversed(codebase.case.steps.values())
        if step.type == "test" and step.outcome == "passed" and step.file and step.line
        if step.process_id == victim.process_id
        and (step.start_unix_nano or 0) < (victim.start_unix_nano or 0)
    ]
    files = list(dict.fromkeys(step.file or "" for step in earlier))
    texts = {file: _text(codebase, file) for file in files[:_MOST_FILES]}
    risky = {file for file, text in texts.items() if any(_writes(text, used))}
    return {
        codebase.outline(step.file).at(step.line): step
        for step in earlier
        if step.file and (step.file in risky or step.file in edited_files)
    }


def _called_by(codebase: Codebase, step: Step) -> Iterator[Definition]:
    """Its fixtures and the product's functions, less those that clean up after themselves."""
    for order in codebase.coverage.call_order([step.step]):
        for file, line, function in order:
            definition = codebase.outline(file, essential=False).at(line, function)
            if definition.kind == "function" and not _UNDOING.search(definition.text):
                yield definition


def _left_changed(codebase: Codebase, writer: Definition, used: set[str]) -> Iterator[str]:
    """What it writes that outlives it: whatever it reaches through a name that is not its own."""
    own, module = writer.text, codebase.outline(writer.file).definitions[0]
    for root, name, is_rebinding in _writes(own, used):
        is_global = re.search(rf"\bglobal\b.*\b{root}\b", own)
        binding = rf"(?m)^\s*(?:const|let|var)\b[^=\n]*\b{root}\b|\b(?:def|for|as)\b.*\b{root}\b"
        is_local = re.search(binding, own) or (
            writer.file.endswith(".py") and re.search(rf"(?m)^\s*{root} = ", own)
        )
        imports = re.search(rf"\bimport\b.*\b{root}\b|\b{root}\b.*= require\(", own)
        is_outer = root in ("", "process") or root in module.names or imports
        # Giving a new value to a name in a test's own file changes nothing for the product.
        reaches = not (is_rebinding and is_test(writer.file))
        if reaches and (is_global or (is_outer and (imports or not is_local))):
            yield name


def _writes(code: str, used: set[str]) -> Iterator[tuple[str, str, bool]]:
    """The first name of each, the name that the product knows it by, and if it only rebinds."""
    for match in (*_MUTATION.finditer(code), *_REPLACEMENT.finditer(code)):
        parts = match.groupdict("")
        root, target = parts["root"], parts["target"] + parts.get("key", "")
        path = target or parts["patched"]
        names = [name for name in re.findall(r"\w+", path) if name in used]
        if shared := [name for name in names if name != root] or ([] if "." in path else names):
            yield root, shared[-1], root == target and not parts.get("method")


def _text(codebase: Codebase, file: str) -> str:
    return (codebase.sources and codebase.sources.text(file)) or ""


def _theory(step: Step, name: str) -> Theory:
    return Theory(
        "environment",
        f"The test {step.name} leaves `{name}` changed.",
        "The step passes alone, and fails after only that test.",
        "reorder",
        step.name,
        f"test:{step.name}",
    )
