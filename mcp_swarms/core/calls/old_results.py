"""Keeping a long turn with tools small, by leaving out the results of its oldest calls."""

from collections.abc import Sequence
from dataclasses import replace

from mcp_swarms.core.calls.signed_thinking import without_thinking
from mcp_swarms.models.base import Turn

_LEFT_OUT = "[This old result is left out. Repeat the call if you need it.]"


def without_old_results(turns: Sequence[Turn], most_tokens: int) -> list[Turn]:
    """Past `most_tokens`, it goes down to half of that, since each change empties the cache."""
    size = sum(turn.size for turn in turns)
    if size <= most_tokens:
        return list(turns)
    last_reply = max(at for at, turn in enumerate(turns) if turn.role == "assistant")
    kept, freed = list(turns), 0
    for at, turn in enumerate(turns[:last_reply]):
        if turn.role == "tool" and size - freed > most_tokens // 2:
            kept[at] = min(turn, replace(turn, parts=(_LEFT_OUT,)), key=lambda each: each.size)
            freed += turn.size - kept[at].size
    if freed < most_tokens // 4:
        return list(turns)
    return list(map(without_thinking, kept))  # It was signed with the results that are now gone.
