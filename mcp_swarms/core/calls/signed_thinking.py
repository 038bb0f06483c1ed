"""Claude's thinking, which it takes back only after the same tools and the same earlier turns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Capabilities, Reply, Request, Turn


def with_search_limit(reply: Reply, sent: Request) -> Reply:
    """Note the search tool that the reply's thinking is bound to, if it has any."""
    if _without_thinking(reply.echo) == reply.echo:
        return reply
    return replace(reply, search_limit=sent.search_limit)


def with_same_search_tool(request: Request, turns: Sequence[Turn], traits: Capabilities) -> Request:
    """`request`, with the search tool defined as it was earlier in this turn."""
    limits = [t.reply.search_limit for t in turns if t.reply and t.reply.search_limit is not None]
    # A search that has no limit to set cannot be forbidden either.
    if not limits or not traits.search or traits.search.allowance:
        return request
    return replace(request, searches=min(request.searches, limits[-1]), kept_limit=limits[-1])


def without_thinking(turn: Turn) -> Turn:
    if not turn.reply:
        return turn
    return replace(turn, reply=replace(turn.reply, echo=_without_thinking(turn.reply.echo)))


def _without_thinking(echo: dict[str, Any]) -> dict[str, Any]:
    """Each back end keeps the blocks in a list of its own, and LiteLLM in two."""
    kept = dict(echo)
    for name, value in echo.items():
        if isinstance(value, dict):
            kept[name] = _without_thinking(value)
        elif isinstance(value, list):
            kept[name] = [block for block in value if not _is_thinking(block)]
    return kept


def _is_thinking(block: Any) -> bool:
    match block:
        case {"type": "thinking" | "redacted_thinking"}:
            return True
        case {"format": str(form)}:  # OpenRouter's.
            return form.startswith("anthropic")
    return False
