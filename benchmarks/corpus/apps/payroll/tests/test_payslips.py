from decimal import Decimal

import pytest

from payroll.errors import NoRate


def test_standard_week(make_employee, pay):
    slip = pay(make_employee(), [8] * 5)
    assert (slip.gross, slip.tax, slip.net) == (600, 50, 550)


def test_weekend_work_is_overtime(make_employee, pay):
    assert pay(make_employee(), [8, 8, 8, 8, 8, 2, 4]).gross == 735


def test_long_days_count_once(make_employee, pay):
    hours = pay(make_employee(), [12, 12, 8, 8, 8]).hours
    assert (hours.basic, hours.overtime) == (40, 8)


def test_holiday_is_paid_double(make_employee, pay):
    assert pay(make_employee(), [8] * 6, "2024-04-29").gross == 840


def test_pension_comes_from_basic_pay_before_tax(make_employee, pay):
    slip = pay(make_employee(pension_percent=Decimal(5)), [9] * 5)
    assert (slip.pension, slip.tax, slip.net) == (30, Decimal("66.50"), 616)


def test_high_pay_reaches_the_top_band(make_employee, pay):
    assert pay(make_employee(grade="supervisor"), [9] * 5).net == 1027


def test_low_pay_is_not_taxed(make_employee, pay):
    assert pay(make_employee(), [4, 4]).net == 120


def test_part_hours_are_paid_to_the_cent(make_employee, pay):
    assert pay(make_employee(grade="driver"), [7.5]).gross == Decimal("148.13")


def test_unknown_grade_is_refused(make_employee, pay):
    with pytest.raises(NoRate):
        pay(make_employee(grade="trainee"), [8])
