from dataclasses import dataclass
from datetime import date, timedelta

TAX_YEAR_START = (4, 6)
PAY_DELAY = timedelta(days=5)


@dataclass(frozen=True)
class Week:
    monday: date

    @classmethod
    def containing(cls, day):
        return cls(day - timedelta(days=day.weekday()))

    @property
    def sunday(self):
        return self.monday + timedelta(days=6)

    @property
    def pay_day(self):
        return self.sunday + PAY_DELAY

    @property
    def tax_year(self):
        paid = self.pay_day
        return paid.year if (paid.month, paid.day) >= TAX_YEAR_START else paid.year - 1

    def __contains__(self, day):
        return self.monday <= day <= self.sunday
