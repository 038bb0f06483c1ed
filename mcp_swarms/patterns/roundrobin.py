"""Every agent speaks once in each loop, and sees all that was said before."""

from collections.abc import Sequence

from pydantic import Field

from mcp_swarms.core.agent_spec import AgentSpec, introductions
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import DEFAULT_RETRIES, Question
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.limits import MAX_LOOPS
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools

ROUND_ROBIN_BRIEFING = (
    "These agents take turns on this task: {agents}. Build on what the others wrote: credit what "
    "you use, correct what is wrong, and add what is missing instead of repeating it."
)
YOUR_TURN = "It is your turn, {name}: speaker {position} of {count} in round {loop} of {loops}."


class RoundRobin(Pattern):
    span_name = "RoundRobinSwarm.run"

    max_loops: int = Field(
        1, ge=1, le=MAX_LOOPS, description="Turns for each agent, 1-1000. Default 1."
    )
    shuffle: bool = Field(True, description="A new order in each loop. Default true.")
    seed: int | None = Field(None, description="Makes the shuffle repeatable.")
    max_retries: int = Field(
        DEFAULT_RETRIES, ge=0, le=20, description="Retries of a failed call, 0-20. Default 3."
    )

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        return ROUND_ROBIN_BRIEFING.format(agents=introductions(agents))

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return agents

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        loops = self.max_loops
        return [ExpectedCalls(agents, loops, loops, (loops * len(agents) - 1) / 2)]

    async def execute(self, run: Run) -> PatternResult:
        if self.seed is not None:
            run.random.seed(self.seed)
        last = ""
        for loop in range(self.max_loops):
            order = list(run.agents)
            if self.shuffle:
                run.random.shuffle(order)
            for position, agent in enumerate(order, 1):
                is_last = (loop + 1, position) == (self.max_loops, len(order))
                await run.post_interjections(last=is_last)
                closing = YOUR_TURN.format(
                    name=agent.agent_name,
                    position=position,
                    count=len(order),
                    loop=loop + 1,
                    loops=self.max_loops,
                )
                turns = (*run.view(agent.agent_name), instruction(closing))
                one_off = loop + 1 == self.max_loops
                question = Question(agent, turns, retries=self.max_retries, one_off=one_off)
                answer = await ask_with_tools(run, question)
                last = (await run.post_answer(agent, answer, loop=loop)).content
            await self.after_loop(loop, last)
        return PatternResult(last)

    async def after_loop(self, loop: int, last_reply: str) -> None:
        """A hook for the library's `callback`."""
