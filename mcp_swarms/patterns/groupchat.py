"""Agents bid for each turn. The best bid is posted, until nobody has enough to add."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from mcp_swarms.core.limits import MAX_LOOPS
from mcp_swarms.core.pattern import Ending, Pattern
from mcp_swarms.core.question import Question, Shape
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AGGREGATOR, AgentSpec, introductions
from mcp_swarms.core.view import instruction, main_view
from mcp_swarms.errors import AgentError, InvalidInputError, RunFailedError
from mcp_swarms.patterns.aggregate import aggregator
from mcp_swarms.patterns.bids import BID, Bid, adjusted, speaker

BRIEFING = (
    "This is a group discussion between {agents}. On each turn everyone offers a message with a "
    "score from 0 to 1, and only the best is posted. Score high, like 0.9, for a first answer, a "
    "new point or a correction. Score low if you would only agree or repeat."
)
YOUR_BID = "You are {name}. Give your score, then your message."
CONCLUDE = (
    "The discussion is over. State its verdict and the reasons that carried it. Then give the "
    "dissent: who still disagrees, and why. If nobody does, say so."
)


class GroupDiscussion(Pattern):
    span_name = "GroupChat.run"

    max_loops: int = Field(
        20, ge=1, le=MAX_LOOPS, description="Most messages, task included, 1-1000. Default 20."
    )
    threshold: float = Field(
        0.5, ge=0, le=1, description="A bid must exceed this to be posted, 0-1. Default 0.5."
    )
    recency_penalty: float = Field(
        0.3, ge=0, le=1, description="Taken off recent speakers' bids, 0-1. Default 0.3."
    )
    recency_window: int = Field(
        1, ge=0, description="How many of the latest turns count as recent. Default 1."
    )
    conclude: bool = Field(False, description="End with a verdict and its dissent. Default false.")

    @property
    def bid_shape(self) -> Shape:
        return BID

    def check(self, agents: Sequence[AgentSpec]) -> None:
        if len(agents) < 2:
            raise InvalidInputError(
                "A group chat needs at least 2 agents. Add another, or use send_message for one."
            )

    def briefing(self, agents: Sequence[AgentSpec]) -> str:
        return BRIEFING.format(agents=introductions(agents))

    async def play(self, run: Run) -> Ending:
        speakers: list[str] = []
        ending = Ending(None, "max_loops")
        while 1 + len(speakers) < self.max_loops:
            recent = speakers[-self.recency_window :] if self.recency_window else []
            penalties = dict.fromkeys(recent, self.recency_penalty)
            bids = await self._bids(run, penalties)
            name = speaker(bids, penalties, self.threshold)
            if name is None:
                ending.reason = "lull"
                break
            won = bids[name]
            scores = {bidder: bid.score for bidder, bid in bids.items()}
            marks = {"cut_off": True} if won.cut_off else {}
            posted = await run.post(name, won.message, "", score=won.score, bids=scores, **marks)
            ending.answer = posted.content
            speakers.append(name)
        if not speakers:
            run.warn(self._why_silent(ending))
        elif self.conclude:
            return replace(ending, answer=await _verdict(run))
        return ending

    async def _bids(self, run: Run, penalties: dict[str, float]) -> dict[str, Bid]:
        bidders = [
            agent
            for agent in run.agents
            if adjusted(1, penalties.get(agent.agent_name, 0)) > self.threshold  # It could win.
        ]
        results = await run.gather(_bid(run, agent, self.bid_shape) for agent in bidders)
        failures = [result for result in results if isinstance(result, AgentError)]
        if failures and len(failures) == len(results):
            raise RunFailedError(f"Every bid failed. {failures[0]}", failures)
        names = (agent.agent_name for agent in bidders)
        return {name: bid for name, bid in zip(names, results, strict=True) if isinstance(bid, Bid)}

    def _why_silent(self, ending: Ending) -> str:
        if ending.reason == "max_loops":
            return "Nobody spoke: the task counts as a message, so max_loops must be 2 or more."
        return (
            f"Nobody spoke: no message scored above the threshold of {self.threshold:g}. Lower "
            "it, or use a round robin to hear everyone."
        )


async def _bid(run: Run, agent: AgentSpec, shape: Shape) -> Bid:
    closing = instruction(YOUR_BID.format(name=introductions([agent])))
    turns = (*main_view(agent.agent_name, run.transcript), closing)
    answer = await run.ask(Question(agent, turns, shape=shape))
    return Bid(**answer.data, cut_off=answer.reply.cut_off)


async def _verdict(run: Run) -> str:
    writer = aggregator(run.agents)
    turns = (*main_view(AGGREGATOR, run.transcript), instruction(CONCLUDE))
    return (await run.post_answer(writer, await run.ask(Question(writer, turns)))).content
