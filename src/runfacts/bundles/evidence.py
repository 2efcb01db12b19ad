"""Typed reads over a snapshot of the projection."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

import orjson

from runfacts.bundles.records import BaseRecord
from runfacts.bundles.rows import Log, Seen, Sighting, Span, Step
from runfacts.problems import NotFound, Problem

if TYPE_CHECKING:
    import duckdb

    from runfacts.bundles.views import LoadedRun

# More take longer to parse than to join.
_MOST_LITERALS = 50
_ONLY_READS = re.compile(r"\s*(SELECT|FROM|WITH)\b")
_NUMBER = re.compile("0|[1-9][0-9]{0,17}")

R = TypeVar("R", bound=BaseRecord)


class Evidence:
    """The views `steps`, `spans`, `logs`, `metrics`, `records` and `deltas`, for one thread.

    They are made by the first query, so a holder that only passes the files on pays nothing.
    """

    def __init__(self, loaded: Sequence[LoadedRun]) -> None:
        self.loaded = loaded
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._altered = False
        self._kinds: dict[str, set[str]] = {}

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """For changing the views, after which no other reader is given this snapshot."""
        self._altered = True
        return self._connected()

    @property
    def is_reusable(self) -> bool:
        return self._connection is not None and not self._altered

    def query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Run our own SQL. A user's SQL must never come through here."""
        connection = self._connected() if _ONLY_READS.match(sql) else self.connection
        return connection.execute(sql, parameters or None).fetchall()

    def kinds(self, run: str) -> set[str]:
        """The kinds of record that a run has. Even a query that finds nothing takes its time."""
        if run not in self._kinds:
            rows = self.query("SELECT DISTINCT kind FROM records WHERE run = ?", run)
            self._kinds[run] = {kind for (kind,) in rows}
        return self._kinds[run]

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()

    def _connected(self) -> duckdb.DuckDBPyConnection:
        if self._connection is None:
            from runfacts.bundles.views import connect

            self._connection = connect(self.loaded)
        return self._connection

    def of(self, run: str) -> RunEvidence:
        return RunEvidence(self, run)


@dataclass(frozen=True)
class Records:
    """Records of several kinds. Each is parsed only when its kind is asked for."""

    rows: Sequence[tuple[Any, ...]]

    def of(self, model: type[R]) -> list[Seen[R]]:
        wanted = _kind(model)
        return [
            Seen(step, witness, basis, citation, model.model_validate_json(body))
            for kind, step, witness, basis, citation, body in self.rows
            if kind == wanted
        ]


@dataclass(frozen=True)
class RunEvidence:
    """One run of a snapshot. Where `steps` is None, a read covers the whole run.

    `where` is a condition in our own SQL, never a user's.
    """

    snapshot: Evidence
    run: str

    def has(self, model: type[BaseRecord]) -> bool:
        return _kind(model) in self.snapshot.kinds(self.run)

    def steps(self) -> list[Step]:
        return self._steps("true")

    def step(self, number_or_name: int | str) -> Step:
        """By number, else by name, else by the end of a name that only one step has."""
        wanted = str(number_or_name)
        found = (
            (self._steps(f"step = {wanted}") if _NUMBER.fullmatch(wanted) else [])
            or self._steps("name = $2 OR key = $2 OR trace_id = lower($2)", wanted)[:1]
            or self._steps("ends_with(name, '::' || $2) OR ends_with(name, '.' || $2)", wanted)
        )
        if not found:
            raise NotFound(
                "STEP_NOT_FOUND",
                f"Run {self.run} has no step {wanted!r}. `runfacts steps {self.run}` lists them.",
            )
        if len(found) > 1:
            named = ", ".join(f"{step.step} ({step.name})" for step in found[:5])
            raise Problem(
                "STEP_AMBIGUOUS", f"{wanted!r} fits {len(found)} steps: {named}. Give a number."
            )
        return found[0]

    def spans(self, steps: Collection[int] | None = None, *, where: str = "true") -> list[Span]:
        """In order of their start."""
        rows = self._select(SPAN_COLUMNS, "spans", steps, "start_unix_nano, position", where)
        return list(map(span_of, rows))

    def logs(self, steps: Collection[int] | None = None, *, where: str = "true") -> list[Log]:
        """In order of their time."""
        if not any(run.segments.get("logs") for run in self.snapshot.loaded):
            return []
        rows = self._select(_columns(Log), "logs", steps, "time_unix_nano, position", where)
        return [Log(*row[:-1], orjson.loads(row[-1])) for row in rows]  # type: ignore[call-arg]

    def records(
        self, model: type[R], steps: Collection[int] | None = None, *, where: str = "true"
    ) -> list[Seen[R]]:
        """The records of one kind, in order of arrival."""
        return self.records_of([model], steps, where=where).of(model)

    def records_of(
        self,
        models: Iterable[type[BaseRecord]],
        steps: Collection[int] | None = None,
        *,
        where: str = "true",
    ) -> Records:
        """Several kinds in one query: planning one costs more than reading a step."""
        kinds = self.snapshot.kinds(self.run).intersection(map(_kind, models))
        if not kinds:
            return Records([])
        listed = ", ".join(f"'{kind}'" for kind in sorted(kinds))
        where = f"kind IN ({listed}) AND {where}"
        columns = f"kind, {_columns(Sighting)}, body"
        return Records(self._select(columns, "records", steps, "position", where))

    def sighting(self, view: str, position: int, expression: str) -> tuple[Any, Sighting]:
        """One value of the row at a position of a view, and how that row was seen."""
        sql = (
            f"SELECT {expression}, {_columns(Sighting)} FROM {view} WHERE run = ? AND position = ?"
        )
        value, *seen = self.snapshot.query(sql, self.run, position)[0]
        return value, Sighting(*seen)

    def _steps(self, condition: str, *parameters: str) -> list[Step]:
        sql = f"SELECT {_columns(Step)} FROM steps WHERE run = $1 AND ({condition}) ORDER BY step"
        return [Step(*row) for row in self.snapshot.query(sql, self.run, *parameters)]

    def _select(
        self,
        columns: str,
        source: str,
        steps: Collection[int] | None,
        order: str,
        where: str = "true",
    ) -> list[tuple[Any, ...]]:
        among = "true" if steps is None else among_steps(steps)
        sql = (
            f"SELECT {columns} FROM {source} WHERE run = ? AND {among} AND {where} ORDER BY {order}"
        )
        return self.snapshot.query(sql, self.run)


def span_of(row: Sequence[Any]) -> Span:
    """From the values of `SPAN_COLUMNS`."""
    return Span(*row[:-3], *(orjson.loads(value or "[]") for value in row[-3:]))


def among_steps(steps: Collection[int]) -> str:
    """A condition by which a settled run's other row groups are skipped. A bound list is not."""
    if len(steps) > _MOST_LITERALS:
        return f"step IN (SELECT unnest('{list(map(int, steps))}'::BIGINT[]))"
    return f"step IN ({', '.join(str(int(step)) for step in steps) or 'NULL'})"


def _kind(model: type[BaseRecord]) -> str:
    return str(model.model_fields["kind"].default)


def _columns(row_type: type[Sighting] | type[Step]) -> str:
    return ", ".join(f'"{field.name}"' for field in fields(row_type))


SPAN_COLUMNS = _columns(Span)
