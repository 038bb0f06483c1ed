"""One turn of a group chat: every agent bids, and the best bid speaks.

In a race the bids are streamed, and each stream is closed as soon as its bid has lost. Its score
is kept, so that the agent can still write if those ahead of it fail.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mcp_swarms.core.agent_spec import AgentSpec, agent_named, introductions
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec, PartialOutput
from mcp_swarms.core.conversation import Metadata
from mcp_swarms.core.run import Run, marks_of
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tracing import turn_span
from mcp_swarms.errors import AgentError, LeftOutError, RunFailedError
from mcp_swarms.models.base import Model, Tokens, ToolSpec
from mcp_swarms.text import clean

Bidding = Literal["auto", "race", "score_first"]
# A closed stream counts at the most that it can have cost. `auto` lets that take this much.
_UNCONFIRMED_SHARE = 0.25
YOUR_BID = "You are {name}. Give your score, then your message."
YOUR_SCORE = "You are {name}. Give only your score. If it wins, you write your message next."
YOUR_MESSAGE = "You are {name}, and it is your turn. Write your message, without a score."


@dataclass(frozen=True)
class Bid:
    score: float
    #: None while it is not written.
    message: str | None = None
    marks: Metadata = field(default_factory=Metadata)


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
    bidding: Bidding
    #: False asks for JSON instead of a tool call.
    as_tool: bool

    def __post_init__(self) -> None:
        self._bidders = [agent for agent in self.run.agents if self._could_win(agent)]
        self._partials = {a.agent_name: PartialOutput(self._drop_losers) for a in self._bidders}
        self._finished: dict[str, Bid] = {}
        self._failed: set[str] = set()

    async def winner(self) -> tuple[str | None, dict[str, Bid]]:
        """Who speaks, if anyone, and all the bids. The speaker's has its message."""
        results = await self.run.gather(map(self._bid, self._bidders))
        failures = [result for result in results if isinstance(result, AgentError)]
        if left_out := next((f for f in failures if isinstance(f, LeftOutError)), None):
            raise left_out
        if failures and len(failures) == len(results):
            raise RunFailedError(f"Every bid failed. {failures[0]}", failures)
        bids = {name: self._finished[name] for name in self._partials if name in self._finished}
        failed = []
        for name in ranking(bids, self.penalties, self.threshold):
            try:
                return name, bids | {name: await self._written(name, bids[name])}
            except LeftOutError:
                raise
            except AgentError as error:
                failed.append(error)
        if failed:
            raise RunFailedError(f"Every agent that won the turn failed. {failed[0]}", failed)
        return None, bids

    def _could_win(self, agent: AgentSpec) -> bool:
        """One that could not, even with a score of 1, is not asked."""
        return adjusted(1, self.penalties.get(agent.agent_name, 0)) > self.threshold

    async def _bid(self, agent: AgentSpec) -> None:
        name, model = agent.agent_name, await agent.backend(self.run.models)
        if agent.tools or not self._races(model):
            question = self._question(agent, YOUR_SCORE, SCORE)
        else:
            question = self._question(agent, YOUR_BID, BID)
            # Closing a stream that is billed in full anyway would only lose its exact usage.
            if model.traits.billing_stops_on_close or not model.cost(Tokens(1, 1)):
                question = replace(question, partial=self._partials[name])
        try:
            with turn_span(name):
                answer = await self.run.ask(question)
        except AgentError:
            self._failed.add(name)
            self._drop_losers()  # The winner may be known now.
            raise
        self._finished[name] = Bid(**answer.data, marks=marks_of(answer))
        self._drop_losers()

    def _races(self, model: Model) -> bool:
        if self.bidding != "auto":
            return self.bidding == "race"
        traits = model.traits
        in_pieces = traits.streams_tool_arguments or traits.form != "tool" or not self.as_tool
        has_room = self.run.unconfirmed_share < _UNCONFIRMED_SHARE
        return traits.billing_stops_on_close and in_pieces and has_room

    async def _written(self, name: str, bid: Bid) -> Bid:
        if bid.message:
            return bid
        question = self._question(agent_named(name, self._bidders), YOUR_MESSAGE)
        answer = await ask_with_tools(self.run, question)
        return Bid(bid.score, answer.reply.text.strip(), marks_of(answer))

    def _question(
        self, agent: AgentSpec, closing: str, output: OutputSpec | None = None
    ) -> Question:
        view = self.run.view(agent.agent_name)
        step = f"{'bid' if output else 'speak'}{self.turn}"
        turns = (*view, instruction(closing.format(name=introductions([agent]))))
        output = output and replace(output, as_tool=self.as_tool)
        return Question(agent, turns, step, output=output, optional=self.turn > 0)

    def _drop_losers(self) -> None:
        known = {
            name: bid
            for name, partial in self._partials.items()
            if (bid := self._finished.get(name) or _so_far(partial.fields))
        }
        alive = set()
        for name in ranking(known, self.penalties, self.threshold):
            alive.add(name)
            if known[name].message or name in self._finished:
                break
        for name in known.keys() - alive:
            self._partials[name].abort({"score": known[name].score, "message": None})
        if len(known.keys() | self._failed) == len(self._partials) and len(alive) == 1:
            self._show(*alive)

    def _show(self, winner: str) -> None:
        def message() -> str:
            return clean(str(self._partials[winner].latest().get("message") or ""))

        if winner not in self._finished:
            self.run.drafts.write(winner, message)


def _so_far(fields: dict[str, Any]) -> Bid | None:
    """A bid that is being written, once its score is final. Only a later field shows that."""
    if "score" in list(fields)[:-1]:
        with suppress(ValueError):
            bid = read_bid(fields)
            return Bid(bid["score"], bid["message"] or None)  # Blank so far is not blank.
    return None
