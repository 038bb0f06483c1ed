"""What a run is likely to cost, before it starts. It calls no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.calls.input_size import likely_tokens
from mcp_swarms.core.estimate import LONGEST_REPLY, SHORTEST_REPLY, Estimate, ExpectedCalls
from mcp_swarms.core.searching import SEARCHES_PER_REQUEST
from mcp_swarms.core.tools import WEB
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.patterns.synthesis import with_answer_schema
from mcp_swarms.runs.planner import PlannedRun
from mcp_swarms.threads import in_thread

# Tokenizers differ by this much from our guess.
_LOW, _HIGH = 0.5, 1.4
# Our instructions and schemas, and what providers add unseen.
_INSTRUCTION_TOKENS = 1_000
_IMAGE_TOKENS = 1_500
_TOOL_ROUNDS, _TOOL_RESULT_TOKENS = 4, 3_000
ASSUMES = (
    f"Replies of {SHORTEST_REPLY} to {LONGEST_REPLY:,} tokens, reasoning included, and no retries.",
    "The low end reads repeated input from the provider's cache. The high end does so only in the "
    "rounds of one turn.",
)
_WITH_TOOLS = (
    f"Up to {_TOOL_ROUNDS} rounds of tools a turn, each adding {_TOOL_RESULT_TOKENS:,} tokens."
)
_WITH_WEB = f"Up to {SEARCHES_PER_REQUEST} web searches a turn, in one request."
_WITH_QUORUM = "A call that the quorum closes may be counted at its whole output limit, on top."
_WITH_FLOWS = "Up to two messages along each flow."
_UNKNOWN = "The algorithm's code decides how many calls it makes, so the high end is the limits."


@dataclass
class _Total:
    calls: int = 0
    usd: float = 0


class Estimator:
    def __init__(self, run: PlannedRun, models: dict[str | None, Model]) -> None:
        self._run, self._models, self._tokens = run, models, cache(likely_tokens)
        self._pattern = with_answer_schema(run.pattern, run.plan.answer_schema)
        windows = (models[agent.model_name].traits.window for agent in run.plan.agents)
        window = min(filter(None, windows), default=None)
        self._expected = self._pattern.expected_calls(run.plan.agents, run.opening.message, window)
        self._conversation = sum(
            sum(map(self._tokens, turn.parts)) + _IMAGE_TOKENS * len(turn.images)
            for turn in main_history("", run.messages)
        )
        #: The names of the models that the costs leave out.
        self.unpriced = sorted({m.name for m in models.values() if m.cost(Tokens(1, 1)) is None})

    @classmethod
    async def of(cls, run: PlannedRun, models: Models) -> "Estimator":
        names = {agent.model_name for agent in run.pattern.participants(run.plan.agents)}
        return await in_thread(cls, run, {name: await models.described(name) for name in names})

    def estimate(self) -> Estimate:
        plan, expected = self._run.plan, self._expected
        low, high, assumes = _Total(), _Total(), [*ASSUMES]
        if expected is None:
            high, assumes = _Total(plan.limits.max_calls, plan.limits.max_cost_usd), [_UNKNOWN]
        cached: set[tuple[str | None, str | None]] = set()
        for calls in expected or ():
            self._add_low(low, calls, cached)
            self._add_high(high, calls)
        applies = {
            _WITH_TOOLS: any(map(_has_own_tools, plan.agents)),
            _WITH_WEB: any(WEB in agent.tools for agent in plan.agents),
            _WITH_FLOWS: plan.options.get("flows"),
            _WITH_QUORUM: plan.options.get("quorum"),
        }
        assumes += [text for text in applies if applies[text]]
        has_price = any(model.name not in self.unpriced for model in self._models.values())
        material = dict.fromkeys(calls.material for calls in expected or () if calls.material)
        return Estimate(
            calls_low=low.calls,
            calls_high=high.calls,
            input_tokens=sum(map(self._tokens, material)) or self._conversation,
            cost_low=round(low.usd, 8) if has_price else None,
            cost_high=round(high.usd, 8) if has_price else None,
            fits=high.usd <= plan.limits.max_cost_usd and high.calls <= plan.limits.max_calls,
            files=self._pattern.files_read(self._run.messages),
            assumes=assumes,
        )

    def likely_cost(self, reply_tokens: int) -> float:
        """One figure in USD, for a job: every agent is asked, and replies have this length."""
        usd = 0.0
        for calls in self._expected or [ExpectedCalls(self._run.plan.agents)]:
            times = (
                (calls.fewest + calls.most + 1) // 2 / (len(calls.agents) if calls.one_of else 1)
            )
            for agent in calls.agents:
                size = self._input(calls, agent) + 100 + int(calls.replies_read * reply_tokens)
                usd += times * self._price(agent, Tokens(size, _at_most(reply_tokens, agent)))
        return usd

    def _add_low(
        self, total: _Total, calls: ExpectedCalls, cached: set[tuple[str | None, str | None]]
    ) -> None:
        def price(agent: AgentSpec, is_cached: bool) -> float:
            size = int(self._input(calls, agent) * _LOW)
            return self._price(agent, Tokens(size, SHORTEST_REPLY, size if is_cached else 0))

        agents: Sequence[AgentSpec] = calls.agents if calls.fewest else ()
        if calls.one_of and agents:
            agents = [min(agents, key=lambda agent: price(agent, is_cached=True))]
        for agent in agents:
            first = price(agent, (agent.model_name, calls.material) in cached)
            cached.add((agent.model_name, calls.material))
            total.calls += calls.fewest
            total.usd += first + (calls.fewest - 1) * price(agent, is_cached=True)

    def _add_high(self, total: _Total, calls: ExpectedCalls) -> None:
        def turn(agent: AgentSpec) -> _Total:
            size = int(self._input(calls, agent) * _HIGH + calls.replies_read * self._longest)
            size += _INSTRUCTION_TOKENS
            reply = _at_most(calls.longest_reply or LONGEST_REPLY, agent)
            rounds = _TOOL_ROUNDS if _has_own_tools(agent) and not calls.without_tools else 0
            searches = SEARCHES_PER_REQUEST if WEB in agent.tools and not calls.without_tools else 0
            sizes = [size + at * _TOOL_RESULT_TOKENS for at in range(rounds + 1)]
            usd = 0.0
            if searches and (terms := self._models[agent.model_name].traits.search):
                sizes[-1] = terms.input_tokens(sizes[-1], searches)
                usd = terms.fees(terms.allowance or searches)
            earlier = zip(sizes, [0, *sizes], strict=False)  # A round repeats the one before.
            requests = [Tokens(n, reply // len(sizes), old, n - old) for n, old in earlier]
            return _Total(len(sizes), usd + sum(self._price(agent, t) for t in requests))

        turns = list(map(turn, calls.agents))
        if calls.one_of:
            turns = [_Total(max(t.calls for t in turns), max(t.usd for t in turns))]
        total.calls += calls.most * sum(t.calls for t in turns)
        total.usd += calls.most * sum(t.usd for t in turns)

    @property
    def _longest(self) -> int:
        return max(_at_most(LONGEST_REPLY, agent) for agent in self._run.plan.agents)

    def _input(self, calls: ExpectedCalls, agent: AgentSpec) -> int:
        shown = self._conversation if calls.material is None else self._tokens(calls.material)
        return shown + self._tokens(agent.system_prompt)

    def _price(self, agent: AgentSpec, tokens: Tokens) -> float:
        return self._models[agent.model_name].cost(tokens) or 0


def _has_own_tools(agent: AgentSpec) -> bool:
    return any(tool != WEB for tool in agent.tools)


def _at_most(tokens: int, agent: AgentSpec) -> int:
    return min(tokens, agent.max_tokens or tokens)
