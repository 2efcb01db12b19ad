from types import SimpleNamespace

import pytest
from support.diagnostics import explained, recorded
from support.needs import program

from runfacts.bundles.records import CallsSampled
from runfacts.bundles.rows import Seen
from runfacts.diagnostics.contrast.background import Background
from runfacts.diagnostics.contrast.departures import departures
from runfacts.diagnostics.contrast.pairing import Pairing
from runfacts.diagnostics.contrast.samples import Sample, calls_in

PLACES = ["shop.py:1:outer", "shop.py:10:inner", "shop.py:2"]
HOUR = 3600


def seen(events):
    lines = events.removesuffix("; cut").replace("; ", "\n")
    record = CallsSampled(places=PLACES, events=lines, cut=events.endswith("; cut"))
    return Seen(1, "capture", "declared", "", record)


def calls(events):
    return calls_in([seen(events)])


def differences(before, now, seconds=HOUR):
    return [str(each) for each in departures(Pairing(calls(now), calls(before), seconds))]


ONCE = ">0 -; >1 2 n=1; <1 return=1; <0 return=1"
TWICE = ">0 -; >1 2 n=1; <1 return=1; >1 2 n=1; <2 return=1; <0 return=1"


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        (">0 -; <0 return=1", ">0 -{}", "outer did not return"),
        (">0 -{}", ">0 -; <0 return=1", "outer returned, where"),
        (ONCE, ">0 -; <0 return=1{}", "outer no longer calls inner"),
        (ONCE + "{}", TWICE, "outer called inner more often"),
    ],
)
def test_what_a_cut_sample_lacks_is_no_difference(before, now, said):
    [found] = differences(before.format(""), now.format(""))
    assert found.startswith(said)
    assert differences(before.format("; cut"), now.format("; cut")) == []


def test_a_call_that_was_given_up_neither_raised_nor_returned():
    assert differences(ONCE, ">0 -; ?0") == differences(">0 -; ?0", ONCE) == []
    assert differences(ONCE, ">0 -; >1 2 n=2; ?0")[0] == "inner was given `n` as 2, not 1"


def test_calls_that_ended_before_the_cut_still_count():
    raised = ">0 -; >1 2 n=1; <0 return=1; >0 - n=2; cut"
    assert differences(ONCE, raised) == ["inner did not return, as it did with the same arguments"]
    assert differences(ONCE, ">0 -; <0 return=1; >0 - n=2; cut") == ["outer no longer calls inner"]


@pytest.mark.parametrize(("alike", "unsteady"), [(0, {"code"}), (1, {"code"}), (2, set())])
def test_one_chance_agreement_of_digests_does_not_make_a_fresh_text_steady(alike, unsteady):
    def samples(digests):
        step = SimpleNamespace(start_unix_nano=0)
        return {n: Sample(step, [seen(f">0 - code=#{d:02x}")]) for n, d in enumerate(digests)}

    now, before = range(5), [*range(alike), *range(10 + alike, 15)]
    assert Background.of(samples(now), samples(before)).unsteady == unsteady


def test_calls_past_the_readers_own_limit_are_not_missed():
    assert differences(ONCE, ">0 -; " + ">2 -; " * 1500 + ">1 2 n=1; <0 return=1") == []


@pytest.mark.parametrize(
    ("before", "now", "said"),
    [
        ("return=1", "return=2", "returned 2, not 1"),
        ("return.fee=1", "return=None", "returned None, not an object"),
        ("return[]=2", "return[]=0", "returned a value of length 0, not 2"),
        ("return.to=#0a", "return.to=#0b", "returned another text in `to`"),
        ("return=None cart.sum=4", "return=None", "left `cart.sum` as 0, not 4"),
        ("return=2024-03-04T10:00:00", "return=2024-03-04T12:00:00", "returned 2024-03-04T12"),
        ("return=2024-03-04T10:00:00", "return=2024-03-04T11:00:04", None),
        ("return=1800000000000", "return=1800003601000", None),
        ("return=1.50", "return=1.5", "returned 1.5, not 1.50"),
        ("return[]=1 return.a=1", "return[]=1 return.b=1", "returned `a` as absent"),
        ("return=0.30000000000000004", "return=0.30000000000000009", None),
        ("return[]=1 return.a=1", "return[]=2 return.a=1 return.b=2", "returned a value of"),
        ("return.port=40001", "return.port=40002", None),
        ("return=~", "return=3", None),
    ],
)
def test_a_result_differs_only_where_two_healthy_runs_would_agree(before, now, said):
    found = differences(*(f">0 - cart.sum=0; <0 {left}" for left in (before, now)))
    assert len(found) == bool(said)
    assert all(each.startswith(f"with the same arguments, outer {said}") for each in found)


@pytest.mark.parametrize(
    ("now", "said"),
    [
        (">0 -; >1 2 n=1; <1 return=3; <0 return=6", "with the same arguments, inner returned 3"),
        (">0 -; >1 2 n=5; <1 return=10; <0 return=20", "inner was given `n` as 5, not 1"),
        (">0 -; >1 2 n=1", "inner did not return, as it did with the same"),
        (">0 -; <0 return=4", "outer no longer calls inner"),
        (">0 -; >1 2 n=1; <1 return=2; >1 2 n=1; <2 return=2; <0 return=4", "outer called inner"),
    ],
)
def test_only_the_call_where_a_difference_began_is_named(now, said):
    [found] = differences(">0 -; >1 2 n=1; <1 return=2; <0 return=4", now)
    assert found.startswith(said)


def test_a_call_that_was_added_does_not_put_the_others_out_of_step():
    before = ">1 - n=1; <0 return=2; >1 - n=2; <1 return=4"
    assert not differences(
        before, ">1 - n=9; <0 return=18; >1 - n=1; <1 return=2; >1 - n=2; <2 return=4"
    )


def test_lines_that_cannot_be_read_cost_only_themselves():
    [call] = calls(">[REDACTED]; >9 -; <0 return=1; <7; >1 - n=1; ; <2 return=2")
    assert (call.name, call.left) == ("inner", {"return": "2"})


SHOP = """\
import secrets

LABEL = "Order"

class Order:
    def __init__(self, cents):
        self.cents = cents
        self.code = secrets.token_hex(2) + " " + secrets.token_hex(2)
        self.label = LABEL

def rebate(order):
    order.cents -= order.cents // 10

def levy(cents):
    return cents + cents // 5

def rounded(cents):
    return cents - cents % 5

def total(cents):
    order = Order(cents)
    rebate(order)
    return rounded(levy(order.cents))
"""
TESTS = """\
import pytest
import shop

@pytest.mark.parametrize("cents", range(5))
def test_trifles(cents):
    assert shop.total(cents) == 0

def test_total():
    assert shop.total(1018) == 1100
"""
REWRITTEN = {
    "rebate": ("-= order.cents // 10", "-= int(order.cents / 10)", "-= round(order.cents / 10)"),
    "levy": ("cents + cents // 5", "cents * 6 // 5", "cents // 5 * 6"),
    "rounded": ("cents - cents % 5", "cents // 5 * 5", "cents // 5 * 4"),
}


@pytest.mark.parametrize("guilty", REWRITTEN)
def test_among_rewritten_functions_the_one_that_answers_otherwise_leads(tmp_path, guilty):
    recorded(tmp_path, {"shop.py": SHOP, "tests/test_shop.py": TESTS})
    edited = SHOP.replace('"Order"', '"Sale"')
    for name, (old, alike, wrong) in REWRITTEN.items():
        edited = edited.replace(old, wrong if name == guilty else alike)
    [diagnostic] = explained(recorded(tmp_path, {"shop.py": edited})).items
    first = diagnostic.suspects[0]
    assert first.function == guilty
    assert f"with the same arguments, {guilty} " in " ".join(first.reasons)
    assert diagnostic.contrast.differences[0].statement.startswith(
        f"A call differs: with the same arguments, {guilty} "
    )


def test_an_edited_test_leads_when_the_edited_product_does_as_before(tmp_path):
    recorded(tmp_path, {"shop.py": SHOP, "tests/test_shop.py": TESTS})
    files = {
        "shop.py": SHOP.replace(*REWRITTEN["levy"][:2]),
        "tests/test_shop.py": TESTS.replace("1100", "1105"),
    }
    [diagnostic] = explained(recorded(tmp_path, files)).items
    assert diagnostic.suspects[0].function == "test_total"


def first_suspect(folder, files, file, *edits, **options):
    recorded(folder, files, **options)
    text = files[file]
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return explained(recorded(folder, {file: text}, **options)).items[0].suspects[0]


LEDGER = {
    "ledger.py": """\
def pay(db, cents):
    db.execute("INSERT INTO paid VALUES (?)", [cents])
    db.commit()
    return cents

def total(db):
    return sum(row[0] for row in db.execute("SELECT cents FROM paid"))
""",
    "tests/test_ledger.py": """\
import sqlite3, ledger

def test_total(tmp_path):
    db = sqlite3.connect(tmp_path / "db")
    db.execute("CREATE TABLE paid (cents)")
    ledger.pay(db, 500)
    db.rollback()
    assert ledger.total(db) == 500
""",
}


def test_a_function_that_no_longer_commits_leads_the_edited_one_that_reads_the_rows(tmp_path):
    edits = ("    db.commit()\n", ""), ("row[0] for row", "cents for (cents,)")
    first = first_suspect(tmp_path, LEDGER, "ledger.py", *edits)
    assert first.function == "pay"
    assert "pay made COMMIT 0 times, not 1" in first.reasons


def test_a_new_constant_follows_the_function_that_was_edited_to_use_it(tmp_path):
    files = {"shop.py": SHOP, "tests/test_shop.py": TESTS}
    edits = ("LABEL = ", "SHARE = 50\nLABEL = "), ("cents + cents // 5", "cents + cents // SHARE")
    assert first_suspect(tmp_path, files, "shop.py", *edits).function == "levy"


def test_a_new_test_that_changes_a_librarys_setting_is_the_polluter(tmp_path):
    files = {
        "shop.py": "from decimal import Decimal\ndef third(n):\n    return Decimal(n) / 3\n",
        "tests/test_shop.py": "import decimal, shop\n"
        "def test_third():\n    assert str(shop.third(1)).startswith('0.3333')\n",
    }
    added = "def test_short():\n    decimal.getcontext().prec = 2\n"
    edit = "def test_third", f"{added}def test_third"
    first = first_suspect(tmp_path, files, "tests/test_shop.py", edit)
    assert first.identity == "test:tests/test_shop.py::test_short"


def test_a_variable_that_only_a_library_reads_is_known_by_the_traceback(tmp_path, monkeypatch):
    files = {
        "site-packages/client.py": "import os\ndef connect():\n"
        "    open(os.environ.get('CLIENT_BUNDLE', __file__)).close()\n",
        "shop.py": "import client\ndef start():\n    client.connect()\n",
        "tests/test_shop.py": "import shop\ndef test_start():\n    shop.start()\n",
    }
    monkeypatch.setenv("PYTHONPATH", "site-packages")
    files["runfacts.toml"] = '[capture]\nexclude = ["site-packages"]'
    recorded(tmp_path, files)
    monkeypatch.setenv("CLIENT_BUNDLE", "/no/such/file")
    [diagnostic] = explained(recorded(tmp_path, files)).items
    assert diagnostic.suspects[0].identity == "config:CLIENT_BUNDLE"


SCRIPTS = {
    "shop.js": """\
class Refusal extends Error {}

class Missing extends Refusal {
  constructor(what) {
    super(what);
  }
}

function find(stock, name) {
  if (!stock[name]) throw new Missing(name);
  return stock[name].count;
}

function reply(status) {
  return { status };
}

function refuse(error) {
  return reply(error instanceof Refusal ? 404 : 500);
}

function answer(name) {
  try {
    return reply(find({}, name));
  } catch (error) {
    return refuse(error);
  }
}

module.exports = { answer };
""",
    "test/shop.test.js": """\
require('node:test').test('it refuses', () => {
  require('node:assert').strictEqual(require('../shop.js').answer('pen').status, 404);
});
""",
}
NEW_FUNCTION = "function reply", "function unused() {\n  return 1;\n}\n\nfunction reply"


@pytest.mark.parametrize(
    ("edits", "guilty"),
    [
        ([("!stock[name]", "stock[name]"), ("? 404 : 500", "? 404 : 499 + 1")], "find"),
        ([("Missing extends Refusal", "Missing extends Error"), NEW_FUNCTION], "Missing"),
    ],
)
def test_in_a_script_what_raised_leads_what_handled_it(tmp_path, edits, guilty):
    command = program("node"), "--test", "test/shop.test.js"
    assert first_suspect(tmp_path, SCRIPTS, "shop.js", *edits, command=command).function == guilty


def test_an_item_that_was_inserted_is_one_difference_and_not_one_for_each_after_it():
    before, now = ">0 - rows[]=1 rows[0].fee=5", ">0 - rows[]=2 rows[0].fee=9 rows[1].fee=5"
    [found] = departures(Pairing(calls(now), calls(before), HOUR))
    assert [each.path for each in found.mismatches] == ["rows[]"]
