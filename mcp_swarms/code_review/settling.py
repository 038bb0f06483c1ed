"""The second step of a review: new and earlier findings are checked, merged and settled."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_swarms.code_review import checking, triage, verdicts
from mcp_swarms.code_review.findings import Dismissed, Dropped, Finding
from mcp_swarms.code_review.proving import Prover
from mcp_swarms.code_review.reading import Reading
from mcp_swarms.code_review.verdicts import Check, Fault


@dataclass(frozen=True)
class Settled:
    findings: list[Finding]
    dropped: list[Dropped]
    #: The dismissals that still hold.
    dismissed: list[Dismissed]


async def settle(
    reading: Reading,
    earlier: Sequence[Finding],
    dismissed: Sequence[Dismissed],
    first_id: int,
    prover: Prover | None,
) -> Settled:
    holding = await reading.holding(dismissed)
    await reading.unchanged.add(finding.file for finding in earlier)
    new = [_fault(reading, each) for each in reading.results if isinstance(each, Finding)]
    faults = [*(_earlier_fault(reading, finding) for finding in earlier), *new]
    faults = [fault for fault in faults if not triage.is_dismissed(fault.finding, holding)]
    faults = verdicts.without_repeats(faults, first_id)
    checks = checking.Checks()
    # Nobody can say whether a finding is fixed in a file that could not be read.
    if readable := [f.finding for f in faults if f.finding.file in reading.code.files]:
        reading.run.begin_last_step()
        prove = bool(prover and prover.takes_new_scripts)
        checks = await checking.check(
            reading.run,
            readable,
            reading.answered or reading.reviewers,
            checking.Material(reading.change, reading.code.files, holding, reading.language, prove),
            reading.room,
        )
    faults = [fault for fault in faults if not checks.is_dismissed(fault.finding.id)]
    for fault in faults:
        fault.check = checks.by_id.get(fault.finding.id, Check())
        proof = fault.finding.proof
        if not fault.is_there:
            fault.finding.proof = None
        if prover:
            await prover.prove(fault, proof)
    holder = verdicts.merged(faults, checks.duplicates)
    results = [fault.settled() for fault in faults if holder[fault.finding.id] is fault]
    findings = [result for result in results if isinstance(result, Finding)]
    dropped = [result for result in (*reading.results, *results) if isinstance(result, Dropped)]
    return Settled(findings, dropped, holding)


def _earlier_fault(reading: Reading, earlier: Finding) -> Fault:
    code = reading.code
    moved = triage.relocated(earlier, code)
    finding = moved or earlier.model_copy(deep=True)
    if not moved and code.is_known(earlier.file):
        finding.file = code.paths_of(earlier.file)[0]
    finding.state, finding.check = "open", "unchecked"
    if finding.origin == "introduced" and not finding.reported_severity:
        finding.check_reason = ""
    return _fault(reading, finding, is_there=bool(moved))


def _fault(reading: Reading, finding: Finding, is_there: bool = True) -> Fault:
    return Fault(finding, _may_be_existing(reading, finding), is_there)


def _may_be_existing(reading: Reading, finding: Finding) -> bool:
    if finding.file in reading.files:
        place = reading.code.locate(finding.file, finding.quote, finding.line)
        is_whole = reading.files[finding.file].file.status in ("whole", "added")
        return not is_whole and not (place and place.is_changed)
    change = reading.change
    # Which lines changed is not known in these, nor outside the reviewed folder.
    not_read = {*change.excluded, *(file.path for file in change.skipped)}
    if finding.file in not_read or finding.file.startswith(("../", "/")):
        return False
    if finding.origin == "existing":
        return True
    # Without a diff, nothing is known to be older than anything else.
    return any(file.status != "whole" for file in change.files)
