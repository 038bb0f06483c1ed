"""Adding what reviewers and checkers say now to what is known already.

That is the last review's findings or, on a resume, all that this review had before.
"""

from collections.abc import Sequence

from pydantic import BaseModel

from mcp_swarms.code_review.findings import Coverage, Dismissed, Finding, Review, SkippedFile
from mcp_swarms.code_review.memory import Memory, short_digest, text_digest
from mcp_swarms.code_review.proving import Prover
from mcp_swarms.code_review.reading import Reading
from mcp_swarms.code_review.settling import settle
from mcp_swarms.code_review.since_last import SinceLast
from mcp_swarms.workspace.git.change import Change

_NOT_READ = "has not been read as it is now, so review again without `dismiss`"


class Round(BaseModel):
    """A review as far as it has got."""

    #: How often reviewers and checkers have been asked.
    number: int = 0
    review: Review
    #: The ids of the findings that a checker must look at.
    to_settle: list[str]
    #: A digest of each reported finding that `review` accounts for.
    reported: list[str] = []
    #: As in `Memory`.
    other_files: dict[str, str]
    #: Above the ids of dropped findings too, since the journal keeps a check by its ids.
    next_id: int


def first_round(change: Change, since: SinceLast, memory: Memory) -> Round:
    """What can be said without asking anyone."""
    unchanged = set(since.unchanged)
    unread = [
        SkippedFile(path=f.path, reason=_NOT_READ) for f in change.files if f.path not in unchanged
    ]
    skipped = sorted(change.skipped, key=lambda file: not file.unread)
    coverage = Coverage(
        reviewed=[],
        unchanged=since.unchanged,
        skipped=[*unread, *(SkippedFile(path=file.path, reason=file.reason) for file in skipped)],
        unread=len(unread) + sum(file.unread for file in skipped),
        reviewers_asked=0,
        reviewers_answered=0,
    )
    review = Review(
        verdict="incomplete",
        findings=since.findings,
        dropped=memory.unplaced if unchanged else [],
        dismissed=since.dismissed,
        coverage=coverage,
        description=change.description,
        path_prefix=change.prefix,
        guidelines=list(change.guidelines),
    )
    others = {path: text_digest(text) for path, text in change.other_files.items()}
    return Round(
        review=review, to_settle=since.to_settle, other_files=others, next_id=memory.next_id
    )


async def next_round(
    last: Round,
    reading: Reading,
    since: SinceLast,
    dismissed: Sequence[Dismissed],
    prover: Prover | None,
) -> Round:
    """On a resume, the journal answers for the reviewers who have already reported."""
    await reading.ask_reviewers()
    coverage, known = reading.coverage(), last.review
    reported = [short_digest(each.model_dump()) for each in reading.results]
    pairs = zip(reading.results, reported, strict=True)
    new = [each for each, key in pairs if key not in last.reported]
    # A new finding may repeat a known one in its file, which only a checker can tell.
    paths = {each.file for each in new if isinstance(each, Finding)}
    again = {f.id: f for f in known.unfixed if f.id in last.to_settle or f.file in paths}
    reading.results = [*(f.model_copy() for f in again.values() if f.state == "new"), *new]
    earlier = [finding for finding in again.values() if finding.state == "open"]
    settled = await settle(reading, earlier, dismissed, last.next_id, prover)
    judged = {finding.id: finding for finding in settled.findings}
    for id in again.keys() & since.elsewhere:
        if id not in judged or judged[id].state == "fixed":
            judged[id] = again[id]
    findings = [*(f for f in known.findings if f.id not in again), *judged.values()]
    dropped = [*known.dropped, *(each for each in settled.dropped if each not in known.dropped)]
    others = reading.code.files.keys() - reading.files.keys()
    update = {"findings": findings, "dropped": dropped, "dismissed": settled.dismissed}
    return Round(
        number=last.number + 1,
        review=known.model_copy(update={**update, "coverage": coverage}),
        to_settle=[finding.id for finding in judged.values() if finding.check == "unchecked"],
        reported=reported,
        other_files={path: text_digest(reading.code.files[path].file.text) for path in others},
        next_id=last.next_id + len(new),
    )
