"""Running checkers' scripts in fresh copies. Their exit codes decide, and no model does."""

import os
import re
from pathlib import Path
from typing import Any

from mcp_swarms.code_review.findings import Finding, Proof
from mcp_swarms.code_review.verdicts import Fault
from mcp_swarms.core.journal import digest
from mcp_swarms.core.run import Run
from mcp_swarms.errors import ConfigurationError, InvalidInputError
from mcp_swarms.sizes import end_of
from mcp_swarms.text import clean, shorten
from mcp_swarms.workspace.sandbox.base import Ran
from mcp_swarms.workspace.sandbox.edits import Edits, File, pack
from mcp_swarms.workspace.sandbox.toolbox import checkout_for

_LONGEST_SCRIPT, _OUTPUT_BYTES = 8_000, 4_000
#: How shells and common languages say that something is not installed, or needs the network.
_MISSING = re.compile(
    r"(?im)^.*(command not found|no module named|cannot find (module|package)|cannot load such file"
    r"|error while loading shared libraries|network is unreachable|name resolution"
    r"|could not resolve).*$"
)
_NOT_STARTED = (126, 127)


async def begin_if_allowed(run: Run, top: Path) -> bool:
    """Make commands ready for a review that can do without them. Returns whether they are."""

    async def is_allowed() -> bool:
        try:
            await run.toolbox.check_commands()
        except (ConfigurationError, InvalidInputError) as error:
            run.warn(f"The scripts of reproduced findings were not run again. {error}")
            return False
        return True

    if not await run.remember("may run proofs", is_allowed):
        return False
    await run.toolbox.check_commands()
    await run.toolbox.begin_commands(run)
    return checkout_for(run).folder.is_relative_to(top)


class Prover:
    def __init__(self, run: Run, folder: Path, takes_new_scripts: bool) -> None:
        """Findings' paths start at `folder`."""
        self.takes_new_scripts = takes_new_scripts
        self._run, self._folder, self._checkout = run, folder, checkout_for(run)
        self._any_passed, self._cause = False, ""

    @property
    def obstacle(self) -> str:
        """Why the project cannot run in the sandbox at all, or "" if it may."""
        return "" if self._any_passed else self._cause

    async def prove(self, fault: Fault, earlier: Proof | None) -> None:
        """Set the finding's proof. An earlier one that still fails is kept."""
        finding, script = fault.finding, fault.check.script
        try:
            if earlier and earlier.status == "reproduced":
                finding.proof = await self._again(earlier)
            if script and self.takes_new_scripts and not finding.is_reproduced:
                finding.proof = await self._try(script, finding, fault.is_there)
        except InvalidInputError as error:  # No copy could be made.
            self._run.warn(f"A finding's script could not be run. {error}")
        else:
            fault.still_fails = finding.is_reproduced

    async def _again(self, earlier: Proof) -> Proof:
        ran = await self._ran(earlier.script)
        if reason := _why_no_failure(ran):
            return _not_reproduced(earlier.script, ran.output, reason)
        self._any_passed = True  # It did when it was reproduced.
        return earlier.model_copy(update={"output": ran.output})

    async def _try(self, script: str, finding: Finding, is_there: bool) -> Proof:
        if len(script) > _LONGEST_SCRIPT:
            return _not_reproduced("", "", f"The script is over {_LONGEST_SCRIPT:,} characters.")
        ran = await self._ran(script)
        if reason := _why_no_failure(ran):
            return _not_reproduced(script, ran.output, reason)
        proof = Proof(status="reproduced", script=script, output=ran.output)
        tried = []
        if self._checkout.has_before:
            if _passed(await self._ran(script, before=True)):
                proof.reason = "The script fails on the change, and passes before it."
                proof.passes_before = True
                return proof
            tried.append("before the change")
        if is_there and (edits := await self._with_replacement(finding)):
            if _passed(await self._ran(script, edits)):
                proof.reason = "The script fails on this code, and passes with the replacement."
                return proof
            tried.append("with the replacement")
        reason = "The script fails, but there is no earlier version or replacement to compare with."
        if tried:
            reason = f"The script fails, but does not pass {' or '.join(tried)} either."
        return _not_reproduced(script, ran.output, reason)

    async def _ran(self, script: str, edits: Edits | None = None, before: bool = False) -> Ran:
        async def run_script() -> dict[str, Any]:
            async with self._checkout.fresh(edits, before=before) as copy:
                ran = await copy.run(script)
            return ran.model_dump() | {"output": end_of(clean(ran.output).rstrip(), _OUTPUT_BYTES)}

        key = f"proof {digest([script, pack(edits or {}), before])}"
        ran = Ran.model_validate(await self._run.remember(key, run_script))
        self._any_passed |= _passed(ran)
        if not (before or edits):  # What the change adds is rightly missing before it.
            self._cause = self._cause or _missing_in(ran)
        return ran

    async def _with_replacement(self, finding: Finding) -> Edits:
        if not finding.replacement:
            return {}
        path = Path(os.path.relpath(self._folder / finding.file, self._checkout.folder)).as_posix()
        file = (await self._checkout.files({path})).get(path)
        data = replaced(file.data, finding) if file and file.kind != "link" else None
        return {path: File(data, file.kind)} if file and data is not None else {}


def replaced(data: bytes, finding: Finding) -> bytes | None:
    """The file with the replacement in place of the quoted lines. None if they are not there."""
    mark = b"\xef\xbb\xbf" if data.startswith(b"\xef\xbb\xbf") else b""
    lines, quote = data.removeprefix(mark).split(b"\n"), finding.quote.encode().split(b"\n")
    place = slice(finding.line - 1, finding.line - 1 + len(quote))
    if [line.rstrip() for line in lines[place]] != [line.rstrip() for line in quote]:
        return None
    end = b"\r" if lines[place][0].endswith(b"\r") else b""
    lines[place] = [line.rstrip(b"\r") + end for line in finding.replacement.encode().split(b"\n")]
    return mark + b"\n".join(lines)


def _passed(ran: Ran) -> bool:
    return ran.exit_code == 0 and not ran.stopped_by


def _why_no_failure(ran: Ran) -> str:
    if ran.stopped_by:
        return f"The script was stopped at the limit on {ran.stopped_by}."
    return "The script passes on this code." if ran.exit_code == 0 else ""


def _not_reproduced(script: str, output: str, reason: str) -> Proof:
    return Proof(status="not_reproduced", script=script, output=output, reason=reason)


def _missing_in(ran: Ran) -> str:
    """The line that says what the project needs and the sandbox does not have, if there is one."""
    if found := _MISSING.search(ran.output):
        return shorten(found[0], 300)
    if ran.exit_code in _NOT_STARTED:
        return shorten(ran.output.rpartition("\n")[2], 300) or f"exit code {ran.exit_code}"
    return ""
