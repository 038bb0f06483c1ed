"""Every worker answers alone and at once. An aggregator then weighs their answers."""

import asyncio
from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.core.agent_spec import AGGREGATOR, AgentSpec, introductions
from mcp_swarms.core.calls.history import instruction, labelled, main_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run, result_or_failure
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError, RunFailedError
from mcp_swarms.models.base import Turn
from mcp_swarms.patterns.synthesis import aggregator, healthy_agents

SYNTHESISE = (
    "Write the combined answer in about {words:,} words, or fewer if that covers it. Lead with "
    "the conclusion. Where the agents disagree, say who holds what and which side is better "
    "supported. Keep every finding that only one agent made, and name that agent."
)
MISSING = "Say that no answer came from {agents}, and what may therefore have been missed."
CUT_OFF = "\n[This answer was cut off here.]"


class Aggregate(Pattern):
    span_name = "aggregate"

    aggregator_model_name: str | None = Field(
        None, description="Writes the synthesis. Default: the first working agent's model."
    )
    synthesis_words: int = Field(
        600, ge=1, le=20_000, description="Rough length of the synthesis, 1-20000. Default 600."
    )

    def participants(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return [*agents, *self.last_steps(agents)]

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return agents

    def last_steps(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return [aggregator(agents, self.aggregator_model_name)]

    async def execute(self, run: Run) -> PatternResult:
        answers = await _answers(run)
        missing = [agent for agent in run.agents if agent.agent_name not in answers]
        gaps = MISSING.format(agents=introductions(missing)) if missing else ""
        turns = (
            *main_history(AGGREGATOR, [*run.history, run.opening]),
            *(Turn("user", (labelled(name, text),), "needed") for name, text in answers.items()),
            instruction(SYNTHESISE.format(words=self.synthesis_words), gaps),
        )
        writer = aggregator(healthy_agents(run), self.aggregator_model_name)
        synthesis = await run.post_answer(
            writer, await ask_with_tools(run, Question(writer, turns))
        )
        return PatternResult(synthesis.content)


async def _answers(run: Run) -> dict[str, str]:
    """What the workers said, posted in their own order as soon as that order allows."""
    shown = [*run.history, run.opening]
    views = ((worker, tuple(main_history(worker.agent_name, shown))) for worker in run.agents)
    calls = [run.spawn(ask_with_tools(run, Question(*view, optional=True))) for view in views]

    async def post(worker: AgentSpec, call: asyncio.Task[Answer]) -> None:
        if call.done() and not call.cancelled() and not call.exception():
            await run.post_answer(worker, call.result())

    work = list(zip(run.agents, calls, strict=True))
    try:
        for worker, call in work:
            await asyncio.wait([call])
            await post(worker, call)
    except asyncio.CancelledError:
        for worker, call in work:  # Some were only waiting behind a slower one.
            await post(worker, call)
        raise
    results = {worker.agent_name: result_or_failure(call) for worker, call in work}
    failures = [result for result in results.values() if isinstance(result, AgentError)]
    if len(failures) == len(results):
        raise RunFailedError(f"Every worker failed. {failures[0]}", failures)
    return {
        name: result.reply.text + CUT_OFF * result.reply.cut_off
        for name, result in results.items()
        if isinstance(result, Answer)
    }
