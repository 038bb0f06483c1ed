"""What a run is likely to cost, before it starts. It calls no model."""

from collections.abc import Sequence
from dataclasses import dataclass

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.estimate import (
    LIKELY_REPLY,
    LONGEST_REPLY,
    SHORTEST_REPLY,
    Estimate,
    ExpectedCalls,
)
from mcp_swarms.core.searching import SEARCHES_PER_REQUEST
from mcp_swarms.core.tools import WEB
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.results.estimate import basis, summary
from mcp_swarms.runs.likely_cost import (
    HIGH,
    INSTRUCTION_TOKENS,
    LOW,
    TOOL_RESULT_TOKENS,
    default_rates,
    likely_usd,
)
from mcp_swarms.runs.past_runs import Learned, PastRuns
from mcp_swarms.runs.planner import PlannedRun
from mcp_swarms.runs.workload import Workload, has_own_tools
from mcp_swarms.threads import in_thread

_TOOL_ROUNDS = 4
_REPLIES = (
    f"Replies of {SHORTEST_REPLY} to {LONGEST_REPLY:,} tokens, reasoning included, and no retries."
)
_WITH_TOOLS = (
    f"Up to {_TOOL_ROUNDS} rounds of tools a turn, each adding {TOOL_RESULT_TOKENS:,} tokens."
)
_WITH_WEB = f"Up to {SEARCHES_PER_REQUEST} web searches a turn, in one request."
_UNKNOWN = "The algorithm's code decides how many calls it makes, so it may go on to the limits."


@dataclass
class _Total:
    calls: int = 0
    usd: float = 0


class Estimator:
    def __init__(
        self, run: PlannedRun, models: dict[str | None, Model], learned: dict[str | None, Learned]
    ) -> None:
        self._run, self._models, self._learned = run, models, learned
        names = {agent.model_name for agent in run.plan.agents} & models.keys()
        windows = (models[name].traits.window for name in names)
        self._workload = Workload(run, min(filter(None, windows), default=None))
        #: The names of the models that the costs leave out.
        self.unpriced = sorted({m.name for m in models.values() if m.cost(Tokens(1, 1)) is None})
        #: The earlier runs that the likely cost comes from.
        self.past_runs = {place for each in learned.values() for place in each.runs}
        #: The names of the models that have none.
        self.guessed = sorted({m.name for name, m in models.items() if name not in learned})

    @classmethod
    async def of(cls, run: PlannedRun, models: Models, past: PastRuns | None = None) -> "Estimator":
        """Without `past`, the likely cost comes from defaults alone."""
        names = {agent.model_name for agent in run.pattern.participants(run.plan.agents)}
        described = {name: await models.described(name) for name in names}
        learned = {
            name: found
            for name, model in described.items()
            if past and (found := await past.learned(run, name, model))
        }
        return await in_thread(cls, run, described, learned)

    def estimate(self) -> Estimate:
        limits, expected = self._run.plan.limits, self._workload.expected
        low, high = _Total(), _Total()
        if expected is None:
            high = _Total(limits.max_calls, limits.max_cost_usd)
        cached: set[tuple[str | None, str | None]] = set()
        for calls in expected or ():
            self._add_low(low, calls, cached)
            self._add_high(high, calls)
        likely = round(self.likely_cost(), 8)
        # Earlier runs can show that the range's assumptions do not hold for this model.
        low.usd, high.usd = min(low.usd, likely), max(high.usd, likely)
        has_price = any(model.name not in self.unpriced for model in self._models.values())
        has_price = has_price or not self._models  # A run that asks nobody is free.
        return Estimate(
            summary=summary(likely if has_price else None, limits, self.unpriced, low.calls),
            cost_likely=likely if has_price else None,
            basis=self._basis() if has_price else "",
            calls_low=low.calls,
            calls_high=high.calls,
            input_tokens=self._workload.input_tokens,
            cost_low=round(low.usd, 8) if has_price else None,
            cost_high=round(high.usd, 8) if has_price else None,
            fits=high.usd <= limits.max_cost_usd and high.calls <= limits.max_calls,
            files=self._run.pattern.files_read(self._run.messages),
            assumes=self._assumptions(),
        )

    def likely_cost(self, reply_tokens: int = LIKELY_REPLY) -> float:
        """In USD. A model with no earlier runs is taken to write replies of `reply_tokens`."""
        usd = 0.0
        for name, turns in self._workload.turns().items():
            learned = self._learned.get(name)
            rates = learned.rates if learned else default_rates(turns, reply_tokens)
            usd += likely_usd(self._models[name], turns, rates)
        return usd

    def _basis(self) -> str:
        defaults = f"replies of {LIKELY_REPLY} tokens"
        if self._workload.expected is None:
            defaults = f"one reply of {LIKELY_REPLY} tokens from each agent"
        return basis(len(self.past_runs), self.guessed, defaults)

    def _assumptions(self) -> list[str]:
        """Those of the range."""
        agents, expected = self._run.plan.agents, self._workload.expected
        if expected is None:
            return [_UNKNOWN]
        assumes = [_REPLIES]
        if any(map(has_own_tools, agents)):
            assumes.append(_WITH_TOOLS)
        if any(WEB in agent.tools for agent in agents):
            assumes.append(_WITH_WEB)
        return [*assumes, *dict.fromkeys(calls.assumes for calls in expected if calls.assumes)]

    def _add_low(
        self, total: _Total, calls: ExpectedCalls, cached: set[tuple[str | None, str | None]]
    ) -> None:
        def price(agent: AgentSpec, is_cached: bool) -> float:
            size = int(self._workload.input_of(calls, agent) * LOW)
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
            size = int(
                self._workload.input_of(calls, agent) * HIGH + calls.replies_read * self._longest
            )
            size += INSTRUCTION_TOKENS
            reply = _at_most(calls.longest_reply or LONGEST_REPLY, agent)
            rounds = _TOOL_ROUNDS if has_own_tools(agent) and not calls.without_tools else 0
            searches = SEARCHES_PER_REQUEST if WEB in agent.tools and not calls.without_tools else 0
            sizes = [size + at * TOOL_RESULT_TOKENS for at in range(rounds + 1)]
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

    def _price(self, agent: AgentSpec, tokens: Tokens) -> float:
        return self._models[agent.model_name].cost(tokens) or 0


def _at_most(tokens: int, agent: AgentSpec) -> int:
    return min(tokens, agent.max_tokens or tokens)
