"""What the formats for CI share: a finding's words and place, and what went wrong."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.terminal.gate import Gate
from mcp_swarms.results.markdown import state
from mcp_swarms.results.result import Result


class Problem(NamedTuple):
    text: str
    #: From the repository's top.
    path: str | None = None


def problems(result: Result, gate: Gate) -> Iterator[Problem]:
    """Why the change does not count as read. There is none if it does."""
    if not (review := result.review):
        yield Problem(f"The change was not reviewed. The run is {state(result)}.")
        yield from (Problem(str(failure)) for failure in result.failures)
        return
    yield from map(Problem, gate.gaps(review))
    for file in review.coverage.skipped[: review.coverage.unread]:
        yield Problem(f"{file.path} went unread: {file.reason}.", from_top(review, file.path))


def explanation(finding: Finding) -> list[str]:
    paragraphs = [
        finding.detail,
        finding.fix and f"Fix: {finding.fix}",
        finding.check == "unsure" and f"The checker says: {finding.check_reason}",
    ]
    return [text for text in paragraphs if text]


def message(finding: Finding) -> str:
    """For a note on the new file, where removed code is not to be seen."""
    removed = [f"Removed from line {finding.line}:\n{finding.quote}"] * (finding.side == "removed")
    return "\n\n".join([finding.title, *removed, *explanation(finding)])


def from_top(review: Review, path: str) -> str:
    return posixpath.normpath(posixpath.join(review.path_prefix, path))
