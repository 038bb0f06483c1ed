"""An agent's turn with tools: ask, make its calls, and ask again until it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mcp_swarms.core.journal import Answer
from mcp_swarms.core.question import Question, parse_object
from mcp_swarms.core.run import Run
from mcp_swarms.core.toolbox import Tool
from mcp_swarms.core.tracing import tool_span, turn_span
from mcp_swarms.core.view import instruction
from mcp_swarms.errors import AgentError, InvalidInputError, suggest
from mcp_swarms.models.base import ToolCall, Turn
from mcp_swarms.text import clean, scrub, shorten

MAX_ROUNDS = 25
MAX_BAD_ROUNDS = 3
MAX_USES_PER_ROUND = 16
MAX_RESULT_CHARACTERS = 30_000
AS_ASKED = "Now give that answer in the structure that is asked for."


async def converse(
    run: Run,
    question: Question,
    means: Sequence[Tool] = (),
    key: str | None = None,
    until: Callable[[], object] = lambda: False,
) -> Answer:
    """The agent's answer, or its latest tool calls once `until` holds.

    Besides its own tools it has the pattern's `means`, which write their own rows.
    """
    with turn_span(question.agent.agent_name):
        return await _turn(run, question, means, key or run.key(*question.identity), until)


async def _turn(
    run: Run, question: Question, means: Sequence[Tool], key: str, until: Callable[[], object]
) -> Answer:
    kit = _Kit(run, question.agent.agent_name, await run.toolbox.of(question.agent), means)
    specs = tuple(tool.spec for tool in (*kit.own, *means))
    if not specs:
        return await run.ask(question, key)
    answer = await _work(kit, replace(question, tools=specs, shape=None), key, until)
    if not question.shape:
        return answer
    # A model that is made to answer in a shape cannot call tools, so that is a second step.
    turns = (*question.turns, Turn("assistant", (answer.text,)), instruction(AS_ASKED))
    return await run.ask(replace(question, turns=turns), f"{key}/shaped")


async def _work(kit: "_Kit", question: Question, key: str, until: Callable[[], object]) -> Answer:
    run, first_key = kit.run, key
    rounds = bad_rounds = 0
    while True:
        answer = await run.ask(question, key)
        calls = answer.reply.tool_calls
        if not calls:
            return answer
        steps = (kit.step(call, at, f"{key}/{at}") for at, call in enumerate(calls))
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
            run.warn(f"{kit.holder} had to answer after {why} tool calls.")
        question = replace(question, turns=(*question.turns, *turns), may_call=may_call)
        key = f"{first_key}+{rounds}"


@dataclass
class _Kit:
    run: Run
    holder: str
    own: Sequence[Tool]
    means: Sequence[Tool]

    async def step(self, call: ToolCall, position: int, key: str) -> dict[str, Any]:
        is_own = any(tool.spec.name == call.name for tool in self.own)

        async def use() -> dict[str, Any]:
            try:
                if is_own and position >= MAX_USES_PER_ROUND:
                    raise InvalidInputError(f"Make at most {MAX_USES_PER_ROUND} calls at once.")
                text, ok = clean(await self._use(call, key)), True
            except InvalidInputError as error:
                text, ok = f"Error: {scrub(str(error))}", False
            if is_own and len(text) > MAX_RESULT_CHARACTERS:
                text = f"{text[:MAX_RESULT_CHARACTERS]}\n[Cut, of {len(text):,} characters.]"
            return {"ok": ok, "text": text if text.strip() else "(no output)"}

        result: dict[str, Any] = await self.run.remember(key, use)
        if is_own:
            row = f"{shorten(call.arguments, 300)}\n→ {shorten(result['text'], 300)}"
            await self.run.post(self.holder, row, f"{key}/row", tool=call.name)
        return result

    async def _use(self, call: ToolCall, key: str) -> str:
        by_name = {tool.spec.name: tool for tool in (*self.means, *self.own)}
        if call.name not in by_name:
            raise InvalidInputError(f"There is no such tool. {suggest(call.name, by_name)}")
        if (arguments := parse_object(call.arguments.strip() or "{}")) is None:
            raise InvalidInputError("The arguments must be a JSON object.")
        with tool_span(call.name):
            return await by_name[call.name].use(arguments, key)
