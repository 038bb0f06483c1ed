"""What a test's exit code and output say, beyond passing or failing."""

import re

from mcp_swarms.text import clean, shorten
from mcp_swarms.workspace.sandbox.base import Ran

_RUNNER = (
    r"(?:python[\d.]*|pytest|tox|nox|uv|poetry|node|npm|npx|yarn|pnpm|jest|vitest|mocha|tsc|tsx|go"
    r"|cargo|rustc|javac?|mvn|gradle|ruby|bundle|rake|rspec|make|cmake|ctest|cc|gcc|g\+\+|clang)"
)
_NOT_STARTED = re.compile(
    r"(?m)([^\s:'\u2018]+)['\u2019]?: "
    r"(?:(?:command )?not found|Permission denied|No such file or directory)$"
)
_NO_TESTS = (
    r"^=* ?(?:no tests ran|\d+ deselected)(?:, \d+ warnings?)? in |^Ran 0 tests in "
    r"|^No tests found|^(?:Error: )?No test files found|^No examples found|^No tests were found"
    r"|\[no tests to run\]|\[no test files\]|^running 0 tests|No tests were executed"
)
_MISUSED = (
    r"^\S*python[\d.]*: No module named '?(?:pytest|nose2|tox|nox|coverage)'?$"
    r"|^\S*(?:pytest|py\.test| -m pytest| -m unittest): error: .*"
    r"|^ERROR: usage: .*\n.*: error: .*"
    r"|^ERROR: (?:file or directory not found|Wrong expression passed to).*"
    r"|^ERROR: not found: .*(?=\n\(no match in)|^npm (?:ERR!|error) Missing script.*"
    r"|^make: \*\*\* No (?:rule to make target .(?:test|check)s?.\. |targets specified).*"
    r"|^error: (?:no such command|could not find `Cargo\.toml`).*|^go: cannot find main module.*"
    r"|^\S*python[\d.]*: can't open file '[^']*/[^'/]*(?:test|check)[^'/]*'.*"
    r"|^\S*sh: (?:1: Syntax error|-c: line \d+: (?:syntax error|unexpected EOF)).*"
    r"|^\S*sh: 0: cannot open \S*(?:test|check).*"
    r"|^\S*sh: (?:line )?1: cd: .*"
)
#: Signs that a test ran, or that the code under test was loaded or compiled.
_STARTED = re.compile(
    r"(?m)\b[1-9]\d* (?:passed|failed|errors?|passing|failing)\b|^Ran [1-9]|^running [1-9]"
    r"|^(?:--- )?FAIL\b|^ok\s(?!.*\[no tests to run)|^Traceback|^E  |^error(?:\[E\d+\])?: aborting"
    r"|^error: could not compile"
)
#: The last lines of pytest, unittest, cargo, Jest, Vitest and Node's runner.
_SUMMARY = re.compile(
    r"(?m)^(?:=* ?\d+ \w+.* in [\d.]+s.*|Ran \d+ tests? in .*\s+(?:OK|FAILED).*|test result: .*"
    r"| *Tests:? +\d.*|[#\u2139] (?:pass|skipped) \d+)"
)
_RUNS_DIRECTLY = re.compile(
    r"[^|>$`]*(?<![\w.-])(?:pytest|unittest|jest|vitest|--test|cargo test|npm test)(?: [^|>$`]*)?"
)
_SKIPPED = re.compile(
    r"(\d+) (?:skipped|xfailed|ignored|todo)|(?:skipped|expected failures)[= ](\d+)"
)


def why_it_cannot_run(test: str, ran: Ran) -> str:
    """Empty if it ran, and in doubt: what is missing may be the code that is to be written."""
    output = _plain(ran.output)
    if ran.stopped_by or _STARTED.search(output):
        return ""
    if found := re.search(f"(?m){_NO_TESTS}", output):
        return f"It found no tests: {_line_of(found)}"
    if ran.exit_code == 0:
        return ""
    if found := re.search(f"(?m){_MISUSED}", output):
        return f"The command does not work here: {_line_of(found)}"
    missing = list(_NOT_STARTED.finditer(output))
    for found in missing:
        if re.fullmatch(rf"(?:/.*/|.*\.venv/bin/|.*node_modules/\.bin/)?{_RUNNER}", found[1]) or (
            ran.exit_code in (126, 127) and _is_part_of_test(found[1], test)
        ):
            return f"A program could not be started: {_line_of(found)}"
    if ran.exit_code in (126, 127) and not missing:
        return f"A program could not be started (exit code {ran.exit_code})."
    return ""


def why_it_does_not_count(test: str, first_output: str, output: str) -> str:
    """Why an exit code of 0 is no pass. The code under test can skip a test, or end the runner."""
    first, now = (_SUMMARY.findall(_plain(text)) for text in (first_output, output))
    if not first or " bytes are left out]" in output:
        return ""
    # A script may show the runner's report only when it fails.
    if not now and _RUNS_DIRECTLY.fullmatch(test.strip()):
        return "The test exited with 0, but its runner ended before it reported any result."
    # If the tests could not be loaded at first, their usual number of skips is not known.
    was_loaded = not any(re.search(r"\d+ errors?\b", line) for line in first)
    if was_loaded and _skipped(now) > _skipped(first) and _passed(now) <= _passed(first):
        return "The test exited with 0, but only because more tests were skipped."
    if now and not _passed(now):
        return "The test exited with 0, but no test passed."
    return ""


def _skipped(summaries: list[str]) -> int:
    return sum(int(a or b) for line in summaries for a, b in _SKIPPED.findall(line))


def _passed(summaries: list[str]) -> int:
    total = 0
    for line in summaries:
        if ran := re.match(r"Ran (\d+)", line):
            total += int(ran[1]) - sum(map(int, re.findall(r"=(\d+)", line)))
        else:
            total += sum(int(a or b) for a, b in re.findall(r"(\d+) passed|\bpass (\d+)", line))
    return total


def _is_part_of_test(program: str, test: str) -> bool:
    """Otherwise it may be a script or a shell function that is yet to be written."""
    if "/" in program:
        return program.startswith("/usr/") or (
            program in test and bool(re.search("test|check|gradlew|mvnw", program))
        )
    return program in re.split(r"[\s;&|()]+", test)


def _plain(output: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m|\r", "", output)


def _line_of(found: re.Match[str]) -> str:
    start = found.string.rfind("\n", 0, found.start()) + 1
    return shorten(clean(found.string[start:].partition("\n")[0].strip("= ")), 200)
