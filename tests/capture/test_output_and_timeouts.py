import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.capture import capture_script
from support.cli import write_files
from support.needs import program
from support.recordings import python, record_in, stored_run

from runfacts import capture
from runfacts.bundles.records import ExceptionRecord, FunctionsRun
from runfacts.capture.integrations import SOURCES
from runfacts.problems import Problem

CASES = """
import sys, unittest, weakref

class Cases(unittest.TestCase):
    def test_a(self):
        print("from a")
        print("complaint", file=sys.stderr)

    def test_b(self):
        password, thing = "Zq7" + "hidden41k", Cases()
        watch = weakref.ref(thing)
        print("from b", password)
        del thing
        self.assertIsNone(watch())
        self.assertEqual(len(password), 12)
"""
WORKER = """
const { Worker, MessageChannel, receiveMessageOnPort } = require('node:worker_threads');
const { port1, port2 } = new MessageChannel();
port1.postMessage([{ env: process.env }]);
console.log(receiveMessageOnPort(port2).message[0].env.SHOP);
console.log(structuredClone(new Map([[1, process.env]])).get(1).SHOP);
try { port1.postMessage(() => {}); } catch (error) { console.log(error.name); }
port1.close();
const code = `const { workerData, parentPort } = require('node:worker_threads');
parentPort.once('message', (env) => console.log(workerData.env.SHOP, env.SHOP));`;
new Worker(code, { eval: true, workerData: { env: process.env } }).postMessage(process.env);
"""


def test_each_unittest_case_has_its_own_output_and_printing_keeps_no_object_alive(tmp_path):
    write_files(tmp_path, {"test_cases.py": CASES})
    assert record_in(tmp_path, sys.executable, "-m", "unittest").exit_status == 0
    run = stored_run(tmp_path)
    assert run.printed("stdout", "test_cases.Cases.test_a") == "from a\n"
    assert run.printed("stderr", "test_cases.Cases.test_a") == "complaint\n"
    assert run.printed("stdout", "test_cases.Cases.test_b") == "from b [REDACTED]\n"
    assert not run.contains("Zq7hidden41k")


def test_a_process_that_times_out_says_where_it_stood(tmp_path):
    write_files(tmp_path, {"job.py": "import time\ndef wait(n):\n    time.sleep(n)\nwait(200)"})
    recorded = record_in(tmp_path, sys.executable, "job.py", origin="trial", timeout_seconds=3)
    [stack] = stored_run(tmp_path, recorded.run).records(ExceptionRecord)
    assert (recorded.signal, stack.type) == ("SIGTERM", "Timeout")
    assert (stack.frames[-1].function, stack.frames[-1].locals) == ("wait", {"n": "200"})


def test_a_process_that_times_out_says_what_it_had_run(tmp_path):
    job = "import time\ndef wait(n):\n    time.sleep(n)"
    write_files(tmp_path, {"job.py": job, "main.py": "import job\njob.wait(200)"})
    recorded = record_in(tmp_path, sys.executable, "main.py", origin="trial", timeout_seconds=3)
    [ran] = stored_run(tmp_path, recorded.run).records(FunctionsRun)
    assert ran.functions == ["job.py:2:wait"]


def test_a_misspelt_source_is_refused(tmp_path):
    write_files(tmp_path, {"runfacts.toml": '[capture]\ndisable = ["local"]'})
    with pytest.raises(Problem, match=r"'local' names no source.*Try locals"):
        record_in(tmp_path, *python("pass"))


def test_every_source_that_capture_asks_about_can_be_disabled():
    files = [f for f in Path(capture.__file__).parent.rglob("*") if f.suffix in (".py", ".cjs")]
    code = "".join(file.read_text() for file in files)
    asked = set(re.findall(r"""enabled\(["']([\w.]+)""", code))
    asked |= set(re.findall(r"(node_\w+): '\./", code))
    assert "locals" in asked and asked <= SOURCES


def test_nodes_environment_can_be_sent_to_a_worker(tmp_path):
    command = [program("node"), str(write_files(tmp_path, {"a.js": WORKER}) / "a.js")]
    plain = subprocess.run(command, env={"SHOP": "open"}, capture_output=True, text=True)
    assert plain.stdout == "open\nopen\nDataCloneError\nopen open\n"
    assert record_in(tmp_path, *command, env={"SHOP": "open"}).exit_status == 0
    assert plain.stdout in stored_run(tmp_path).printed("stdout")


ALARMED = """
import logging, signal, sqlite3

def give_up(number, frame):
    raise TimeoutError

signal.signal(signal.SIGALRM, give_up)
logging.basicConfig(handlers=[logging.NullHandler()], level=logging.INFO)
database = sqlite3.connect(":memory:")
for work in [lambda: logging.info("again"), lambda: database.execute("SELECT 1")] * 10:
    work()
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.002)
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            work()
        print("swallowed")
    except TimeoutError:
        pass
"""


def test_what_the_programs_signal_handler_raises_is_not_taken_for_a_fault_of_capture(tmp_path):
    process = capture_script(tmp_path, ALARMED).process
    assert (process.returncode, process.stdout) == (0, ""), process.stderr
