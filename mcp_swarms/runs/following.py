"""Waiting for a run, whichever process plays it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

from mcp_swarms.core.conversation import Message
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.service import Handle, Runs

_CANCEL_SECONDS = 5


async def follow(
    runs: Runs, handle: Handle, deadline: float | None
) -> AsyncIterator[Message | str]:
    """The run's messages and notices, until it ends or time is up.

    `deadline` is in the event loop's time.
    """
    loop, position, notice = asyncio.get_running_loop(), 0, ""
    change: Callable[[], Awaitable[object]]
    while True:
        if playing := runs.playing(handle):
            change, is_over = playing.changed.wait, bool(playing.unsaved)
            messages = playing.run.conversation.messages[max(position, playing.run.opening.index) :]
            if playing.notice != notice:
                yield (notice := playing.notice)
        else:
            store, conversation_id = await runs.store(), handle.conversation_id
            news = await store.news(current_owner.get(), conversation_id, handle.number, position)
            messages, is_over = news.messages, news.is_over
            change = partial(runs.stage.change, store, conversation_id, news.version)
        for message in messages:
            position = message.index + 1
            yield message
        if is_over or runs.is_closed or (deadline is not None and loop.time() >= deadline):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                await change()


async def cancel(runs: Runs, conversation_id: str) -> Handle:
    """Cancel the latest run, if it is active, and wait until it has hung up."""
    handle = await runs.latest(conversation_id)
    await runs.request_cancel(handle)
    async for _ in follow(runs, handle, asyncio.get_running_loop().time() + _CANCEL_SECONDS):
        pass
    return handle
