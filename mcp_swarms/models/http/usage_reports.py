"""Each format's usage report, as tokens and a bill. Where its numbers differ, the higher counts."""

import math
from contextlib import suppress
from typing import Any

from mcp_swarms.models.base import Tokens
from mcp_swarms.models.profiles import Profile

Json = dict[str, Any]
_TICKS_PER_USD = 10**10


def chat_tokens(usage: Json) -> Tokens | None:
    details = usage.get("prompt_tokens_details")
    written = _count(usage, "completion_tokens")
    reasoning = _count(usage.get("completion_tokens_details"), "reasoning_tokens")
    return _tokens(
        read=_count(usage, "prompt_tokens"),
        # Reasoning should be a part of the output. If it is larger, it was left out.
        written=written + reasoning if reasoning > written else written,
        total=_count(usage, "total_tokens"),
        cached=_count(details, "cached_tokens"),
        cache_written=_count(details, "cache_write_tokens")
        or _count(usage, "cache_creation_input_tokens"),
    )


def responses_tokens(usage: Json) -> Tokens | None:
    return chat_tokens(as_chat_usage(usage))


def as_chat_usage(usage: Json) -> Json:
    """The report of OpenAI's Responses API, under the names that its chat API uses."""
    return {
        name.replace("input_", "prompt_").replace("output_", "completion_"): value
        for name, value in usage.items()
    }


def anthropic_tokens(usage: Json) -> Tokens | None:
    cached = _count(usage, "cache_read_input_tokens")
    cache_written = _count(usage, "cache_creation_input_tokens")
    read = _count(usage, "input_tokens") + cached + cache_written
    return _tokens(read, _count(usage, "output_tokens"), 0, cached, cache_written)


def gemini_tokens(usage: Json) -> Tokens | None:
    read, written = _count(usage, "promptTokenCount"), _count(usage, "candidatesTokenCount")
    thoughts = _count(usage, "thoughtsTokenCount")
    # The pages of a search are in the total, and are free.
    total = _count(usage, "totalTokenCount") - _count(usage, "toolUsePromptTokenCount")
    if thoughts > written or total != read + written:  # Else they are a part of what was written.
        written += thoughts
    return _tokens(read, written, total, _count(usage, "cachedContentTokenCount"))


def _tokens(
    read: int, written: int, total: int, cached: int, cache_written: int = 0
) -> Tokens | None:
    if not read:  # Some servers, and LiteLLM, fill in zeros for what they do not know.
        return None
    if cached + cache_written > read:
        cached, cache_written = 0, min(cache_written, read)
    return Tokens(read, max(written, total - read), cached, cache_written)


def _count(usage: object, name: str) -> int:
    return whole_number(usage.get(name)) if isinstance(usage, dict) else 0


def whole_number(value: Any) -> int:
    """A count such as 16, 16.0 or "16.0". Anything else is 0."""
    with suppress(TypeError, ValueError, OverflowError):
        return max(math.ceil(float(value)), 0)
    return 0


def billed_usd(usage: Json, profile: Profile) -> float | None:
    if profile.cost_field == "none":
        return None
    if profile.cost_field == "cost_in_usd_ticks" and _is_amount(usage.get("cost_in_usd_ticks")):
        return float(usage["cost_in_usd_ticks"] / _TICKS_PER_USD)
    amounts = [usage.get("cost")]  # LiteLLM also turns ticks into this.
    if usage.get("is_byok"):  # With the user's own key at the vendor, `cost` is only the fee.
        amounts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    known = [float(amount or 0) for amount in amounts if _is_amount(amount)]
    return sum(known) if len(known) == len(amounts) else None


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf
