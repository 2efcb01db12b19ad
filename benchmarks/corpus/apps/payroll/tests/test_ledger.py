from decimal import Decimal

import pytest

from payroll.errors import AlreadyPaid


def test_weeks_add_up(ledger, make_employee, pay):
    driver = make_employee(grade="driver")
    slips = [pay(driver, [8, 8, 7.25]), pay(driver, [8, 6.5], "2024-05-20")]
    ledger.record([*slips, pay(make_employee(), [8])])
    totals = ledger.year_to_date(driver.id, 2024)
    assert totals.gross == sum(slip.gross for slip in slips)
    assert totals.tax == sum(slip.tax for slip in slips)


def test_totals_restart_with_the_tax_year(ledger, make_employee, pay):
    packer = make_employee()
    ledger.record([pay(packer, [8], "2024-03-25"), pay(packer, [8], "2024-04-01")])
    assert ledger.year_to_date(packer.id, 2023).gross == Decimal("112.00")
    assert ledger.year_to_date(packer.id, 2024).gross == Decimal("120.00")


def test_refused_week_is_recorded_for_nobody(ledger, make_employee, pay):
    paid, unpaid = make_employee(), make_employee()
    ledger.record([pay(paid, [8])])
    with pytest.raises(AlreadyPaid):
        ledger.record([pay(unpaid, [8]), pay(paid, [8])])
    assert ledger.year_to_date(unpaid.id, 2024).gross == 0
