"""A social algorithm is a function that decides who is asked what."""

import dataclasses
import inspect
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import AgentSpec, unique_name
from mcp_swarms.core.calls.history import instruction, labelled, main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.run_scope import RunScope, current_scope
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tools import call_user_code
from mcp_swarms.errors import InvalidAlgorithmError, RunFailedError
from mcp_swarms.models.base import Turn
from mcp_swarms.patterns.blinding import current_labels
from mcp_swarms.patterns.social.algorithm import roles_of
from mcp_swarms.patterns.social.builtin import BUILT_IN, expected_calls


class SocialAlgorithm(Pattern):
    span_name = "SocialAlgorithms.run"
    variant_options = ("algorithm", "code")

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

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        if self.function is BUILT_IN["cascade"]:
            return agents[:2]
        is_built_in = self.function in BUILT_IN.values()
        return agents if is_built_in and not self.arguments.get("stop_early") else ()

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls] | None:
        if self.function not in BUILT_IN.values():
            return None
        given = inspect.signature(self.function).bind(agents, "", **self.arguments)
        given.apply_defaults()
        return expected_calls(self.function.__name__, agents, given.arguments)

    async def execute(self, run: Run) -> PatternResult:
        run.replay_in_recorded_order()
        scope = AlgorithmScope(run, self.expected_calls(run.agents, run.opening, None))
        given = (spec if isinstance(spec, Agent) else Agent(**dict(spec)) for spec in run.agents)
        agents = [agent.bound_to(scope) for agent in given]
        token = current_scope.set(scope)  # For agents that the function holds by other means.
        try:
            value = await call_user_code(self.function, agents, run.task, **self.arguments)
        except SystemExit as error:  # It would end the event loop, and every other run.
            raise RunFailedError(f"{self.name} called exit({error.code!r}).") from None
        finally:
            current_scope.reset(token)
        run.raise_if_stopped()
        text = value if isinstance(value, str) else as_json(value)
        role = unique_name(self.name, [agent.agent_name for agent in run.agents])
        result = await run.post(role, text, "result", result=True)
        return PatternResult(result.content, value=value)


class AlgorithmScope(RunScope):
    """Posts each reply. An agent sees the files, earlier runs, and its own prompts."""

    def __init__(self, run: Run, expected: Sequence[ExpectedCalls] | None) -> None:
        """Only a built-in algorithm has `expected` calls."""
        super().__init__(run)
        self._is_built_in = expected is not None
        self._calls_left: Counter[str] = Counter()
        for calls in expected or ():
            most = 1 if calls.one_of else calls.most
            self._calls_left.update({agent.agent_name: most for agent in calls.agents})
        self._memory: defaultdict[str, list[Turn]] = defaultdict(list)

    async def ask(
        self, agent: AgentSpec, prompt: str, output: OutputSpec | None, sender: AgentSpec | None
    ) -> Any:
        run, name = self.run, agent.agent_name or "Worker"
        agent = agent.model_copy(update={"agent_name": name})
        sender_name = sender and (sender.agent_name or "Worker")
        if self._is_built_in:  # It asks each agent one question at a time, in our words.
            key = run.key_of(Question(agent, ()), may_call_tools=True)
        else:  # Not the whole request: what the agent remembers depends on what is in flight.
            key = run.key(name, sender_name, prompt, output and output.spec.parameters)
        if sender_name:
            await run.post(sender_name, prompt, f"{key}/sent", receiver_agent=name)
            prompt = labelled(sender_name, prompt)
        shown, labels = [*run.history, run.opening], current_labels.get()
        *background, _task = labels.history(shown) if labels else main_history(name, shown)
        turns = (*background, *(() if labels else self._memory[name]), instruction(prompt))
        self._calls_left[name] -= 1
        question = Question(
            agent,
            turns,
            output=output,
            one_off=self._calls_left[name] == 0,
            as_draft=labels.restore if labels else str,
        )
        answer = await ask_with_tools(run, question, key=key)
        answer = labels.restored(answer) if labels else answer
        # Its first prompt may be the only one with the task, so a full window keeps that.
        asked = Turn("user", (prompt,), "history" if self._memory[name] else "needed")
        self._memory[name] += [asked, Turn("assistant", (answer.text,))]
        message = await run.post_answer(agent, answer)
        return answer.data if output else message.content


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
