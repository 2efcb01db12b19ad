"""The little SQL grammar that capture needs: what a statement does, and to which table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from runfacts.capture.database.lexer import (
    Token,
    bracketed_items,
    dotted_name,
    find,
    identifier,
    text_at,
)

WRITES = ("INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE")
_BEFORE_TABLE = {
    "SELECT": ("FROM",),
    "DELETE": ("FROM",),
    "INSERT": ("INTO",),
    "REPLACE": ("INTO",),
    "MERGE": ("INTO",),
    "UPDATE": ("UPDATE",),
    "COPY": ("COPY",),
    "TRUNCATE": ("TRUNCATE",),
    "CREATE": ("TABLE", "VIEW", "ON"),
    "ALTER": ("TABLE",),
    "DROP": ("TABLE", "VIEW"),
}
_BEFORE_A_WRITES_TABLE = 50
_NOT_THE_TABLE = ("IF", "NOT", "EXISTS", "ONLY", "TABLE")


class Values(NamedTuple):
    """An insert's column list, if it has one, and the token positions of each value in each row."""

    columns: list[str]
    rows: list[list[range]]


def verb_position(tokens: Sequence[Token]) -> int:
    """Where the word that names the operation stands, past any common table expressions."""
    if text_at(tokens, 0) == "WITH":
        return find(tokens, ("SELECT", *WRITES))
    return next((i for i, token in enumerate(tokens) if token.text != "("), 0)


def starts_a_write(tokens: Sequence[Token], index: int) -> bool:
    verb, following = tokens[index].text, text_at(tokens, index + 1)
    if verb == "COPY":
        return index == 0 and find(tokens, ["FROM"]) < len(tokens)
    opens = text_at(tokens, index - 1) in ("", ";", "(", ")")
    return opens and verb in (*WRITES, "TRUNCATE") and following != "("


def table_position(tokens: Sequence[Token], verb: int) -> range:
    word = text_at(tokens, verb)
    # A statement can hold many writes, so the search for each one's table stays near its verb.
    near = tokens[verb : verb + _BEFORE_A_WRITES_TABLE if word in WRITES else None]
    found = find(near, _BEFORE_TABLE.get(word, ()))
    index = verb + found + 1 if found < len(near) else len(tokens) + 1
    if text_at(tokens, index) == "OR":
        index += 2
    while text_at(tokens, index) in _NOT_THE_TABLE and index + 1 < len(tokens):
        index += 1
    return dotted_name(tokens, index)


def inserted_values(sql: str, tokens: Sequence[Token], table: range) -> Values:
    index = table.stop + (2 if text_at(tokens, table.stop) == "AS" else 0)
    columns = []
    if text_at(tokens, index) == "(":
        items, index = bracketed_items(tokens, index)
        columns = [identifier(sql, tokens[item.start]) for item in items if item]
    if text_at(tokens, index) == "OVERRIDING":
        index += 3
    rows: list[list[range]] = []
    while (
        text_at(tokens, index) == ("," if rows else "VALUES") and text_at(tokens, index + 1) == "("
    ):
        row, index = bracketed_items(tokens, index + 1)
        rows.append(row)
    return Values(columns, rows)
