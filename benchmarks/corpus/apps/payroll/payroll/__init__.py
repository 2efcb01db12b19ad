"""Weekly payroll from timesheets."""
