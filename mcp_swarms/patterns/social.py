"""A social algorithm is a function that decides who is asked what."""

import dataclasses
import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.host import Host, current_host
from mcp_swarms.core.pattern import Ending, Pattern
from mcp_swarms.core.question import Question, Shape
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AgentSpec, unique_name
from mcp_swarms.core.tools import converse
from mcp_swarms.core.view import instruction, labelled, main_view
from mcp_swarms.errors import InvalidAlgorithmError, RunFailedError
from mcp_swarms.models.base import Turn
from mcp_swarms.patterns.algorithms.roles import roles_of
from mcp_swarms.threads import in_thread


class SocialAlgorithm(Pattern):
    span_name = "SocialAlgorithms.run"

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any] = {}

    def check(self, agents: Sequence[AgentSpec]) -> None:
        if roles := roles_of(self.function):
            roles.check(self.name, len(agents), self.arguments)
        try:
            inspect.signature(self.function).bind(agents, "", **self.arguments)
        except TypeError as error:
            raise InvalidAlgorithmError(
                f"{self.name} cannot be called as algorithm(agents, task, **arguments): {error}."
            ) from None

    async def play(self, run: Run) -> Ending:
        run.keep_arrival_order()
        floor = Floor(run)
        agents = [_as_agent(spec).bound_to(floor) for spec in run.agents]
        token = current_host.set(floor)  # For agents that the function holds by other means.
        try:
            value = await in_thread(self.function, agents, run.task, **self.arguments)
            if inspect.isawaitable(value):
                value = await value
        except SystemExit as error:  # It would end the event loop, and every other run.
            raise RunFailedError(f"{self.name} called exit({error.code!r}).") from None
        finally:
            current_host.reset(token)
        run.budget.check_open()
        text = value if isinstance(value, str) else as_json(value)
        role = unique_name(self.name, [agent.agent_name for agent in run.agents])
        result = await run.post(role, text, "result", result=True)
        return Ending(result.content, value=value)


class Floor(Host):
    """Posts each reply. An agent knows the files and earlier runs, and else what it is told."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._memory: defaultdict[str, list[Turn]] = defaultdict(list)

    async def ask(
        self, agent: AgentSpec, prompt: str, shape: Shape | None, sender: AgentSpec | None
    ) -> Any:
        run, agent = self.run, self._named(agent)
        name = agent.agent_name
        sender_name = sender and self._named(sender).agent_name
        # Not by the whole request: what the agent remembers depends on what else is in flight.
        key = run.key(name, sender_name, prompt, shape and shape.spec.parameters)
        if sender_name:
            await run.post(sender_name, prompt, f"{key}/sent", receiver_agent=name)
            prompt = labelled(sender_name, prompt)
        *background, _task = main_view(name, [*run.history, run.opening])
        turns = (*background, *self._memory[name], instruction(prompt))
        answer = await converse(run, Question(agent, turns, shape=shape), key=key)
        self._memory[name] += [Turn("user", (prompt,)), Turn("assistant", (answer.text,))]
        message = await run.post_answer(agent, answer)
        return answer.data if shape else message.content

    def _named(self, agent: AgentSpec) -> AgentSpec:
        if agent.agent_name:
            return agent
        return agent.model_copy(update={"agent_name": "Worker"})


def as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_jsonable)
    except (TypeError, ValueError):  # Keys that JSON cannot have, or a cycle.
        return json.dumps(repr(value), ensure_ascii=False)


def _jsonable(value: Any) -> Any:
    if isinstance(value, AgentSpec):
        return value.agent_name
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)


def _as_agent(spec: AgentSpec) -> Agent:
    return spec if isinstance(spec, Agent) else Agent(**dict(spec))
