"""Reads the staff list and timesheets."""

import csv
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation

from payroll.errors import BadRow

STANDARD_ALLOWANCE = Decimal(10400)


@dataclass(frozen=True)
class Employee:
    id: str
    name: str
    grade: str
    pension_percent: Decimal = Decimal(0)
    allowance: Decimal = STANDARD_ALLOWANCE


@dataclass(frozen=True)
class Shift:
    employee_id: str
    day: date
    minutes: int


def parse_employee(row):
    return Employee(
        id=row["id"].upper(),
        name=row["name"],
        grade=row["grade"].lower(),
        pension_percent=Decimal(row["pension_percent"] or 0),
        allowance=Decimal(row["allowance"] or STANDARD_ALLOWANCE),
    )


def minutes_between(start, end):
    began, ended = (datetime.strptime(text, "%H:%M") for text in (start, end))
    if ended <= began:
        ended += timedelta(days=1)
    return (ended - began) // timedelta(minutes=1)


def parse_shift(row):
    minutes = minutes_between(row["start"], row["end"]) - int(row["break_minutes"] or 0)
    if minutes <= 0:
        raise ValueError("the break fills the shift")
    return Shift(row["employee"].upper(), date.fromisoformat(row["day"]), minutes)


def read_rows(path, parse):
    with open(path, newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file, restval="")
        for row in reader:
            try:
                yield parse({name: row[name].strip() for name in reader.fieldnames})
            except (KeyError, ValueError, InvalidOperation) as error:
                raise BadRow(reader.line_num, error) from error


def read_staff(path):
    return {employee.id: employee for employee in read_rows(path, parse_employee)}


def read_shifts(path):
    return read_rows(path, parse_shift)
