from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from payroll.money import ZERO, percent_of, rounded
from payroll.records import read_rows
from payroll.settings import DATA

WEEKS_PER_YEAR = 52


@dataclass(frozen=True)
class Band:
    ceiling: Decimal
    percent: Decimal


def parse_band(row):
    return Band(Decimal(row["yearly_up_to"] or "Infinity"), Decimal(row["percent"]))


@cache
def tax_bands():
    return tuple(read_rows(DATA / "tax_bands.csv", parse_band))


def slices(income):
    """Yields the part of a yearly income that falls in each band, with its percentage."""
    floor = ZERO
    for band in tax_bands():
        if income <= floor:
            return
        yield min(income, band.ceiling) - floor, band.percent
        floor = band.ceiling


def weekly_tax(pay, allowance):
    income = pay * WEEKS_PER_YEAR - allowance
    yearly = sum((percent_of(part, percent) for part, percent in slices(income)), ZERO)
    return rounded(yearly / WEEKS_PER_YEAR)
