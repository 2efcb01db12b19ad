from payroll.money import ZERO

NAME_WIDTH = 24
COLUMNS = ("gross", "pension", "tax", "net")


def format_row(label, amounts):
    return label.ljust(NAME_WIDTH) + "".join(f"{amount:>12,.2f}" for amount in amounts)


def report_lines(week, payslips, currency):
    yield f"Week of {week.monday}, paid on {week.pay_day}, in {currency}"
    yield " " * NAME_WIDTH + "".join(column.title().rjust(12) for column in COLUMNS)
    for slip in sorted(payslips, key=lambda slip: slip.employee.name.casefold()):
        yield format_row(slip.employee.name, [getattr(slip, column) for column in COLUMNS])
    totals = [sum((getattr(slip, column) for slip in payslips), ZERO) for column in COLUMNS]
    yield format_row("Total", totals)
