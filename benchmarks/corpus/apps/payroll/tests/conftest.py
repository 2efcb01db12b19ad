import random
import string
import uuid
from datetime import date, timedelta

import pytest

from payroll.ledger import Ledger
from payroll.payslips import PayRun
from payroll.periods import Week
from payroll.records import Employee, Shift
from payroll.settings import Settings

SHIFT_HEADER = "employee,day,start,end,break_minutes"


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PAYROLL_DATABASE", str(tmp_path / "payroll.db"))
    return Settings.from_environment()


@pytest.fixture
def ledger(settings):
    ledger = Ledger(settings.database)
    yield ledger
    ledger.close()


@pytest.fixture
def make_employee():
    def make(**fields):
        surname = "".join(random.choices(string.ascii_lowercase, k=7)).title()
        defaults = {
            "id": f"E{uuid.uuid4().hex[:8].upper()}",
            "name": f"Sample {surname}",
            "grade": "packer",
        }
        return Employee(**defaults | fields)

    return make


@pytest.fixture
def pay(settings):
    """Pays an employee for the hours of each day from a Monday on."""

    def pay(employee, hours, monday="2024-05-13"):
        week = Week(date.fromisoformat(monday))
        shifts = [
            Shift(employee.id, week.monday + timedelta(days=offset), round(worked * 60))
            for offset, worked in enumerate(hours)
            if worked
        ]
        (slip,) = PayRun(week, settings).payslips({employee.id: employee}, shifts)
        return slip

    return pay


@pytest.fixture
def write_csv(tmp_path):
    def write(*rows, name="timesheet.csv", header=SHIFT_HEADER, encoding="utf-8"):
        path = tmp_path / name
        path.write_text("\n".join([header, *rows]) + "\n", encoding=encoding)
        return str(path)

    return write
