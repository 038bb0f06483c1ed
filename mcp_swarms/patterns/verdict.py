"""Any pattern, followed by one step that puts its outcome into a caller's JSON Schema."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mcp_swarms.core.answer_schema import shape_of
from mcp_swarms.core.pattern import Ending, Pattern
from mcp_swarms.core.question import Question
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AGGREGATOR, AgentSpec
from mcp_swarms.core.tools import converse
from mcp_swarms.core.view import instruction
from mcp_swarms.patterns.aggregate import aggregator, unfailing

FILL_IN = (
    "Report the outcome of the latest task in the structure that is asked for. Use what was said "
    "above, and add no judgement of your own where it reached one."
)


class WithVerdict(Pattern):
    span_name = "answer_schema"

    pattern: Pattern
    answer_schema: dict[str, Any]

    def cast(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return self.pattern.cast(agents)

    async def play(self, run: Run) -> Ending:
        ending = await self.pattern.play(run)
        agents = unfailing(run)
        last = self.cast(agents)[-1]
        writer = last if last.agent_name == AGGREGATOR else aggregator(agents)
        turns = (*run.view(AGGREGATOR), instruction(FILL_IN))
        question = Question(writer, turns, shape=shape_of(self.answer_schema))
        return replace(ending, value=(await converse(run, question, key="verdict")).data)
