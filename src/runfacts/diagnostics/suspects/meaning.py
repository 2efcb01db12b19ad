"""What each definition of a Python file means, apart from layout, comments and documentation."""

import ast
from collections.abc import Collection, Iterator

from runfacts.capture.functions.syntax import parsed
from runfacts.diagnostics.suspects.outline import MODULE

_NESTED = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def meanings(text: str, names: Collection[str]) -> dict[str, list[str]] | None:
    """For these qualified names, a dump of each definition's own syntax. None if unparsable."""
    found: dict[str, list[str]] = {}
    if (tree := parsed(text.removeprefix("\ufeff"))) is None:
        return None
    try:
        for name, node in [(MODULE, tree), *_definitions(tree, "")]:
            if name in names:
                found.setdefault(name, []).append(_dump(node, top=True))
    except (ValueError, RecursionError):
        return None
    return found


def _definitions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    for part in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, part, ()):
            inner = prefix
            if isinstance(child, _NESTED):
                yield prefix + child.name, child
                inner += child.name + ("." if isinstance(child, ast.ClassDef) else ".<locals>.")
            yield from _definitions(child, inner)


def _dump(node: object, *, top: bool = False) -> str:
    if isinstance(node, list):
        return "".join(map(_dump, node))
    if not isinstance(node, ast.AST):
        return repr(node)
    inert = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if inert or (isinstance(node, _NESTED) and not top):
        return ""
    if isinstance(node, ast.expr):
        return ast.dump(node)
    return f"{type(node).__name__}({','.join(_dump(value) for _, value in ast.iter_fields(node))})"
