"""The text of our comments, within the host's limit whatever the review holds."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from mcp_swarms.code_review import report
from mcp_swarms.code_review.findings import Finding, Review
from mcp_swarms.code_review.posting.quoting import code, line, paragraphs
from mcp_swarms.code_review.posting.records import FindingRecord, SummaryRecord, text_in
from mcp_swarms.results.markdown import dollars
from mcp_swarms.sizes import within
from mcp_swarms.text import shorten

_LEFT_OUT = "The rest did not fit here. The job's log has all of it."
_LONGEST_ITEM, _LIST_BYTES = 400, 4_000
#: An inline comment keeps this much free, for the line that says it is closed.
_CLOSING_BYTES = 3_000


def finding_comment(finding: Finding, review_id: str, suggestion: str, most: int) -> str:
    record = FindingRecord.of(finding, review_id)
    support = f"Found by {', '.join(finding.found_by)} · {finding.check}."
    footer = f"{_item(support)} To overrule it, reply `/dismiss` and the reason."
    blocks = [f"**{finding.id} · {finding.severity}** · {line(finding.title)}"]
    blocks += _explanation(finding, suggestion)
    room = most - _size(record.around(footer)) - _CLOSING_BYTES
    return record.around("\n\n".join([*_within(blocks, room), footer]))


def closed_comment(body: str, record: FindingRecord, why: str) -> str:
    return record.around(f"**{record.status.capitalize()}.** {_item(why)}\n\n{text_in(body)}")


def summary_comment(
    record: SummaryRecord,
    verdict: Sequence[str],
    findings: Sequence[Finding],
    inline_ids: Collection[str],
    lists: Mapping[str, Sequence[str]],
    most: int,
) -> str:
    """It says nothing that differs when the same commit is reviewed again, at no cost."""
    if not record.fits(most * 2 // 3):
        record = record.model_copy(update={"memory": None, "fixed": []})
    footer = f"Commit {record.head[:12]}. All reviews of this request: {dollars(record.cost_usd)}."
    if record.spending:
        footer += f" The last that called a model: {record.spending}."
    if findings:
        footer += " To overrule a finding, comment `/dismiss`, its id and the reason."
    room = most - _size(record.around(footer))
    blocks = ["## Review", *map(_item, verdict)]
    # Each part has a share, so that many findings cannot hide what was not read.
    ending = [
        _list(title, [*map(_item, items)], min(room // 3 // len(lists), _LIST_BYTES))
        for title, items in lists.items()
    ]
    if findings:
        blocks.append(_list("Open findings", [*map(_row, findings)], room // 3))
    if others := [finding for finding in findings if finding.id not in inline_ids]:
        blocks += ["### Without a comment in the diff", *map(_in_summary, others)]
    start = _within(blocks, room - sum(_size(block) + 2 for block in ending))
    return record.around("\n\n".join([*start, *ending, footer]))


def lists_of(review: Review, fixed: Sequence[str]) -> dict[str, Sequence[str]]:
    lists: dict[str, Sequence[str]] = {**report.lists(review), "Fixed": fixed}
    for title in ("Dropped", "Rules"):
        lists.pop(title, None)
    return {title: items for title, items in lists.items() if items}


def _row(finding: Finding) -> str:
    older = " (older than this change)" if finding.origin == "existing" else ""
    about = _item(f"{finding.title} ({report.place(finding)})")
    return f"**{finding.id} · {finding.severity}**{older} · {about}"


def _in_summary(finding: Finding) -> str:
    heading = f"#### {finding.id} · {_item(finding.title)}"
    return "\n\n".join([heading, code(finding.quote), *_explanation(finding, suggestion="")])


def _explanation(finding: Finding, suggestion: str) -> Iterator[str]:
    if finding.origin == "existing":
        yield "This fault is older than the change."
    if finding.detail:
        yield paragraphs(finding.detail)
    if finding.fix:
        yield f"**Fix:**\n{paragraphs(finding.fix)}"
    if finding.replacement:
        yield suggestion or f"**Replace it with:**\n\n{code(finding.replacement)}"
    if note := report.checker_note(finding):
        yield f"**The checker says:** {line(note)}"
    if proof := finding.proof:
        yield f"**{report.proof_label(finding)}:** {line(proof.reason)}"
    if proof and finding.is_reproduced:
        yield code(proof.script, "sh")
        if proof.output:
            yield f"It prints:\n\n{code(proof.output)}"


def _list(title: str, items: Sequence[str], room: int) -> str:
    rows = within([f"- {item}" for item in items], room)
    if more := len(items) - len(rows):
        rows.append(f"- And {more:,} more.")
    return "\n".join([f"### {title}\n", *rows])


def _item(text: str) -> str:
    return line(shorten(text, _LONGEST_ITEM))


def _within(blocks: Iterable[str], room: int) -> Iterator[str]:
    """The blocks that fit. Each is whole or left out, since a cut could leave a fence open."""
    room -= _size(_LEFT_OUT) + 4
    is_whole = True
    for block in blocks:
        if (size := _size(block) + 2) <= room:
            room -= size
            yield block
        else:
            is_whole = False
    if not is_whole:
        yield _LEFT_OUT


def _size(text: str) -> int:
    """In bytes, which is never less than a host's count of characters."""
    return len(text.encode())
