"""Splits the difference between two trees into hunks, any set of which can be reverted."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from functools import cached_property
from pathlib import PurePosixPath

from runfacts.capture.functions.syntax import parsed
from runfacts.diagnostics.suspects.meaning import meanings
from runfacts.experiments.breakage import Breakage
from runfacts.experiments.interventions.alignment import changes
from runfacts.experiments.tree import File, Tree
from runfacts.provenance.syntax.outline import MODULE, Outline
from runfacts.provenance.syntax.reader import can_read, read_outline

_MOST_LINES = 20_000
_MOST_NEEDED_LINES = 60
_NAME = re.compile(rb"[A-Za-z_$][\w$]*")
_DEFINED = re.compile(
    rb"^[ \t]*(?:export |default |async )*(?:def|class|function)\s+([\w$]+)"
    rb"|^(?:export |const |let |var |(?:module\.)?exports\.)*([\w$]+)\s*(?::[^=\n]+)?=(?!=)",
    re.MULTILINE,
)
_ATTRIBUTE = re.compile(rb"(?:self|this|cls)\.([\w$]+)\s*(?::[^=\n]{1,300})?=(?!=)")
_IMPORT = re.compile(
    rb"^[ \t]*(?:from \S+ )?import .*|^.*\brequire\(.*|^[ \t]+\w+,[ \t\r]*$", re.MULTILINE
)


@dataclass(frozen=True, eq=False)
class Hunk:
    """Lines `start` to `end` of the file as it is, counted from 0, were `old`."""

    file: str
    start: int
    end: int
    old: bytes
    new: bytes
    # The function that it lies in, or `MODULE`. None in a file that is not code.
    function: str | None
    # The file is taken whole: it is new, gone, binary, a link or huge.
    is_whole: bool = False
    # It only adds a file, a function or an import, so old code runs as well with it in place.
    only_adds: bool = False
    # It changes a function's decorators or signature, and none of its body.
    in_header: bool = False

    @property
    def restores_import(self) -> bool:
        """Whether reverting it puts an import back, and takes nothing away."""
        return not self.new.strip() and not _IMPORT.sub(b"", self.old).strip()

    @cached_property
    def names(self) -> tuple[frozenset[bytes], frozenset[bytes]]:
        """Those that only the old text mentions, and those that only the new one does."""
        old, new = (frozenset(_NAME.findall(text)) for text in (self.old, self.new))
        return old - new, new - old


class Difference:
    def __init__(self, good: Tree, bad: Tree, paths: Iterable[str]) -> None:
        self._good, self._bad = good, bad
        self.hunks = [hunk for path in paths for hunk in self._hunks_of(path)]
        self._learned: dict[Hunk, list[Hunk]] = {}
        self._trusted: dict[frozenset[Hunk], bool] = {}

    def reverted(self, tree: Tree, hunks: Collection[Hunk]) -> Tree:
        whole = {hunk.file for hunk in hunks if hunk.is_whole}
        lines: dict[str, list[bytes]] = {}
        for hunk in filter(set(hunks).__contains__, reversed(self.hunks)):
            if not hunk.is_whole:
                if hunk.file not in lines:
                    lines[hunk.file] = _lines(self._bad.read(hunk.file))
                lines[hunk.file][hunk.start : hunk.end] = [hunk.old]
        edited = {path: b"".join(parts) for path, parts in lines.items()}
        return tree.taking(self._good, whole.__contains__).with_files(edited)

    def patch(self, hunks: Collection[Hunk]) -> str:
        """The unified diff that reverts them."""
        return patch_between(self._bad, self.reverted(self._bad, hunks), {h.file for h in hunks})

    def with_needs(self, hunks: Iterable[Hunk]) -> frozenset[Hunk]:
        """With the hunks that must go too, if no name is to be left undefined.

        Names are only a guess. Where they tie a hunk to much of a release, or to a fragment, it
        takes just its imports, and `mending` adds what a trial shows to be missing.
        """
        found = set[Hunk]()
        for hunk in _reached(hunks, self._learned):
            needs = frozenset(_reached([hunk], self._needs) - {hunk})
            if needs not in self._trusted:
                self._trusted[needs] = self._is_modest(needs)
            imports = (each for each in self._needs.get(hunk, ()) if each.restores_import)
            found.update([hunk], needs if self._trusted[needs] else imports)
        return frozenset(found)

    def mending(self, reverted: frozenset[Hunk], breakage: Breakage) -> frozenset[Hunk]:
        """The other hunks that the error points to. `with_needs` knows of them from then on."""
        place = (breakage.file, breakage.function)
        at_site = {h for h in self.hunks if (h.file, h.function) == place and h.function != MODULE}
        callees = {
            h for h in self.hunks if (h.function or "").rpartition(".")[2] in breakage.miscalled
        }
        missing = {name.encode() for name in breakage.missing}
        restoring = {h for h in self.hunks if _restores(h, missing, breakage.file)}
        users = {h for h in self.hunks if h.file == breakage.file and missing & h.names[1]}
        choices = (callees, restoring, at_site, users)
        added = next(filter(None, (choice - reverted for choice in choices)), set())
        for hunk in (at_site | callees) & reverted:
            self._learned.setdefault(hunk, []).extend(added)
        return frozenset(added)

    def is_cosmetic(self, hunk: Hunk) -> bool:
        """Whether its function is Python in which only documentation or layout changed."""
        if not (hunk.function and hunk.file.endswith(".py")):
            return False
        texts = (
            (t.read(hunk.file) or b"").decode(errors="replace") for t in (self._good, self._bad)
        )
        old, new = ((meanings(text, {hunk.function}) or {}).get(hunk.function) for text in texts)
        return old is not None and old == new

    def _is_modest(self, hunks: frozenset[Hunk]) -> bool:
        """Whether they are short, and leave Python that parses."""
        if all(hunk.restores_import for hunk in hunks):
            return True
        if sum((hunk.old + hunk.new).count(b"\n") for hunk in hunks) > _MOST_NEEDED_LINES:
            return False
        reverted = self.reverted(self._bad, hunks)
        files = {hunk.file for hunk in hunks if hunk.file.endswith(".py")}
        return all(_parses(reverted.read(f)) or not _parses(self._bad.read(f)) for f in files)

    @cached_property
    def _needs(self) -> dict[Hunk, list[Hunk]]:
        needs: dict[Hunk, list[Hunk]] = {}
        for side, other_tree in enumerate((self._bad, self._good)):
            users: dict[bytes, list[Hunk]] = {}
            for hunk in self.hunks:
                for name in hunk.names[side]:
                    users.setdefault(name, []).append(hunk)
            files = {hunk.file for hunk in self.hunks if hunk.function}
            lasting = {f: set().union(*_bound(other_tree.read(f) or b"")) for f in files}
            for definer in (hunk for hunk in self.hunks if hunk.function):
                for user in _users_of(definer, side, users, lasting[definer.file]):
                    # Old code needs its old definitions back. A new one takes its users with it.
                    needer, needed = (definer, user) if side else (user, definer)
                    needs.setdefault(needer, []).append(needed)
        return needs

    def _hunks_of(self, path: str) -> Iterator[Hunk]:
        before, after = self._good.read(path), self._bad.read(path)
        old, new = _lines(before), _lines(after)
        is_code = can_read(path)
        both = all(isinstance(tree.own.get(path), File) for tree in (self._good, self._bad))
        is_text = b"\0" not in (before or b"") + (after or b"")
        if not (both and is_text) or old == new or len(old) + len(new) > _MOST_LINES:
            texts = (before or b"", after or b"") if is_code else (b"", b"")
            is_new = path not in self._good.own
            yield Hunk(path, 0, len(new), *texts, MODULE if is_code else None, True, is_new)
            return
        outlines = [_outline(path, text) for text in (before, after)] if is_code else []
        for was, now, in_header in changes(old, new, outlines):
            removed, added = b"".join(old[n] for n in was), b"".join(new[n] for n in now)
            hunk = Hunk(path, now.start, now.stop, removed, added, None, in_header=in_header)
            if outlines:
                known, present = ({each.name for each in o.functions} for o in outlines)
                touched = _touched(outlines[1], new, now) + _touched(outlines[0], old, was)
                lasting = (name for name in touched if name in (known & present) - {MODULE})
                function = next(lasting, next((n for n in touched if n != MODULE), MODULE))
                is_import = function == MODULE and not _IMPORT.sub(b"", added).strip()
                only_adds = not removed.strip() and (function not in known or is_import)
                hunk = replace(hunk, function=function, only_adds=only_adds)
            yield hunk


def patch_between(before: Tree, after: Tree, paths: Iterable[str]) -> str:
    def lines(tree: Tree, path: str) -> list[str]:
        return [line.decode(errors="replace") for line in _lines(tree.read(path))]

    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
        for path in sorted(paths)
        for line in unified_diff(lines(before, path), lines(after, path), f"a/{path}", f"b/{path}")
    )


def _reached(hunks: Iterable[Hunk], needs: Mapping[Hunk, list[Hunk]]) -> set[Hunk]:
    found, waiting = set[Hunk](), list(hunks)
    while waiting:
        if (hunk := waiting.pop()) not in found:
            found.add(hunk)
            waiting += needs.get(hunk, ())
    return found


def _parses(source: bytes | None) -> bool:
    return parsed(source or b"") is not None


def _restores(hunk: Hunk, names: set[bytes], file: str | None) -> bool:
    """Whether reverting it gives code in `file` one of these names back."""
    if hunk.is_whole:
        return not hunk.new and PurePosixPath(hunk.file).stem.encode() in names
    defined, imported = _bound(hunk.old)
    defined.update(_ATTRIBUTE.findall(hunk.old), imported if hunk.file == file else ())
    return bool(defined & names & hunk.names[0])


def _users_of(
    definer: Hunk, side: int, users: dict[bytes, list[Hunk]], lasting: set[bytes]
) -> Iterator[Hunk]:
    defined, imported = _bound(definer.new if side else definer.old)
    for name in (defined | imported) & (definer.names[side] - lasting):
        reached = (u for u in users[name] if name in defined or u.file == definer.file)
        yield from (user for user in reached if user is not definer and user.function)


def _bound(text: bytes) -> tuple[set[bytes], set[bytes]]:
    """The names that it defines, and those that it imports."""
    defined = {name for pair in _DEFINED.findall(text) for name in pair}
    return defined, set(_NAME.findall(b" ".join(_IMPORT.findall(text))))


def _lines(content: bytes | None) -> list[bytes]:
    return (content or b"").splitlines(keepends=True)


def _outline(path: str, content: bytes | None) -> Outline:
    return read_outline(path, (content or b"").decode(errors="replace"))


def _touched(outline: Outline, lines: Sequence[bytes], numbers: range) -> list[str]:
    return [outline.at(number + 1).name for number in numbers if lines[number].strip()]
