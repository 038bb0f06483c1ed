"""The second step of a review: new and earlier findings are checked, merged and settled."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_swarms.code_review import checking, triage
from mcp_swarms.code_review.excerpts import NumberedFile
from mcp_swarms.code_review.findings import Dismissed, Dropped, Finding
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.code_review.reading import Reading
from mcp_swarms.workspace.git.change import ChangedFile


@dataclass(frozen=True)
class Settled:
    findings: list[Finding]
    dropped: list[Dropped]
    #: The dismissals that still hold.
    dismissed: list[Dismissed]
    #: Whether a checker gave its verdict on every one of `findings`.
    all_checked: bool


async def settle(
    reading: Reading, earlier: Sequence[Finding], dismissed: Sequence[Dismissed], first_id: int
) -> Settled:
    run = reading.run
    new = [result for result in reading.results if isinstance(result, Finding)]
    dropped = [result for result in reading.results if isinstance(result, Dropped)]
    others = {
        path: NumberedFile(ChangedFile(path=path, status="whole", text=text))
        for path, text in reading.change.other_files.items()
    }
    code = CodeIndex(others | reading.files)
    moved = [triage.relocated(finding, code) for finding in earlier]
    gone = {finding.id for finding, is_there in moved if not is_there}
    repeated = set(map(triage.identity, new))
    seen_now = {f.id for f, _ in moved if triage.identity(f) in repeated}
    findings = triage.without_repeats([*(f for f, _ in moved), *new], first_id)
    # Nobody can say whether a finding is fixed in a file that could not be read.
    if not (readable := [finding for finding in findings if finding.file in code.files]):
        return Settled(findings, dropped, list(dismissed), all_checked=not findings)
    run.begin_last_step()
    checkers = reading.answered or reading.reviewers
    checks = await checking.check(run, readable, checkers, code.files, reading.change, reading.room)
    targets = triage.merged(findings, checks.duplicates)
    for id, target in targets.items():
        if id != target:
            seen_now.add(target)
            if id in checks.by_id:
                checks.by_id.setdefault(target, checks.by_id[id])
    results = [
        triage.settled(f, checks.by_id.get(f.id), f.id in seen_now, f.id not in gone)
        for f in findings
        if targets[f.id] == f.id
    ]
    dropped += [result for result in results if isinstance(result, Dropped)]
    listed = [result for result in results if isinstance(result, Finding)]
    all_checked = all(f.id in checks.by_id for f in listed)
    return Settled(listed, dropped, list(dismissed), all_checked)
