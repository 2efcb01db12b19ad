class PayrollError(Exception):
    """A problem that the payroll clerk can put right."""


class BadRow(PayrollError):
    def __init__(self, line, reason):
        super().__init__(f"line {line}: {reason}")
        self.line = line


class NoRate(PayrollError):
    """The table has no rate for a grade on a day."""


class AlreadyPaid(PayrollError):
    """The ledger holds this week already."""
