import argparse
import sys
from contextlib import closing
from datetime import date

from payroll.errors import PayrollError
from payroll.ledger import Ledger
from payroll.payslips import PayRun
from payroll.periods import Week
from payroll.records import read_shifts, read_staff
from payroll.report import report_lines
from payroll.settings import Settings


def run_week(options, settings, ledger):
    week = Week.containing(options.week)
    staff = read_staff(options.staff)
    shifts = read_shifts(options.timesheet)
    payslips = PayRun(week, settings).payslips(staff, shifts)
    if not options.dry_run:
        ledger.record(payslips)
    print("\n".join(report_lines(week, payslips, settings.currency)))


def show_totals(options, settings, ledger):
    totals = ledger.year_to_date(options.employee.upper(), options.year)
    print(f"gross {totals.gross} pension {totals.pension} tax {totals.tax}")


def build_parser():
    parser = argparse.ArgumentParser(prog="payroll")
    commands = parser.add_subparsers(required=True)
    run = commands.add_parser("run", help="pay a week")
    run.add_argument("staff")
    run.add_argument("timesheet")
    run.add_argument("--week", type=date.fromisoformat, required=True)
    run.add_argument("--dry-run", action="store_true")
    run.set_defaults(action=run_week)
    totals = commands.add_parser("totals", help="show a year to date")
    totals.add_argument("employee")
    totals.add_argument("--year", type=int, required=True)
    totals.set_defaults(action=show_totals)
    return parser


def main(arguments=None):
    options = build_parser().parse_args(arguments)
    settings = Settings.from_environment()
    try:
        with closing(Ledger(settings.database)) as ledger:
            options.action(options, settings, ledger)
    except PayrollError as error:
        print(f"payroll: {error}", file=sys.stderr)
        return 1
    return 0
