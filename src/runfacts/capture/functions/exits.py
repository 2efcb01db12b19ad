"""Makes each way out of a function tell its sampler, with no line run that would not have been."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from typing import Any

from runfacts.capture.functions.syntax import place_of

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def mark_exits(body: list[ast.stmt], sampler: str) -> None:
    """`return x` becomes `return sampler.leave(x) if sampler.open else x`. Not in a generator."""
    nodes = list(_own_nodes(body))
    if not any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in nodes):
        for node in nodes:
            if isinstance(node, ast.Return):
                node.value = _leaving(node.value, sampler, node)
        _mark_end(body, sampler)


def _mark_end(body: list[ast.stmt], sampler: str) -> None:
    """In each last branch, since a statement after them all would have the line of one."""
    last: Any = body[-1]
    kind = type(last).__name__
    if isinstance(last, (ast.If, *_LOOPS)):
        if isinstance(last, ast.If):
            _mark_end(last.body, sampler)
        else:
            _mark_breaks(last.body, sampler)
        if last.orelse:
            _mark_end(last.orelse, sampler)
        else:
            last.orelse.append(_left(sampler, last))
    elif kind in ("Try", "TryStar"):
        for branch in (last.orelse or last.body, *(each.body for each in last.handlers)):
            _mark_end(branch, sampler)
    elif kind == "Match":
        for case in last.cases:
            _mark_end(case.body, sampler)
        _mark_no_match(last.cases, sampler)
    elif kind in ("With", "AsyncWith") and sys.version_info < (3, 10):
        _mark_end(last.body, sampler)  # Later versions go back to its first line to leave it.
    elif not isinstance(last, (ast.Return, ast.Raise)):
        body.append(_left(sampler, last))


def _mark_no_match(cases: list[Any], sampler: str) -> None:
    final = cases[-1].pattern
    if cases[-1].guard or type(final).__name__ != "MatchAs" or final.pattern:
        anything = ast.MatchAs(None, None, **place_of(final))
        cases.append(ast.match_case(anything, None, [_left(sampler, final)]))


def _mark_breaks(body: list[Any], sampler: str) -> None:
    for offset, node in reversed(list(enumerate(body))):
        if isinstance(node, ast.Break):
            body.insert(offset, _left(sampler, node))
        elif not isinstance(node, _SCOPES):
            own = () if isinstance(node, _LOOPS) else ("body", "handlers", "finalbody", "cases")
            for field in ("orelse", *own):
                _mark_breaks(getattr(node, field, []), sampler)


def _left(sampler: str, at: ast.stmt) -> ast.stmt:
    return ast.Expr(_leaving(None, sampler, at), **place_of(at))


def _leaving(value: ast.expr | None, sampler: str, at: ast.stmt) -> ast.expr:
    place = place_of(at)
    value = value or ast.Constant(None, **place)
    leave, is_open = (
        ast.Attribute(ast.Constant(sampler, **place), name, ast.Load(), **place)
        for name in ("leave", "open")
    )
    return ast.IfExp(is_open, ast.Call(leave, [value], [], **place), value, **place)


def _own_nodes(body: list[ast.stmt]) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = list(body)
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _SCOPES):
            waiting += ast.iter_child_nodes(node)
