"""Which of an attempt's edits are undone before its test is run."""

import posixpath
import re
import sys
from collections.abc import Mapping, Sequence

from mcp_swarms.code_fix.mixed_files import with_test_parts_of
from mcp_swarms.code_fix.scripts import scripts_of
from mcp_swarms.text import shorten
from mcp_swarms.workspace.path_patterns import PathPatterns
from mcp_swarms.workspace.roots import listed
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.edits import Edits, File

_TESTS = """
    test/ tests/ Test/ Tests/ __tests__/ __mocks__/ __snapshots__/ spec/ testdata/ e2e/
    **/src/*Test/ **/src/testFixtures/ test.* tests.* test_* test-*.* *_test.* *_tests.* *-test.*
    *_unittest.* *.test.* *.spec.* *_spec.rb *.snap *.golden *.expected *.bats *.feature
    Test[A-Z]*.java *Test.java *Tests.java *IT.java *Test.kt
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
_MODULE_ENDING = re.compile(r"(?:/__init__|/__main__)?\.(?:pyc?|(?:[\w-]+\.)?so)$")


def protected_sentence(protect: Sequence[str]) -> str:
    """What to tell an agent."""
    what = "the tests (new ones too), their configuration and the scripts that run them"
    if protect:
        what = f"files that match {listed([shorten(text, 80) for text in protect], 20)}"
    return f"Changes to {what} are undone before the test is run, so change the code under test."


def check_protect(protect: Sequence[str]) -> None:
    """Raises InvalidInputError for a bad pattern."""
    PathPatterns(protect, "protect")


async def unprotected(
    checkout: Checkout,
    test: str,
    protect: Sequence[str],
    edits: Edits,
    before: Mapping[str, File],
    faulty_file: str = "",
) -> Edits:
    """What is left of `edits` when the protected files are put back.

    A finding's `faulty_file` is the code under test, even if the test runs it as a script.
    """
    if protect:
        return _outside(PathPatterns(protect, "protect"), edits)
    scripts = await scripts_of(checkout, test)
    for patterns in (_TESTS.split(), _CONFIGURATION.split(), sorted(scripts.patterns)):
        if patterns:
            edits = _outside(PathPatterns(patterns), edits)
    folders = {"", "src", "lib", *scripts.folders, *map(posixpath.dirname, scripts.files)}
    shadowing = _shadowing({name: edits[name] for name in edits.keys() - before.keys()}, folders)
    undone = shadowing | (scripts.files - {faulty_file})
    kept: Edits = {}
    for name, file in edits.items():
        file = with_test_parts_of(before.get(name), name, file, scripts.package_scripts)
        if name not in undone and file != before.get(name):
            kept[name] = file
    return kept


def _outside(patterns: PathPatterns, edits: Edits) -> Edits:
    return {
        name: file
        for name, file in edits.items()
        # A link can stand for a folder.
        if not patterns.matches(name)
        and not (file and file.kind == "link" and patterns.matches(f"{name}/"))
    }


def _shadowing(added: Edits, folders: set[str]) -> set[str]:
    """The new files that Python would import in place of one of `_RUNNER_MODULES`."""
    found = set()
    for name, file in added.items():
        module = _MODULE_ENDING.sub("", name)
        folder, _, last = module.rpartition("/")
        is_module = module != name or (file and file.kind == "link")
        if is_module and last in _RUNNER_MODULES and folder in folders:
            found.add(name)
    return found
