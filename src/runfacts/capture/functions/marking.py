"""Inserts the markers into a syntax tree."""

from __future__ import annotations

import ast
from typing import Any

from runfacts.capture.functions import exits, hits, syntax

_PREFIX = "@runfacts_"
_KINDS = ("function", "block", "handler")


def mark(tree: ast.Module, path: str, *, as_constants: bool) -> None:
    """Each table is the string `@runfacts_KIND`, or else a global of that name."""
    found = list(syntax.sites(tree))
    # From the end of each body, so that the offsets still to come stay true.
    for site in sorted(found, key=lambda site: -site.offset):
        site.body.insert(site.offset, _marker(site, path, as_constants))
    if as_constants:
        for site in (site for site in found if site.kind == "function"):
            exits.mark_exits(site.body, f"{_PREFIX}sampler {_label(site, path)}")
    elif found:
        _import_tables(tree)


def _marker(site: syntax.Site, path: str, as_constants: bool) -> ast.stmt:
    place = syntax.place_of(site.body[site.offset])
    name = _PREFIX + site.kind
    table = ast.Constant(name, **place) if as_constants else ast.Name(name, ast.Load(), **place)
    label = _label(site, path)
    target = ast.Subscript(table, ast.Constant(label, **place), ast.Store(), **place)
    if as_constants and site.kind != "handler":
        # if latch.due: latch.due = False; table[label] = latch
        # A function's latch is its sampler, which is entered and then closes itself.
        is_function = site.kind == "function"
        latch = ast.Constant(f"{_PREFIX}{'sampler' if is_function else 'latch'} {label}", **place)
        due = ast.Attribute(latch, "due", ast.Store(), **place)
        enter = ast.Call(ast.Attribute(latch, "enter", ast.Load(), **place), [], [], **place)
        closing = (
            _at_any_depth(ast.Expr(enter, **place), place)
            if is_function
            else ast.Assign([due], ast.Constant(False, **place), **place)
        )
        body = [closing, ast.Assign([target], latch, **place)]
        return ast.If(ast.Attribute(latch, "due", ast.Load(), **place), body, [], **place)
    store = ast.Assign([target], ast.Constant(None, **place), **place)
    return _at_any_depth(store, place) if site.kind == "handler" else store


def _label(site: syntax.Site, path: str) -> str:
    return f"{path}:{site.line}:{site.name}" if site.name else f"{path}:{site.line}"


def _at_any_depth(call: ast.stmt, place: dict[str, Any]) -> ast.stmt:
    """The program may be running at the very end of the stack."""
    overflow = ast.Name("RecursionError", ast.Load(), **place)
    ignore = ast.ExceptHandler(overflow, None, [ast.Pass(**place)], **place)
    return ast.Try([call], [ignore], [], [], **place)


def _import_tables(tree: ast.Module) -> None:
    offset = next(
        offset
        for offset, statement in enumerate(tree.body)
        if getattr(statement, "module", None) != "__future__"
        and not (offset == 0 and ast.get_docstring(tree, clean=False) is not None)
    )
    place = syntax.place_of(tree.body[offset])
    names = [ast.alias(kind, _PREFIX + kind) for kind in _KINDS]
    statement = ast.ImportFrom(hits.__name__, names, 0, **place)
    tree.body.insert(offset, ast.fix_missing_locations(statement))
