from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

from payroll.money import ZERO

DAILY_LIMIT = Decimal(10)


@dataclass(frozen=True)
class Hours:
    basic: Decimal
    overtime: Decimal
    holiday: Decimal


def daily_hours(shifts):
    minutes = Counter()
    for shift in shifts:
        minutes[shift.day] += shift.minutes
    for day in sorted(minutes):
        yield day, Decimal(minutes[day]) / 60


def split_hours(shifts, settings):
    basic = overtime = holiday = ZERO
    for day, worked in daily_hours(shifts):
        if day in settings.holidays:
            holiday += worked
            continue
        basic += min(worked, DAILY_LIMIT)
        overtime += max(worked - DAILY_LIMIT, ZERO)
    excess = max(basic - settings.standard_hours, ZERO)
    return Hours(basic - excess, overtime + excess, holiday)
