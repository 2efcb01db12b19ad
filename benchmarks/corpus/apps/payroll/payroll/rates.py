from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache

from payroll.errors import NoRate
from payroll.records import read_rows
from payroll.settings import DATA


@dataclass(frozen=True)
class Rate:
    grade: str
    valid_from: date
    hourly: Decimal
    overtime_factor: Decimal


def parse_rate(row):
    valid_from = date.fromisoformat(row["valid_from"])
    return Rate(row["grade"], valid_from, Decimal(row["hourly"]), Decimal(row["overtime_factor"]))


class RateTable:
    def __init__(self, rates):
        self.rates = list(rates)

    def rate_for(self, grade, day):
        known = [rate for rate in self.rates if rate.grade == grade and rate.valid_from <= day]
        if not known:
            raise NoRate(f"no rate for {grade} on {day}")
        return max(known, key=lambda rate: rate.valid_from)


@cache
def standard_rates():
    return RateTable(read_rows(DATA / "rates.csv", parse_rate))
