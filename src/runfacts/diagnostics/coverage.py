"""Which code the failing steps ran, and how many passing steps ran the same."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

from runfacts.bundles.records import FunctionsRun
from runfacts.diagnostics.case import Case
from runfacts.diagnostics.paths import is_test

# Bit strings make a step count once, however many of its records name a place. With FILTER
# in place of if(), the query takes more than twice as long.
_SPECTRUM = """
    WITH parts (step, unit) AS (VALUES (NULL::BIGINT, NULL::BIGINT){parts}), units AS (
        SELECT step, outcome = 'failed' AS failed,
               (row_number() OVER (PARTITION BY outcome ORDER BY step) - 1)::INTEGER AS bit
        FROM steps ANTI JOIN parts USING (step)
        WHERE run = $1 AND outcome IN ('passed', 'failed') AND type <> 'collection'
    ), judged AS (
        FROM units
        UNION ALL SELECT parts.step, failed, bit FROM parts JOIN units ON units.step = unit
    ), ran AS (
        SELECT failed, bit, shared, unnest(list_concat(body.functions, body.blocks)) AS place
        FROM (
            SELECT step, step IS NULL OR body.phase IN ('collect', 'setup') AS shared, body
            FROM (
                SELECT step, from_json(body, '{{"phase": "VARCHAR", "functions": ["VARCHAR"],
                                               "blocks": ["VARCHAR"]}}') AS body
                FROM records WHERE run = $1 AND kind = 'functions'
            )
        ) LEFT JOIN judged USING (step)
    )
    SELECT place,
           bitstring_agg(if(failed, bit, NULL), 0, {last_failed})::VARCHAR,
           coalesce(bit_count(bitstring_agg(if(NOT failed, bit, NULL), 0, {last_passed})), 0)
               AS passed
    FROM ran GROUP BY place HAVING bool_or(failed OR shared) ORDER BY passed, place
"""
_ADDRESS = re.compile(r"(.*?):([0-9]{1,9})(?::(.*))?", re.DOTALL)
_CALL_ORDER = """
    SELECT position, step, body FROM records
    WHERE run = ? AND kind = 'functions' AND step IN ({steps})
"""


@dataclass(frozen=True, slots=True)
class Place:
    """A function's start or, with no `function`, the start of one of its branches."""

    file: str
    line: int
    function: str | None
    # A bit for each failed step that ran it. With none, it ran at import or in a shared fixture.
    failed: int
    passed: int

    @property
    def describes(self) -> bool:
        """Whether a runner calls it to print a failure."""
        return bool(self.function and self.function.endswith("__repr__"))

    def likeness(self, failed: int) -> float:
        """How well running it goes with being one of these steps: the Ochiai coefficient."""
        hits = (self.failed & failed).bit_count()
        return hits and hits / math.sqrt(failed.bit_count() * (hits + self.passed))


class Coverage:
    def __init__(self, case: Case) -> None:
        self._case = case
        # An action counts as the test that it is part of.
        steps = (step for number, step in case.steps.items() if number not in case.units)
        judged = [step for step in steps if step.type != "collection"]
        failed = [step.step for step in judged if step.outcome == "failed"]
        self._bits = {step: bit for bit, step in enumerate(failed)}
        self.passing_steps = sum(step.outcome == "passed" for step in judged)

    @cached_property
    def places(self) -> list[Place]:
        """Those that fewest passing steps ran come first."""
        if not self._case.has_failures:
            return []
        parts = "".join(f", ({inner}, {unit})" for inner, unit in self._case.units.items())
        sql = _SPECTRUM.format(
            parts=parts, last_failed=len(self._bits), last_passed=self.passing_steps
        )
        rows = self._case.evidence.snapshot.query(sql, self._case.run)
        return [
            Place(*address, int((failed or "0")[::-1], 2), passed)
            for text, failed, passed in rows
            if (address := address_in(text))
        ]

    @cached_property
    def product(self) -> list[Place]:
        """The places outside test code that some failed step ran."""
        return [place for place in self.places if place.failed and not is_test(place.file)]

    def mask(self, steps: Iterable[int]) -> int:
        """The steps, as `Place.failed` holds them, without those in which no code was seen."""
        bits = sum(1 << self._bits[step] for step in set(steps) if step in self._bits)
        return bits & self._covered

    def ran_by(self, step: int) -> int:
        """A bit for each of `product` that the step ran."""
        if step not in self._bits:
            return 0
        return int(self._matrix[self._bits[step] :: len(self._bits)] or "0", 2)

    def call_order(self, steps: Sequence[int]) -> list[list[tuple[str, int, str | None]]]:
        """For each step, its functions in order of first call, leaving out its teardown."""
        orders: dict[int | None, list[tuple[str, int, str | None]]] = {}
        units = self._case.units
        inner = [number for number, unit in units.items() if unit in steps]
        sql = _CALL_ORDER.format(steps=", ".join(map(str, [*steps, *inner])) or "NULL")
        for _, step, body in sorted(self._case.evidence.snapshot.query(sql, self._case.run)):
            record = FunctionsRun.model_validate_json(body)
            if record.phase != "teardown":
                called = filter(None, map(address_in, record.functions))
                orders.setdefault(units.get(step, step), []).extend(called)
        return list(orders.values())

    @cached_property
    def _covered(self) -> int:
        return reduce(or_, (place.failed for place in self.product), 0)

    @cached_property
    def _matrix(self) -> str:
        """A row of bits for each place, so that a slice of it is one step's column."""
        width = len(self._bits)
        rows = (0 if place.describes else place.failed for place in reversed(self.product))
        return "".join(f"{bits:0{width}b}"[::-1] for bits in rows)


def address_in(text: str) -> tuple[str, int, str | None] | None:
    match = _ADDRESS.fullmatch(text)
    return match and (match[1], int(match[2]), match[3] or None)
