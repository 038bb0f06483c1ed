"""A bid for the floor, and the rule that picks the speaker."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mcp_swarms.core.question import Shape
from mcp_swarms.models.base import ToolSpec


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
BID = Shape(_spec("respond", score=_SCORE, message=_MESSAGE), read_bid)
SCORE = Shape(_spec("bid", score=_SCORE), lambda found: {"score": read_score(found.get("score"))})


def adjusted(score: float, penalty: float) -> float:
    return round(score - penalty, 9)  # Else 0.8 - 0.3 would exceed a threshold of 0.5.


def ranking(bids: Mapping[str, Bid], penalties: Mapping[str, float], threshold: float) -> list[str]:
    """Whose adjusted score is above `threshold`, best first. A tie goes to the earlier bid."""
    scores = {name: adjusted(bid.score, penalties.get(name, 0)) for name, bid in bids.items()}
    eligible = [name for name in bids if scores[name] > threshold and bids[name].message != ""]
    return sorted(eligible, key=lambda name: -scores[name])
