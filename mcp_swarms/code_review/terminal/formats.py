"""A review on stdout, in each format. What a model or the code says stays text in all of them."""

from collections.abc import Iterator
from typing import Literal

from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.progress import print_json
from mcp_swarms.code_review import report
from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.annotations import annotations
from mcp_swarms.code_review.terminal.notes import explanation, problems
from mcp_swarms.code_review.terminal.sarif import sarif
from mcp_swarms.escaping import inline
from mcp_swarms.library.display import Display
from mcp_swarms.results.result import Result

_STYLES = {"critical": "bold red", "high": "bold red", "medium": "bold yellow", "low": "bold"}
OutputFormat = Literal["text", "markdown", "json", "sarif", "github"]


def print_review(result: Result, gate: Gate, output: OutputFormat) -> None:
    display, review = Display(), REVIEW_SECTION.of(result)
    if output == "json":
        print_json(result)
    elif output == "sarif":
        print_json(sarif(result, gate))
    elif output == "github":
        for line in annotations(result, gate):
            display.verbatim(line)
    elif output == "markdown":
        failed = "\n\n".join(inline(problem.text) for problem in problems(result, gate))
        display.verbatim(log_text(result.answer if review and result.answer else failed))
    elif review:
        for text, style in _text(review):
            display.line(log_text(text), style)


def _text(review: Review) -> Iterator[tuple[str, str]]:
    """Lines with their styles. Only our own start at the margin."""
    for finding in review.unfixed:
        yield from _finding(finding)
    for title, items in report.lists(review).items():
        yield f"{title}:", "bold"
        yield from ((f"  - {_one_line(item)}", "") for item in items)
        yield "", ""
    summary = [report.headline(review), report.scope(review), *report.gaps(review)]
    yield _one_line(" ".join(summary)), "bold"


def _finding(finding: Finding) -> Iterator[tuple[str, str]]:
    heading = f"{finding.id} {finding.severity} {report.place(finding)}: {finding.title}"
    yield _one_line(heading), _STYLES[finding.severity]
    yield from ((f"  | {line}", "cyan") for line in finding.quote.split("\n"))
    yield from ((f"  {line}", "") for text in explanation(finding) for line in text.splitlines())
    yield f"  ({_one_line(report.support(finding))})", "dim"
    yield "", ""


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
