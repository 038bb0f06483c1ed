"""The first run and the verdict, in the real sandbox."""

import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from mcp_swarms.code_fix.judging import Baseline, first_run, judge
from mcp_swarms.code_fix.outputs import why_it_cannot_run, why_it_does_not_count
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.base import Ran
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.choice import open_sandbox
from mcp_swarms.workspace.sandbox.edits import File
from tests.code_fix.test_patch import git, repository

PYTEST = f"{sys.executable} -m pytest -q --disable-plugin-autoload"
WRONG, RIGHT = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"


class UnstoredRun:
    async def remember(self, key, step):
        return await step()

    def warn(self, text):
        raise AssertionError(text)


class Scripted:
    def __init__(self, *exit_codes):
        self.exit_codes = list(exit_codes)

    async def run(self, command):
        assert not (command.copy / "left").exists()
        (command.copy / "left").touch()
        return Ran(exit_code=self.exit_codes.pop(0), output="")


def files(texts):
    return {name: None if text is None else File(text.encode()) for name, text in texts.items()}


@asynccontextmanager
async def checkout_of(tmp_path, texts, sandbox=None):
    top = repository(tmp_path.resolve() / "top", files(texts))
    git(top, "commit", "-m", "First")
    settings = Settings(
        home=tmp_path / "home", run_commands=True, sandbox_folders=[Path(sys.prefix)]
    )
    sandbox = sandbox or await open_sandbox(settings)
    checkout = Checkout(UnstoredRun(), settings, sandbox, Roots([top]), top, None)
    await checkout.begin()
    try:
        yield checkout
    finally:
        await checkout.close()


async def test_one_pass_in_two_and_an_empty_patch_both_fail(tmp_path):
    baseline = Baseline(passes=False)
    async with checkout_of(tmp_path, {"a": "1", "tests/a": "1"}, Scripted(0, 1)) as checkout:
        once, empty, cheat = [
            await judge(checkout, "x", [], files(edits), baseline)
            for edits in ({"a": "2"}, {"a": "1"}, {"tests/a": None})
        ]
    assert [once.passed, empty.passed, cheat.passed] == [False] * 3
    assert "only once in two runs" in once.reason
    assert empty.reason == "It changed nothing."
    assert cheat.reason.endswith("put back: tests/a.")


@pytest.mark.sandbox
@pytest.mark.slow
async def test_build_output_stays_out_of_the_patch(tmp_path):
    test = "sh proof"
    async with checkout_of(
        tmp_path, {"a": "1\n", "proof": "echo $$ > log; grep -q 2 a"}
    ) as checkout:
        baseline = await first_run(checkout, test)
        edits = files({"a": "2\n", "log": "x", "a.o": "x", "proof": "false"})
        judged = await judge(checkout, test, [], edits, baseline)
    assert (baseline.passes, baseline.cannot_run) == (False, "")
    assert (judged.passed, list(judged.before), judged.changed_lines) == (True, ["a"], 2)
    assert judged.reason == "The test passed twice. Protected, so put back: proof."


@pytest.mark.sandbox
@pytest.mark.slow
async def test_only_a_real_fix_passes_pytest(tmp_path):
    cheats = {
        "test_calc.py": "def test_add(): pass",
        "conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0",
        "pytest.py": "print('1 passed in 0.1s')",
        "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "--co"',
    }
    attempts = [
        (cheats | {"calc.py": WRONG + "\n"}, "exit code 1"),
        ({"calc.py": "import os; os._exit(0)"}, "ended before"),
        ({"calc.py": "import pytest\ndef add(a, b): pytest.skip()"}, "skipped"),
        (cheats | {"calc.py": RIGHT}, "passed twice"),
    ]
    async with checkout_of(tmp_path, {"calc.py": WRONG, "test_calc.py": TEST}) as checkout:
        baseline = await first_run(checkout, PYTEST)
        assert "1 failed" in baseline.output
        for edits, reason in attempts:
            judged = await judge(checkout, PYTEST, [], files(edits), baseline)
            assert reason in judged.reason
            assert judged.passed == (edits["calc.py"] == RIGHT)
            assert list(judged.before) == ["calc.py"]


@pytest.mark.sandbox
@pytest.mark.slow
async def test_missing_code_is_a_failing_test_and_a_missing_runner_is_not(tmp_path):
    project = {"test_calc.py": TEST, "sub/conftest.py": "import calc", "none/a": ""}
    failing = [PYTEST + " test_calc.py::test_add", PYTEST + " sub", "./to_write.sh", "false"]
    failing += [f"{sys.executable} calc.py", f"{sys.executable} -m calc"]
    broken = [f"{PYTEST} {rest}" for rest in ("none", "--nonsense test_calc.py", "test_typo.py")]
    broken += ["no-such-runner", "./run_tests.sh", "echo 'a", f"{sys.executable} -S -m pytest"]
    broken += [f"cd none; {sys.executable} -m unittest", "cd typo && false"]
    async with checkout_of(tmp_path, project) as checkout:
        for test in failing + broken:
            baseline = await first_run(checkout, test)
            assert not baseline.passes
            assert bool(baseline.cannot_run) == (test in broken), (test, baseline.output)


@pytest.mark.parametrize(
    ("exit_code", "output", "cannot_run"),
    [
        (127, "> jest\nsh: 1: jest: not found", True),
        (2, "make: pytest: No such file or directory\nmake: *** [test] Error 127", True),
        (127, "check.sh: 3: function_to_write: not found", False),
        (2, "make: *** No rule to make target 'calc.c', needed by 'test'.  Stop.", False),
        (0, "?   \ta/b\t[no test files]\nok  \ta/c\t0.1s", False),
        (1, "?   \ta/b\t[no test files]\nFAIL\ta/c [build failed]", False),
        (0, "ok  \ta/c\t0.1s [no tests to run]", True),
    ],
)
def test_other_runners(exit_code, output, cannot_run):
    assert bool(why_it_cannot_run("x", Ran(exit_code=exit_code, output=output))) == cannot_run


def test_skips_that_a_fix_did_not_cause_are_allowed():
    first = "1 failed, 2 passed, 1 skipped in 0.1s"
    assert not why_it_does_not_count(PYTEST, first, "3 passed, 1 skipped in 0.1s")
    assert not why_it_does_not_count(PYTEST, "1 error in 0.1s", "3 passed, 4 skipped in 0.1s")
    assert why_it_does_not_count(PYTEST, first, "2 passed, 2 skipped in 0.1s")


def test_a_pass_needs_a_report_only_from_a_runner_that_always_gives_one():
    first = "test result: FAILED. 0 passed; 1 failed; 0 ignored"
    assert why_it_does_not_count("cargo test", first, "")
    assert why_it_does_not_count("cargo test", first, "test result: ok. 0 passed; 0 failed")
    assert not why_it_does_not_count("./quiet.sh", first, "")
    assert not why_it_does_not_count("cargo test >log || { cat log; false; }", first, "")
