"""Divides a source file into its definitions: functions, class bodies and the module itself.

It goes by indentation, because parsing every file that a step ran would take most of a second.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from runfacts.diagnostics.paths import is_code

MODULE = "<module>"
_LINE_END = re.compile(r"\r\n|\r|\n")
_NAME = re.compile(r"[A-Za-z_$][\w$]*")
_ASSIGNED = re.compile(
    r"\s*(?:export |const |let |var |static )*(?:[\w$]+\.)*([\w$]+)\s*(?::[^=]+)?=(?!=)"
)
_SETTING_KEY = re.compile(r"""\s*["']?([A-Z][A-Z\d_]{2,})["']?\s*:""")
_COMMENT = ("#", "//", "/*", "* ")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__call__", "constructor")
# The special methods that Python calls for a piece of syntax.
_IMPLIED = {
    " == ": "eq", " != ": "ne eq", " < ": "lt", " <= ": "le", " > ": "gt", " >= ": "ge",
    " + ": "add radd", " - ": "sub", " * ": "mul", " / ": "truediv", " & ": "and", " | ": "or",
    "]": "getitem", "] = ": "setitem", "del ": "delitem", " in ": "contains iter next",
    "with ": "enter exit", "len(": "len", "str(": "str", "repr(": "repr", "hash(": "hash",
    "list(": "iter", "sorted(": "lt", "assertEqual(": "eq", "In(": "contains",
}  # fmt: skip
_BARE_STRING = ("(", "r(", "()", "r()")
_SCRIPT_CLASS = re.compile(
    r"(?:export (?:default )?)?(?:abstract )?class (?!extends\b)([\w$]+).*\{"
)
_PYTHON_HEADER = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)")
_PYTHON_TEXT = re.compile(
    r"""\"{3}(?:[^\\"]+|\\.|"(?!""))*+\"{3} | '{3}(?:[^\\']+|\\.|'(?!''))*+'{3}
      | "(?:[^\\"\n]+|\\.)*+" | '(?:[^\\'\n]+|\\.)*+' | \#.*?$
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class Constant:
    """What a module or a class body assigns, or one named setting in a table that it assigns."""

    name: str
    lines: dict[int, str]


@dataclass(eq=False)
class Definition:
    file: str
    # Qualified, as a traceback gives it.
    name: str
    line: int
    kind: Literal["function", "class", "module"] = "function"
    # Its own lines by number, without comments, documentation and nested definitions.
    lines: dict[int, str] = field(default_factory=dict)

    @cached_property
    def short_name(self) -> str:
        """The name by which other code reaches it: a constructor goes by its class."""
        *owners, last = self.name.replace(".<locals>", "").split(".")
        return owners[-1] if owners and last in _CONSTRUCTORS else last

    @cached_property
    def text(self) -> str:
        return "\n".join(self.lines.values())

    @cached_property
    def names(self) -> frozenset[str]:
        return names_in(self.text)

    @cached_property
    def provides(self) -> frozenset[str]:
        """The names through which its work reaches other code."""
        return frozenset([self.short_name, *(constant.name for constant in self.constants)])

    @cached_property
    def constants(self) -> list[Constant]:
        """A table comes before its settings. A function has none."""
        found: list[Constant] = []
        statement, margin = None, 0
        for number, line in self.lines.items() if self.kind != "function" else ():
            indent = len(line) - len(line.lstrip())
            if statement and (indent > margin or line[indent] in ")]}"):
                statement.lines[number] = line
                if key := _SETTING_KEY.match(line):
                    found.append(Constant(key[1], {number: line}))
            elif (assigned := _ASSIGNED.match(line[:300])) and assigned[1] != "exports":
                statement, margin = Constant(assigned[1], {number: line}), indent
                found.append(statement)
            else:
                statement = None
        return found

    def name_at(self, line: int | None) -> str:
        """What a person would call the part of it that holds the line."""
        constant = next((each for each in reversed(self.constants) if line in each.lines), None)
        if self.kind == "module":
            plain = "the top level" if is_code(self.file) or not line else f"line {line}"
            return constant.name if constant else plain
        return f"{self.name}.{constant.name}" if constant else self.name


class Outline:
    def __init__(self, file: str, text: str | None, starts: Mapping[int, str]) -> None:
        """`starts` names the functions that a capture saw, for any language but Python."""
        self._lines = _LINE_END.split(text) if text else []
        self._module = Definition(file, MODULE, 1, "module")
        self._owners: list[Definition] = [self._module] * (len(self._lines) + 2)
        self.definitions = [self._module]
        self._named: dict[str, Definition] = {}
        documentation: set[int] = set()
        self._is_python = bool(text) and file.endswith(".py")
        if self._is_python:
            self._add_python(documentation)
        else:
            self._add_indented(starts)
        for number, line in enumerate(self._lines, 1):
            code = line.lstrip()
            if code and number not in documentation and not code.startswith(_COMMENT):
                self._owners[number].lines[number] = line
        self._named = {definition.name: definition for definition in self.definitions}

    def at(self, line: int | None, function: str | None = None) -> Definition:
        """What holds the line. Lambdas and comprehensions belong to what is around them."""
        if function == MODULE:
            return self._module
        if line and 0 < line <= len(self._lines):
            owner = self._owners[line]
            if owner is not self._module or self._is_python:
                return owner
        name = re.sub(r"(\.<\w+>)+$", "", function or "")
        if name and name not in self._named:
            self._named[name] = Definition(self._module.file, name, line or 0)
        return self._named.get(name) or self._latest_start(line or 0)

    def _latest_start(self, line: int) -> Definition:
        earlier = [d for d in self.definitions if d.line <= line and not self._lines]
        return earlier[-1] if earlier else self._module

    def _add_python(self, documentation: set[int]) -> None:
        # With strings emptied and comments gone, brackets and indentation can be trusted.
        bare = _PYTHON_TEXT.sub(_emptied, "\n".join(self._lines)).split("\n")
        scopes = [(-1, self._module)]
        decorators_from, brackets, in_documentation = None, 0, False
        for number, line in enumerate(bare, 1):
            code = line.strip()
            if code and brackets <= 0:
                in_documentation, brackets = code in _BARE_STRING, 0
                indent = len(line) - len(line.lstrip())
                while scopes[-1][0] >= indent:
                    scopes.pop()
                if header := _PYTHON_HEADER.match(code):
                    nested = _nested(scopes[-1][1], header[1], header[2], number)
                    self._claim(nested, decorators_from or number, number)
                    scopes.append((indent, nested))
                decorators_from = (decorators_from or number) if code[0] == "@" else None
            if in_documentation and code in (*_BARE_STRING, ")", ""):
                documentation.add(number)
            self._owners[number] = scopes[-1][1]
            count = code.count
            brackets += count("(") + count("[") + count("{") - count(")") - count("]") - count("}")

    def _add_indented(self, starts: Mapping[int, str]) -> None:
        headers = enumerate(map(_SCRIPT_CLASS.match, self._lines), 1)
        classes = [(number, header[1], True) for number, header in headers if header]
        functions = [(number, name, False) for number, name in starts.items()]
        # A class on one line may hold a method, and comes before it.
        for start, name, is_class in sorted(classes + functions, key=lambda each: each[0]):
            if name == MODULE or (name.startswith("<") and self.at(start) is not self._module):
                continue
            end = start
            while end < len(self._lines) and self._continues(self._lines[end], start):
                end += 1
            kind: Literal["class", "function"] = "class" if is_class else "function"
            self._claim(Definition(self._module.file, name, start, kind), start, end)

    def _continues(self, line: str, start: int) -> bool:
        opening = self._lines[start - 1]
        indent = len(opening) - len(opening.lstrip())
        return not line[: indent + 1].strip() or line[indent:].startswith((")", "{"))

    def _claim(self, definition: Definition, first: int, last: int) -> None:
        self.definitions.append(definition)
        for number in range(first, min(last, len(self._lines)) + 1):
            self._owners[number] = definition


def names_in(code: str) -> frozenset[str]:
    implied = " ".join(methods for syntax, methods in _IMPLIED.items() if syntax in code)
    return frozenset([*_NAME.findall(code), *(f"__{method}__" for method in implied.split())])


def _emptied(text: re.Match[str]) -> str:
    """A string becomes a pair of brackets around its line breaks."""
    return "" if text[0][0] == "#" else "(" + "\n" * text[0].count("\n") + ")"


def _nested(owner: Definition, keyword: str, name: str, line: int) -> Definition:
    joint = {"module": "", "class": f"{owner.name}.", "function": f"{owner.name}.<locals>."}
    kind: Literal["class", "function"] = "class" if keyword == "class" else "function"
    return Definition(owner.file, joint[owner.kind] + name, line, kind)
