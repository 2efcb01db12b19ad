import pytest

from payroll.cli import main

STAFF_HEADER = "id,name,grade,pension_percent,allowance"


@pytest.fixture
def team(make_employee):
    return make_employee(), make_employee(grade="driver")


@pytest.fixture
def command(settings, team, write_csv):
    packer, driver = team
    staff = write_csv(
        f"{packer.id},{packer.name},Packer,5,0",
        f"{driver.id},{driver.name},Driver,,",
        name="staff.csv",
        header=STAFF_HEADER,
    )
    timesheet = write_csv(
        f"{packer.id},2024-05-13,06:00,12:00,",
        f"{driver.id},2024-05-13,08:00,16:30,30",
        f"{packer.id},2024-05-13,14:00,20:00,",
        f"{driver.id},2024-05-14,08:00,16:30,30",
        f"{driver.id},2024-05-20,08:00,16:30,30",
    )
    return ["run", staff, timesheet, "--week", "2024-05-15"]


def test_run_prints_the_report(command, team, capsys):
    assert main(command) == 0
    title, _, *rows, total = capsys.readouterr().out.splitlines()
    assert title == "Week of 2024-05-13, paid on 2024-05-24, in EUR"
    assert [row[:24].strip() for row in rows] == sorted(member.name for member in team)
    assert total.split() == ["Total", "511.00", "7.50", "30.35", "473.15"]


def test_totals_follow_a_run(command, team, capsys):
    main(command)
    capsys.readouterr()
    assert main(["totals", team[0].id.lower(), "--year", "2024"]) == 0
    assert capsys.readouterr().out == "gross 195.00 pension 7.50 tax 18.75\n"


def test_dry_run_records_nothing(command, team, ledger):
    assert main([*command, "--dry-run"]) == 0
    assert ledger.year_to_date(team[0].id, 2024).gross == 0


def test_second_run_is_refused(command, capsys):
    assert [main(command), main(command)] == [0, 1]
    assert "already paid" in capsys.readouterr().err
