"""One turn of a group chat: everyone bids, and the best gets the floor.

In a race the bids are streamed, and we hang up on each as soon as it has lost. Its score is kept,
so that it can still write if those ahead of it fail.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mcp_swarms.core.ear import Ear
from mcp_swarms.core.question import Question, Shape
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AgentSpec, agent_named, introductions
from mcp_swarms.core.tools import converse
from mcp_swarms.core.tracing import turn_span
from mcp_swarms.core.view import instruction
from mcp_swarms.errors import AgentError, RunFailedError
from mcp_swarms.patterns.bids import BID, SCORE, Bid, adjusted, ranking, read_bid

YOUR_BID = "You are {name}. Give your score, then your message."
YOUR_SCORE = "You are {name}. Give only your score. If it wins, you write your message next."
YOUR_FLOOR = "You are {name}, and you have the floor. Write your message, without a score."


@dataclass
class Auction:
    run: Run
    penalties: Mapping[str, float]
    threshold: float
    race: bool
    #: False asks for JSON instead of a tool call.
    as_tool: bool

    def __post_init__(self) -> None:
        # An agent that could not win even with full marks is not asked.
        self._bidders = [
            agent
            for agent in self.run.agents
            if adjusted(1, self.penalties.get(agent.agent_name, 0)) > self.threshold
        ]
        self._ears = {agent.agent_name: Ear(self._drop_losers) for agent in self._bidders}
        self._finished: dict[str, Bid] = {}

    async def winner(self) -> tuple[str | None, dict[str, Bid]]:
        """Who speaks, if anyone, and all the bids. The speaker's has its message."""
        results = await self.run.gather(map(self._bid, self._bidders))
        failures = [result for result in results if isinstance(result, AgentError)]
        if failures and len(failures) == len(results):
            raise RunFailedError(f"Every bid failed. {failures[0]}", failures)
        bids = {name: self._finished[name] for name in self._ears if name in self._finished}
        silenced = []
        for name in ranking(bids, self.penalties, self.threshold):
            try:
                return name, bids | {name: await self._written(name, bids[name])}
            except AgentError as error:
                silenced.append(error)
        if silenced:
            raise RunFailedError(f"Everyone who won the floor failed. {silenced[0]}", silenced)
        return None, bids

    async def _bid(self, agent: AgentSpec) -> None:
        name = agent.agent_name
        if self.race and not agent.tools:
            question = replace(self._question(agent, YOUR_BID, BID), ear=self._ears[name])
        else:
            question = self._question(agent, YOUR_SCORE, SCORE)
        with turn_span(name):
            answer = await self.run.ask(question)
        self._finished[name] = Bid(**answer.data, cut_off=answer.reply.cut_off)
        self._drop_losers()

    async def _written(self, name: str, bid: Bid) -> Bid:
        if bid.message:
            return bid
        question = self._question(agent_named(name, self._bidders), YOUR_FLOOR)
        reply = (await converse(self.run, question)).reply
        return Bid(bid.score, reply.text.strip(), reply.cut_off)

    def _question(self, agent: AgentSpec, closing: str, shape: Shape | None = None) -> Question:
        view = self.run.view(agent.agent_name)
        turns = (*view, instruction(closing.format(name=introductions([agent]))))
        return Question(agent, turns, shape=shape and replace(shape, as_tool=self.as_tool))

    def _drop_losers(self) -> None:
        known = {
            name: bid
            for name, ear in self._ears.items()
            if (bid := self._finished.get(name) or _so_far(ear.fields))
        }
        alive = set()
        for name in ranking(known, self.penalties, self.threshold):
            alive.add(name)
            if known[name].message:
                break
        for name in known.keys() - alive:
            self._ears[name].hang_up({"score": known[name].score, "message": None})


def _so_far(fields: dict[str, Any]) -> Bid | None:
    """A bid that is being written, once its score is final. Only a later field shows that."""
    if "score" in list(fields)[:-1]:
        with suppress(ValueError):
            bid = read_bid(fields)
            return Bid(bid["score"], bid["message"] or None)  # Blank so far is not blank.
    return None
