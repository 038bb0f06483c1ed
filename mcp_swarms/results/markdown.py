"""Results and transcripts as Markdown."""

import json

from mcp_swarms.core.conversation import PublicMessage, heading
from mcp_swarms.escaping import block, fenced, inline
from mcp_swarms.models.base import Usage
from mcp_swarms.results.result import Result, Row


def result_text(result: Result) -> str:
    """Says all that the structured result says, as some clients show their model only this."""
    blocks = [_status(result)]
    if result.next_step:
        blocks.append(f"**Next:** {result.next_step}")
    if result.answer is not None:
        mark = " (shortened)" if result.answer_truncated else ""
        blocks.append(f"## Answer{mark}\n\n{block(result.answer)}")
    blocks += _extra_sections(result)
    if result.messages:
        blocks.append("## Messages")
    for row in result.messages:
        is_answer = result.answer and row.content and _repeats(row, result.answer)
        text = "(The answer above.)" if is_answer else block(row.content)
        mark = " (shortened)" if row.truncated and not is_answer else ""
        blocks.append(f"### {row.index}. {inline(heading(row))}{mark}\n\n{text}")
    return "\n\n".join(blocks)


def transcript(title: str, result: Result) -> str:
    blocks = [f"# {inline(title)}", _status(result)]
    blocks += map(message_section, result.messages)
    return "\n\n".join(blocks + _extra_sections(result)) + "\n"


def message_section(message: PublicMessage) -> str:
    return f"## {inline(heading(message))}\n\n{block(message.content)}"


def data_section(data: object) -> str:
    return f"## Data\n\n{fenced(json.dumps(data, ensure_ascii=False), 'json')}"


def spending(usage: Usage) -> str:
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return (
        f"{usage.calls} call{'' if usage.calls == 1 else 's'}, {usage.input_tokens:,} tokens in"
        f"{cached}, {usage.output_tokens:,} out, {cost}{' (estimated)' if usage.estimated else ''}"
    )


def state(result: Result) -> str:
    adds_detail = result.stop_reason not in (None, "done", "error", result.status)
    return result.status + (f" ({result.stop_reason})" if adds_detail else "")


def _status(result: Result) -> str:
    agents = ", ".join(
        agent.agent_name
        + ("" if agent.agent_name == agent.model_name else f" ({agent.model_name})")
        for agent in result.agents
    )
    lines = [
        f"Status: {state(result)}",
        f"conversation_id: `{result.conversation_id}` ({result.uri})",
        f"Agents: {agents}",
        f"Usage: {spending(result.usage)}",
    ]
    if len(result.usage_by_agent) > 1:
        lines += [f"{name}: {spending(usage)}" for name, usage in result.usage_by_agent.items()]
    return "\n".join(f"{'  ' * (at > 3)}- {inline(line)}" for at, line in enumerate(lines))


def _extra_sections(result: Result) -> list[str]:
    blocks = []
    if result.data is not None:
        blocks.append(data_section(result.data))
    failures = [str(failure) for failure in result.failures]
    for title, items in (("Failures", failures), ("Warnings", result.warnings)):
        if items:
            blocks.append(f"## {title}\n\n" + "\n".join(f"- {inline(item)}" for item in items))
    return blocks


def _repeats(row: Row, answer: str) -> bool:
    if not row.truncated:
        return row.content == answer
    return len(row.content) > 100 and answer.startswith(row.content)
