import pytest

from payroll.errors import BadRow
from payroll.records import read_shifts


def test_breaks_are_unpaid(make_employee, write_csv):
    path = write_csv(f"{make_employee().id},2024-05-13,09:00,17:15,45")
    assert [shift.minutes for shift in read_shifts(path)] == [450]


def test_night_shift_belongs_to_its_first_day(make_employee, write_csv):
    (shift,) = read_shifts(write_csv(f"{make_employee().id},2024-05-13,22:00,06:00,"))
    assert (shift.day.day, shift.minutes) == (13, 480)


def test_spreadsheet_export_is_read(make_employee, write_csv):
    employee = make_employee()
    path = write_csv(f" {employee.id.lower()} ,2024-05-13, 9:00,12:00", encoding="utf-8-sig")
    assert [shift.employee_id for shift in read_shifts(path)] == [employee.id]


def test_bad_row_names_its_line(make_employee, write_csv):
    key = make_employee().id
    path = write_csv(f"{key},2024-05-13,09:00,17:00,", "", f"{key},2024-05-14,09:00,late,")
    with pytest.raises(BadRow) as caught:
        list(read_shifts(path))
    assert caught.value.line == 4
