"""Putting a finished run on its request. It can be repeated after a failure at any step."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mcp_swarms.code_review import report
from mcp_swarms.code_review.gate import Gate
from mcp_swarms.code_review.hosts.base import Host, HostError
from mcp_swarms.code_review.memory import MEMORY, Memory
from mcp_swarms.code_review.posting.comments import lists_of, summary_comment
from mcp_swarms.code_review.posting.discussion import Discussion
from mcp_swarms.code_review.posting.inline import InlineThreads
from mcp_swarms.code_review.posting.records import SummaryRecord
from mcp_swarms.code_review.posting.starting import Basis
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.notes import problems
from mcp_swarms.results.markdown import spending
from mcp_swarms.results.result import Result
from mcp_swarms.store.records import StoredRun
from mcp_swarms.text import shorten

_MOST_FIXED = 20


class ConflictError(HostError):
    """Posting this review again cannot succeed."""


async def publish(
    host: Host, result: Result, run: StoredRun, gate: Gate, warn: Callable[[str], None]
) -> str:
    """Returns what happened, in a sentence."""
    basis, discussion = Basis.of(run.plan), Discussion(await host.threads())
    if obstacle := await _obstacle(host, basis, discussion, run):
        return f"Nothing was posted: {obstacle}."
    memory, review = _memory_after(run), REVIEW_SECTION.of(result)
    record = _record(basis, result, memory, discussion.record)
    lists: dict[str, Sequence[str]] = {}
    if review:
        top = Path(run.plan.options["checkout"])
        threads = InlineThreads(host, review, run.conversation_id, top, warn)
        inline_ids = await threads.update(discussion.posted)
        verdict = [report.headline(review), gate.judge(review)[1]]
        lists = lists_of(review, record.fixed)
    else:
        inline_ids = {each.record.finding.id for each in discussion.posted}
        verdict = [problem.text for problem in problems(result, gate)][:5]
    body = summary_comment(record, verdict, memory.findings, inline_ids, lists, host.max_body)
    # Last, since its record tells the next run that the rest is done.
    if not discussion.summary:
        await host.post(body)
    elif discussion.summary.comments[0].body.split() != body.split():
        await host.edit(discussion.summary, body)
    else:
        return "The review on the request is up to date."
    return "The review is posted."


async def _obstacle(host: Host, basis: Basis, discussion: Discussion, run: StoredRun) -> str:
    """Why newer results, on the request or still to come, make this review needless."""
    if "posting" not in run.plan.options and basis.head != host.request.head:
        raise ConflictError("This review is not of the request's commit.")
    if {host.request.head, await host.current_head()} != {basis.head}:
        return f"the request has moved on from {basis.head[:12]}"
    if discussion.review_ids <= {*basis.review_ids, run.conversation_id}:
        return ""
    if discussion.record and discussion.record.head == basis.head:
        return "another review of this commit is there"
    raise ConflictError("Another review has posted since this one began, so their ids may clash.")


def _memory_after(run: StoredRun) -> Memory:
    """A run that ended without a review leaves what it was given."""
    given = getattr(run.outcome, MEMORY, None) or run.plan.options.get("memory") or {}
    memory = Memory.model_validate(given)
    findings = [finding.model_copy(update={"state": "open"}) for finding in memory.findings]
    # A request is one branch, whatever a runner's checkout calls it.
    return memory.model_copy(update={"findings": findings, "branch": "", "branches": {}})


def _record(
    basis: Basis, result: Result, memory: Memory, posted: SummaryRecord | None
) -> SummaryRecord:
    before, usage, review = basis.record, result.usage, REVIEW_SECTION.of(result)
    fixed = report.lists(review).get("Fixed", []) if review else []
    record = before.model_copy(update={"head": basis.head, "memory": memory})
    record.next_id = memory.next_id
    record.fixed = [*before.fixed, *(shorten(each, 300) for each in fixed)][-_MOST_FIXED:]
    is_same = posted and posted.memory == memory and not usage.calls
    record.review_id = posted.review_id if posted and is_same else result.conversation_id
    if usage.calls:
        record.spending = spending(usage)
        if before.cost_usd is None or usage.cost_usd is None:
            record.cost_usd = None
        else:
            record.cost_usd = before.cost_usd + usage.cost_usd
    return record
