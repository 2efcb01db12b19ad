from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from payroll.errors import PayrollError
from payroll.money import percent_of, rounded
from payroll.overtime import Hours, split_hours
from payroll.periods import Week
from payroll.rates import standard_rates
from payroll.records import Employee
from payroll.tax import weekly_tax

HOLIDAY_FACTOR = 2


@dataclass(frozen=True)
class Payslip:
    employee: Employee
    week: Week
    hours: Hours
    gross: Decimal
    pension: Decimal
    tax: Decimal

    @property
    def net(self):
        return self.gross - self.pension - self.tax


class PayRun:
    def __init__(self, week, settings, rates=None):
        self.week = week
        self.settings = settings
        self.rates = rates or standard_rates()

    def payslip(self, employee, shifts):
        rate = self.rates.rate_for(employee.grade, self.week.monday)
        hours = split_hours(shifts, self.settings)
        basic = rounded(hours.basic * rate.hourly)
        overtime = rounded(hours.overtime * rate.hourly * rate.overtime_factor)
        holiday = rounded(hours.holiday * rate.hourly * HOLIDAY_FACTOR)
        gross = basic + overtime + holiday
        pension = rounded(percent_of(basic, employee.pension_percent))
        tax = weekly_tax(gross - pension, employee.allowance)
        return Payslip(employee, self.week, hours, gross, pension, tax)

    def payslips(self, staff, shifts):
        worked = defaultdict(list)
        for shift in shifts:
            if shift.day in self.week:
                worked[shift.employee_id].append(shift)
        if strangers := worked.keys() - staff.keys():
            raise PayrollError(f"not on the staff list: {', '.join(sorted(strangers))}")
        return [self.payslip(staff[key], own) for key, own in worked.items()]
