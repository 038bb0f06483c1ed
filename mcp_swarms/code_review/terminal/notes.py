"""What the formats for CI share: a finding's words and place, and what went wrong."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.report import checker_note, dropped, proof_label
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.results.markdown import state
from mcp_swarms.results.result import Result


class Gap(NamedTuple):
    text: str
    #: From the repository's top.
    path: str | None = None


def problems(result: Result, gate: Gate) -> Iterator[Gap]:
    """Why the change does not count as read. There is none if it does."""
    if not (review := REVIEW_SECTION.of(result)):
        yield Gap(f"The change was not reviewed. The run is {state(result)}.")
        yield from (Gap(str(failure)) for failure in result.failures)
        return
    yield from map(Gap, gate.gaps(review))
    for file in review.coverage.skipped[: review.coverage.unread]:
        yield Gap(f"{file.path} went unread: {file.reason}.", from_top(review, file.path))


def unplaced(review: Review) -> list[str]:
    return [f"Not placed in the code. {dropped(finding)}" for finding in review.unplaced]


def explanation(finding: Finding) -> list[str]:
    paragraphs = [finding.detail] if finding.detail else []
    if finding.fix:
        paragraphs.append(f"Fix: {finding.fix}")
    if finding.replacement:
        paragraphs.append(f"Replace it with:\n{finding.replacement}")
    if note := checker_note(finding):
        paragraphs.append(f"The checker says: {note}")
    if finding.proof:
        paragraphs.append(f"{proof_label(finding)}: {finding.proof.reason}")
    return paragraphs


def message(finding: Finding) -> str:
    """For a note on the new file, where removed code is not to be seen."""
    paragraphs = [finding.title]
    if finding.origin == "existing":
        paragraphs.append("This fault is older than the change.")
    if finding.side == "removed":
        paragraphs.append(f"Removed from line {finding.line}:\n{finding.quote}")
    paragraphs += explanation(finding)
    if finding.proof and finding.is_reproduced:
        paragraphs.append(finding.proof.script)
        if finding.proof.output:
            paragraphs.append(f"It prints:\n{finding.proof.output}")
    return "\n\n".join(paragraphs)


def from_top(review: Review, path: str) -> str:
    return posixpath.normpath(posixpath.join(review.path_prefix, path))
