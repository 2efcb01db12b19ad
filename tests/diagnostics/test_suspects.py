"""Real recordings of a small project in which one line is broken."""

import difflib
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.cli import write_files
from support.diagnostics import explained, recorded

from runfacts.diagnostics.suspects.changes import reverted

SHOP = """\
RATES = {"north": 10, "south": 20}

def cents(amount):
    return round(amount * 100)

def rebate(amount, is_member):
    if is_member:
        return amount - 100
    return amount

def levy(amount, region):
    return amount + amount * RATES[region] // 100

def total(amount, is_member=False, region=None):
    due = rebate(cents(amount), is_member)
    return levy(due, region) if region else due

def initials(name):
    return "".join(part[0] for part in name.split())

def stock(item):
    return {"pen": 3}[item]
"""
TESTS = """\
import pytest
import shop

@pytest.mark.parametrize("amount", range(2, 50))
def test_members(amount):
    assert shop.total(amount, True) == amount * 100 - 100

def test_gift():
    due = shop.total(5, True)
    assert str(due).startswith("4")

def test_everything():
    assert shop.total(11, True, "south") == 1200

def test_plain():
    assert shop.total(5) == 500

def test_north():
    assert shop.total(10, region="north") == 1100

def test_badge():
    assert shop.initials("a b") == "ab"

def test_shelf():
    assert shop.stock("pen") == 3
"""
HEALTHY = {"shop.py": SHOP, "tests/test_shop.py": TESTS}


def with_edits(file, *edits):
    text = HEALTHY[file]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return HEALTHY | {file: text}


def committed(folder):
    write_files(folder, HEALTHY)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in ("init -q", "add -A", "commit -qm Start"):
        subprocess.run([*git, *words.split()], cwd=folder, check=True)
    return folder


THREE_FAULTS = with_edits(
    "shop.py", ("amount - 100", "amount + 100"), ("part[0]", "part[0] * 2"), ('"pen"', '"pin"')
)


@pytest.fixture(scope="module")
def three_faults(tmp_path_factory):
    return explained(recorded(tmp_path_factory.mktemp("shop"), THREE_FAULTS)).items


def test_fifty_failures_with_one_reason_are_one_diagnostic_and_others_are_their_own(three_faults):
    assert [(d.step_count, d.suspects[0].function) for d in three_faults] == [
        (50, "rebate"),
        (1, "stock"),
        (1, "initials"),
    ]


def test_a_suspect_says_why_and_points_at_the_branch(three_faults):
    suspect = three_faults[0].suspects[0]
    assert (suspect.file, suspect.line) == ("shop.py", 8)
    assert "50 of 50 failing steps and 0 of 2 passing" in suspect.reasons[0]


def test_ids_and_signatures_are_the_same_in_a_copy_whose_lines_have_moved(three_faults, tmp_path):
    moved = {name: "import os\n\n" + text for name, text in THREE_FAULTS.items()}
    again = explained(recorded(tmp_path, moved)).items
    assert [(d.id, d.signature) for d in again] == [(d.id, d.signature) for d in three_faults]
    assert len({d.signature for d in again}) == 3


def test_an_uncommitted_constant_leads_and_a_new_comment_does_not_count(tmp_path):
    edits = ('10, "south": 20', '11, "south": 21'), ("// 100", "// 100  # tax")
    [diagnostic] = explained(recorded(committed(tmp_path), with_edits("shop.py", *edits))).items
    changed = [s for s in diagnostic.suspects if "changed" in " ".join(s.reasons)]
    assert changed == diagnostic.suspects[:1]
    assert (changed[0].function, changed[0].line) == ("<module>", 1)


def test_with_no_git_the_change_since_the_last_passing_run_leads(tmp_path):
    assert explained(recorded(tmp_path, HEALTHY)).items == []
    broken = with_edits("shop.py", ("round(amount * 100)", "round(amount * 100) + (amount == 7)"))
    [diagnostic] = explained(recorded(tmp_path, broken)).items
    assert diagnostic.suspects[0].function == "cents"
    assert diagnostic.suspects[0].reasons[0] == "changed since run 1, where the step passed"


def test_test_code_leads_only_when_it_was_edited_and_not_when_it_is_new(tmp_path):
    new = "def test_new():\n    assert shop.stock('pen') == 4\n\ndef test_plain"
    edited = with_edits("tests/test_shop.py", ('== "ab"', '== "AB"'), ("def test_plain", new))
    diagnostics = explained(recorded(committed(tmp_path), edited)).items
    assert {d.suspects[0].function for d in diagnostics} == {"test_badge", "stock"}


def test_a_changed_constant_is_named_with_what_it_was(tmp_path):
    broken = with_edits("shop.py", ('"north": 10', '"north": 12'))
    [diagnostic] = explained(recorded(committed(tmp_path), broken)).items
    assert "RATES in shop.py" in diagnostic.cause.statement
    assert diagnostic.suspects[0].reasons[1] == (
        '`RATES = {"north": 10, "south": 20}` became `RATES = {"north": 12, "south": 20}`'
    )
    assert diagnostic.expected["check"] == 'assert shop.total(10, region="north") == 1100'


@pytest.fixture(scope="module")
def with_no_history(tmp_path_factory):
    files = {
        "door/limits.py": "TRIES = 3\nLOCKED_STATUS = 403\n",
        "door/lock.py": """
            from door import limits

            def status(failures):
                if failures < limits.TRIES:
                    return 200
                return limits.LOCKED_STATUS
        """,
        "tests/test_door.py": """
            from door.lock import status

            def rows():
                return {}["first"]

            def test_open():
                assert status(0) == 200

            def test_locked():
                assert status(5) == 429

            def test_rows():
                assert rows()

            def test_slip():
                assert status(0) == OPEN
        """,
    }
    found = explained(recorded(tmp_path_factory.mktemp("door"), files)).items
    return {name.rpartition("::")[2]: d for d in found for name in d.step_names}


def test_a_constant_in_a_module_with_no_function_is_found_by_its_value(with_no_history):
    suspect = with_no_history["test_locked"].suspects[0]
    assert (suspect.file, suspect.line) == ("door/limits.py", 2)


@pytest.mark.parametrize(("test", "function"), [("test_rows", "rows"), ("test_slip", "test_slip")])
def test_what_test_code_raises_by_itself_is_put_down_to_it(with_no_history, test, function):
    assert with_no_history[test].suspects[0].function == function


def test_a_failure_from_before_the_change_stays_apart_and_comes_after(tmp_path):
    wrong = ("amount * 100 - 100", "-1")
    old = with_edits("tests/test_shop.py", wrong)
    recorded(tmp_path, old)
    broken = {"shop.py": SHOP.replace("amount * 100)", "amount * 100) + 1")}
    new, earlier = explained(recorded(tmp_path, broken)).items
    assert (new.step_count, new.suspects[0].function, earlier.step_count) == (3, "cents", 48)


@given(*[st.lists(st.sampled_from(["a", "b", "", "+c", "-- d", "@@"]), min_size=1)] * 2)
def test_reverting_a_diff_gives_the_earlier_text(before, after):
    patch = "\n".join(difflib.unified_diff(before, after, n=1, lineterm=""))
    assert reverted("\n".join(after), patch) == "\n".join(before)


def test_a_changed_file_of_data_leads_when_the_product_names_it_and_not_otherwise(tmp_path):
    files = {
        "rates.py": "def rate():\n    return int(open('rates.yaml').read().split()[-1])\n",
        "rates.yaml": "# In percent.\nnorth: 10\n",
        "deploy.yaml": "replicas: 1\n",
        "tests/test_rates.py": "import rates\ndef test_rate():\n    assert rates.rate() == 10\n",
    }
    recorded(tmp_path, files)
    edits = {"rates.yaml": "# In percent.\nnorth: 12\n", "deploy.yaml": "replicas: 2\n"}
    [diagnostic] = explained(recorded(tmp_path, files | edits)).items
    assert [each.file for each in diagnostic.suspects] == ["rates.yaml", "rates.py"]
    assert "line 2 in rates.yaml" in diagnostic.cause.statement


def test_of_two_edits_the_one_that_the_error_speaks_of_leads(tmp_path):
    files = {
        "shop.py": """
            COLUMNS = ["name"]

            def row(values):
                found = [values[column] for column in COLUMNS]
                return found[:1]
        """,
        "tests/test_shop.py": "import shop\ndef test_row():\n    assert shop.row({'name': 'a'})\n",
    }
    recorded(tmp_path, files)
    edited = files["shop.py"].replace('"name"', '"name", "shelf"').replace(":1]", ":2]")
    [diagnostic] = explained(recorded(tmp_path, {"shop.py": edited})).items
    assert "the edit is about `shelf`, which the failure shows" in diagnostic.suspects[0].reasons


def test_an_edit_that_rewords_the_error_is_not_blamed_for_it(tmp_path):
    files = {
        "shop.py": """
            def limit():
                return 3

            def check(count):
                if count > limit():
                    raise ValueError("too many")
        """,
        "tests/test_shop.py": """
            import pytest, shop
            def test_few():
                shop.check(3)
            def test_many():
                with pytest.raises(ValueError):
                    shop.check(9)
        """,
    }
    recorded(tmp_path, files)
    edited = files["shop.py"].replace("return 3", "return 2").replace("too many", "does not fit")
    [diagnostic] = explained(recorded(tmp_path, {"shop.py": edited})).items
    assert {suspect.function for suspect in diagnostic.suspects} == {"limit", "check"}
    assert not [r for suspect in diagnostic.suspects for r in suspect.reasons if "is about" in r]
    assert diagnostic.suspects[0].function == "limit"


def test_edits_that_ran_too_late_or_not_at_all_follow_the_one_behind_the_first_wrong_value(
    tmp_path,
):
    files = {
        "shop.py": """
            def fee(cents):
                return cents // 10

            def check(cents):
                if cents < 0:
                    return -1
                return cents

            def order(db, cents):
                db.execute("INSERT INTO orders VALUES (?)", [fee(check(cents))])
                db.commit()

            def refund(db):
                return sum(row[0] for row in db.execute("SELECT charge FROM orders"))
        """,
        "tests/test_shop.py": """
            import sqlite3, shop
            def opened():
                db = sqlite3.connect(":memory:")
                db.execute("CREATE TABLE orders (charge)")
                shop.order(db, 500)
                return db
            def test_order():
                assert opened()
            def test_refund():
                assert shop.refund(opened()) == 50
        """,
    }
    recorded(tmp_path, files)
    edited = files["shop.py"].replace("// 10", "// 10 + 1").replace("-1", "0")
    edited = edited.replace("row[0]", "row[-1]")
    [diagnostic] = explained(recorded(tmp_path, {"shop.py": edited})).items
    assert diagnostic.suspects[0].function == "fee"
    [value] = (each for each in diagnostic.contrast.differences if each.kind == "value")
    assert "`charge` in the insert of orders is 51" in value.statement


def test_a_new_test_that_hands_over_a_function_which_no_longer_runs_is_the_polluter(tmp_path):
    shop = """
        def greet(said):
            said.append("hello")

        class Hooks:
            def __init__(self):
                self.all = [greet]
            def drop(self, hook):
                self.all = [each for each in self.all if each is not hook]

        hooks = Hooks()

        def visit():
            said = []
            for hook in hooks.all:
                hook(said)
            return said
    """
    victim = "def test_visit():\n    assert shop.visit() == ['hello']\n"
    recorded(tmp_path, {"shop.py": shop, "tests/test_shop.py": f"import shop\n{victim}"})
    quiet = "def test_quiet():\n    shop.hooks.drop(shop.greet)\n"
    files = {"tests/test_shop.py": f"import shop\n{quiet}{victim}"}
    [diagnostic] = explained(recorded(tmp_path, files)).items
    assert diagnostic.suspects[0].identity == "test:tests/test_shop.py::test_quiet"
    assert "`greet`" in diagnostic.cause.statement


def test_a_step_that_passed_with_the_same_code_leads_to_what_is_left_to_chance(tmp_path):
    files = {
        "shelf.py": """
            import os

            def titles():
                return os.listdir("data")

            def first_of_the_shelf():
                found = titles()
                return len(found)
        """,
        "tests/test_shelf.py": """
            import os, shelf

            def test_first_of_the_shelf():
                os.makedirs("data", exist_ok=True)
                assert shelf.first_of_the_shelf() == 0
                os.mkdir("data/left")
        """,
    }
    recorded(tmp_path, files)
    [diagnostic] = explained(recorded(tmp_path, {})).items
    assert diagnostic.suspects[0].function == "titles"
    assert "has passed with the same code" in diagnostic.suspects[0].reasons[0]


def test_a_new_test_that_pollutes_through_the_product_is_a_suspect(tmp_path):
    shop = """
        RULES = {}

        def allow(name):
            RULES[name] = True

        def is_open():
            return bool(RULES)
    """
    closed = "def test_closed():\n    assert not shop.is_open()\n"
    recorded(tmp_path, {"shop.py": shop, "tests/test_shop.py": f"import shop\n{closed}"})
    tests = f"import shop\ndef test_allow():\n    shop.allow('a')\n{closed}"
    [diagnostic] = explained(recorded(tmp_path, {"tests/test_shop.py": tests})).items
    assert diagnostic.cause.identity == "test:tests/test_shop.py::test_allow"
    assert "`RULES` through allow" in diagnostic.suspects[0].reasons[0]


def test_a_switch_of_the_interpreter_leads_an_edit_beside_it(tmp_path, monkeypatch):
    shop = "def check(count):\n    assert count > 0\n    return count\n"
    test = "import pytest, shop\ndef test_none():\n    pytest.raises(Exception, shop.check, 0)\n"
    recorded(tmp_path, {"shop.py": shop, "tests/test_shop.py": test})
    monkeypatch.setenv("PYTHONOPTIMIZE", "1")
    [diagnostic] = explained(recorded(tmp_path, {"shop.py": shop.replace("> 0", ">= 1")})).items
    assert diagnostic.suspects[0].identity == "config:PYTHONOPTIMIZE"
