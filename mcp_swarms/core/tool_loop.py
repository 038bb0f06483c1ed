"""An agent's turn with tools: ask it, make its tool calls, and ask again until it answers."""

import asyncio
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from mcp_swarms.core.attachments import ToolText
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.old_results import without_old_results
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec, parse_object
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.run import Run
from mcp_swarms.core.searching import SearchingTurn
from mcp_swarms.core.tools import Tool
from mcp_swarms.core.tracing import tool_span, turn_span
from mcp_swarms.errors import AgentError, InvalidInputError, suggest
from mcp_swarms.models.base import Reply, ToolCall, Turn
from mcp_swarms.text import clean, scrub, shorten

MAX_ROUNDS = 25
MAX_BAD_ROUNDS = 3
MAX_USES_PER_ROUND = 16
MAX_RESULT_CHARACTERS = 30_000
AS_ASKED = "Now give that answer in the structure that is asked for."


async def ask_with_tools(
    run: Run,
    question: Question,
    pattern_tools: Sequence[Tool] = (),
    key: str | None = None,
    until: Callable[[], object] = lambda: False,
    own_tools: Sequence[Tool] = (),
    most_rounds: int = MAX_ROUNDS,
    most_tokens: int | None = None,
) -> Answer:
    """The agent's answer, after any calls of its tools. Once `until` holds, its latest calls.

    It may also call `pattern_tools`, which post their own messages, and `own_tools`, which
    join the agent's and replace those of the same name. Past `most_tokens` of calls and
    results, the oldest results are left out.
    """
    agent, key = question.agent, key or run.key_of(question, may_call_tools=True)
    with turn_span(agent.agent_name):
        own, may_search = await run.toolbox.of(agent), run.toolbox.searches(agent)
        own = list({tool.spec.name: tool for tool in (*own, *own_tools)}.values())
        turn = SearchingTurn(run, may_search)
        runner = _ToolRunner(run, agent.agent_name, own, pattern_tools, turn)
        specs = tuple(tool.spec for tool in (*own, *pattern_tools))
        if not specs and not may_search:
            return await run.ask(question, key)
        final = question.output if question.output and question.output.beside_tools else None
        asked = replace(question, tools=specs, output=None, final_tool=None)
        if final:
            asked = replace(asked, tools=(*specs, final.spec), final_tool=final.spec.name)
        answer = await _loop(runner, asked, key, until, final, most_rounds, most_tokens)
        if not question.output or answer.data is not None:
            return answer
        # A model that must give structured output cannot call tools, so that is a second call.
        turns = (*question.turns, Turn("assistant", (answer.text,)), instruction(AS_ASKED))
        output = question.output
        if output.most_replies:  # The reply above was one of them.
            output = replace(output, most_replies=max(output.most_replies - 1, 1))
        return await turn.ask(replace(question, turns=turns, output=output), f"{key}/shaped")


async def _loop(
    runner: "_ToolRunner",
    question: Question,
    key: str,
    until: Callable[[], object],
    final: OutputSpec | None,
    most_rounds: int,
    most_tokens: int | None,
) -> Answer:
    run, first_key, opening = runner.run, key, question.turns
    turns: list[Turn] = []
    rounds = bad_rounds = 0
    # A long turn has more to lose by being ended.
    most_bad_rounds = max(MAX_BAD_ROUNDS, most_rounds // 10)
    while True:
        answer = await runner.turn.ask(question, key)
        calls = answer.reply.tool_calls
        if final and (given := [call for call in calls if call.name == final.spec.name]):
            text = _as_one_object(given)
            run.note_reply(text)
            return _with_data(answer, replace(answer.reply, text=text, tool_calls=()), final)
        if not calls:
            return _with_data(answer, answer.reply, final) if final else answer
        steps = (runner.step(call, at, f"{key}/{at}") for at, call in enumerate(calls))
        turns.append(Turn("assistant", (answer.reply.text,), reply=answer.reply))
        any_worked = False
        for call, result in zip(calls, await run.gather(steps), strict=True):
            if isinstance(result, AgentError):
                raise result
            any_worked |= result["ok"]
            turns.append(Turn("tool", (result["text"],), call=call))
        if until():
            return answer
        rounds, bad_rounds = rounds + 1, 0 if any_worked else bad_rounds + 1
        may_call = rounds < most_rounds and bad_rounds < most_bad_rounds
        if not may_call:
            why = f"{rounds} rounds of" if any_worked else f"{bad_rounds} rounds of failed"
            run.warn(f"{runner.agent_name} had to answer after {why} tool calls.")
        if most_tokens:
            turns = without_old_results(turns, most_tokens)
        question = replace(question, turns=(*opening, *turns), may_call=may_call)
        key = f"{first_key}+{rounds}"


def _as_one_object(calls: Sequence[ToolCall]) -> str:
    """Some models make one call for each item of a list, and no item may be lost."""
    whole: dict[str, Any] = {}
    for call in calls:
        for name, value in (parse_object(call.arguments) or {}).items():
            are_lists = isinstance(value, list) and isinstance(whole.get(name), list)
            whole[name] = whole[name] + value if are_lists else value
    return json.dumps(whole, ensure_ascii=False)


def _with_data(answer: Answer, reply: Reply, output: OutputSpec) -> Answer:
    """If `reply` does not hold the output, the caller asks for it in a second call."""
    data = None
    with suppress(ValueError):
        if (found := output.find(reply)) is not None:
            data = output.read(found)
    return answer.model_copy(update={"reply": reply, "data": data})


@dataclass
class _ToolRunner:
    run: Run
    agent_name: str
    own: Sequence[Tool]
    pattern_tools: Sequence[Tool]
    turn: SearchingTurn
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def step(self, call: ToolCall, position: int, key: str) -> dict[str, Any]:
        is_own = any(tool.spec.name == call.name for tool in self.own)

        async def use() -> dict[str, Any]:
            extra: dict[str, Any] = {}
            try:
                if is_own and position >= MAX_USES_PER_ROUND:
                    raise InvalidInputError(f"Make at most {MAX_USES_PER_ROUND} calls at once.")
                given = await self._use(call, key)
                text, ok = clean(given), True
                if isinstance(given, ToolText):
                    extra = {"row": given.row, "tool_state": given.state}
            except InvalidInputError as error:
                text, ok = f"Error: {scrub(str(error))}", False
            if is_own and len(text) > MAX_RESULT_CHARACTERS:
                text = f"{text[:MAX_RESULT_CHARACTERS]}\n[Cut, of {len(text):,} characters.]"
            extra = {name: value for name, value in extra.items() if value}
            return {"ok": ok, "text": text if text.strip() else "(no output)", **extra}

        in_order = is_own and any(tool.in_order for tool in self.own)
        async with self._one_at_a_time if in_order else nullcontext():
            result: dict[str, Any] = await self.run.remember(key, use)
        if is_own:
            row = f"{shorten(call.arguments, 300)}\n→ {shorten(result['text'], 300)}"
            await self.run.post(
                self.agent_name, result.get("row", row), f"{key}/row", tool=call.name
            )
        return result

    async def _use(self, call: ToolCall, key: str) -> str:
        by_name = {tool.spec.name: tool for tool in (*self.pattern_tools, *self.own)}
        if call.name not in by_name:
            raise InvalidInputError(f"There is no such tool. {suggest(call.name, by_name)}")
        if (arguments := parse_object(call.arguments.strip() or "{}")) is None:
            raise InvalidInputError("The arguments must be a JSON object.")
        with tool_span(call.name):
            text = await by_name[call.name].use(arguments, key)
        if isinstance(text, ToolText):
            for warning in text.warnings:
                self.run.warn(warning)
        return text
