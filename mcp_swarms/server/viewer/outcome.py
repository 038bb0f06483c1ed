"""What follows a run's messages: its other results, what went wrong, and how to go on."""

import json
from collections import Counter

from markupsafe import Markup

from mcp_swarms.core.agent_spec import SYSTEM
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.prose import verbatim
from mcp_swarms.markup.tags import bullets, join, section, tag
from mcp_swarms.results.reading import causes, final_message
from mcp_swarms.results.result import Result
from mcp_swarms.server.viewer import sources
from mcp_swarms.server.viewer.ending import ending
from mcp_swarms.server.viewer.messages import anchor, answer_html, before_answer

_MAX_PAIRS = 12
_AFTER_FAILURES = "The run went on without these replies. Fix the cause, then ask again."


def outcome(run: Result, names: Names) -> Markup:
    blocks: list[Markup | None] = []
    if run.answer and not final_message(run):
        parts = [tag("h2", "Answer"), before_answer(run, names), answer_html(run, names)]
        answer = tag("div.said", *parts)
        blocks.append(tag("section.answer", answer, id=anchor("answer", run)))
    blocks += (
        tag("div", own.html(value, names), id=anchor(own.name, run))
        for own, value in run.sections
        if not own.is_answer
    )
    if run.data is not None:
        data = json.dumps(run.data, indent=2, ensure_ascii=False)
        blocks.append(section("data", "Data", verbatim(data)))
    failures = (join([tag("b", cause.who), f": {cause.message}"]) for cause in causes(run.failures))
    went_on = run.failures and run.status == "completed" and not run.next_step
    advice = tag("p.note", _AFTER_FAILURES) if went_on else None
    blocks += [
        sources.of_run(run.sources or (), names),
        section("traffic", "Who messaged whom", bullets("ul", _traffic(run, names))),
        section(
            "failures", "Failures", bullets("ul", failures, id=anchor("failures", run)), advice
        ),
        section("warnings", "Warnings", bullets("ul", run.warnings, id=anchor("warnings", run))),
        ending(run, anchor("ending", run)),
    ]
    return join(blocks)


def footer(run: Result) -> Markup:
    when = "To follow up once it has ended" if run.status == "running" else "To follow up"
    ask = f"{when}, give your assistant your question and ask it to continue conversation "
    return tag("p.ending.follow-up", ask, tag("code", run.conversation_id))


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
