"""Results and transcripts as Markdown."""

import json
from collections.abc import Sequence
from urllib.parse import quote

from mcp_swarms.core.activity import summary
from mcp_swarms.core.conversation import PublicMessage, heading
from mcp_swarms.core.journal import total
from mcp_swarms.core.sources import CitedSource
from mcp_swarms.escaping import block, fenced, inline
from mcp_swarms.models.base import Usage
from mcp_swarms.results.estimate import details
from mcp_swarms.results.reading import causes, models_by_message
from mcp_swarms.results.result import Result, Row
from mcp_swarms.text import counted

_SAFE_IN_URL = "%/:?#[]@!$&'()*+,;="


def result_text(result: Result) -> str:
    """Says all that the structured result says, as some clients show their model only this."""
    blocks = [_status(result)]
    if result.estimate:  # Its next step begins with the price.
        blocks.insert(0, inline(f"{result.next_step} {result.estimate.basis}".strip()))
    elif result.next_step:
        blocks.append(f"**Next:** {result.next_step}")
    blocks += _failures(result)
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


def transcript(title: str, *runs: Result) -> str:
    """A conversation. Each of several runs has its own status, agents, cost and failures."""
    blocks, has_several = [f"# {inline(title)}"], len(runs) > 1
    if has_several:
        spent = spending(total(run.usage for run in runs))
        blocks.append(f"- Usage of all {len(runs)} runs: {spent}")
    for number, run in enumerate(runs, 1):
        if has_several:
            blocks.append(f"# Run {number} of {len(runs)}")
        # One name may stand for several models, so the list of agents is then not enough.
        models = models_by_message(run) if has_several else {}
        blocks += [_status(run), *_failures(run)]
        blocks += (message_section(row, models.get(row.index)) for row in run.messages)
        blocks += [*unposted_answers(run), *_extra_sections(run)]
    return "\n\n".join(blocks) + "\n"


def message_section(message: PublicMessage, model: str | None = None) -> str:
    about, title = message.meta, heading(message)
    if model not in (None, message.role) and "model" not in about:
        title += f" · {model}"
    blocks = [f"## {inline(title)}", block(message.content)]
    if instructions := about.get("additional_instructions"):
        blocks += ["### Additional instructions", block(instructions)]
    if paths := about.get("message_files"):
        blocks += ["### Files passed on", "\n".join(f"- {inline(path)}" for path in paths)]
    return "\n\n".join(blocks)


def data_section(data: object) -> str:
    return f"## Data\n\n{fenced(json.dumps(data, ensure_ascii=False), 'json')}"


def unposted_answers(result: Result) -> list[str]:
    """What a reader of the messages alone would miss."""
    return [
        f"## Answer\n\n{section.markdown(value)}"
        for section, value in result.sections
        if section.is_answer and not section.is_posted
    ]


def uncut_sections(result: Result) -> list[str]:
    return [
        section.uncut.markdown(text)
        for section, value in result.sections
        if section.uncut and (text := getattr(value, section.uncut.field))
    ]


def listed_sections(result: Result) -> list[str]:
    """What a result lists beside its answer: its features' sections, and the sources."""
    blocks = [
        section.markdown(value) for section, value in result.sections if not section.is_answer
    ]
    return [*blocks, _sources(result.sources)] if result.sources else blocks


def _sources(sources: Sequence[CitedSource]) -> str:
    lines = (
        f"- {inline(source.title)} <{quote(source.url, safe=_SAFE_IN_URL)}> "
        f"({inline(', '.join(source.agents))})"
        for source in sources
    )
    return "## Sources\n\n" + "\n".join(lines)


def spending(usage: Usage) -> str:
    cost = dollars(usage.cost_usd)
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return (
        f"{counted(usage.calls, 'call')}, {usage.input_tokens:,} tokens in"
        f"{cached}, {usage.output_tokens:,} out, {cost}{' (estimated)' if usage.estimated else ''}"
    )


def dollars(usd: float | None) -> str:
    return "cost unknown" if usd is None else f"${usd:.4f}"


def state(result: Result) -> str:
    adds_detail = result.stop_reason not in (None, "done", "error", result.status)
    return result.status + (f" ({result.stop_reason})" if adds_detail else "")


def line_up(result: Result) -> str:
    return ", ".join(
        agent.agent_name
        + ("" if agent.model_name in ("", agent.agent_name) else f" ({agent.model_name})")
        for agent in result.agents
    )


def _status(result: Result) -> str:
    lines = [
        f"Status: {state(result)}",
        f"conversation_id: `{result.conversation_id}` ({result.uri})",
        f"Agents: {line_up(result)}",
        f"Usage: {spending(result.usage)}",
    ]
    if result.estimate:
        lines = [lines[0], lines[2], *details(result.estimate)]
    if result.activity:
        lines.insert(1, f"Activity: {summary(result.activity)}")
    items = [f"- {inline(line)}" for line in lines]
    if len(by_agent := result.usage_by_agent.items()) > 1:
        items += [f"  - {inline(f'{name}: {spending(usage)}')}" for name, usage in by_agent]
    return "\n".join(items)


def _extra_sections(result: Result) -> list[str]:
    blocks = []
    if result.data is not None:
        blocks.append(data_section(result.data))
    blocks += uncut_sections(result)
    return [*blocks, *listed_sections(result), *_list("Warnings", result.warnings)]


def _failures(result: Result) -> list[str]:
    """They come before the answer, which is worth less if some agents had no part in it."""
    return _list("Failures", [f"{cause.who}: {cause.message}" for cause in causes(result.failures)])


def _list(title: str, items: Sequence[str]) -> list[str]:
    lines = "\n".join(f"- {inline(item)}" for item in items)
    return [f"## {title}\n\n{lines}"] if items else []


def _repeats(row: Row, answer: str) -> bool:
    if not row.truncated:
        return row.content == answer
    return len(row.content) > 100 and answer.startswith(row.content)
