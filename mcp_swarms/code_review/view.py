"""A review as HTML: its findings with their code, and what was dropped or not read."""

from collections import Counter
from textwrap import dedent

from markupsafe import Markup

from mcp_swarms.code_review import report
from mcp_swarms.code_review.findings import SEVERITIES, Dropped, Finding, Review
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import as_typed
from mcp_swarms.markup.tags import bullets, folded, join, mark, tag
from mcp_swarms.text import counted

_CHECKS = {
    "confirmed": ("good", "A checker tried to refute it, and confirmed it."),
    "unsure": ("wary", "The checker could not tell, or refuted what several reviewers found."),
    "unchecked": ("plain", "No checker gave a verdict on it."),
}
_STATES = {"new": ("new", "plain"), "open": ("still open", "wary"), "fixed": ("fixed", "good")}


def review_report(review: Review, names: Names) -> Markup:
    coverage, unplaced, existing = review.coverage, review.unplaced, review.existing
    fixed = [finding for finding in review.findings if finding.state == "fixed"]
    dropped = [each for each in review.dropped if each not in unplaced]
    dismissed = bullets(
        "ul.reasons",
        (join([tag("b", f.title), f" ({report.place(f)}): {f.reason}"]) for f in review.dismissed),
    )
    skipped = bullets(
        "ul.reasons", (join([tag("code", f.path), f" {f.reason}"]) for f in coverage.skipped)
    )
    lists = [
        folded(f"{len(unplaced):,} not placed", _dropped(unplaced, names), is_open=True),
        folded(f"{len(existing):,} older than this change", _cards(existing, names), is_open=True),
        folded(f"{len(fixed):,} fixed", _cards(fixed, names)),
        folded(f"{len(review.dismissed):,} dismissed", dismissed),
        folded(f"{len(dropped):,} dropped", _dropped(dropped, names)),
        folded(f"{counted(len(coverage.skipped), 'file')} skipped", skipped, coverage.unread > 0),
        folded(
            f"{counted(len(coverage.reviewed), 'file')} reviewed",
            bullets("ul.files", coverage.reviewed),
        ),
        folded("The repository's rules", bullets("ul.files", review.guidelines)),
    ]
    return tag("div.review", _verdict(review), _cards(review.introduced, names), *lists)


def _dropped(dropped: list[Dropped], names: Names) -> Markup | None:
    lines = (
        join([tag("b", d.title), " (", names.several(d.found_by), f"). {d.reason}"])
        for d in dropped
    )
    return bullets("ul.reasons", lines)


def _verdict(review: Review) -> Markup:
    unfixed = review.introduced
    coverage, counts = review.coverage, Counter(finding.severity for finding in unfixed)
    headline = {
        "findings": counted(len(unfixed), "finding"),
        "clean": report.headline(review).removesuffix("."),
        "incomplete": "Incomplete: no findings in what was read",
    }[review.verdict]
    totals = (mark(f"{counts[name]} {name}", name) for name in SEVERITIES if counts[name])
    answered = f"{coverage.reviewers_answered} of {counted(coverage.reviewers_asked, 'reviewer')}"
    read = f"{counted(len(coverage.reviewed), 'file')} · {answered}"
    about = tag("span.read", read) if coverage.reviewers_asked else None
    gaps = " ".join(report.gaps(review))
    return join(
        [
            tag(f"p.verdict.{review.verdict}", tag("b", headline), *totals, about),
            tag("p.gaps", gaps) if gaps else None,
        ]
    )


def _cards(findings: list[Finding], names: Names) -> Markup | None:
    return tag("ol.cards", *(_card(f, names) for f in findings)) if findings else None


def _card(finding: Finding, names: Names) -> Markup:
    tone, meaning = _CHECKS[finding.check]
    lines = (
        tag("span", f"{line}\n", data_line=str(number))
        for number, line in enumerate(dedent(finding.quote).split("\n"), finding.line)
    )
    code = tag("pre", tag("code", *lines))
    return tag(
        f"li.finding.{finding.severity}",
        tag("h3", mark(finding.severity, finding.severity), " ", tag("bdi", finding.title)),
        tag(f"figure.{finding.side}", tag("figcaption", report.place(finding)), code),
        as_typed(finding.detail) if finding.detail else None,
        _remark("Fix", finding.fix),
        _code("Replace it with", dedent(finding.replacement)),
        _remark("Checker", report.checker_note(finding) or finding.check_reason),
        _proof(finding),
        tag(
            "p.about",
            tag("span", finding.id),
            mark(finding.check, tone, title=meaning) if finding.state != "fixed" else None,
            mark("reproduced", "good") if finding.is_reproduced else None,
            mark(*_STATES[finding.state]),
            tag("span", "found by ", names.several(finding.found_by)),
        ),
    )


def _proof(finding: Finding) -> Markup | None:
    if not (proof := finding.proof):
        return None
    shown = join([_code("The script", proof.script), _code("It prints", proof.output)])
    summary = f"{report.proof_label(finding)}: {proof.reason}"
    return tag("div.proof", folded(summary, shown, is_open=finding.is_reproduced))


def _code(caption: str, code: str) -> Markup | None:
    block = tag("pre", tag("code", code))
    return tag("figure", tag("figcaption", caption), block) if code else None


def _remark(label: str, text: str) -> Markup | None:
    return tag("div.remark", tag("b", label), as_typed(text)) if text else None
