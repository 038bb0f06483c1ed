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
    message: str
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


BID = Shape(
    ToolSpec(
        "respond",
        "Bid for the next turn in the discussion.",
        {
            "type": "object",
            "properties": {
                "score": {
                    "type": "number",
                    "description": "From 0 to 1: how much your message would add right now.",
                },
                "message": {"type": "string", "description": "What you would say."},
            },
            "required": ["score", "message"],
            "additionalProperties": False,
        },
    ),
    read_bid,
)


def adjusted(score: float, penalty: float) -> float:
    return round(score - penalty, 9)  # Else 0.8 - 0.3 would exceed a threshold of 0.5.


def speaker(
    bids: Mapping[str, Bid], penalties: Mapping[str, float], threshold: float
) -> str | None:
    """Who has the best adjusted score above `threshold`. A tie goes to the earlier bid."""
    scores = {
        name: adjusted(bid.score, penalties.get(name, 0))
        for name, bid in bids.items()
        if bid.message
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best] > threshold else None
