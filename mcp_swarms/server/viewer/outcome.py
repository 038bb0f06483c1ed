"""What follows a run's messages: its other results, what went wrong, and how to go on."""

import json
from collections import Counter

from markupsafe import Markup

from mcp_swarms.core.agent_spec import SYSTEM
from mcp_swarms.core.budget import Limits
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import verbatim
from mcp_swarms.markup.tags import bullets, join, section, tag
from mcp_swarms.results.reading import causes, final_message
from mcp_swarms.results.result import Result
from mcp_swarms.server.viewer import sources
from mcp_swarms.server.viewer.header import anchor
from mcp_swarms.server.viewer.messages import answer_html

_MAX_PAIRS = 12
_ENDINGS = {
    "lull": "Nobody had more to add.",
    "max_loops": "The discussion reached its limit of turns.",
    "max_cost_usd": "The run reached its limit on cost.",
    "max_calls": "The run reached its limit on calls.",
    "max_execution_time": "The run reached its time limit.",
    "error": "The run failed.",
    "cancelled": "The run was cancelled.",
    "interrupted": "The server stopped during the run.",
}
_AFTER_FAILURES = "The run went on without these replies. Fix the cause, then ask again."


def outcome(run: Result, names: Names) -> Markup:
    blocks: list[Markup | None] = []
    if run.answer and not final_message(run):
        answer = tag("div.said", tag("h2", "Answer"), answer_html(run, names))
        blocks.append(tag("section.answer", answer, id=anchor("answer", run)))
    if run.data is not None:
        data = json.dumps(run.data, indent=2, ensure_ascii=False)
        blocks.append(section("data", "Data", verbatim(data)))
    failures = (join([tag("b", cause.who), f": {cause.message}"]) for cause in causes(run.failures))
    advice = tag("p.note", _AFTER_FAILURES) if run.failures and run.status == "completed" else None
    blocks += [
        *(own.html(value, names) for own, value in run.sections if not own.is_answer),
        sources.of_run(run.sources or (), names),
        section("traffic", "Who messaged whom", bullets("ul", _traffic(run, names))),
        section(
            "failures", "Failures", bullets("ul", failures, id=anchor("failures", run)), advice
        ),
        section("warnings", "Warnings", bullets("ul", run.warnings, id=anchor("warnings", run))),
        _ending(run),
    ]
    return join(blocks)


def footer(run: Result) -> Markup:
    return tag("p.ending", "Conversation ", tag("code", run.conversation_id))


def _ending(run: Result) -> Markup | None:
    reason = run.stop_reason or ""
    ending = _ENDINGS.get(reason)
    if (run.status, reason) == ("completed", "max_cost_usd"):
        ending = "The discussion ended early, to leave enough of the budget for its last step."
    if not ending or not run.next_step:
        return tag("p.ending", ending) if ending else None
    flag = f" --{reason.replace('_', '-')} TOTAL" if reason in Limits.model_fields else ""
    command = tag("code", f"mcp-swarms resume {run.conversation_id}{flag}")
    how = tag("p.note", "Ask your assistant to resume it, or run ", command)
    return section("next", ending, tag("p", run.next_step), how)


def _traffic(run: Result, names: Names) -> list[Markup]:
    sent = Counter(
        (row.role, row.meta["receiver_agent"])
        for row in run.messages
        if "receiver_agent" in row.meta and row.role != SYSTEM
    )
    pairs = [
        join([names.one(sender), names.to(receiver), tag("span.count", f"× {count}")])
        for (sender, receiver), count in sent.most_common(_MAX_PAIRS)
    ]
    rest = len(sent) - len(pairs)
    return [*pairs, join([f"and {rest} more"])] if rest else pairs
