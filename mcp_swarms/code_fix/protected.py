"""Which of an attempt's edits are undone before its test is run."""

import sys
from collections.abc import Callable, Mapping, Sequence

from mcp_swarms.text import shorten
from mcp_swarms.workspace.path_patterns import PathPatterns
from mcp_swarms.workspace.roots import listed
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.edits import Edits, File

_TESTS = """
    test/ tests/ Test/ Tests/ __tests__/ __mocks__/ __snapshots__/ spec/ testdata/ e2e/
    **/src/*Test/ **/src/testFixtures/ test.* tests.* test_* test-*.* *_test.* *_tests.* *-test.*
    *_unittest.* *.test.* *.spec.* *_spec.rb *.snap *.golden *.expected *.bats *.feature
    Test[A-Z]*.java *Test.java *Tests.java *IT.java *Test.kt check_*.c
"""
_CONFIGURATION = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py
    .coveragerc sitecustomize.* usercustomize.* sitecustomize/ usercustomize/ *.pth *.dist-info/
    jest.config.* jest.setup.* vitest.config.* vitest.workspace.* vitest.setup.* setupTests.*
    .mocharc* ava.config.* karma.conf.* playwright.config.* cypress.config.* .nycrc* .c8rc* .npmrc
    .rspec .cargo/ **/.config/nextest.toml .mvn/ junit-platform.properties testng.xml
"""
#: What Python would import in place of the runner, or of a module that the runner needs.
_RUNNER_MODULES = {
    *("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "nose2"),
    *("coverage", "tox", "nox", "xdist", *sys.stdlib_module_names),
}


def protected_sentence(protect: Sequence[str] | None) -> str:
    """What to tell an agent."""
    what = "the tests (new ones too), their configuration and the scripts that run them"
    if protect:
        what = f"files that match {listed([shorten(text, 80) for text in protect], 20)}"
    return f"Changes to {what} are undone before the test is run, so change the code under test."


def check_protect(protect: Sequence[str] | None) -> None:
    """Raises InvalidInputError for a bad pattern."""
    _matcher(protect or ())


async def unprotected(
    checkout: Checkout,
    test: str,
    protect: Sequence[str] | None,
    edits: Edits,
    before: Mapping[str, File],
) -> Edits:
    """What is left of `edits` when the protected files are put back."""
    matches = _matcher(protect or (_TESTS + _CONFIGURATION).split())
    return {name: file for name, file in edits.items() if not matches(name)}


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    return PathPatterns(patterns, "protect").matches
