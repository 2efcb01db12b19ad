"""Outlines one source file in a single pass over its syntax tree."""

import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from runfacts.provenance.names import table_id
from runfacts.provenance.syntax import contracts
from runfacts.provenance.syntax.contracts import Call, literal, text
from runfacts.provenance.syntax.outline import MODEL, MODULE, Function, Outline

_GRAMMARS = (
    (r"\.py$", "tree_sitter_python", "language"),
    (r"\.[cm]?jsx?$", "tree_sitter_javascript", "language"),
    (r"(?<!\.d)\.[cm]?ts$", "tree_sitter_typescript", "language_typescript"),
    (r"\.tsx$", "tree_sitter_typescript", "language_tsx"),
)
_NAMED_FUNCTIONS = (
    "function_definition",
    "function_declaration",
    "generator_function_declaration",
    "method_definition",
)
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
_CLASSES = ("class_definition", "class_declaration", "abstract_class_declaration", "class")
# The field that names a function which is the value of one of these.
_NAMING_FIELDS = {
    "variable_declarator": "name",
    "pair": "key",
    "assignment_expression": "left",
    "field_definition": "property",
    "public_field_definition": "name",
}
# What a formatter may add, drop or respell.
_LAYOUT = frozenset(
    {*"(),;'\"`", "comment", "parenthesized_expression", "string_start", "string_end"}
    | {"line_continuation", "formal_parameters", "empty_statement"}
)
_DECLARED = re.compile(r"@identity\s+([^\s*]+)")
_PIECE, _SECONDS, _SECONDS_A_BYTE = 1024, 0.25, 4e-6
# Marks a token as an identifier.
_WORD = "\0"


def can_read(path: str) -> bool:
    return any(re.search(pattern, path) for pattern, _, _ in _GRAMMARS)


def read_outline(path: str, source: str) -> Outline:
    module, entry = next(grammar[1:] for grammar in _GRAMMARS if re.search(grammar[0], path))
    # A lone carriage return ends a line for Python, and not for tree-sitter.
    data = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff")).encode(errors="replace")
    return _Reader(path.endswith(".py")).read(_parsed(data, _language(module, entry)))


def _parsed(data: bytes, language: Language) -> Node:
    """Recovering from errors can take quadratic time, so past a deadline the rest is not read."""
    deadline = time.thread_time() + _SECONDS + _SECONDS_A_BYTE * len(data)

    def piece(offset: int, _point: object) -> bytes:
        return data[offset : offset + _PIECE] if time.thread_time() < deadline else b""

    parser = Parser(language)
    if len(data) <= _PIECE:
        return parser.parse(data).root_node
    read = parser.parse(piece)
    # Given the tree, a second parse does no work, and gives nodes that hold their text.
    return parser.parse(data[: read.root_node.end_byte], read).root_node


@cache
def _language(module: str, entry: str) -> Language:
    return Language(getattr(import_module(module), entry)())


@dataclass
class _Scope:
    # What the names of definitions inside it start with.
    prefix: str
    # The function whose code this is. For a class, that is the one around it.
    function: Function
    # Where a function's own tokens start. None for a class.
    first_token: int | None = None
    # What a class's decorators register it for.
    routes: list[str] = field(default_factory=list)


class _Reader:
    def __init__(self, is_python: bool) -> None:
        self._joint = ".<locals>." if is_python else "."
        self._tokens: list[str] = []
        self._outline = Outline([], [])
        self._scopes: list[_Scope] = []
        self._router_prefixes: dict[str, str] = {}
        # Nodes by id: functions passed as handlers, and names that are no part of the code.
        self._handlers: dict[int, list[str]] = {}
        self._own_names: set[int] = set()
        self._visitors: dict[str, Callable[[Node], _Scope | None]] = {
            **dict.fromkeys((*_NAMED_FUNCTIONS, *_FUNCTION_VALUES), self._function),
            **dict.fromkeys(_CLASSES, self._class),
            **dict.fromkeys(("call", "call_expression"), self._call),
            **dict.fromkeys(("subscript", "subscript_expression"), self._lookup),
            "member_expression": self._lookup,
            "assignment": self._assignment,
        }

    def read(self, root: Node) -> Outline:
        module = Function(MODULE, 1, root.end_point.row + 1)
        self._outline.functions.append(module)
        self._scopes.append(_Scope("", module, 0))
        # No recursion: generated code nests deeper than Python's stack.
        waiting: list[Node | _Scope] = [self._scopes[0], *reversed(root.children)]
        tokens, visitors = self._tokens, self._visitors
        while waiting:
            node = waiting.pop()
            if isinstance(node, _Scope):
                self._close(self._scopes.pop())
                continue
            kind, children = node.type, node.children
            if not children or kind in ("string_content", "string_fragment"):
                self._leaf(node, kind)
                continue
            if kind == "expression_statement" and children[0].type == "string":
                continue
            if kind not in _LAYOUT:
                tokens.append(kind)
            if kind in visitors and (scope := visitors[kind](node)):
                self._scopes.append(scope)
                waiting.append(scope)
            waiting.extend(reversed(children))
        return self._outline

    def _leaf(self, node: Node, kind: str) -> None:
        if kind in _LAYOUT:
            return
        if not node.is_named:
            self._tokens.append(kind)
        elif not kind.endswith(("identifier", "identifier_pattern")):
            self._tokens.append(value := text(node))
            if len(value) > 12:
                self._use(*contracts.tables_in(value))
        elif node.id not in self._own_names:
            self._tokens.append(_WORD + text(node))

    def _function(self, node: Node) -> _Scope | None:
        serves = self._handlers.pop(node.id, [])
        own_name = node.child_by_field_name("name")
        name = _given_name(node) or text(own_name) or (serves and f"<{serves[0]}>")
        if not name:
            return None
        if own_name:
            self._own_names.add(own_name.id)
        whole = _with_preamble(node)
        function = Function(
            self._scopes[-1].prefix + name, whole.start_point.row + 1, node.end_point.row + 1
        )
        function.serves = serves + contracts.served_by_method(self._scopes[-1].routes, name)
        for decorator in dict.fromkeys((*whole.children, *_run_before(node, "decorator"))):
            if decorator.type == "decorator" and decorator.named_children:
                call = Call.of(decorator.named_children[0])
                function.serves += contracts.served_by_decorated(call, name, self._router_prefixes)
                if call.verb == "identity":
                    function.declared = call.subject
        for comment in _run_before(whole, "comment"):
            if declared := _DECLARED.search(text(comment)):
                function.declared = declared[1]
        self._outline.functions.append(function)
        return _Scope(function.name + self._joint, function, len(self._tokens))

    def _class(self, node: Node) -> _Scope | None:
        name = text(node.child_by_field_name("name")) or _given_name(node)
        around = self._scopes[-1]
        if "models.Model" in text(node.child_by_field_name("superclasses")):
            self._outline.references.append((MODEL, name))
        routes = [
            route
            for decorator in _run_before(node, "decorator")
            for call in map(Call.of, decorator.named_children[:1])
            for route in contracts.served_by_decorated(call, name, self._router_prefixes)
        ]
        return _Scope(f"{around.prefix}{name}.", around.function, None, routes) if name else None

    def _call(self, node: Node) -> None:
        callee = node.child(0)
        if callee is None or not contracts.is_interesting(text(callee)[-40:]):
            return
        call = Call.of(node)
        self._use(contracts.used_by_call(call))
        if found := contracts.served_by_argument(call, self._router_prefixes):
            served, handler = found
            if handler.type in _FUNCTION_VALUES:
                self._handlers[handler.id] = served
            else:
                name = text(handler).partition(".as_view(")[0].rpartition(".")[2]
                self._outline.references += [(each, name) for each in served]

    def _lookup(self, node: Node) -> None:
        if node.named_child_count:
            self._use(contracts.used_by_lookup(node))

    def _assignment(self, node: Node) -> None:
        value = node.child_by_field_name("right")
        if value is None or value.type not in ("call", "string"):
            return
        target = text(node.child(0))
        if target in ("__tablename__", "db_table", "table_name") and (table := literal(value)):
            self._use(table_id(table))
            scope = self._scopes[-1]
            if scope.function.name == MODULE and (model := scope.prefix.partition(".")[0]):
                self._outline.references.append((table_id(table), model))
        elif "prefix" in text(value) and (prefix := contracts.router_prefix(Call.of(value))):
            self._router_prefixes[target] = prefix

    def _use(self, *found: str | None) -> None:
        uses = self._scopes[-1].function.uses
        uses += [each for each in dict.fromkeys(found) if each and each not in uses]

    def _close(self, scope: _Scope) -> None:
        if scope.first_token is None:
            return
        tokens = self._tokens[scope.first_token :]
        words: dict[str, str] = {}
        shape = [
            words.setdefault(token, f"{_WORD}{len(words)}") if token[:1] == _WORD else token
            for token in tokens
        ]
        function = scope.function
        function.code, function.shape, function.size = _hash(tokens), _hash(shape), len(tokens)
        if function.name != MODULE:
            function.words = " ".join(word[1:] for word in words)


def _given_name(node: Node) -> str:
    """The name of what a function or class is assigned to, as a stack trace would give it."""
    parent = node.parent
    if parent is None or node.type in _NAMED_FUNCTIONS:
        return ""
    if parent.type == "export_statement" and not node.child_by_field_name("name"):
        return "default"
    naming = _NAMING_FIELDS.get(parent.type)
    target = text(parent.child_by_field_name(naming)) if naming else ""
    return re.sub(r"^(module\.)?exports\.|^this\.|prototype\.|['\"]", "", target)


def _with_preamble(node: Node) -> Node:
    """The statement that holds a function, with its decorators, `export` and `const`."""
    holders = ("decorated_definition", "export_statement", "lexical_declaration")
    while node.parent and node.parent.type in (*holders, "variable_declarator"):
        node = node.parent
    return node


def _run_before(node: Node, kind: str) -> list[Node]:
    found = []
    while (previous := node.prev_named_sibling) and previous.type == kind:
        found.append(node := previous)
    return found


def _hash(tokens: list[str]) -> str:
    return hashlib.blake2b("\1".join(tokens).encode(), digest_size=8).hexdigest()
