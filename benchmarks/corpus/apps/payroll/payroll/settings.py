import os
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

DATA = Path(__file__).parent / "data"


def read_holidays(path):
    lines = (line.partition("#")[0].strip() for line in Path(path).read_text().splitlines())
    return frozenset(date.fromisoformat(line) for line in lines if line)


@dataclass(frozen=True)
class Settings:
    database: str
    standard_hours: Decimal
    holidays: frozenset[date]
    currency: str

    @classmethod
    def from_environment(cls):
        calendar = os.environ.get("PAYROLL_HOLIDAYS")
        return cls(
            database=os.environ.get("PAYROLL_DATABASE", "payroll.db"),
            standard_hours=Decimal(os.environ.get("PAYROLL_STANDARD_HOURS", "40")),
            holidays=read_holidays(calendar) if calendar else frozenset(),
            currency=os.environ.get("PAYROLL_CURRENCY", "EUR"),
        )
