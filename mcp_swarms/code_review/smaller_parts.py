"""How much code goes into one call, and how much once a model's window has proved smaller."""

from collections.abc import Sequence

from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tools import Tool
from mcp_swarms.errors import TooLongError

# Larger parts are read less closely, and some vendors charge more for them.
_LARGEST_PART, _SMALLEST_PART = 100_000, 250
_UNKNOWN_WINDOW = 128_000
_INSTRUCTIONS_AND_TOOLS = 2_000


def room_in(window: int | None) -> int:
    """The tokens of code in one call. The rest is for the background, tools and the reply."""
    window = window or _UNKNOWN_WINDOW
    left = max(window * 3 // 4 - _INSTRUCTIONS_AND_TOOLS, _SMALLEST_PART)
    return min(_LARGEST_PART, window // 2, left)


async def answer_or_less_room(
    run: Run, question: Question, room: int, tools: Sequence[Tool] = ()
) -> Answer | int:
    """The answer or, if the question is too long, a smaller `room` to split its code by.

    That number is stored, so a resume splits in the same way, whatever window it knows of.
    """
    key, size = run.key_of(question, may_call_tools=True), question.turns[0].size

    async def room_if_known_too_long() -> int | None:
        fitting = room_in(await run.window_of(question.agent))
        return fitting if fitting < room and size > fitting * 3 // 2 else None

    async def less_room() -> int:
        return await room_if_known_too_long() or min(room, size) // 2

    is_split = run.is_recorded(f"{key}/room")
    if not is_split and (run.is_recorded(key) or not await room_if_known_too_long()):
        try:
            return await ask_with_tools(run, question, key=key, own_tools=tools)
        except TooLongError as error:
            if await less_room() < _SMALLEST_PART:
                raise
            run.forget(error)
    stored: int = await run.remember(f"{key}/room", less_room)
    return stored
