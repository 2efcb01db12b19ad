import sqlite3
from dataclasses import dataclass
from decimal import Decimal
from functools import wraps

from payroll.errors import AlreadyPaid
from payroll.money import from_cents, to_cents

SCHEMA = """
CREATE TABLE IF NOT EXISTS payments (
    employee TEXT, monday TEXT, tax_year INTEGER, gross INTEGER, pension INTEGER, tax INTEGER,
    PRIMARY KEY (employee, monday)
)
"""


@dataclass(frozen=True)
class Totals:
    gross: Decimal
    pension: Decimal
    tax: Decimal


def atomic(method):
    @wraps(method)
    def wrapper(self, *arguments):
        with self.connection:
            return method(self, *arguments)

    return wrapper


class Ledger:
    def __init__(self, path):
        self.connection = sqlite3.connect(path)
        self.connection.execute(SCHEMA)

    @atomic
    def record(self, payslips):
        for slip in payslips:
            key = (slip.employee.id, slip.week.monday.isoformat(), slip.week.tax_year)
            cents = tuple(to_cents(amount) for amount in (slip.gross, slip.pension, slip.tax))
            try:
                self.connection.execute("INSERT INTO payments VALUES (?,?,?,?,?,?)", key + cents)
            except sqlite3.IntegrityError as error:
                raise AlreadyPaid(f"{slip.employee.id} is already paid for this week") from error

    def year_to_date(self, employee_id, tax_year):
        row = self.connection.execute(
            "SELECT SUM(gross), SUM(pension), SUM(tax) FROM payments"
            " WHERE employee = ? AND tax_year = ?",
            (employee_id, tax_year),
        ).fetchone()
        return Totals(*(from_cents(cents or 0) for cents in row))

    def close(self):
        self.connection.close()
