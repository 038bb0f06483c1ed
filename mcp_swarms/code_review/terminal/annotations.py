"""A review as the workflow commands that make GitHub Actions annotate a pull request."""

from collections.abc import Iterator

from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.report import headline, scope, support
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.notes import from_top, message, problems, unplaced
from mcp_swarms.results.result import Result
from mcp_swarms.text import printable

_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "notice"}


def annotations(result: Result, gate: Gate) -> Iterator[str]:
    if review := REVIEW_SECTION.of(result):
        for finding in review.unfixed:
            yield _command(
                _LEVELS[finding.severity] if finding.origin == "introduced" else "notice",
                f"{message(finding)}\n\n({support(finding)})",
                file=from_top(review, finding.file),
                line=str(finding.new_line),
                title=f"{finding.id} {finding.severity}: {finding.title}",
            )
        for text in unplaced(review):
            yield _command("warning", text, title="Finding without a place")
    for problem in problems(result, gate):
        yield _command("error", problem.text, file=problem.path, title="Incomplete review")
    if review:
        yield log_text(f"{headline(review)} {scope(review)}")


def _command(name: str, text: str, **properties: str | None) -> str:
    given = ",".join(
        f"{key}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in properties.items()
        if value
    )
    return f"::{name} {given}::{_escaped(log_text(text))}"


def _escaped(text: str) -> str:
    return "%0A".join(printable(text).replace("%", "%25").splitlines())
