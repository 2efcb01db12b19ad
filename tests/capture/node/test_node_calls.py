import re
import subprocess
from zlib import crc32

import pytest
from support.cli import environment, write_files
from support.needs import node_modules, program
from support.recordings import record_in, stored_run

from runfacts.bundles.records import CallsSampled, FunctionsRun

SHOP = """function double(n) {
  return n * 2;
}
const same = (value) => value;
const through = (make) => make();
function total({ price, tax: [rate] }, count = 1, ...rest) {
  return double(price) * count + rate;
}
function debit(account, cents) {
  account.balance -= cents;
}
class Cart {
  constructor(owner) {
    this.owner = owner;
    this.items = [];
  }
  add(item) {
    return this.items.push(item);
  }
}
async function later(n, turns) {
  for (let turn = 0; turn < turns; turn++) await null;
  return { twice: n * 2 };
}
async function refuse(n) {
  await null;
  throw new RangeError(`no ${n}`);
}
function descend(n) {
  if (n === 0) throw new Error('bottom');
  try {
    return descend(n - 1) + 1;
  } catch {
    return 0;
  }
}
function first(items) {
  for (const item of items) if (item > 1) return item;
  for (const item of items) return double(item);
}
function position(items, wanted) {
  for (let at = 0; at < items.length; at++) if (items[at] === wanted) return at;
  return -1;
}
function countdown(n) {
  while (n > 0) n -= 1;
  return n;
}
function shadow(n) {
  if (n) {
    const n = 7;
    return n;
  }
}
async function relay(n) {
  return later(n, 1);
}
function* pair(n) {
  yield n;
  yield n;
}
"""
NAMES = ", ".join(re.findall(r"^(?:async )?(?:function\*?|const|class) (\w+)", SHOP, re.M))
SECRET = "zq8Lk29 opens the vault"


def digest(text):
    return f"#{crc32(text.encode()) & 0xFF:02x}"


def both(leaves):
    """The events of `same`, with `@` for the start of each path."""
    return [f"same {leaves.replace('@', 'value')}", f"<0 {leaves.replace('@', 'return')}"]


# A test's code, and its events with each function's name in place of its number and its caller.
CASES = {
    "nested": (
        "total({ price: 5, tax: [1] }, undefined, 7)",
        [
            "total price=5 rate=1 count=1 rest[]=1 rest[0]=7",
            *("double n=5", "<1 return=10", "<0 return=11"),
        ],
    ),
    "constants": (
        "same([null, undefined, true, false, NaN])",
        both("@[]=5 @[0]=null @[1]=undefined @[2]=true @[3]=false @[4]=NaN"),
    ),
    "numbers": (
        "same([1.5, 12n, 1e15]); through(() => -Infinity); through(() => 3n)",
        [
            *both("@[]=3 @[0]=1.5 @[1]=12 @[2]=~"),
            *("through", "<1 return=-Infinity", "through", "<2 return=3"),
        ],
    ),
    "texts": (
        "same(['', 'café', 'order ' + crypto.randomUUID(), '2031-02-03'])",
        both(f"@[]=4 @[0]='' @[1]={digest('café')} @[2]={digest('order ')} @[3]=2031-02-03"),
    ),
    "containers": (
        "same({ m: new Map([['a', 1], [{}, 2]]), s: new Set([3]), d: new Date(0) })",
        both("@[]=3 @.d=1970-01-01T00:00:00 @.m[]=2 @.m.a=1 @.m[1]=2 @.s[]=1 @.s[0]=3"),
    ),
    "library": ("same(new EventEmitter())", ["same", "<0"]),
    "mutation": (
        "debit({ id: 1, balance: 9 }, 4)",
        [
            "debit account[]=2 account.id=1 account.balance=9 cents=4",
            "<0 return=undefined account.balance=5",
        ],
    ),
    "class": (
        "new Cart(7).add(3)",
        [
            *("Cart.constructor owner=7", "<0 this.owner=7 this.items[]=0"),
            "Cart.add this.owner=7 this.items[]=0 item=3",
            "<1 return=1 this.items[]=1 this.items[0]=3",
        ],
    ),
    "overtaking": (
        "await Promise.all([later(1, 3), later(2, 0)])",
        [
            *("later n=1 turns=3", "later n=2 turns=0"),
            *("<1 return[]=1 return.twice=4", "<0 return[]=1 return.twice=2"),
        ],
    ),
    "rejection": ("await refuse(1).catch(() => {})", ["refuse n=1"]),
    "recursion": (
        "descend(2)",
        ["descend n=2", "descend n=1", "descend n=0", "<1 return=0", "<0 return=1"],
    ),
    "out of for-of": (
        "first([2]); first([1])",
        [
            *("first items[]=1 items[0]=2", "<0 return=2"),
            *("first items[]=1 items[0]=1", "double n=1", "<2 return=2", "<1 return=~"),
        ],
    ),
    "out of for": (
        "position([4], 4)",
        ["position items[]=1 items[0]=4 wanted=4", "<0 return=0"],
    ),
    "out of a block": ("shadow(1)", ["shadow n=1", "<0 return=7"]),
    "a promise": (
        "await relay(1)",
        ["relay n=1", "later n=1 turns=1", "<0 return=~", "<1 return[]=1 return.twice=2"],
    ),
    "short loop": ("countdown(3)", ["countdown n=3", "<0 return=0"]),
    "long loop": ("countdown(1e6)", ["countdown n=1000000", "<0 return=~"]),
    "generator": ("[...pair(1)]", ["pair n=1"]),
    "many": (
        "for (let n = 0; n < 20; n++) double(n)",
        [event for n in range(8) for event in (f"double n={n}", f"<{n} return={n * 2}")],
    ),
    "afresh": ("double(4)", ["double n=4", "<0 return=8"]),
    "secret": (
        f"same(Buffer.from('{SECRET.encode().hex()}', 'hex').toString())",
        both(f"@={digest(SECRET)}"),
    ),
}
TESTS = "".join(f"it('{name}', async () => {{ {code}; }});\n" for name, (code, _) in CASES.items())
REQUIRES = f"""const crypto = require('node:crypto'), EventEmitter = require('node:events');
const {{ {NAMES} }} = require('../shop.js');
"""
IMPORTS = f"""import crypto from 'node:crypto'; import EventEmitter from 'node:events';
import {{ {NAMES} }} from '../shop.js'; import {{ it }} from 'node:test';
"""
COMMONJS = {"package.json": "{}", "shop.js": f"{SHOP}module.exports = {{ {NAMES} }};\n"}
NODE_TEST = "const { it } = require('node:test'); "
PROJECTS = {
    "commonjs": COMMONJS | {"test/a.js": NODE_TEST + REQUIRES + TESTS},
    "mocha": COMMONJS | {"test/a.js": REQUIRES + TESTS},
    "modules": {
        "package.json": '{"type": "module"}',
        "shop.js": f"{SHOP}export {{ {NAMES} }};\n",
        "test/a.js": IMPORTS + TESTS,
    },
}


def recorded(folder, files, *arguments):
    write_files(folder, files)
    record_in(folder, program("node"), *(arguments or ["--test"]), env={"RUNFACTS_DEBUG": "1"})
    run = stored_run(folder)
    assert {outcome for outcome, _ in run.outcomes().values()} == {"passed"}, run.printed("stdout")
    return run


def shop_test(code):
    return COMMONJS | {"test/a.js": NODE_TEST + REQUIRES + code}


def events(run, test):
    (record,) = run.records(CallsSampled, f"test/a.js::{test}")

    def named(entry):
        return record.places[int(entry[1])].split(":")[2]

    return re.sub(r">(\d+) \S+", named, record.events).split("\n")


@pytest.fixture(scope="module", params=PROJECTS)
def run(request, tmp_path_factory):
    is_mocha = request.param == "mocha"
    mocha = [str(node_modules("mocha") / ".bin" / "mocha"), "--timeout=60000"] if is_mocha else []
    return recorded(tmp_path_factory.mktemp("a shop"), PROJECTS[request.param], *mocha)


@pytest.mark.parametrize("case", CASES)
def test_a_step_has_what_its_calls_were_given_and_returned(run, case):
    assert events(run, case) == CASES[case][1]


def test_places_are_the_labels_of_functions_and_the_lines_that_called_them(run):
    (record,) = run.records(CallsSampled, "test/a.js::nested")
    assert record.places == ["shop.js:6:total", "test/a.js:3", "shop.js:1:double", "shop.js:7"]
    assert not record.cut
    called = {place for each in run.records(CallsSampled) for place in each.places}
    ran = {label for each in run.records(FunctionsRun) for label in each.functions}
    assert {place for place in called if place.count(":") == 2} <= ran


def test_no_text_is_kept(run):
    assert not run.contains(SECRET)


def test_the_functions_and_branches_that_ran_are_the_same_without_sampling(tmp_path):
    def ran(folder, settings):
        run = recorded(tmp_path / folder, PROJECTS["commonjs"] | {"runfacts.toml": settings})
        return {
            name: [
                (set(each.functions), set(each.blocks)) for each in run.records(FunctionsRun, name)
            ]
            for name in run.steps
        }

    assert ran("on", "") == ran("off", '[capture]\ndisable = ["calls"]')


def test_a_file_that_a_test_loads_is_sampled_in_that_test(tmp_path):
    code = NODE_TEST + "it('loads', () => { require('../shop.js').double(1); });"
    run = recorded(tmp_path, COMMONJS | {"test/a.js": code})
    assert events(run, "loads") == ["double n=1", "<0 return=2"]


WATCHFUL = """const seen = [];
const note = (what) => () => void seen.push(what);
const traps = Object.fromEntries(Object.getOwnPropertyNames(Reflect).map((t) => [t, note(t)]));
it('looks', async () => {
  class Sly extends Map { get size() { seen.push('size'); } entries() { seen.push('entries'); } }
  const values = [
    { get price() { seen.push('getter'); }, toJSON: note('toJSON'), toString: note('toString') },
    Object.defineProperty([], 0, { get: note('item') }),
    Object.assign(new Date(0), { getTime: note('getTime'), valueOf: note('valueOf') }),
    new Sly(),
    new Proxy({}, traps),
    { inner: new Proxy([], traps) },
  ];
  for (const value of values) same(value), through(() => value);
  const error = through(() => new Error('early'));
  error.message = 'late';
  /(b)/.test('abc');
  same('2031-02-03');
  seen.push(RegExp.$1, error.stack.split('\\n').slice(0, 4), String(total));
  debugger;
  const turns = Promise.resolve().then(note(1)).then(note(2)).then(note(3)).then(note(4));
  await Promise.all([later(1, 1).then(note('later')), refuse(1).catch(note('refused')), turns]);
  seen.push(Reflect.ownKeys(globalThis).map(String).filter((name) => /runfacts/.test(name)));
  EXTRA
  require('node:fs').writeFileSync('seen.json', JSON.stringify(seen));
});
"""
# V8 reads these as it hands a value over, so a project that has them is not asked for any.
DESCRIBED = {
    "nothing more": "",
    "a message": "through(() => new (class extends Error { get message() { seen.push(0); } })());",
    "inherited traps": "through(() => Object.create(new Proxy({}, traps)));",
}


@pytest.mark.parametrize("extra", DESCRIBED)
def test_the_program_cannot_tell(tmp_path, extra):
    run = recorded(tmp_path, shop_test(WATCHFUL.replace("EXTRA", DESCRIBED[extra])))
    assert ("<1 return=~" in events(run, "looks")) == bool(DESCRIBED[extra])
    seen = (tmp_path / "seen.json").read_text()
    command = [program("node"), "--test"]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True, capture_output=True)
    assert seen == (tmp_path / "seen.json").read_text()


def test_nothing_pauses_once_a_worker_could_hold_the_pause(tmp_path):
    code = """it('works', async () => {
      const worker = new (require('node:worker_threads').Worker)(`
        new (require('node:inspector').Session)().connectToMainThread();
        require('node:worker_threads').parentPort.on('message', () => {}).postMessage(0);
      `, { eval: true });
      await EventEmitter.once(worker, 'message');
      double(1); same(1); debugger;
      await worker.terminate();
    });"""
    run = recorded(tmp_path, shop_test(code))
    assert events(run, "works") == ["double n=1", "<0 return=~", "same value=1", "<1 return=1"]


def test_sampling_stops_once_the_allowance_is_spent(tmp_path):
    # Each step asks for hundreds of pauses, which no machine gives for nothing.
    many = "".join(f"exports.f{n} = (n) => n + {n};\n" for n in range(60))
    code = """const many = Object.values(require('../many.js'));
    for (let step = 0; step < 60; step++)
      it(`${step}`, () => { for (let n = 0; n < 8; n++) many.forEach((each) => each(n)); });"""
    run = recorded(tmp_path, shop_test(code) | {"many.js": many})
    (first,) = run.records(CallsSampled, "test/a.js::0")
    assert first.cut
    assert len(run.records(CallsSampled)) < 40
    assert run.records(FunctionsRun, "test/a.js::59")


def test_the_processes_of_a_run_share_one_allowance(tmp_path):
    spend = "fs.appendFileSync(`${process.env.RUNFACTS_CHANNEL}.calls`, Buffer.alloc(1e4));"
    code = f"const fs = require('fs'); it('first', () => {{ double(1); {spend} }});"
    run = recorded(tmp_path, shop_test(f"{code} it('second', () => {{ double(2); }});"))
    assert run.records(CallsSampled, "test/a.js::first")
    assert not run.records(CallsSampled, "test/a.js::second")


DOUBLES = "it('doubles', () => { double(1); });"


def test_a_test_file_that_is_run_by_itself_is_sampled(tmp_path):
    run = recorded(tmp_path, shop_test(DOUBLES), "test/a.js")
    assert events(run, "doubles") == ["double n=1", "<0 return=2"]


@pytest.mark.parametrize("name", ["calls", "locals", "functions"])
def test_the_settings_turn_it_off(tmp_path, name):
    settings = {"runfacts.toml": f'[capture]\ndisable = ["{name}"]'}
    assert not recorded(tmp_path, shop_test(DOUBLES) | settings).records(CallsSampled)


@pytest.mark.parametrize(
    ("code", "flags"),
    [
        ("", ["--inspect=127.0.0.1:0"]),
        ("require('node:inspector').open(0, '127.0.0.1');", []),
        ("new (require('node:inspector').Session)().connect();", []),
    ],
)
def test_it_stays_off_beside_the_users_own_inspector(tmp_path, code, flags):
    run = recorded(tmp_path, shop_test(code + DOUBLES), *flags, "test/a.js")
    assert not run.records(CallsSampled)
