"""The calls that a pattern expects to make, and the estimate that a dry run makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from mcp_swarms.core.agent_spec import AgentSpec

#: In tokens, with any reasoning.
SHORTEST_REPLY, LIKELY_REPLY, LONGEST_REPLY = 5, 700, 2_000


@dataclass(frozen=True)
class ExpectedCalls:
    """Each of `agents` is asked between `fewest` and `most` times."""

    agents: Sequence[AgentSpec]
    fewest: int = 1
    most: int = 1
    #: How many of the run's replies are in one request, on average, at `most` calls.
    replies_read: float = 0
    #: Each time, only one of `agents` is asked.
    one_of: bool = False
    #: The likely and the longest reply in tokens, if it is not an ordinary one.
    likely_reply: int | None = None
    longest_reply: int | None = None
    #: It asks for a score alone, or the like, so the agent's tools are not used.
    without_tools: bool = False
    #: What is sent in place of the conversation.
    material: str | None = None
    #: A sentence for the estimate's list of what it assumes.
    assumes: str = ""


class Estimate(BaseModel):
    #: The likely price and the limit, in words.
    summary: str = ""
    #: In USD, as are the other costs, for the models that have a price. None if none has.
    cost_likely: float | None = None
    #: Where `cost_likely` comes from, in words: defaults, or the caller's earlier runs.
    basis: str = ""
    calls_low: int
    calls_high: int
    #: Of the conversation and its files, which most calls are sent.
    input_tokens: int
    cost_low: float | None
    cost_high: float | None
    #: Whether the high end is within `max_cost_usd` and `max_calls`.
    fits: bool
    files: list[str]
    assumes: list[str]
