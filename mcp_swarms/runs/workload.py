"""The calls that a run's pattern expects to make, with their sizes in tokens."""

from collections import defaultdict
from functools import cache

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.calls.input_size import likely_tokens
from mcp_swarms.core.estimate import LIKELY_REPLY, ExpectedCalls
from mcp_swarms.core.tools import WEB
from mcp_swarms.patterns.synthesis import with_answer_schema
from mcp_swarms.runs.likely_cost import Turns
from mcp_swarms.runs.planner import PlannedRun

_IMAGE_TOKENS = 1_500


class Workload:
    def __init__(self, run: PlannedRun, window: int | None) -> None:
        """`window` is the agents' smallest. This blocks."""
        self._agents, self._tokens = run.plan.agents, cache(likely_tokens)
        pattern = with_answer_schema(run.pattern, run.plan.answer_schema)
        #: None if the pattern cannot know them.
        self.expected = pattern.expected_calls(self._agents, run.opening.message, window)
        self._conversation = sum(
            sum(map(self._tokens, turn.parts)) + _IMAGE_TOKENS * len(turn.images)
            for turn in main_history("", run.messages)
        )

    @property
    def input_tokens(self) -> int:
        """Of all the material, counted once."""
        material = {calls.material for calls in self.expected or () if calls.material}
        return sum(map(self._tokens, material)) or self._conversation

    def input_of(self, calls: ExpectedCalls, agent: AgentSpec) -> int:
        return self._material(calls) + self._tokens(agent.system_prompt)

    def turns(self) -> dict[str | None, list[Turns]]:
        """By model."""
        by_model: defaultdict[str | None, list[Turns]] = defaultdict(list)
        sent: set[tuple[str | None, str | None]] = set()
        for calls in [ExpectedCalls(self._agents)] if self.expected is None else self.expected:
            for agent in calls.agents if calls.most else ():
                share = 1 / len(calls.agents) if calls.one_of else 1
                turns = Turns(
                    fewest=calls.fewest * share,
                    most=calls.most * share,
                    material=self._material(calls),
                    is_material_known=(agent.model_name, calls.material) in sent,
                    prompt=self._tokens(agent.system_prompt),
                    replies_read=calls.replies_read,
                    reply=calls.likely_reply or LIKELY_REPLY,
                    longest_reply=agent.max_tokens,
                    has_tools=has_own_tools(agent) and not calls.without_tools,
                    has_web=WEB in agent.tools and not calls.without_tools,
                )
                by_model[agent.model_name].append(turns)
                sent.add((agent.model_name, calls.material))
        return by_model

    def _material(self, calls: ExpectedCalls) -> int:
        return self._conversation if calls.material is None else self._tokens(calls.material)


def has_own_tools(agent: AgentSpec) -> bool:
    return any(tool != WEB for tool in agent.tools)
