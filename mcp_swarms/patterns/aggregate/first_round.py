"""Asking every agent at once, each without the others' answers."""

import asyncio
import time
from collections.abc import Collection

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import GIVEN_UP_KEY, Answer
from mcp_swarms.core.run import Run, result_or_failure
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError, RunFailedError

# Once the quorum has answered, the rest get this share of the time that it took.
_GRACE_SHARE, _LEAST_GRACE_SECONDS, _MOST_GRACE_SECONDS = 0.2, 0.1, 30
# After this entry, a replay has nobody left to wait for.
_ROUND_OVER = "quorum"


async def independent_answers(run: Run, quorum: int | None) -> list[Message]:
    """What the agents said, posted in their own order as soon as that order allows."""
    agents = [agent for agent in run.agents if not run.is_recorded(_left_out_key(agent))]
    shown = [*run.history, run.opening]

    def ask(agent: AgentSpec) -> asyncio.Task[Answer]:
        turns = tuple(main_history(agent.agent_name, shown))
        # Closing a stream stops its bill, at most vendors.
        question = Question(agent, turns, optional=True, one_off=True, streamed=bool(quorum))
        return run.spawn(ask_with_tools(run, question))

    async def post(agent: AgentSpec, call: asyncio.Task[Answer]) -> list[Message]:
        return [await run.post_answer(agent, call.result())] if _has_answer(call) else []

    work = [(agent, ask(agent)) for agent in agents]
    calls, posted = [call for _, call in work], []
    if quorum and not run.is_recorded(_ROUND_OVER):
        run.spawn(_stop_after_quorum(calls, quorum))
    try:
        for agent, call in work:
            await asyncio.wait([call])
            posted += await post(agent, call)
            if call.cancelled():
                why = f"Left out, as it was still working after {quorum} others had answered."
                run.record_failure(_left_out_key(agent), agent, why)
    except asyncio.CancelledError:
        for agent, call in work:  # Some were only waiting behind a slower one.
            await post(agent, call)
        raise
    results = [result_or_failure(call) for call in calls if not call.cancelled()]
    if not posted:
        failures = [result for result in results if isinstance(result, AgentError)]
        raise RunFailedError(f"Every worker failed. {failures[0]}", failures)
    if quorum:
        run.record(_ROUND_OVER)
    return posted


async def _stop_after_quorum(calls: Collection[asyncio.Task[Answer]], quorum: int) -> None:
    started, pending, answers = time.monotonic(), set(calls), 0
    while pending and answers < quorum:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        answers += sum(map(_has_answer, done))
    if pending:
        grace = max((time.monotonic() - started) * _GRACE_SHARE, _LEAST_GRACE_SECONDS)
        await asyncio.wait(pending, timeout=min(grace, _MOST_GRACE_SECONDS))
    for call in pending:
        call.cancel()


def _has_answer(call: asyncio.Task[Answer]) -> bool:
    return call.done() and not call.cancelled() and not call.exception()


def _left_out_key(agent: AgentSpec) -> str:
    return f"{GIVEN_UP_KEY}{agent.agent_name}"
