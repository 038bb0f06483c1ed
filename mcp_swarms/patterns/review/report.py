"""A review as Markdown. Code writes it, and what a model said stays text in it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from mcp_swarms.core.findings import SEVERITIES, Dropped, Finding, Review
from mcp_swarms.escaping import block, fenced, inline


def report(review: Review, description: str) -> str:
    coverage = review.coverage
    unfixed = [finding for finding in review.findings if finding.state != "fixed"]
    counts = Counter(finding.severity for finding in unfixed)
    summary = ", ".join(
        f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity]
    )
    headline = {
        "findings": f"{_count(len(unfixed), 'finding')}: {summary}.",
        "clean": "No findings." if coverage.reviewed else "There is nothing to review.",
        "incomplete": "Incomplete. No findings in what was read.",
    }[review.verdict]
    blocks = [
        f"**{headline}** Reviewed {_count(len(coverage.reviewed), 'file')} ({inline(description)})."
    ]
    if coverage.reviewers_answered < coverage.reviewers_asked:
        answered = f"{coverage.reviewers_answered} of {coverage.reviewers_asked}"
        blocks.append(f"**Only {answered} reviewers answered in full.**")
    if coverage.unread:
        blocks.append(f"**{_count(coverage.unread, 'file')} went unread.** See Skipped, below.")
    blocks += map(_finding, unfixed)
    fixed = (f"{f.id}: {f.title} ({f.file})" for f in review.findings if f.state == "fixed")
    blocks += _section("Fixed", fixed)
    blocks += _section(
        "Dropped", (f"{d.title} ({', '.join(d.found_by)}). {d.reason}" for d in review.dropped)
    )
    blocks += _section("Skipped", (f"{file.path}: {file.reason}" for file in coverage.skipped))
    return "\n\n".join(blocks)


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
    facts = [f"{finding.file}:{finding.line}" + " (removed)" * (finding.side == "removed")]
    if is_final:
        facts += [f"found by {', '.join(finding.found_by)}", finding.check, finding.state]
    fix = f"\n\n{block(finding.fix)}" if "\n" in finding.fix else f" {inline(finding.fix)}"
    blocks = [
        f"#### {f'{finding.id} · ' * is_final}{finding.severity} · {inline(finding.title)}",
        inline(" · ".join(facts)),
        fenced(finding.quote),
        block(finding.detail),
        finding.fix and f"**Fix:**{fix}",
        finding.check == "unsure" and f"**The checker says:** {inline(finding.check_reason)}",
    ]
    return "\n\n".join(text for text in blocks if text)


def _section(title: str, items: Iterable[str]) -> list[str]:
    lines = "\n".join(f"- {inline(item)}" for item in items)
    return [f"#### {title}", lines] if lines else []


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
