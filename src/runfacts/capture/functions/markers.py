"""Before Python 3.12: compiles a marker into each function and branch of the project's modules.

A marker is a test and a store, on the line of the statement after it. Tracebacks, docstrings,
`inspect` and coverage therefore see what they would without it.
"""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, ModuleType
from typing import Any

from runfacts.capture import steps, telemetry
from runfacts.capture.functions import calls, hits
from runfacts.capture.functions.cache import FORMAT, cached
from runfacts.capture.guard import guarded
from runfacts.capture.imports import as_import_machinery, when_imported
from runfacts.capture.layout import read_bytes
from runfacts.capture.project import project_path

# Compiled code holds these strings, and each is swapped for its table once the code is loaded.
_TABLES = {
    "@runfacts_function": hits.function,
    "@runfacts_block": hits.block,
    "@runfacts_handler": hits.handler,
}
# These compile a function from its bytecode, and cannot compile a marker.
_BYTECODE_COMPILERS = (b"numba", b"torch.compile")

# A module that is loaded twice shares its latches, as it does its labels.
_latches: dict[str, hits.Latch] = {}


def start() -> None:
    get_code = SourceFileLoader.get_code

    @as_import_machinery
    def get_marked_code(self: SourceFileLoader, name: str) -> CodeType | None:
        # Python's own route comes first, for its errors, its warnings and its bytecode file.
        code = get_code(self, name)
        # A subclass may compile the source in a way of its own.
        plain = type(self).source_to_code is SourceFileLoader.source_to_code
        return (plain and _marked_code(self.path)) or code

    SourceFileLoader.get_code = get_marked_code  # type: ignore[method-assign, assignment]
    steps.on_step_start(lambda step: _mark_script())
    telemetry.request_listeners.append(guarded(lambda span: _mark_script()))
    when_imported("_pytest.assertion.rewrite", _mark_test_modules)


@guarded
def _marked_code(filename: str, *, keep: bool = True) -> CodeType | None:
    path = project_path(filename)
    source = read_bytes(filename) if path else b""
    if not (path and source) or _compiles_bytecode(source):
        return None
    inputs = f"{filename}\0{path}\0{sys.flags.optimize}\0".encode(errors="replace") + source
    make = functools.partial(_compile, source, filename, path)
    code = cached(filename, "marked", inputs, make) if keep else make()
    return _bound(code) if code else None


def _compiles_bytecode(source: bytes) -> bool:
    return any(name in source for name in _BYTECODE_COMPILERS)


def _compile(source: bytes, filename: str, path: str) -> CodeType | None:
    import ast

    from runfacts.capture.functions import marking, syntax

    try:
        with syntax.silence():
            tree = ast.parse(source, filename)
            marking.mark(tree, path, as_constants=True)
            return compile(tree, filename, "exec", dont_inherit=True)
    except SyntaxError:
        return None  # The markers took it past the compiler's limit on nested blocks.


def _bound(code: CodeType) -> CodeType:
    return code.replace(co_consts=tuple(map(_bound_constant, code.co_consts)))


def _bound_constant(value: object) -> object:
    if type(value) is CodeType:
        return _bound(value)
    if type(value) is not str:
        return value
    if value.startswith("@runfacts_latch "):
        return _latches.setdefault(value, hits.Latch())
    if value.startswith("@runfacts_sampler "):
        return _latches.setdefault(value, calls.Sampler(value.partition(" ")[2]))
    return _TABLES.get(value, value)


def _mark_script() -> None:
    """The interpreter compiles a script itself, so its functions are swapped for marked ones."""
    names = vars(sys.modules["__main__"])
    if names.get("__spec__") is None and isinstance(names.get("__file__"), str):
        _mark_script_functions(names["__file__"], len(names))


@functools.cache
def _mark_script_functions(filename: str, names_defined: int) -> None:
    """Runs again whenever the script has defined more."""
    module = _marked_code(filename, keep=False)  # Python leaves no bytecode beside a script.
    if module is None:
        return
    marked = {(code.co_name, code.co_firstlineno): code for code in _nested(module)}
    for function in gc.get_referrers(vars(sys.modules["__main__"])):
        if type(function) is FunctionType and function.__code__.co_filename == filename:
            code = function.__code__
            twin = marked.get((code.co_name, code.co_firstlineno))
            if twin and code.co_name != "<lambda>" and twin.co_freevars == code.co_freevars:
                function.__code__ = twin


def _nested(code: CodeType) -> Iterator[CodeType]:
    for value in code.co_consts:
        if type(value) is CodeType:
            yield value
            yield from _nested(value)


def _mark_test_modules(rewrite: ModuleType) -> None:
    """pytest compiles and caches these itself, so their markers reach the tables by name."""
    rewrite_asserts = rewrite.rewrite_asserts

    @functools.wraps(rewrite_asserts)
    def rewrite_and_mark(tree: Any, source: bytes, *arguments: Any, **keywords: Any) -> None:
        from runfacts.capture.functions import marking

        filename = keywords.get("module_path", arguments[0] if arguments else None)
        path = project_path(str(filename)) if filename else None
        if path and not _compiles_bytecode(source):
            guarded(marking.mark)(tree, path, as_constants=False)
        rewrite_asserts(tree, source, *arguments, **keywords)

    vars(rewrite).update(rewrite_asserts=rewrite_and_mark, PYC_TAIL=f".{FORMAT}{rewrite.PYC_TAIL}")
