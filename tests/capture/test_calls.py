import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.capture import capture, capture_script
from support.cli import environment, write_files
from support.pythons import python

from runfacts.capture.functions.leaves import leaves

SHOP = """\
import asyncio, datetime, decimal, gc, weakref

class Account:
    def __init__(self, cents):
        self.cents = cents
    def __getattr__(self, name):
        print("ran", name)
        raise AttributeError(name)
    def __repr__(self):
        print("ran __repr__")

def price(count, *, each=250):
    if count < 0:
        raise ValueError(count)
    return count * each

def debit(account, count):
    account.cents -= price(count)

def log_in(password):
    return {"day": datetime.date(2024, 3, 4), "fee": decimal.Decimal("1.50"), password: [1]}

async def later(number):
    await asyncio.sleep(0)
    return number + 1

def countdown(number):
    while number:
        yield number
        number -= 1

def lets_go(thing):
    watch = weakref.ref(thing)
    del thing
    return watch

def refuses(thing):
    raise KeyError

def depth(number):
    return number and depth(number - 1) + 1
"""
MAIN = """
    import asyncio, contextlib, runfacts, shop, tests.helper, weakref
    with runfacts.step("debit"):
        shop.debit(shop.Account(1000), 2)
    with runfacts.step("many"):
        with contextlib.suppress(ValueError):
            shop.price(-1)
        for count in range(1000):
            shop.price(count)
    with runfacts.step("again"):
        tests.helper.call(shop.price)
    with runfacts.step("secret"):
        shop.log_in("correct horse battery")
    with runfacts.step("async"):
        async def both():
            return await asyncio.gather(shop.later(1), shop.later(5))
        asyncio.run(both()), list(shop.countdown(2))
    with runfacts.step("lifetimes"):
        watch = shop.lets_go(shop.Account(1))
        thing = shop.Account(2)
        kept = weakref.ref(thing)
        with contextlib.suppress(KeyError):
            shop.refuses(thing)
        del thing
        print(watch() is None, kept() is None, shop.depth(900))
"""
FILES = {"shop.py": SHOP, "tests/helper.py": "def call(function):\n    return function(3)\n"}


@pytest.fixture(scope="module", params=["3.9", "3.11", "3.12", "3.13"])
def run(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("shop")
    return capture_script(root, MAIN, FILES, python=python(request.param))


def events(run, step):
    """With each place written out."""
    [record] = run.records("calls", step)

    def named(entry):
        caller = record.places[int(entry[2])] if entry[2] != "-" else "-"
        return f"{record.places[int(entry[1])].rpartition(':')[2]} from {caller}"

    return re.sub(r"(?m)^>(\d+) (\S+)", named, record.events).split("\n")


def test_a_call_has_its_arguments_its_result_and_what_it_changed(run):
    assert events(run, "debit") == [
        "Account.__init__ from main.py:4 cents=1000",
        "<0 return=None self.cents=1000",
        "debit from main.py:4 account.cents=1000 count=2",
        "price from shop.py:18 count=2 each=250",
        "<2 return=500",
        "<1 return=None account.cents=500",
    ]


def test_only_the_first_calls_are_sampled_and_one_that_raised_has_no_return(run):
    found = events(run, "many")
    assert [line for line in found if line[0] == "<"] == [
        f"<{count + 1} return={count * 250}" for count in range(7)
    ]
    assert len(found) == 15


def test_each_step_is_sampled_afresh_and_test_code_never(run):
    assert events(run, "again") == [
        "price from tests/helper.py:2 count=3 each=250",
        "<0 return=750",
    ]


def test_no_text_is_kept(run):
    assert events(run, "secret")[1] == (
        "<0 return[]=3 return.day=2024-03-04 return.fee=1.50 return[2][]=1 return[2][0]=1"
    )
    assert "horse" not in json.dumps(run.documents)


def test_coroutines_that_overlap_keep_their_own_results(run):
    found = [line.partition(" from")[0] for line in events(run, "async") if "both" not in line]
    returns = [line.partition(" ")[2] for line in found if re.match(r"<\d return=", line)]
    assert returns == ["return=2", "return=6"]
    assert found[-1] == "countdown"


def test_a_call_that_outlasts_many_later_ones_is_marked_as_given_up(run):
    found = events(run, "lifetimes")
    entries = [line for line in found if line[0] not in "<?"]
    deep = [f"?{number}" for number, line in enumerate(entries) if line.startswith("depth")]
    assert (len(deep), found[-8:]) == (8, deep[::-1])


def test_no_code_of_the_program_runs_and_nothing_is_kept_alive(run):
    assert (run.process.stdout, run.process.stderr) == ("True True 900\n", "")


@pytest.mark.parametrize("name", ["calls", "locals"])
def test_it_can_be_turned_off(tmp_path, name):
    run = capture_script(tmp_path, MAIN, FILES, settings={"disable": [name]})
    assert run.records("functions", "debit")
    assert not run.records("calls")


def test_past_its_allowance_whole_steps_go_without(tmp_path):
    source = """
        import runfacts, shop
        from runfacts.capture.functions import calls
        with runfacts.step("within"):
            calls._sampling.spent = 10**15
            shop.price(1)
        with runfacts.step("past"):
            shop.price(1)
    """
    run = capture_script(tmp_path, source, FILES)
    assert run.records("calls", "within")
    assert run.records("functions", "past")
    assert not run.records("calls", "past")


ENDINGS = [
    "if x:\n  x = 1",
    "if x > 1:\n  x = 1\n elif x:\n  return\n else:\n  x = 2",
    "for _ in range(x):\n  if x > 1:\n   break",
    "while x:\n  x -= 1\n  for _ in 'a':\n   break\n else:\n  x = 1",
    "try:\n  1 / x\n except ArithmeticError:\n  pass\n finally:\n  x = 1",
    "with open(__file__):\n  if x:\n   return",
    "match x:\n  case 1:\n   pass\n  case 2 if x:\n   x = 1",
]
TRACED = """
import ends, sys
seen = []
def trace(frame, event, _):
    if frame.f_code.co_filename == ends.__file__:
        if event == "line" and frame.f_lineno not in seen[-1:]:
            seen.append(frame.f_lineno)
        return trace
sys.settrace(trace)
[f(x) for name, f in vars(ends).items() if name[0] == "f" for x in range(3)]
print(seen)
"""


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12"])
def test_every_way_out_is_seen_and_a_tracer_sees_the_same_lines(tmp_path, version):
    endings = ENDINGS[:-1] if version == "3.9" else ENDINGS
    functions = "\n".join(f"def f{n}(x):\n {body}" for n, body in enumerate(endings))
    write_files(tmp_path, {"main.py": TRACED, "ends.py": functions})
    command = [python(version), "main.py"]
    plain = subprocess.check_output(command, cwd=tmp_path, env=environment(), text=True)
    run = capture(tmp_path, "main.py", python=python(version), settings={"exclude": ["main.py"]})
    assert run.process.stdout == plain
    [record] = run.records("calls")
    assert record.events.count("return=None") == 3 * len(endings)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("order 3f9a0c1d77e2 is due", "order 81be44a0f0c3 is due"),
        ("http://127.0.0.1:40557/pay", "http://127.0.0.1:37011/pay"),
        ("/tmp/pytest-3/a/shop.db", "/tmp/pytest-41/b/shop.db"),
        ({"a", "b", "c"}, {"c", "b", "a"}),
    ],
)
def test_what_is_random_does_not_show(one, other):
    assert leaves("x", one) == leaves("x", other)
    assert leaves("x", one) != leaves("x", "paid")


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.binary() | st.datetimes(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
)


@given(VALUES)
def test_any_value_gives_few_leaves_of_one_shape(value):
    found = leaves("x", value)
    assert 0 < len(found) <= 41
    assert all(re.fullmatch(r"x[\w.\[\]]*=[\w.:#~'+-]{1,30}", leaf) for leaf in found)
