"""A review as a section of the result, and its short form."""

from pathlib import Path

from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.view import review_report
from mcp_swarms.core.sections import Section
from mcp_swarms.sizes import head, start_of

_ITEM_BYTES = 600


def _shortened(review: Review, most_bytes: float) -> Review:
    """The first findings, which are the worst."""
    texts = ("quote", "detail", "fix", "check_reason")
    findings = [
        finding.model_copy(update={n: start_of(getattr(finding, n), _ITEM_BYTES) for n in texts})
        for finding in review.findings[:100]
    ]
    kept, coverage = head(findings, most_bytes), review.coverage
    lists = {name: head(getattr(coverage, name), _ITEM_BYTES) for name in ("reviewed", "skipped")}
    return review.model_copy(
        update={
            "findings": kept,
            "omitted": len(review.findings) - len(kept),
            "dropped": head(review.dropped, _ITEM_BYTES),
            "coverage": coverage.model_copy(update=lists),
        }
    )


REVIEW_SECTION = Section(
    "review",
    Review,
    markdown=None,
    html=review_report,
    shortened=_shortened,
    style=Path(__file__).with_name("view.css"),
    fold_messages_as="Its own findings, before they were checked",
    exit_code=lambda review: Gate().judge(review)[0],
)
