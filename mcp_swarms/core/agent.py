"""The library's agent: a description that can also be asked directly."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from mcp_swarms.core.answer_schema import shape_of
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.host import Host, current_host
from mcp_swarms.core.in_memory import checked_task, play_in_memory
from mcp_swarms.core.pattern import Ending, Pattern
from mcp_swarms.core.question import Question
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import USER, AgentSpec
from mcp_swarms.core.tools import converse
from mcp_swarms.core.view import labelled, main_view
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Model
from mcp_swarms.models.registry import Models
from mcp_swarms.threads import wait_for
from mcp_swarms.validation import Constructed


class Agent(Constructed, AgentSpec):
    id: str = Field(default_factory=lambda: f"agent-{uuid.uuid4().hex}")
    #: A back end of your own, such as a `ScriptedModel`. It wins over `model_name`.
    model: Model | None = Field(None, exclude=True, repr=False)
    #: Functions that the model may call. Their names, docstrings and annotations describe them.
    tools: list[str | Callable[..., Any]] = []  # type: ignore[assignment]
    #: Accepted so that code written for `swarms` runs. No other value would do anything.
    max_loops: Literal[1] = 1
    persistent_memory: Literal[False] = False

    _memory: Conversation = PrivateAttr(default_factory=Conversation)
    _host: Host | None = PrivateAttr(None)

    def run(self, task: str, *, answer_schema: dict[str, Any] | None = None) -> Any:
        """The reply: text, or a value that follows `answer_schema`. Earlier turns are recalled."""
        return self._wait(partial(self._ask, task, answer_schema))

    async def arun(self, task: str, *, answer_schema: dict[str, Any] | None = None) -> Any:
        return await self._ask(task, answer_schema)

    def talk_to(self, agent: "Agent", task: str) -> Any:
        """Deliver `task` to `agent` in this one's name, and return the reply."""
        return self._wait(partial(self.atalk_to, agent, task))

    async def atalk_to(self, agent: "Agent", task: str) -> Any:
        if not isinstance(agent, Agent):
            raise InvalidInputError("talk_to takes the receiving Agent first, then the text.")
        return await agent._ask(task, None, sender=self)

    async def backend(self, models: Models) -> Model:
        return self.model or await super().backend(models)

    def recast(self, name: str, system_prompt: str, model_name: str | None = None) -> Self:
        other = super().recast(name, system_prompt, model_name)
        return other.model_copy(update={"model": None}) if model_name else other

    def bound_to(self, host: Host) -> Self:
        """A copy whose calls belong to `host`'s run, on whichever thread they are made."""
        copy = self.model_copy()
        copy._host = host
        return copy

    def _wait(self, work: Any) -> Any:
        host = self._host or current_host.get()
        return host.wait(work) if host else wait_for(work())

    async def _ask(
        self, task: str, schema: dict[str, Any] | None, sender: "Agent | None" = None
    ) -> Any:
        task = checked_task(task)
        shape = None if schema is None else shape_of(schema)
        if host := self._host or (sender and sender._host) or current_host.get():
            return await host.branch(partial(host.ask, self, task, shape, sender))
        if sender:
            task = labelled(sender.agent_name or "Another agent", task)
        # On a copy, so that a failed or a concurrent call leaves no half exchange behind.
        earlier = Conversation(self._memory.messages)
        played = await play_in_memory(_Alone(shape=shape), task, [self], Limits(), earlier)
        self._memory.add(USER, task)
        self._memory.add(played.messages[-1].role, played.messages[-1].content)
        return played.ending.value if shape else played.ending.answer


class _Alone(Pattern):
    span_name = "Agent.run"
    shape: Any

    async def play(self, run: Run) -> Ending:
        agent = run.agents[0]
        turns = tuple(main_view(agent.agent_name, run.transcript))
        answer = await converse(run, Question(agent, turns, shape=self.shape))
        return Ending((await run.post_answer(agent, answer)).content, value=answer.data)
