"""One-call helpers: run one agent or several at once, and find an agent in a list."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.runner import shared_models
from mcp_swarms.errors import AgentNotFoundError, InvalidInputError, RunFailedError, suggest
from mcp_swarms.library.outputs import OutputType, formatted
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.models.vendors import provider_of
from mcp_swarms.patterns.aggregate.pattern import Aggregate
from mcp_swarms.patterns.synthesis import aggregators
from mcp_swarms.threads import wait_for

AgentLike = TypeVar("AgentLike")
PREFERRED_AGGREGATOR = "claude-sonnet-5"


class _Aggregation(Swarm, Aggregate):
    type: OutputType
    synthesis_words: int = 3000
    _is_model_named: bool = True

    def writers(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        chosen = super().writers(agents)
        return chosen if self._is_model_named else aggregators([*chosen, *agents])


def aggregate(
    workers: Sequence[Agent],
    task: str | None = None,
    type: OutputType = "all",
    aggregator_model_name: str | None = None,
    **options: Any,
) -> Any:
    """Ask every worker at once, then have an aggregator combine their answers.

    `type` is the output format: "all" gives every answer as text, "final" only the synthesis.
    `options` are `synthesis_words`, `quorum`, `analysis` and limits such as `max_cost_usd`.

    Example:
        workers = [Agent(model_name="gpt-5.4"), Agent(model_name="claude-sonnet-5")]
        print(aggregate(workers, "Should we use SQLite or PostgreSQL?", type="final"))
    """
    return wait_for(aaggregate(workers, task, type, aggregator_model_name, **options))


async def aaggregate(
    workers: Sequence[Agent],
    task: str | None = None,
    type: OutputType = "all",
    aggregator_model_name: str | None = None,
    **options: Any,
) -> Any:
    """The async version of `aggregate`."""
    if not isinstance(workers, list | tuple) or not all(isinstance(w, Agent) for w in workers):
        raise InvalidInputError("`workers` must be a list of Agent objects.")
    swarm = _Aggregation(agents=workers, type=type, **options)
    swarm.aggregator_model_name = aggregator_model_name or _default_aggregator(workers[0])
    swarm._is_model_named = bool(aggregator_model_name)
    return formatted((await swarm._execute(swarm, task or "")).messages[1:], type)


def run_agent(agent: Agent, task: str, type: OutputType = "all", *args: Any, **kwargs: Any) -> Any:
    """Call `agent.run(task)`, and raise any failure as a `RuntimeError`. `type` is unused."""
    with _checked(agent, task):
        return agent.run(task, *args, **kwargs)


async def arun_agent(
    agent: Agent, task: str, type: OutputType = "all", *args: Any, **kwargs: Any
) -> Any:
    """The async version of `run_agent`."""
    with _checked(agent, task):
        return await agent.arun(task, *args, **kwargs)


def find_agent_by_name(agents: Sequence[AgentLike], agent_name: str) -> AgentLike:
    """The first agent with this name. Raises `AgentNotFoundError` if there is none."""
    if not agents:
        raise InvalidInputError("`agents` is empty.")
    if not isinstance(agent_name, str):
        raise TypeError("`agent_name` must be a string.")
    if not agent_name.strip():
        raise InvalidInputError("`agent_name` is blank.")
    names = [getattr(agent, "agent_name", None) for agent in agents]
    if agent_name not in names:
        hint = suggest(agent_name, filter(None, names))
        raise AgentNotFoundError(f"No agent is named {agent_name!r}. {hint}")
    return agents[names.index(agent_name)]


def find_agent_by_id(agents: Sequence[AgentLike], agent_id: str) -> AgentLike | None:
    """The first agent with this id, or None."""
    return next((a for a in agents if hasattr(a, "id") and a.id == agent_id), None)


def return_all_agent_names(agents: Sequence[Any]) -> list[str]:
    """The agents' names, in order."""
    return [agent.agent_name for agent in agents]


@contextmanager
def _checked(agent: object, task: object) -> Iterator[None]:
    if agent is None or task is None:
        raise InvalidInputError("Give both an agent and a task.")
    if not isinstance(agent, Agent):
        raise TypeError(f"`agent` must be an Agent, not {type(agent).__name__}.")
    try:
        yield
    except Exception as error:
        raise RunFailedError(f"{agent.agent_name or 'The agent'} failed: {error}") from error


def _default_aggregator(first: Agent) -> str | None:
    models = shared_models()
    models.refresh()  # Keys may be in the home folder.
    # A test on a scripted model must not reach a paid one because a key happens to be set.
    if first.model or PREFERRED_AGGREGATOR not in models.defaults():
        return None
    # Text that was kept on a local model or a gateway is not sent to OpenRouter unasked.
    name = first.model_name or models.settings.model
    is_private = name and (provider_of(name) is None or models.is_alias(name))
    return None if is_private and models.rerouted(PREFERRED_AGGREGATOR) else PREFERRED_AGGREGATOR
