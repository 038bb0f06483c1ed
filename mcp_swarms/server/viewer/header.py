"""The top of a page or of a run: the state, the cost and the agents."""

from collections.abc import Sequence

from markupsafe import Markup

from mcp_swarms.core.journal import total
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import join, more, tag
from mcp_swarms.models.base import Usage
from mcp_swarms.results.markdown import spending
from mcp_swarms.results.reading import causes, final_message, total_by_agent
from mcp_swarms.results.result import Result
from mcp_swarms.server.viewer.messages import anchor, final_label
from mcp_swarms.server.viewer.missing import missing_agents
from mcp_swarms.text import counted, shorten

_MAX_AGENTS = 12
_MAX_TITLE_LENGTH = 160


def title_of(run: Result) -> str:
    return shorten(run.messages[0].content, _MAX_TITLE_LENGTH)


def status(run: Result) -> Markup:
    return tag(f"span.status.{run.status}", run.status.capitalize())


def facts(runs: Sequence[Result]) -> Markup:
    """The cost, and links to what a long page would hide."""
    usage, last = total(run.usage for run in runs), runs[-1]
    so_far = " so far" if last.status == "running" else ""
    several = f" · {len(runs):,} runs" if len(runs) > 1 else ""
    calls = f"{so_far}{several} · {counted(usage.calls, 'call')}"
    tokens = tag("span.tokens", " · ", counted(usage.input_tokens + usage.output_tokens, "token"))
    parts = [tag("span", tag("b", cost(usage)), calls, tokens, title=spending(usage))]
    for noun, counts in (
        ("failure", [len(causes(run.failures)) for run in runs]),
        ("warning", [len(run.warnings) for run in runs]),
    ):
        if first := next((run for run, n in zip(runs, counts, strict=True) if n), None):
            target = f"#{anchor(f'{noun}s', first)}"
            parts.append(tag(f"a.{noun}s", counted(sum(counts), noun), href=target))
    sections = (
        tag("a", own.name.capitalize(), href=f"#{anchor(own.name, last)}")
        for own, _ in last.sections
        if not own.is_answer
    )
    return join([*parts, tag("span.jumps", answer_link(last), *sections)])


def answer_link(run: Result) -> Markup | None:
    if run.status in ("stopped", "failed", "cancelled", "interrupted"):
        return tag("a.jump", "Why it ended", href=f"#{anchor('ending', run)}")
    if not run.answer:
        return None
    row = final_message(run)
    target = f"message-{row.index}" if row else anchor("answer", run)
    return tag("a.jump", f"Go to the {final_label(run, row).lower()}", href=f"#{target}")


def agents(runs: Sequence[Result], names: Names) -> Markup:
    """Each agent's cost, and its state in the last run that it took part in."""
    spent = total_by_agent(runs)
    states = {name: state for run in runs for name, state in _states(run).items()}
    models: dict[str, dict[str, None]] = {}
    for agent in (agent for run in runs for agent in run.agents):
        models.setdefault(agent.agent_name, {})[agent.model_name] = None
    everyone = list(dict.fromkeys([*models, *spent]))
    shown = sorted(everyone, key=lambda name: states.get(name) != "failed")[:_MAX_AGENTS]
    chips = (
        tag(
            f"li.{(states.get(name) or 'idle').replace(' ', '-')}",
            names.one(name),
            tag("span.state", states[name]) if states.get(name) else None,
            tag("span.cost", cost(spent[name])) if name in spent else None,
            style=names.colour(name),
            title=", ".join(models.get(name, ())),
        )
        for name in everyone
        if name in shown
    )
    return join([*chips, more(len(everyone) - len(shown))])


def cost(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "cost unknown"
    digits = 2 if usage.cost_usd >= 1 else 4
    return f"{'≈ ' if usage.estimated else ''}${usage.cost_usd:.{digits}f}"


def _states(run: Result) -> dict[str, str]:
    states = dict.fromkeys(run.usage_by_agent, "")
    states |= {agent.agent_name: agent.state for agent in run.activity or ()}
    return states | {
        name: state
        for name, state in missing_agents(run).items()
        if states.get(name, "") in ("", "failed")
    }
