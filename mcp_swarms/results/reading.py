"""What the viewer and the exports tell a reader about runs, beyond a tool's result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mcp_swarms.core.agent_spec import AGGREGATOR
from mcp_swarms.core.journal import Attempt, Entry, Retry, total
from mcp_swarms.models.base import Usage
from mcp_swarms.results.result import Participant, Problem, Result, Row, result_of
from mcp_swarms.store.records import Snapshot


def result_for_reader(snapshot: Snapshot) -> Result:
    """The uncut result. Its `agents` include those that the pattern added, like the aggregator."""
    result, options = result_of(snapshot), snapshot.run.plan.options
    planned = {agent.agent_name for agent in result.agents}
    authors = {row.role for row in result.messages}
    # An author's later models are fallbacks, and the messages that they wrote say so.
    result.agents += (
        Participant(agent_name=name, model_name=used[0] if name in authors else ", ".join(used))
        for name, used in _models_called(snapshot.entries).items()
        if name not in planned
    )
    if instructions := options.get("additional_instructions"):
        result.messages[0].metadata["additional_instructions"] = instructions
    if not snapshot.is_latest:
        result.next_step = None
    return result


def models_by_message(result: Result) -> dict[int, str]:
    """The model that wrote each message, by its index, where that is known."""
    models = {agent.agent_name: agent.model_name for agent in result.agents}
    # An earlier run may have had the same names on other models.
    start = max((row.index for row in result.messages if row.is_task), default=0)
    return {
        row.index: model
        for row in result.messages
        if (model := row.meta.get("model") or (row.index >= start and models.get(row.role)))
    }


def final_message(result: Result) -> Row | None:
    """The message that is the run's `answer`, if one is."""
    rows = (row for row in reversed(result.messages) if row.is_speech)
    return next((row for row in rows if row.content == result.answer), None)


def members(results: Sequence[Result]) -> list[str]:
    """The names of the runs' own agents, which the viewer gives a colour each."""
    names = (agent.agent_name for result in results for agent in result.agents)
    return [name for name in names if name != AGGREGATOR]


def total_by_agent(results: Sequence[Result]) -> dict[str, Usage]:
    names = dict.fromkeys(name for result in results for name in result.usage_by_agent)
    return {
        name: total(r.usage_by_agent[name] for r in results if name in r.usage_by_agent)
        for name in names
    }


@dataclass(frozen=True)
class Cause:
    """The failures that have one message."""

    #: How often each agent failed so. None stands for the run itself.
    counts: Counter[str | None]
    message: str

    @property
    def who(self) -> str:
        return ", ".join(
            (name or "The run") + (f" ({count} times)" if count > 1 else "")
            for name, count in self.counts.items()
        )


def causes(failures: Iterable[Problem]) -> list[Cause]:
    counts: dict[str, Counter[str | None]] = {}
    for failure in failures:
        counts.setdefault(failure.message, Counter())[failure.agent_name] += 1
    return [Cause(agents, message) for message, agents in counts.items()]


def _models_called(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """By agent, in order. A resume may choose other models, which then replace the earlier ones."""
    earlier: dict[str, list[str]] = {}
    since_resume: dict[str, list[str]] = {}
    for entry in entries:
        if isinstance(entry, Retry):
            earlier, since_resume = earlier | since_resume, {}
        elif isinstance(entry, Attempt):
            since_resume.setdefault(entry.agent_name, []).append(entry.model)
    return {name: list(dict.fromkeys(used)) for name, used in (earlier | since_resume).items()}
