"""A review as Markdown. Code writes it, and what a model said stays text in it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mcp_swarms.code_review.findings import SEVERITIES, Dropped, Finding, Review
from mcp_swarms.escaping import block, fenced, inline
from mcp_swarms.text import counted

EXISTING = "Older than this change, so not counted:"


def report(review: Review) -> str:
    blocks = [f"**{headline(review)}** {inline(scope(review))}"]
    blocks += (f"**{gap}**" for gap in gaps(review))
    blocks += map(_finding, review.introduced)
    if review.existing:
        blocks += [f"**{EXISTING}**", *map(_finding, review.existing)]
    for title, items in lists(review).items():
        blocks += [f"### {title}", "\n".join(f"- {inline(item)}" for item in items)]
    return "\n\n".join(blocks)


def headline(review: Review) -> str:
    if review.verdict == "incomplete":
        return "Incomplete. No findings in what was read."
    if review.verdict == "clean":
        if review.existing:
            return "No findings in this change."
        coverage = review.coverage
        if coverage.reviewed or coverage.unchanged or review.findings or review.dismissed:
            return "No findings."
        return "There is nothing to review."
    counts = Counter(finding.severity for finding in review.introduced)
    summary = ", ".join(f"{counts[each]} {each}" for each in SEVERITIES if counts[each])
    text = f"{counted(counts.total(), 'finding')}: {summary}."
    reproduced = sum(finding.is_reproduced for finding in review.introduced)
    return f"{text} {reproduced} reproduced." if reproduced else text


def scope(review: Review) -> str:
    text = f"Reviewed {counted(len(review.coverage.reviewed), 'file')} ({review.description})."
    if unchanged := review.coverage.unchanged:
        text += f" Unchanged since the last review: {counted(len(unchanged), 'file')}."
    if review.suggested_diff:
        text += f" To review this branch's commits, ask for {review.suggested_diff}."
    return text


def gaps(review: Review) -> Iterator[str]:
    coverage = review.coverage
    if coverage.reviewers_answered < coverage.reviewers_asked:
        answered = f"{coverage.reviewers_answered} of {coverage.reviewers_asked}"
        yield f"Only {answered} reviewers answered in full."
    if coverage.unread:
        yield f"{counted(coverage.unread, 'file')} went unread."
    if review.unplaced:
        yield f"{counted(len(review.unplaced), 'serious finding')} could not be placed in the code."
    if review.omitted:
        yield f"{review.omitted:,} more did not fit here."


def lists(review: Review) -> dict[str, list[str]]:
    """What follows the findings, by title, as plain text."""
    skipped = [f"{file.path}: {file.reason}" for file in review.coverage.skipped]
    unplaced = review.unplaced
    every = {
        "Unread": skipped[: review.coverage.unread],
        "Not placed, so check these yourself": list(map(dropped, unplaced)),
        "Fixed": [f"{f.id}: {f.title} ({f.file})" for f in review.findings if f.state == "fixed"],
        "Dismissed": [f"{f.title} ({place(f)}): {f.reason}" for f in review.dismissed],
        "Dropped": [dropped(each) for each in review.dropped if each not in unplaced],
        "Skipped": skipped[review.coverage.unread :],
        "Rules": [", ".join(review.guidelines)] if review.guidelines else [],
    }
    return {title: items for title, items in every.items() if items}


def dropped(finding: Dropped) -> str:
    severity = f"{finding.severity}: " if finding.severity else ""
    return f"{severity}{finding.title} ({', '.join(finding.found_by)}). {finding.reason}"


def checker_note(finding: Finding) -> str:
    """The checker's words, where it did not simply agree."""
    if finding.reported_severity:
        return f"It is {finding.severity}, not {finding.reported_severity}. {finding.check_reason}"
    is_doubted = finding.check == "unsure" or finding.origin == "existing"
    return finding.check_reason if is_doubted else ""


def proof_label(finding: Finding) -> str:
    return "Reproduced" if finding.is_reproduced else "Not reproduced"


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" + (" (removed)" if finding.side == "removed" else "")


def support(finding: Finding) -> str:
    check = f"{finding.check} · reproduced" if finding.is_reproduced else finding.check
    return f"found by {', '.join(finding.found_by)} · {check} · {finding.state}"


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
        finding.quote and fenced(finding.quote),
        block(finding.detail),
        finding.fix and f"**Fix:**{fix}",
        finding.replacement and f"**Replace it with:**\n\n{fenced(finding.replacement)}",
        checker_note(finding) and f"**The checker says:** {inline(checker_note(finding))}",
        *_proof(finding),
    ]
    return "\n\n".join(text for text in blocks if text)


def _proof(finding: Finding) -> Iterator[str]:
    if not (proof := finding.proof):
        return
    yield f"**{proof_label(finding)}:** {inline(proof.reason)}"
    if finding.is_reproduced:
        yield fenced(proof.script, "sh") if proof.script else "The script did not fit here."
        if proof.output:
            yield f"It prints:\n\n{fenced(proof.output)}"
