"""Running the test: once before any change, and twice for each attempt's patch.

Nothing here is journalled, so call it inside `run.remember`.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel

from mcp_swarms.code_fix.outputs import why_it_cannot_run, why_it_does_not_count
from mcp_swarms.code_fix.patch import from_top, make_patch
from mcp_swarms.code_fix.protected import unprotected
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.git.versions import shown
from mcp_swarms.workspace.roots import listed
from mcp_swarms.workspace.sandbox.base import Ran
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.copy import CopyError
from mcp_swarms.workspace.sandbox.edits import Edits, EditsError, File, name_for_json

#: New files that are build output, even if the project's .gitignore does not say so.
_BUILT = re.compile(
    r"\.(?:o|class|py[co]|gcda|gcno|tsbuildinfo|orig|rej)$|\.egg-info/|(?:^|/)(?:\.gradle|CMakeFiles"
    r"|target/(?:debug|release|classes|test-classes|surefire-reports|maven-status))/"
    r"|(?:^|/)target/(?:CACHEDIR\.TAG|\.rustc_info\.json)$"
)
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


class Baseline(BaseModel):
    passes: bool
    #: Why the test cannot run at all, or "".
    cannot_run: str = ""
    output: str = ""
    #: The digest of each file that running the test wrote, by its name for JSON.
    written: dict[str, str] = {}


class Judgement(BaseModel):
    passed: bool
    reason: str
    output: str = ""
    patch: str = ""
    changed_lines: int = 0
    #: As `Fix.before`.
    before: dict[str, str | None] = {}


async def first_run(checkout: Checkout, test: str) -> Baseline:
    written: Edits = {}
    async with checkout.fresh() as copy:
        ran = await copy.run(test)
        with suppress(EditsError):  # Too much to list. An attempt that keeps it is told so.
            written = await in_thread(copy.edits)
    cannot_run = why_it_cannot_run(test, ran)
    return Baseline(
        passes=not (cannot_run or _failure(ran)),
        cannot_run=cannot_run,
        output=ran.output,
        written={name_for_json(name): file.digest for name, file in written.items() if file},
    )


async def judge(
    checkout: Checkout,
    test: str,
    protect: Sequence[str],
    edits: Edits,
    baseline: Baseline,
    faulty_file: str = "",
) -> Judgement:
    """Make a patch of `edits`, without what is protected, and test what that patch gives."""
    before = await checkout.files(edits.keys())
    edits = {
        name: file
        for name, file in edits.items()
        if file != before.get(name) and not _is_output(name, file, name in before, baseline)
    }
    kept = await unprotected(checkout, test, protect, edits, before, faulty_file)
    undone = sorted(shown(name) for name in edits if name not in kept or kept[name] != edits[name])
    note = f" Protected, so put back: {listed(undone)}." if undone else ""
    try:
        git = await in_thread(Git, checkout.folder)
        patch = await in_thread(make_patch, git, before, kept)
    except GitError as error:
        return Judgement(passed=False, reason=f"No patch could be made: {error}.{note}")
    if not patch.text:
        reason = "It changed only protected files." if undone else "It changed nothing."
        return Judgement(passed=False, reason=reason + note)
    try:
        failure, output = await _test_twice(checkout, test, patch.edits, baseline)
    except CopyError as error:  # Such as a file in place of a folder that has protected files.
        failure, output = str(error), ""
    return Judgement(
        passed=not failure,
        reason=(failure or "The test passed twice.") + note,
        output=output,
        patch=patch.text,
        changed_lines=patch.changed_lines,
        before={
            name_for_json(from_top(git, name)): before[name].digest if name in before else None
            for name in kept
        },
    )


async def _test_twice(
    checkout: Checkout, test: str, edits: Edits, baseline: Baseline
) -> tuple[str, str]:
    """Why it failed, or "", and the last output."""
    for is_repeat in (False, True):
        async with checkout.fresh(edits) as copy:
            ran = await copy.run(test)
        if failure := _failure(ran) or why_it_does_not_count(test, baseline.output, ran.output):
            once = "It passed only once in two runs, so the patch or the test is unreliable. "
            return (once + failure if is_repeat else failure), ran.output
    return "", ran.output


def _failure(ran: Ran) -> str:
    if ran.stopped_by:
        return f"The test was stopped at the limit on {ran.stopped_by}."
    return f"The test failed with exit code {ran.exit_code}." if ran.exit_code else ""


def _is_output(name: str, file: File | None, existed: bool, baseline: Baseline) -> bool:
    if not file:
        return False
    written = baseline.written.get(name_for_json(name))
    if existed:
        return written == file.digest
    is_program = file.kind == "executable" and file.data.startswith(_PROGRAM_STARTS)
    return bool(written or is_program or _BUILT.search(name))
