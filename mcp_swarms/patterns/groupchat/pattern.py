"""Agents bid for each turn. The best bid is posted, until nobody has enough to add."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from mcp_swarms.core.agent_spec import AgentSpec, introductions
from mcp_swarms.core.conversation import Message, Metadata
from mcp_swarms.core.estimate import ExpectedCalls
from mcp_swarms.core.limits import MAX_LOOPS
from mcp_swarms.core.pattern import Pattern, PatternResult
from mcp_swarms.core.run import Run
from mcp_swarms.errors import InvalidInputError, LeftOutError
from mcp_swarms.patterns.blinding import Labels
from mcp_swarms.patterns.groupchat.bidding import Bidding, BiddingRound
from mcp_swarms.patterns.synthesis import aggregators, healthy_agents, synthesise

GROUP_CHAT_BRIEFING = (
    "This is a group discussion between {agents}. On each turn everyone offers a message with a "
    "score from 0 to 1, and only the best is posted. Score high, like 0.9, for a first answer, a "
    "new point or a correction. Score low if you would only agree or repeat."
)
# With a little reasoning before it.
_LIKELY_SCORE_TOKENS, _SCORE_TOKENS = 100, 300
CONCLUDE = (
    "The discussion is over. State its verdict and the reasons that decided it. Then give the "
    "dissent: who still disagrees, and why. If nobody does, say so."
)


class GroupDiscussion(Pattern):
    span_name = "GroupChat.run"
    variant_options = ("bidding",)

    max_loops: int = Field(
        20, ge=1, le=MAX_LOOPS, description="Most messages, task included, 1-1000. Default 20."
    )
    threshold: float = Field(
        0.5, ge=0, le=1, description="A bid must exceed this to be posted, 0-1. Default 0.5."
    )
    recency_penalty: float = Field(
        0.3, ge=0, le=1, description="Taken off recent speakers' bids, 0-1. Default 0.3."
    )
    recency_window: int = Field(1, ge=0, description="Turns that count as recent. Default 1.")
    conclude: bool = Field(False, description="End with a verdict and its dissent.")
    bidding: Bidding = Field(
        "auto",
        description="race stops losing bids early; score_first asks for scores alone. Default "
        "auto: whichever costs less at each agent's vendor.",
    )

    @property
    def bids_by_tool(self) -> bool:
        return True

    def check(self, agents: Sequence[AgentSpec]) -> None:
        if len(agents) < 2:
            raise InvalidInputError(
                "A group chat needs at least 2 agents. Add another, or use send_message for one."
            )

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        return GROUP_CHAT_BRIEFING.format(agents=introductions(agents))

    def first_round(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return agents

    def last_steps(self, agents: Sequence[AgentSpec]) -> Sequence[AgentSpec]:
        return _verdict_writers(agents)[:1] if self.conclude else []

    def expected_calls(
        self, agents: Sequence[AgentSpec], opening: Message, window: int | None
    ) -> Sequence[ExpectedCalls]:
        turns = self.max_loops - 1
        read, least = max(turns - 1, 0) / 2, min(turns, 1)
        # In a race, every bid may be written out before it is known to have lost.
        longest = _SCORE_TOKENS if self.bidding == "score_first" else None
        bids = ExpectedCalls(
            agents,
            least,
            turns,
            read,
            likely_reply=_LIKELY_SCORE_TOKENS,
            longest_reply=longest,
            without_tools=True,
        )
        return [
            bids,
            ExpectedCalls(agents, 0, turns, read, one_of=True),
            ExpectedCalls(self.last_steps(agents), 0, 1, turns),
        ]

    async def execute(self, run: Run) -> PatternResult:
        speakers: list[str] = []
        result = PatternResult(None, "max_loops")
        answered = 0  # The index of the last interjection that reopened the discussion.
        while 1 + len(speakers) < self.max_loops:
            is_last = 2 + len(speakers) == self.max_loops and not self.conclude
            await run.post_interjections(last=is_last)
            recent = speakers[-self.recency_window :] if self.recency_window else []
            penalties = dict.fromkeys(recent, self.recency_penalty)
            bidding = BiddingRound(
                run, len(speakers), penalties, self.threshold, self.bidding, self.bids_by_tool
            )
            try:
                name, bids = await bidding.winner()
            except LeftOutError:
                run.warn(
                    "The discussion ended early, to keep room in max_cost_usd for its last step."
                )
                result.reason = "max_cost_usd"
                break
            if name is None:
                unread = await run.remember(run.key("lull"), lambda: self._unread(run))
                if unread > answered:
                    answered = unread
                    continue
                result.reason = "lull"
                break
            won = bids[name]
            scores = {bidder: bid.score for bidder, bid in bids.items()}
            metadata = Metadata(score=won.score, bids=scores) | won.marks
            posted = await run.post(name, won.message or "", **metadata)
            result.answer = posted.content
            speakers.append(name)
        await run.post_interjections(last=True)
        if not speakers:
            run.warn(self._why_silent(result))
        elif self.conclude:
            return replace(result, answer=await _verdict(run))
        if run.unread_interjection():
            run.warn("The discussion ended before anyone read your interjection. A follow-up will.")
        return result

    async def _unread(self, run: Run) -> int:
        """At a lull: the index of an interjection that came after the bids were asked for, or 0."""
        await run.post_interjections()
        if not run.unread_interjection():
            await run.post_interjections(last=not self.conclude)
        unread = run.unread_interjection()
        return unread.index if unread else 0

    def _why_silent(self, result: PatternResult) -> str:
        if result.reason == "max_loops":
            return "Nobody spoke: the task counts as a message, so max_loops must be 2 or more."
        return (
            f"Nobody spoke: no message scored above the threshold of {self.threshold:g}. Lower "
            "it, or use a round robin to hear everyone."
        )


def _verdict_writers(agents: Sequence[AgentSpec]) -> list[AgentSpec]:
    """A judge's model comes first, as the others have argued for a side."""
    return aggregators(sorted(agents, key=lambda agent: agent.agent_name.casefold() != "judge"))


async def _verdict(run: Run) -> str:
    labels = Labels.of([agent.agent_name for agent in run.agents], run.transcript)
    writers, turns = _verdict_writers(healthy_agents(run)), labels.history(run.transcript)
    return (await synthesise(run, writers, labels, turns, CONCLUDE)).content
