"""Finds the functions, branches and exception handlers in a module's syntax tree."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_BRANCHING = {"If", "For", "AsyncFor", "While", "ExceptHandler", "match_case"}


class Site(NamedTuple):
    """`body[offset]` is the first statement to run in a function, a branch or a handler."""

    kind: str
    body: list[ast.stmt]
    offset: int
    line: int
    name: str = ""


def parsed(source: str | bytes) -> ast.Module | None:
    """None if this Python cannot parse it."""
    try:
        with silence():
            return ast.parse(source)
    # A `MemoryError` is how the parser says that its own stack is full.
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def sites(node: Any, scope: str = "", in_function: bool = False) -> Iterator[Site]:
    """Branches count only inside functions, since the others ran once, at import."""
    if isinstance(node, _FUNCTIONS):
        if (offset := _first_to_run(node.body)) is not None:
            yield Site("function", node.body, offset, first_line(node), scope + node.name)
        scope, in_function = f"{scope}{node.name}.<locals>.", True
    elif isinstance(node, ast.ClassDef):
        scope = f"{scope}{node.name}."
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        children = getattr(node, field, ())
        if children and in_function and field not in ("handlers", "cases"):
            yield from _branches(node, field, children)
        for child in children:
            yield from sites(child, scope, in_function)


def first_line(statement: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return (decorators[0] if decorators else statement).lineno


def place_of(statement: ast.stmt) -> dict[str, Any]:
    """For a node that is added, so that it has the statement's line."""
    line = first_line(statement)
    return {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}


@contextmanager
def silence() -> Iterator[None]:
    """Python has already given a file's warnings, or found that it need not.

    `catch_warnings` would do, but it makes every warning that was shown once show again.
    """
    filters: Any = warnings.filters
    added = [("ignore", None, kind, None, 0) for kind in (SyntaxWarning, DeprecationWarning)]
    filters[:0] = added
    try:
        yield
    finally:
        filters[:] = [rule for rule in filters if not any(rule is ours for ours in added)]


def _branches(node: Any, field: str, body: list[ast.stmt]) -> Iterator[Site]:
    starts = []
    if field == "orelse" or (field == "body" and type(node).__name__ in _BRANCHING):
        header = getattr(node, "pattern", node)
        is_elif = isinstance(body[0], ast.If) and body[0].col_offset == header.col_offset
        if not is_elif and body[0].lineno != header.lineno:
            starts.append(0)
    # What follows an early exit is the other way out of that `if`.
    starts += [
        index + 1
        for index, statement in enumerate(body[:-1])
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], _EXITS)
    ]
    for start in starts:
        if (offset := _first_to_run(body, start)) is not None:
            line = first_line(body[offset])
            yield Site("block", body, offset, line)
            if start == 0 and isinstance(node, ast.ExceptHandler) and _swallows(body):
                yield Site("handler", body, offset, line)


def _swallows(handler: list[ast.stmt]) -> bool:
    return not isinstance(handler[-1], ast.Raise)


def _first_to_run(body: list[ast.stmt], start: int = 0) -> int | None:
    for offset in range(start, len(body)):
        statement = body[offset]
        declares = isinstance(statement, (ast.Global, ast.Nonlocal)) or (
            isinstance(statement, ast.AnnAssign) and statement.value is None
        )
        constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not (declares or constant):
            return offset
    return None
