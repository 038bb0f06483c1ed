"""Fitting turns into a model's window. The stored transcript is never cut."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from mcp_swarms.models.base import Turn

_GAP = Turn("user", ("[Earlier messages are left out here for lack of room.]",), "pinned")
_CUT = "\n[The rest is left out for lack of room.]"
_SHORTEST = 100
_WHOLE = ("pinned", "closing")


class Prompt(str):
    """An instruction that quotes long texts, which are shortened if there is no other way."""

    start, end = "", ""
    quoted: Sequence[str] = ()

    @classmethod
    def of(cls, start: str, quoted: Sequence[str], end: str) -> "Prompt":
        prompt = cls("\n\n".join(filter(None, [start, *quoted, end])))
        prompt.start, prompt.quoted, prompt.end = start, quoted, end
        return prompt


def fit(turns: Sequence[Turn], room: int) -> list[Turn]:
    """Leave out the oldest history, then shorten what is needed. Pinned turns stay whole."""
    excess = sum(turn.size for turn in turns) - room
    if excess <= 0:
        return list(turns)
    # A large step keeps the start of the request, and so the provider's cache, for many turns.
    step = max(room // 4, 1)
    kept = _leave_out(turns, math.ceil((excess + _GAP.size) / step) * step)
    kept = _shorten(kept, room)
    excess = sum(turn.size for turn in kept) - room
    return [_shorten_prompt(turn, excess) for turn in kept] if excess > 0 else kept


def alternate(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """Join neighbours of one role, since some providers insist that roles take turns."""
    joined: list[Turn] = []
    for role, group in groupby(turns, key=lambda turn: turn.role):
        members = list(group)
        if role == "tool" or (len(members) == 1 and members[0].non_blank_parts == members[0].parts):
            joined += members
        else:
            parts = tuple(part for turn in members for part in turn.non_blank_parts)
            images = tuple(image for turn in members for image in turn.images)
            joined.append(replace(members[-1], parts=parts, images=images))
    return tuple(joined)


def _leave_out(turns: Sequence[Turn], tokens: int) -> list[Turn]:
    # A tool's result cannot go without the call that it answers, nor the call without it.
    groups: list[list[Turn]] = []
    for turn in turns:
        if turn.role == "tool":
            groups[-1].append(turn)
        else:
            groups.append([turn])
    history = [at for at, group in enumerate(groups) if group[0].rank == "history"]
    for at in history[:-1]:
        if tokens <= 0:
            break
        tokens -= sum(turn.size for turn in groups[at])
        groups[at] = [_GAP] if at == history[0] else []
    return [turn for group in groups for turn in group]


def _shorten_prompt(turn: Turn, excess: int) -> Turn:
    match turn.parts:
        case (Prompt() as prompt,) if turn.rank == "closing":
            quoted = [Turn("user", (text,)) for text in prompt.quoted]
            quoted = _shorten(quoted, sum(own.size for own in quoted) - excess - 4 * len(quoted))
            return replace(turn, parts=(prompt.start, *(own.text for own in quoted), prompt.end))
    return turn


def _shorten(turns: list[Turn], room: int) -> list[Turn]:
    """Share the room evenly, so that each of several long answers keeps its start."""
    room -= sum(turn.size for turn in turns if turn.rank in _WHOLE)
    flexible = sorted((turn.size, at) for at, turn in enumerate(turns) if turn.rank not in _WHOLE)
    for done, (size, at) in enumerate(flexible):
        share = max(room // (len(flexible) - done), _SHORTEST)
        if size > share and (text := turns[at].text):
            start = text[: len(text) * (share - 25) // size]
            turns[at] = replace(turns[at], parts=(start + _CUT,))
        room -= turns[at].size
    return turns
