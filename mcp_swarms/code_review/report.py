"""A review as Markdown. Code writes it, and what a model said stays text in it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mcp_swarms.code_review.findings import SEVERITIES, Dropped, Finding, Review
from mcp_swarms.escaping import block, fenced, inline
from mcp_swarms.text import counted


def report(review: Review) -> str:
    blocks = [f"**{headline(review)}** {inline(scope(review))}"]
    blocks += (f"**{gap}**" for gap in gaps(review))
    blocks += map(_finding, review.unfixed)
    for title, items in lists(review).items():
        blocks += [f"### {title}", "\n".join(f"- {inline(item)}" for item in items)]
    return "\n\n".join(blocks)


def headline(review: Review) -> str:
    if review.verdict == "incomplete":
        return "Incomplete. No findings in what was read."
    if review.verdict == "clean":
        is_empty = not review.coverage.reviewed and not review.findings
        return "There is nothing to review." if is_empty else "No findings."
    counts = Counter(finding.severity for finding in review.unfixed)
    summary = ", ".join(f"{counts[each]} {each}" for each in SEVERITIES if counts[each])
    return f"{counted(counts.total(), 'finding')}: {summary}."


def scope(review: Review) -> str:
    return f"Reviewed {counted(len(review.coverage.reviewed), 'file')} ({review.description})."


def gaps(review: Review) -> Iterator[str]:
    coverage = review.coverage
    if coverage.reviewers_answered < coverage.reviewers_asked:
        answered = f"{coverage.reviewers_answered} of {coverage.reviewers_asked}"
        yield f"Only {answered} reviewers answered in full."
    if coverage.unread:
        yield f"{counted(coverage.unread, 'file')} went unread."


def lists(review: Review) -> dict[str, list[str]]:
    """What follows the findings, by title, as plain text."""
    skipped = [f"{file.path}: {file.reason}" for file in review.coverage.skipped]
    every = {
        "Unread": skipped[: review.coverage.unread],
        "Fixed": [f"{f.id}: {f.title} ({f.file})" for f in review.findings if f.state == "fixed"],
        "Dropped": [f"{d.title} ({', '.join(d.found_by)}). {d.reason}" for d in review.dropped],
        "Skipped": skipped[review.coverage.unread :],
    }
    return {title: items for title, items in every.items() if items}


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" + (" (removed)" if finding.side == "removed" else "")


def support(finding: Finding) -> str:
    return f"found by {', '.join(finding.found_by)} · {finding.check} · {finding.state}"


def own_findings(results: Sequence[Finding | Dropped]) -> str:
    """What one reviewer reported, so that it can be asked about it later."""
    blocks = [
        _finding(result, is_final=False)
        if isinstance(result, Finding)
        else f"Dropped: {inline(result.title)}. {inline(result.reason)}"
        for result in results
    ]
    return "\n\n".join(blocks) or "No findings."


def _finding(finding: Finding, is_final: bool = True) -> str:
    fix = f"\n\n{block(finding.fix)}" if "\n" in finding.fix else f" {inline(finding.fix)}"
    number, about = (f"{finding.id} · ", f" · {support(finding)}") if is_final else ("", "")
    blocks = [
        # A heading in a model's text ranks lower, so it cannot pass for a finding.
        f"### {number}{finding.severity} · {inline(finding.title)}",
        inline(place(finding) + about),
        fenced(finding.quote),
        block(finding.detail),
        finding.fix and f"**Fix:**{fix}",
        finding.check == "unsure" and f"**The checker says:** {inline(finding.check_reason)}",
    ]
    return "\n\n".join(text for text in blocks if text)
