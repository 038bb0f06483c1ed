"""A review as a section of the result, and its short form."""

from pathlib import Path

from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.report import report
from mcp_swarms.code_review.view import review_report
from mcp_swarms.core.sections import Advice, Section
from mcp_swarms.sizes import end_of, head, json_size, start_of, within
from mcp_swarms.text import counted

_LIST_BYTES = 300
#: What is given room, in order: each field of every finding, up to so many bytes.
_DETAIL = (
    *(("detail", 160), ("fix", 160), ("quote", 160)),
    *(("detail", 600), ("fix", 600), ("quote", 600), ("check_reason", 600)),
    *(("replacement", 4_000), ("detail", 4_000), ("fix", 4_000), ("check_reason", 4_000)),
    ("quote", 4_000),
)
_MOST_FINDINGS = 100
_OUTPUT_BYTES = 600


def _shortened(review: Review, most_bytes: float) -> Review:
    """As many findings as can be named, the worst first, then as much of their text as fits."""
    no_text = {field: "" for field, _ in _DETAIL}
    coverage = review.coverage
    names = "reviewed", "unchanged", "skipped"
    lists = {name: head(getattr(coverage, name), _LIST_BYTES) for name in names}
    unplaced = review.unplaced
    others = [dropped for dropped in review.dropped if dropped not in unplaced]
    dismissed = [
        f.model_copy(update=no_text | {"proof": None}) for f in review.dismissed[:_MOST_FINDINGS]
    ]
    short = review.model_copy(
        update={
            "findings": [],
            "dropped": head(unplaced, 4 * _LIST_BYTES) + within(others, _LIST_BYTES),
            "dismissed": within(dismissed, 3 * _LIST_BYTES),
            "guidelines": within(review.guidelines, _LIST_BYTES),
            "coverage": coverage.model_copy(update=lists),
        }
    )
    named = [finding.model_copy(update=no_text) for finding in review.findings[:_MOST_FINDINGS]]
    _shorten_proofs(named, (most_bytes - json_size(short)) / 2)
    short.findings = head(named, most_bytes - json_size(short))
    short.omitted = len(review.findings) - len(short.findings)
    room = most_bytes - json_size(short)
    for field, length in _DETAIL:
        for kept, whole in zip(short.findings, review.findings, strict=False):
            text = start_of(getattr(whole, field), length)
            room -= json_size(text) - json_size(getattr(kept, field))
            if room < 0:
                return short
            if field != "replacement" or text == whole.replacement:  # A part of it is wrong code.
                setattr(kept, field, text)
    return short


def _shorten_proofs(findings: list[Finding], room: float) -> None:
    """A script is whole or left out. Of its output the end is kept, where the error is."""
    for finding in findings:
        if proof := finding.proof:
            output = end_of(proof.output, _OUTPUT_BYTES)
            size = json_size([proof.script, output])
            if size <= room:
                room -= size
                finding.proof = proof.model_copy(update={"output": output})
            else:
                finding.proof = proof.model_copy(update={"script": "", "output": ""})


def _advice(review: Review) -> Advice | None:
    if unread := review.coverage.unread:
        return Advice(
            "Part of the change was not reviewed",
            f"{counted(unread, 'file')} went unread. The list of skipped files says why.",
            "Ask your assistant to review what was skipped, a few files at a time.",
        )
    return None


REVIEW_SECTION = Section(
    "review",
    Review,
    markdown=report,
    is_answer=True,
    html=review_report,
    shortened=_shortened,
    style=Path(__file__).with_name("view.css"),
    fold_messages_as="Its own findings, before they were checked",
    advice=_advice,
    exit_code=lambda review: Gate().judge(review)[0],
)
