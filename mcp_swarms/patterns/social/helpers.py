"""Helpers for algorithms: asking several agents at once, and building a prompt."""

import asyncio
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.calls.context_window import Prompt
from mcp_swarms.core.calls.history import labelled
from mcp_swarms.errors import AgentError, InvalidInputError, RunFailedError
from mcp_swarms.patterns.blinding import HOW_TO_WRITE, Labels


def ask_all(
    agents: Sequence[Agent],
    task: str | Sequence[str],
    *,
    answer_schema: dict[str, Any] | None = None,
) -> list[Any]:
    """Each agent's reply to `task`, or to its own one of a list of tasks, in the agents' order.

    An agent that fails gives None. If all fail, this raises.
    """
    work = partial(aask_all, agents, task, answer_schema=answer_schema)
    replies: list[Any] = agents[0]._wait(work) if agents else []
    return replies


async def aask_all(
    agents: Sequence[Agent],
    task: str | Sequence[str],
    *,
    answer_schema: dict[str, Any] | None = None,
) -> list[Any]:
    """`ask_all`, for an async algorithm."""
    tasks = [task] * len(agents) if isinstance(task, str) else task
    if len(tasks) != len(agents):
        raise InvalidInputError(f"There are {len(tasks)} tasks for {len(agents)} agents.")
    calls = (a.arun(t, answer_schema=answer_schema) for a, t in zip(agents, tasks, strict=True))
    results = await results_of(calls)
    failures = [result for result in results if isinstance(result, AgentError)]
    if failures and len(failures) == len(results):
        raise RunFailedError(f"Every agent failed. {failures[0]}", failures)
    return [None if isinstance(result, AgentError) else result for result in results]


async def results_of(calls: Iterable[Awaitable[Any]]) -> list[Any]:
    """Each call's reply or its `AgentError`, once all have ended. Anything else is raised."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException) and not isinstance(result, AgentError):
            raise result
    return results


async def replies_by_name(
    agents: Sequence[Agent], task: str | Sequence[str], **properties: dict[str, Any]
) -> dict[str, Any]:
    """The replies of those who gave one: text, or an object if `properties` are named."""
    schema = object_of(**properties) if properties else None
    replies = zip(agents, await aask_all(agents, task, answer_schema=schema), strict=True)
    return {agent.agent_name: reply for agent, reply in replies if reply is not None}


def object_of(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def numbers_up_to(most: int) -> dict[str, Any]:
    return {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": most}}


STRING = {"type": "string"}


def prompt(task: str, material: Mapping[str, str], instruction: str) -> str:
    """The instruction comes last, where a model does not overlook it."""
    start, *quoted = (labelled(label, text) for label, text in {"Task": task, **material}.items())
    return Prompt.of(start, quoted, instruction)


async def blind_judgement(
    judge: Agent, task: str, texts: Sequence[tuple[str, str]], instruction: str
) -> str:
    """What `judge` writes from (author, text) pairs, without being told whose they are."""
    labels = Labels([author for author, _ in texts], task, [text for _, text in texts])
    shown = (labelled(labels.label(a), labels.hide(text, in_discussion=True)) for a, text in texts)
    with labels.in_use():
        asked = Prompt.of(labelled("Task", task), [*shown], f"{instruction} {HOW_TO_WRITE}")
        judgement: str = await judge.arun(asked)
    return judgement
