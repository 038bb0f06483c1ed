"""One turn of a group chat: every agent bids, and the best bid speaks.

In a race the bids are streamed, and each stream is closed as soon as its bid has lost. Its score
is kept, so that the agent can still write if those ahead of it fail.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from mcp_swarms.core.agent_spec import AgentSpec, agent_named, introductions
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec, PartialOutput
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tracing import turn_span
from mcp_swarms.errors import AgentError, RunFailedError
from mcp_swarms.models.base import ToolSpec

YOUR_BID = "You are {name}. Give your score, then your message."
YOUR_SCORE = "You are {name}. Give only your score. If it wins, you write your message next."
YOUR_MESSAGE = "You are {name}, and it is your turn. Write your message, without a score."


@dataclass(frozen=True)
class Bid:
    score: float
    #: None while it is not written.
    message: str | None = None
    cut_off: bool = False


def read_score(value: Any) -> float:
    try:
        score = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        score = math.nan
    if not math.isfinite(score):
        raise ValueError("its score is not a number")
    return min(max(score, 0.0), 1.0)


def read_bid(found: dict[str, Any]) -> dict[str, Any]:
    message = found.get("message") or ""
    if not isinstance(message, str):
        raise ValueError("its message is not text")
    return {"score": read_score(found.get("score")), "message": message.strip()}


def _spec(name: str, **fields: dict[str, str]) -> ToolSpec:
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    description = "Bid for the next turn in the discussion."
    return ToolSpec(name, description, schema | {"additionalProperties": False})


_SCORE = {"type": "number", "description": "From 0 to 1: how much your message would add now."}
_MESSAGE = {"type": "string", "description": "What you would say."}
BID = OutputSpec(_spec("respond", score=_SCORE, message=_MESSAGE), read_bid)
SCORE = OutputSpec(
    _spec("bid", score=_SCORE), lambda found: {"score": read_score(found.get("score"))}
)


def adjusted(score: float, penalty: float) -> float:
    return round(score - penalty, 9)  # Else 0.8 - 0.3 would exceed a threshold of 0.5.


def ranking(bids: Mapping[str, Bid], penalties: Mapping[str, float], threshold: float) -> list[str]:
    """Whose adjusted score is above `threshold`, best first. A tie goes to the earlier bid."""
    scores = {name: adjusted(bid.score, penalties.get(name, 0)) for name, bid in bids.items()}
    eligible = [name for name in bids if scores[name] > threshold and bids[name].message != ""]
    return sorted(eligible, key=lambda name: -scores[name])


@dataclass
class BiddingRound:
    run: Run
    #: Counted from 0.
    turn: int
    penalties: Mapping[str, float]
    threshold: float
    race: bool
    #: False asks for JSON instead of a tool call.
    as_tool: bool

    def __post_init__(self) -> None:
        # An agent that could not win even with a score of 1 is not asked.
        self._bidders = [
            agent
            for agent in self.run.agents
            if adjusted(1, self.penalties.get(agent.agent_name, 0)) > self.threshold
        ]
        self._partials = {
            agent.agent_name: PartialOutput(self._drop_losers) for agent in self._bidders
        }
        self._finished: dict[str, Bid] = {}

    async def winner(self) -> tuple[str | None, dict[str, Bid]]:
        """Who speaks, if anyone, and all the bids. The speaker's has its message."""
        results = await self.run.gather(map(self._bid, self._bidders))
        failures = [result for result in results if isinstance(result, AgentError)]
        if failures and len(failures) == len(results):
            raise RunFailedError(f"Every bid failed. {failures[0]}", failures)
        bids = {name: self._finished[name] for name in self._partials if name in self._finished}
        failed = []
        for name in ranking(bids, self.penalties, self.threshold):
            try:
                return name, bids | {name: await self._written(name, bids[name])}
            except AgentError as error:
                failed.append(error)
        if failed:
            raise RunFailedError(f"Every agent that won the turn failed. {failed[0]}", failed)
        return None, bids

    async def _bid(self, agent: AgentSpec) -> None:
        name = agent.agent_name
        if self.race and not agent.tools:
            question = replace(self._question(agent, YOUR_BID, BID), partial=self._partials[name])
        else:
            question = self._question(agent, YOUR_SCORE, SCORE)
        with turn_span(name):
            answer = await self.run.ask(question)
        self._finished[name] = Bid(**answer.data, cut_off=answer.reply.cut_off)
        self._drop_losers()

    async def _written(self, name: str, bid: Bid) -> Bid:
        if bid.message:
            return bid
        question = self._question(agent_named(name, self._bidders), YOUR_MESSAGE)
        reply = (await ask_with_tools(self.run, question)).reply
        return Bid(bid.score, reply.text.strip(), reply.cut_off)

    def _question(
        self, agent: AgentSpec, closing: str, output: OutputSpec | None = None
    ) -> Question:
        view = self.run.view(agent.agent_name)
        step = f"{'bid' if output else 'speak'}{self.turn}"
        turns = (*view, instruction(closing.format(name=introductions([agent]))))
        return Question(agent, turns, step, output=output and replace(output, as_tool=self.as_tool))

    def _drop_losers(self) -> None:
        known = {
            name: bid
            for name, partial in self._partials.items()
            if (bid := self._finished.get(name) or _so_far(partial.fields))
        }
        alive = set()
        for name in ranking(known, self.penalties, self.threshold):
            alive.add(name)
            if known[name].message:
                break
        for name in known.keys() - alive:
            self._partials[name].abort({"score": known[name].score, "message": None})


def _so_far(fields: dict[str, Any]) -> Bid | None:
    """A bid that is being written, once its score is final. Only a later field shows that."""
    if "score" in list(fields)[:-1]:
        with suppress(ValueError):
            bid = read_bid(fields)
            return Bid(bid["score"], bid["message"] or None)  # Blank so far is not blank.
    return None
