"""Watches a SQLite database from outside, decoding only the pages that changed."""

import sqlite3
import struct
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from runfacts.capture.state.rows import Row, RowChange
from runfacts.capture.state.sqlite_tables import ABSENT, Table, describe_table
from runfacts.collector.watchers.sightings import Look
from runfacts.collector.watchers.sqlite_files import MAGIC, DatabaseFiles, Version
from runfacts.collector.watchers.sqlite_trees import INDEX_INTERIOR, Cell, Trees
from runfacts.problems import Problem, TooLarge

_LARGEST = 1 << 30
_MOST_PAGES = 2000


@dataclass(frozen=True)
class _Stored:
    table: Table
    root: int


@dataclass
class _State:
    version: Version
    tables: dict[str, _Stored] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.trees = Trees(self.version)
        self.pages = {name: self.trees.pages_of(t.root) for name, t in self.tables.items()}

    def cells(self, pages: Iterable[int]) -> set[Cell]:
        return {cell for page in pages for cell in self.trees.cells(page)}

    def rows(self, name: str, cells: set[Cell]) -> dict[object, tuple[int | None, Row]]:
        rows: dict[object, tuple[int | None, Row]] = {}
        for rowid, record in sorted(cells):
            table = self.tables[name].table
            row = _row(table, self.trees.values(record), rowid)
            rows[tuple(row[column] for column in table.primary_key) or rowid] = (rowid, row)
        return rows


class SqliteWatcher:
    source = "sqlite"

    def __init__(self, path: Path) -> None:
        """The file need not exist yet."""
        _check(path)
        self.database: str | None = path.name
        self._files = DatabaseFiles(path.resolve())
        self._state = _State(Version(bytearray(), 0, 0, {}))
        # A database that is there already is the starting point, not a change.
        self._started = not path.exists()
        try:
            self.look()
        except (sqlite3.Error, ValueError, IndexError, struct.error) as error:
            raise Problem(
                "STATE_DATABASE_UNREADABLE",
                f"{path} is damaged ({error}). Check it with SQLite's PRAGMA integrity_check.",
            ) from error

    def look(self) -> Look | None:
        old = self._state
        version = self._files.advance(old.version)
        if version is None:
            return None
        if version is old.version:
            return Look()
        same_schema = _schema_mark(version) == _schema_mark(old.version)
        new = _State(version, old.tables if same_schema else _read_schema(version))
        look = _compare(old, new) if self._started else Look()
        new.version, self._started = version.settled(), True
        new.trees = Trees(new.version)
        self._state = new
        return look

    def close(self) -> None:
        self._state.version.copy.clear()


def _compare(old: _State, new: _State) -> Look:
    changed = set(new.version.changed)
    gaps: list[str] = []
    candidates = {}
    for name in {**old.tables, **new.tables}:
        before, after = old.pages.get(name, set()), new.pages.get(name, set())
        touched = (before ^ after) | (after & changed)
        if name not in new.tables:
            continue  # Dropping a table changes the schema, not its rows.
        if len(touched) > _MOST_PAGES:
            gaps.append(f"more than {_MOST_PAGES:,} pages of {name} changed at once")
        else:
            candidates[name] = (old.cells(touched & before), new.cells(touched & after))
    if not gaps and _has_unexplained_pages(old, new):
        for name in candidates:
            if len(new.pages[name]) > _MOST_PAGES:
                gaps.append(f"a change inside a long value of {name} could have been missed")
            else:
                candidates[name] = (old.cells(old.pages.get(name, ())), new.cells(new.pages[name]))
    changes = []
    for name, (olds, news) in candidates.items():
        table = new.tables[name].table
        changes += _differences(table, old.rows(name, olds - news), new.rows(name, news - olds))
    return Look(changes, gaps)


def _differences(
    table: Table,
    olds: dict[object, tuple[int | None, Row]],
    news: dict[object, tuple[int | None, Row]],
) -> list[RowChange]:
    changes = []
    for identity, (rowid, _) in {**olds, **news}.items():
        before, after = (side[identity][1] if identity in side else None for side in (olds, news))
        if before != after:
            changes.append(table.change(before, after, rowid))
    return changes


def _has_unexplained_pages(old: _State, new: _State) -> bool:
    """A long value can be overwritten in its overflow pages alone, which name no owner."""
    pages = {n for n in new.version.changed if 1 < n <= min(old.version.pages, new.version.pages)}
    for state in (old, new):
        pages = pages.difference(*state.pages.values(), state.trees.overflow_pages_read)
    pages = {
        number
        for number in pages
        if (before := old.version.page(number)) != (after := new.version.page(number))
        and before[:4] == after[:4]
        and after[0] < INDEX_INTERIOR
    }
    return bool(pages and pages - old.trees.bookkeeping_pages() - new.trees.bookkeeping_pages())


def _row(table: Table, values: list[object], rowid: int | None) -> Row:
    names = [column.name for column in table.columns]
    # A table without a rowid stores its key first.
    order = names if table.has_rowid else list(dict.fromkeys([*table.primary_key, *names]))
    stored = dict(zip(order, values, strict=False))
    return table.row([stored.get(name, ABSENT) for name in names], rowid)


def _schema_mark(version: Version) -> object:
    """The schema's own rows, since a file that was replaced can have the same schema number."""
    if not version.pages:
        return None
    trees = Trees(version)
    return {cell for page in trees.pages_of(1) for cell in trees.cells(page)}


def _read_schema(version: Version) -> dict[str, _Stored]:
    """SQLite itself reads the definitions, from a copy in memory."""
    if not version.pages:
        return {}
    image = replace(version, copy=version.copy.copy()).settled().copy
    image[18:20] = b"\1\1"  # A database in memory cannot have a write-ahead log.
    tables = {}
    with closing(sqlite3.connect(":memory:")) as copy:
        copy.deserialize(image)
        # SQLite takes a schema whose cells are of other types.
        listing = """SELECT CAST(name AS TEXT), CAST(rootpage AS INTEGER)
                     FROM sqlite_master WHERE type = 'table' AND rootpage"""
        for name, root in copy.execute(listing).fetchall():
            table = describe_table(lambda sql: copy.execute(sql).fetchall(), "main", name)
            if table is not None:
                tables[table.name] = _Stored(table, root)
    return tables


def _check(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "it is not a file")
        with path.open("rb") as file:
            start = file.read(len(MAGIC))
    except FileNotFoundError:
        return
    except OSError as error:
        raise Problem(
            "STATE_DATABASE_UNREADABLE",
            f"Cannot read {path}: {error.strerror}. Correct `sqlite` under [state].",
        ) from error
    if start and start != MAGIC:
        raise Problem(
            "STATE_DATABASE_UNREADABLE",
            f"{path} is not a SQLite database, or is encrypted. Correct `sqlite` under [state].",
        )
    if path.stat().st_size > _LARGEST:
        raise TooLarge(
            "STATE_DATABASE_TOO_LARGE",
            f"{path} is over {_LARGEST >> 30} GB, and watching it needs a copy in memory. "
            "Watch a smaller database, or take it out of `sqlite` under [state].",
        )
