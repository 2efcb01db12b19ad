"""Tells an edit that alters what code does from one that only rearranges it or adds to it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from runfacts.diagnostics.wording import shortened

_TOKEN = re.compile(
    r"""(?P<text>"[^"\n]*"|'[^'\n]*'|`[^`\n]*`)|(?P<note>(?:\#|//).*)"""
    # A script's regular expression, a word, or an operator.
    r"|/\^(?:\\.|[^/\n]){1,200}/|\w+|[-+*/%<>=!&|]+"
)
_QUERY = re.compile(
    r"\b(?:SELECT|INSERT|UPDATE|DELETE|FROM|WHERE|JOIN|AND|OR|BY|LIMIT|SET|VALUES)\b"
)
_REPORT = re.compile(r"\b(?:raise|throw|print|warn|console|log|logger|logging)\b")
_SCAFFOLDING = frozenset(
    ["=", "f", "return", "const", "let", "var", "if", "else", "function", "=>"]
)
_SUBSTITUTED, _REWRITTEN, _EXTENDED = 1.0, 0.5, 0.3
_MOST_SUBSTITUTED = 6
_SHOWN = 60


@dataclass(frozen=True)
class Edit:
    # In the new text. A removal counts against the line above it.
    lines: range
    # From 0, for an edit that keeps its terms in order, to 1, for one term put in place of another.
    gravity: float
    # Each on one line.
    old: str
    new: str
    # Whether old code may have been put under a new condition.
    deepens: bool = False

    @property
    def only_rewords(self) -> bool:
        """Whether it changes the message of an error or a log, and nothing else."""
        alike = list(_terms([self.old])) == list(_terms([self.new]))
        return alike and self.gravity == 0 and bool(_REPORT.search(self.new))

    def __str__(self) -> str:
        """Long text is shown from shortly before the first difference."""
        pairs = enumerate(zip(self.old, self.new, strict=False))
        alike = next((n for n, (a, b) in pairs if a != b), min(len(self.old), len(self.new)))
        start = max(alike - _SHOWN // 2, 0) if max(len(self.old), len(self.new)) > _SHOWN else 0
        old, new = (
            shortened("…" * bool(start) + text[start:], _SHOWN) for text in (self.old, self.new)
        )
        if old and new:
            return f"`{old}` became `{new}`"
        return f"`{old}` was removed" if old else f"`{new}` was added"


def edits_between(before: str, after: str) -> list[Edit]:
    old, new = ([line.rstrip() for line in text.split("\n")] for text in (before, after))
    changed = [
        (old[old_start:old_end], new[start:end], start)
        for tag, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    ]
    hunks = [(_terms(gone), _terms(come), gone, come, start) for gone, come, start in changed]
    # What only moved, as into a new function, is not lost.
    arrived = sum(
        (now - was for was, now, *_ in hunks if not was or now.total() > 2 * was.total()),
        Counter[str](),
    )
    edits = []
    for was, now, gone, come, start in hunks:
        lost, gained = was - now - arrived, now - was
        in_place = len(gone) >= len(come) and gained.total() <= _MOST_SUBSTITUTED
        swapped = len(gone) == len(come) == 1 and list(was) != list(now) and was == now
        mild = _EXTENDED if gained or swapped else 0
        gravity = (_SUBSTITUTED if in_place else _REWRITTEN) if lost else mild
        above = max(start, 1)
        lines = range(start + 1, start + len(come) + 1) or range(above, above + 1)
        old_text, new_text = (" ".join(" ".join(t).split()) for t in (gone, come))
        deepens = bool(gone) and _margin(gone) < _margin(come)
        edits.append(Edit(lines, gravity, old_text, new_text, deepens))
    return edits


def _margin(lines: Iterable[str]) -> int:
    return min((len(line) - len(line.lstrip()) for line in lines if line), default=0)


def without_messages(code: str) -> str:
    return _TOKEN.sub(lambda token: "" if _is_message(token) else token[0], code)


def _is_message(token: re.Match[str]) -> bool:
    return " " in (text := token["text"] or "") and not _QUERY.search(text)


def _terms(lines: Iterable[str]) -> Counter[str]:
    """Names, numbers, operators and keys. Comments and the wording of messages are left out."""
    return Counter(
        token[0]
        for line in lines
        for token in _TOKEN.finditer(line)
        if not (token["note"] or _is_message(token) or token[0] in _SCAFFOLDING)
    )
