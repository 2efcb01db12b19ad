import re
import subprocess
import sys

import pytest
from support.capture import capture, capture_pytest
from support.cli import environment

FILES = {
    "shop.py": '''
        class Cart:
            def __repr__(self):
                return "a cart"

        def total(prices, cart):
            """Adds prices."""
            return sum(prices) // len(prices)
    ''',
    "conftest.py": "pytest_plugins = ['pytester']",
    "test_shop.py": """
        import logging, os, subprocess, sys, time, unittest
        from concurrent.futures import ThreadPoolExecutor
        import pytest, shop

        @pytest.fixture
        def broken_setup():
            raise OSError("no database")

        @pytest.fixture
        def broken_teardown():
            yield
            raise OSError("no cleanup")

        def test_passes():
            print("to stdout")
            print("to stderr", file=sys.stderr)
            assert shop.total([2], None) == 2

        def test_compares():
            assert shop.total([2, 4], None) == 6

        def test_negates():
            assert not 1 == 1

        def test_raises():
            shop.total([], shop.Cart())

        def test_setup(broken_setup): pass
        def test_teardown(broken_teardown): pass

        @pytest.mark.skip(reason="not today")
        def test_skipped(): pass

        @pytest.mark.xfail
        def test_xfailed(): assert False

        @pytest.mark.xfail
        def test_xpassed(): pass

        @pytest.mark.xfail(strict=True)
        def test_strict(): pass

        def test_missing_variable():
            os.environ["NO_SUCH_NAME"]

        def test_missing_program():
            subprocess.run(["/no/such/program"])

        def test_pool():
            ThreadPoolExecutor(1).submit(shop.total, [], None).result()

        def test_bad_log():
            logging.getLogger().error("%d", "text")

        def test_inner_pytest(pytester):
            pytester.makepyfile("def test_inner(): assert False")
            pytester.runpytest_inprocess().assert_outcomes(failed=1)
            pytester.runpytest_subprocess().assert_outcomes(failed=1)

        class TestCase(unittest.TestCase):
            def test_equal(self):
                self.assertEqual([1], [2])

            def test_subtests(self):
                for number in range(3):
                    with self.subTest(number=number):
                        self.assertNotEqual(number, 1)

        class TestBrokenCase(unittest.TestCase):
            def setUp(self):
                raise OSError("no table")

            def test_never(self): pass
    """,
    "test_unimportable.py": "import shop\nshop.total([], None)",
    "test_syntax.py": "def (",
    "test_absent.py": "import pytest\npytest.importorskip('no_such_module')",
}
ARGUMENTS = ["--continue-on-collection-errors", "-p", "no:cacheprovider"]
VERDICTS = {
    "test_passes": ("passed", None),
    "test_compares": ("failed", None),
    "test_setup": ("failed", "error"),
    "test_teardown": ("failed", "error"),
    "test_skipped": ("skipped", "not today"),
    "test_xfailed": ("skipped", "xfailed"),
    "test_xpassed": ("passed", "xpassed"),
    "test_strict": ("failed", "xpassed"),
    "test_inner_pytest": ("passed", None),
    "test_subtests": ("failed", None),
    "test_unimportable.py": ("failed", "error"),
    "test_syntax.py": ("failed", "error"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("suite")


@pytest.fixture(scope="module")
def run(root):
    return capture_pytest(root, FILES, *ARGUMENTS)


def verdicts(run):
    return {name: (run.step(name).outcome, run.step(name).detail) for name in VERDICTS}


def failure(run, name):
    [found] = [error for error in run.records("exception", name) if error.fate == "failed_step"]
    return found


def test_each_test_is_a_step_with_its_outcome(run):
    assert verdicts(run) == VERDICTS
    assert run.step("test_absent.py").outcome == "skipped"
    assert (run.step("test_passes").file, run.step("test_passes").line) == ("test_shop.py", 15)


def test_output_and_exit_status_are_as_without_capture(run, root):
    plain = subprocess.run(
        [sys.executable, "-m", "pytest", *ARGUMENTS],
        cwd=root,
        env=environment(),
        capture_output=True,
        text=True,
    )

    def steady(process):
        text = re.sub(r"(?m)^(self|key) = .*$", "", process.stdout + process.stderr)
        # A future raises from one line if it was done already, and from another if it waited.
        text = re.sub(r"futures/_base\.py:\d+", "", text)
        return process.returncode, re.sub(r"=* ?(\d+ failed.*) in [\d.]+s.*|0x\w+", r"\1", text)

    assert steady(run.process) == steady(plain)


def test_an_exception_has_its_phase_frames_and_locals(run):
    error = failure(run, "test_raises")
    assert (error.type, error.phase) == ("ZeroDivisionError", "call")
    assert [frame.function for frame in error.frames] == ["test_raises", "total"]
    assert error.frames[-1].locals == {"prices": "[]", "cart": "<Cart>"}
    phases = [failure(run, name).phase for name in ("test_setup", "test_teardown", "test_never")]
    assert phases == ["setup", "teardown", "setup"]
    assert run.records("exception", "test_xfailed") == []


def test_a_failed_comparison_has_both_sides(run):
    found = [failure(run, name) for name in ("test_compares", "test_equal", "test_negates")]
    assert [(error.left, error.operator, error.right) for error in found] == [
        ("3", "==", "6"),
        ("[1]", "==", "[2]"),
        (None, None, None),
    ]


def test_a_step_has_the_functions_that_it_ran_and_not_those_that_pytest_did(run):
    [ran] = run.records("functions", "test_raises")
    assert (ran.phase, ran.functions) == (
        "call",
        ["test_shop.py:26:test_raises", "shop.py:6:total"],
    )


def test_a_step_has_its_own_output(run):
    output = {(record.stream, record.text) for record in run.records("output", "test_passes")}
    assert output == {("stdout", "to stdout\n"), ("stderr", "to stderr\n")}


def test_a_collection_error_points_at_the_code_that_raised(run):
    error = failure(run, "test_unimportable.py")
    assert (error.phase, error.frames[-1].function) == ("collect", "total")
    assert failure(run, "test_syntax.py").type == "SyntaxError"


def test_a_failed_subtest_is_a_child_of_its_test(run):
    assert run.step("(number=1)").parent == run.step("test_subtests").step
    assert failure(run, "(number=1)").operator == "!="


def test_tests_that_a_test_runs_are_not_steps(run):
    assert not [step for step in run.steps if step.name.endswith("::test_inner")]


def test_xdist_gives_the_same_steps(run, root):
    spread = capture_pytest(root, {}, *ARGUMENTS, "-p", "xdist.plugin", "-n", "2")
    assert sorted((step.name, step.outcome) for step in spread.steps) == sorted(
        (step.name, step.outcome) for step in run.steps
    )


def test_a_retry_is_a_child_of_its_test(tmp_path):
    source = """
        attempts = []
        def test_flaky():
            attempts.append(1)
            assert len(attempts) == 3
    """
    run = capture_pytest(
        tmp_path, {"test_a.py": source}, "-p", "pytest_rerunfailures", "--reruns=3"
    )
    test, *retries = run.steps
    assert (test.outcome, test.detail) == ("passed", "flaky")
    assert [(step.parent, step.outcome) for step in retries] == [
        (test.step, "failed"),
        (test.step, "passed"),
    ]
    assert [error.left for error in run.records("exception")] == ["1", "2"]


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_timeout_shows_where_the_test_was_stuck(tmp_path, method):
    files = {"test_a.py": "import time\ndef test_stuck():\n    time.sleep(600)"}
    options = ["-p", "pytest_timeout", "--timeout=1", f"--timeout-method={method}"]
    run = capture_pytest(tmp_path, files, *options)
    assert run.step("test_stuck").detail == "timeout"
    assert failure(run, "test_stuck").frames[0].code == "time.sleep(600)"


def test_a_conftest_that_cannot_be_imported_is_a_failed_step(tmp_path):
    run = capture(tmp_path, "-W", "error", "-m", "pytest", files={"conftest.py": "import nothing"})
    assert run.process.returncode == 4
    assert failure(run, "conftest.py").type == "ModuleNotFoundError"
