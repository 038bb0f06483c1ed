"""An agent's turn with tools: ask, make its calls, and ask again until it answers."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mcp_swarms.core.journal import Answer
from mcp_swarms.core.question import Question, parse_object
from mcp_swarms.core.run import Run
from mcp_swarms.errors import AgentError, InvalidInputError, suggest
from mcp_swarms.models.base import ToolCall, ToolSpec, Turn
from mcp_swarms.text import clean, scrub

MAX_ROUNDS = 25
MAX_BAD_ROUNDS = 3


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    #: Takes the arguments and the step's journal key. `InvalidInputError` goes to the model.
    use: Callable[[dict[str, Any], str], Awaitable[str]]


async def converse(
    run: Run,
    question: Question,
    tools: Sequence[Tool] = (),
    key: str | None = None,
    until: Callable[[], object] = lambda: False,
) -> Answer:
    """The agent's answer in words, or its latest tool calls once `until` holds."""
    question = replace(question, tools=tuple(tool.spec for tool in tools))
    first_key = key = key or run.key(*question.identity)
    rounds = bad_rounds = 0
    while True:
        answer = await run.ask(question, key)
        calls = answer.reply.tool_calls
        if not calls:
            return answer
        steps = (_step(run, tools, call, f"{key}/{at}") for at, call in enumerate(calls))
        turns = [Turn("assistant", (answer.reply.text,), reply=answer.reply)]
        any_worked = False
        for call, result in zip(calls, await run.gather(steps), strict=True):
            if isinstance(result, AgentError):
                raise result
            any_worked |= result["ok"]
            turns.append(Turn("tool", (result["text"],), call=call))
        if until():
            return answer
        rounds, bad_rounds = rounds + 1, 0 if any_worked else bad_rounds + 1
        may_call = rounds < MAX_ROUNDS and bad_rounds < MAX_BAD_ROUNDS
        if not may_call:
            why = f"{rounds} rounds of" if any_worked else f"{bad_rounds} rounds of failed"
            run.warn(f"{question.agent.agent_name} had to answer after {why} tool calls.")
        question = replace(question, turns=(*question.turns, *turns), may_call=may_call)
        key = f"{first_key}+{rounds}"


async def _step(run: Run, tools: Sequence[Tool], call: ToolCall, key: str) -> dict[str, Any]:
    async def use() -> dict[str, Any]:
        by_name = {tool.spec.name: tool for tool in tools}
        try:
            if call.name not in by_name:
                raise InvalidInputError(f"There is no such tool. {suggest(call.name, by_name)}")
            if (arguments := parse_object(call.arguments.strip() or "{}")) is None:
                raise InvalidInputError("The arguments must be a JSON object.")
            text = await by_name[call.name].use(arguments, key)
        except InvalidInputError as error:
            return {"ok": False, "text": f"Error: {scrub(str(error))}"}
        return {"ok": True, "text": clean(text) if text.strip() else "(no output)"}

    result: dict[str, Any] = await run.remember(key, use)
    return result
