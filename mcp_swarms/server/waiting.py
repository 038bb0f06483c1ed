"""One tool call's wait for a run: its deadline, its progress, and what its cancellation means."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from mcp_swarms.core.conversation import Message
from mcp_swarms.errors import StoreError, StoreUnavailableError
from mcp_swarms.runs.following import follow
from mcp_swarms.runs.result import Result, result_of
from mcp_swarms.runs.service import Handle, Runs
from mcp_swarms.text import shorten

logger = logging.getLogger(__name__)
#: A user's Stop and a client's time-out look the same, but no client times out this soon.
STOP_WINDOW_SECONDS = 20
# A closing connection cancels its calls too. By then the runs are no longer this process's.
_SHUTDOWN_SECONDS = 0.1
_withdrawals: set[asyncio.Task[None]] = set()

Progress = Callable[[float, float | None, str | None], Awaitable[None]]


class Waiter:
    def __init__(self, runs: Runs, progress: Progress, as_task: bool = False) -> None:
        self._runs, self._progress = runs, progress
        #: Whether the caller takes a task in place of waiting for a run of its own.
        self.as_task = as_task
        self._loop = asyncio.get_running_loop()
        self._arrived = self._loop.time()

    async def watch(self, handle: Handle, seconds: float | None) -> Result:
        wait = self._runs.settings.wait_seconds if seconds is None else seconds
        count = 0
        async for news in follow(self._runs, handle, self._arrived + wait):
            count += 1
            text = f"{news.role}: {news.content}" if isinstance(news, Message) else news
            await self._progress(count, None, shorten(text, 200))
        return result_of(await self._runs.snapshot(handle))

    async def own(
        self, launch: Coroutine[Any, Any, Handle], seconds: float | None
    ) -> tuple[Handle, Result]:
        """Start or resume a run and watch it. Cancelling this call early cancels the run too."""
        launching = asyncio.create_task(self._enter(launch))
        stopped = False
        try:
            handle = await asyncio.shield(launching)
            return handle, await self.watch(handle, seconds)
        except StoreUnavailableError as error:
            if launching.exception():
                raise
            raise StoreError(
                f"{error} The run is stored, and goes on when the database is back. Do not start "
                f'it again: call get_conversation(conversation_id="{handle.conversation_id}").'
            ) from error
        except asyncio.CancelledError:
            stopped = self._loop.time() - self._arrived < STOP_WINDOW_SECONDS
            raise
        finally:
            launching.add_done_callback(lambda _: self._leave(launching, stopped))

    async def _enter(self, launch: Coroutine[Any, Any, Handle]) -> Handle:
        handle = await launch
        self._runs.callers[handle] += 1
        return handle

    def _leave(self, launching: asyncio.Task[Handle], stopped: bool) -> None:
        if launching.cancelled() or launching.exception():
            return
        handle, callers = launching.result(), self._runs.callers
        callers[handle] -= 1
        if not callers[handle]:
            del callers[handle]
        if stopped:
            task = asyncio.create_task(_cancel_unless_wanted(self._runs, handle))
            _withdrawals.add(task)
            task.add_done_callback(_withdrawals.discard)


async def _cancel_unless_wanted(runs: Runs, handle: Handle) -> None:
    await asyncio.sleep(_SHUTDOWN_SECONDS)
    # A retry with the same request_id may be waiting for it.
    if runs.stage.launched(handle) and not runs.callers[handle]:
        try:
            await runs.request_cancel(handle)
        except StoreError as error:
            logger.error("The run in %s could not be cancelled. %s", handle.conversation_id, error)
