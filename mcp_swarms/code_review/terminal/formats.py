"""A review on stdout, in each format. What a model or the code says stays text in all of them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.progress import print_json
from mcp_swarms.code_review import report
from mcp_swarms.code_review.findings import Finding, Proof, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.annotations import annotations
from mcp_swarms.code_review.terminal.code_quality import code_quality
from mcp_swarms.code_review.terminal.notes import explanation, problems
from mcp_swarms.code_review.terminal.sarif import sarif
from mcp_swarms.escaping import inline
from mcp_swarms.library.display import Display
from mcp_swarms.results.result import Result
from mcp_swarms.sizes import start_of
from mcp_swarms.text import printable

# GitHub refuses a step's summary of over 1 MiB.
_SUMMARY_BYTES = 1_000_000
_STYLES = {"critical": "bold red", "high": "bold red", "medium": "bold yellow", "low": "bold"}
OutputFormat = Literal["text", "markdown", "json", "sarif", "github", "gitlab"]


def print_review(result: Result, gate: Gate, output: OutputFormat) -> None:
    display, review = Display(), REVIEW_SECTION.of(result)
    if output == "json":
        print_json(result)
    elif output == "sarif":
        print_json(sarif(result, gate))
    elif output == "gitlab":
        print_json(list(code_quality(result, gate)))
    elif output == "github":
        for line in annotations(result, gate):
            display.verbatim(line)
        _write_job_summary(_markdown(result, gate))
    elif output == "markdown":
        display.verbatim(log_text(_markdown(result, gate)))
    elif review:
        for text, style in _text(review):
            display.line(log_text(text), style)


def _markdown(result: Result, gate: Gate) -> str:
    if REVIEW_SECTION.of(result) and result.answer:
        return result.answer
    return "\n\n".join(inline(problem.text) for problem in problems(result, gate))


def _write_job_summary(markdown: str) -> None:
    """GitHub shows only ten annotations of each level."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as summary:
                summary.write(f"{start_of(printable(markdown), _SUMMARY_BYTES)}\n")
        except OSError as error:
            Display(stderr=True).line(f"The job summary could not be written: {error}", "yellow")


def _text(review: Review) -> Iterator[tuple[str, str]]:
    """Lines with their styles. Only our own start at the margin."""
    for finding in review.introduced:
        yield from _finding(finding)
    if review.existing:
        yield report.EXISTING, "bold"
    for finding in review.existing:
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
    if finding.proof and finding.is_reproduced:
        yield from _proof(finding.proof)
    yield f"  ({_one_line(report.support(finding))})", "dim"
    yield "", ""


def _proof(proof: Proof) -> Iterator[tuple[str, str]]:
    lines = [f"    {line}" for line in proof.script.splitlines()]
    if len(lines) > 1:  # Indenting would break a quoted program in it, so `cut` takes that off.
        lines = ["  cut -c5- <<'  END' | bash", *lines, "  END"]
    yield from ((line, "cyan") for line in lines)
    if proof.output:
        yield "  It prints:", ""
        yield from ((f"  | {line}", "dim") for line in proof.output.splitlines())


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())
