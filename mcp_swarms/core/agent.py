"""`Agent`: an agent's description, with methods to ask it directly."""

import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr

from mcp_swarms.core.agent_spec import USER, AgentSpec
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.calls.history import labelled, main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec, output_spec_of
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.run_scope import RunScope, current_scope
from mcp_swarms.core.runner import checked_task, run_in_memory, shared_models
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tools import RUN, Toolbox
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Model
from mcp_swarms.models.registry import Models
from mcp_swarms.threads import wait_for
from mcp_swarms.validation import LibraryModel


class Agent(LibraryModel, AgentSpec):
    """A model with a name, a role and optional tools. Ask it directly, or give it to a pattern.

        critic = Agent(agent_name="Critic", system_prompt="Find the weakest point.")
        print(critic.run("We plan to rewrite the billing system in a month."))

    `run` remembers this agent's earlier turns. In a pattern, the memory belongs to the run.
    """

    id: str = Field(default_factory=lambda: f"agent-{uuid.uuid4().hex}")
    #: A back end of your own, such as a `ScriptedModel`. It wins over `model_name`.
    model: Model | None = Field(None, exclude=True, repr=False)
    #: Functions that the model may call. Their names, docstrings and annotations describe them.
    #: "web" among them turns on the provider's own web search, and "run" gives it a sandbox.
    tools: list[str | Callable[..., Any]] = []  # type: ignore[assignment]
    #: Accepted so that code written for `swarms` runs. No other value would do anything.
    max_loops: Literal[1] = 1
    persistent_memory: Literal[False] = False

    _memory: Conversation = PrivateAttr(default_factory=Conversation)
    _scope: RunScope | None = PrivateAttr(None)

    def run(self, task: str, *, answer_schema: dict[str, Any] | None = None) -> Any:
        """The reply: text, or a value that follows `answer_schema`. It remembers earlier turns."""
        return self._wait(partial(self.arun, task, answer_schema=answer_schema))

    async def arun(self, task: str, *, answer_schema: dict[str, Any] | None = None) -> Any:
        output = None if answer_schema is None else output_spec_of(answer_schema)
        return await self.ask_for(task, output)

    def talk_to(self, agent: "Agent", task: str) -> Any:
        """Deliver `task` to `agent` in this one's name, and return the reply."""
        return self._wait(partial(self.atalk_to, agent, task))

    async def atalk_to(self, agent: "Agent", task: str) -> Any:
        if not isinstance(agent, Agent):
            raise InvalidInputError("talk_to takes the receiving Agent first, then the text.")
        return await agent.ask_for(task, None, sender=self)

    async def backend(self, models: Models) -> Model:
        return self.model or await super().backend(models)

    def with_role(self, name: str, system_prompt: str, model_name: str | None = None) -> Self:
        other = super().with_role(name, system_prompt, model_name)
        return other.model_copy(update={"model": None}) if model_name else other

    def bound_to(self, scope: RunScope) -> Self:
        """A copy whose calls belong to `scope`'s run, on whichever thread they are made."""
        copy = self.model_copy()
        copy._scope = scope
        return copy

    def _wait(self, work: Any) -> Any:
        scope = self._scope or current_scope.get()
        return scope.wait(work) if scope else wait_for(work())

    async def ask_for(
        self, task: str, output: OutputSpec | None, sender: "Agent | None" = None
    ) -> Any:
        """`arun`, for built-in algorithms that read a structured reply in their own way."""
        checked = checked_task(task)
        task = task if checked == task else checked  # A `Prompt` stays one.
        if scope := self._scope or (sender and sender._scope) or current_scope.get():
            return await scope.branch(partial(scope.ask, self, task, output, sender))
        if sender:
            task = labelled(sender.agent_name or "Another agent", task)
        # On a copy, so that a failed or a concurrent call leaves no task without its reply.
        earlier = Conversation(self._memory.messages)
        pattern, toolbox = _SingleAgent(output=output), self._toolbox()
        ran = await run_in_memory(pattern, task, [self], Limits(), earlier, toolbox=toolbox)
        self._memory.add(USER, task)
        self._memory.add(ran.messages[-1].role, ran.messages[-1].content)
        return ran.result.value if output else ran.result.answer

    def _toolbox(self) -> Toolbox:
        if RUN not in self.tools:
            return Toolbox()
        from mcp_swarms.workspace.sandbox.toolbox import CommandTools  # It imports `core`.

        return CommandTools.for_library(shared_models().settings, Path.cwd())


class _SingleAgent(Pattern):
    span_name = "Agent.run"
    output: Any

    async def execute(self, run: Run) -> PatternResult:
        agent = run.agents[0]
        turns = tuple(main_history(agent.agent_name, run.transcript))
        answer = await ask_with_tools(run, Question(agent, turns, output=self.output))
        return PatternResult((await run.post_answer(agent, answer)).content, value=answer.data)
