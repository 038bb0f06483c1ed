"""One tool call's wait for a run: its deadline, its progress, and what its cancellation means."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from mcp_swarms.core.conversation import as_text
from mcp_swarms.core.events import Notice
from mcp_swarms.errors import StoreError, StoreUnavailableError
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.text import shorten

#: A user's Stop and a client's time-out look the same, but no client times out this soon.
STOP_WINDOW_SECONDS = 20

Progress = Callable[[float, float | None, str | None], Awaitable[None]]


class Waiter:
    def __init__(self, runs: Runs, progress: Progress, as_task: bool = False) -> None:
        self._runs, self._progress = runs, progress
        #: Whether the caller takes a task in place of waiting for a run of its own.
        self.as_task = as_task
        self._loop = asyncio.get_running_loop()
        self._arrived = self._loop.time()

    async def watch(self, handle: RunHandle, seconds: float | None) -> Result:
        wait = self._runs.settings.wait_seconds if seconds is None else seconds
        count = 0
        async for event in self._runs.follow(handle, self._arrived + wait):
            count += 1
            text = event.text if isinstance(event, Notice) else as_text([event.message])
            await self._progress(count, None, shorten(text, 200))
        return result_of(await self._runs.snapshot(handle))

    async def launch_and_watch(
        self, launch: Coroutine[Any, Any, RunHandle], seconds: float | None
    ) -> tuple[RunHandle, Result]:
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
                f"{error} The run is stored, and continues when the database is back. Do not start "
                f'it again: call get_conversation(conversation_id="{handle.conversation_id}").'
            ) from error
        except asyncio.CancelledError:
            stopped = self._loop.time() - self._arrived < STOP_WINDOW_SECONDS
            raise
        finally:
            launching.add_done_callback(lambda _: self._leave(launching, stopped))

    async def _enter(self, launch: Coroutine[Any, Any, RunHandle]) -> RunHandle:
        handle = await launch
        self._runs.caller_joined(handle)
        return handle

    def _leave(self, launching: asyncio.Task[RunHandle], stopped: bool) -> None:
        if not launching.cancelled() and not launching.exception():
            self._runs.caller_left(launching.result(), cancel=stopped)
