import sys

from payroll.cli import main

sys.exit(main())
