"""A review as a Code Quality report, which GitLab shows on a merge request."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.notes import from_top, message, problems, unplaced
from mcp_swarms.core.journal import digest
from mcp_swarms.results.result import Result
from mcp_swarms.text import printable

_SEVERITIES = {"critical": "critical", "high": "major", "medium": "minor", "low": "info"}
# GitLab wants a place for everything.
_WHOLE_REPOSITORY = "."


class _Entry(NamedTuple):
    check: str
    severity: str
    text: str
    #: With the check and the path, what makes it the same entry in another report.
    identity: str
    path: str = _WHOLE_REPOSITORY
    line: int = 1


def code_quality(result: Result, gate: Gate) -> Iterator[dict[str, Any]]:
    seen: Counter[str] = Counter()
    for entry in _entries(result, gate):
        key = digest([entry.check, entry.path, entry.identity])
        seen[key] += 1  # GitLab shows only one entry for each fingerprint.
        yield {
            "check_name": f"review/{entry.check}",
            "severity": entry.severity,
            "description": printable(entry.text),
            "fingerprint": digest([key, seen[key]]),
            "location": {"path": entry.path, "lines": {"begin": entry.line}},
        }


def _entries(result: Result, gate: Gate) -> Iterator[_Entry]:
    if review := REVIEW_SECTION.of(result):
        yield from _findings(review)
        yield from (_Entry("unplaced", "minor", text, text) for text in unplaced(review))
    for text, path in problems(result, gate):
        yield _Entry("incomplete", "major", text, path or text, path or _WHOLE_REPOSITORY)


def _findings(review: Review) -> Iterator[_Entry]:
    # The oldest first, so that a new or re-ranked fault on a line takes no other's fingerprint.
    for finding in sorted(review.unfixed, key=lambda each: (len(each.id), each.id)):
        yield _Entry(
            "finding",
            _SEVERITIES[finding.severity] if finding.origin == "introduced" else "info",
            f"{finding.id} {finding.severity}: {message(finding)}",
            " ".join(finding.quote.split()),
            from_top(review, finding.file),
            finding.new_line,
        )
