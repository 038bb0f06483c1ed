"""One tool call's wait for a run: its deadline, its progress, and what its cancellation means."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from itertools import count
from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.apps import client_supports_apps

from mcp_swarms.core.activity import PROGRESS_CHARACTERS, summary
from mcp_swarms.core.conversation import as_text
from mcp_swarms.core.events import Notice
from mcp_swarms.errors import StoreError, StoreUnavailableError, SwarmError
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.text import shorten

#: A user's Stop and a client's time-out look the same, but no client times out this soon.
STOP_WINDOW_SECONDS = 20
_ACTIVITY_SECONDS = 0.5


class Waiter:
    def __init__(self, runs: Runs, context: ServerRequestContext[Any], as_task: bool) -> None:
        self._runs, self._session, self._count = runs, context.session, count(1)
        self.context = context
        self._in_order = asyncio.Lock()
        # Over HTTP there can be hundreds of callers, and each would read the store.
        self._wants_progress = not context.request or "progress_token" in (context.meta or {})
        self.shows_viewer = client_supports_apps(context)
        #: Whether the caller takes a task in place of waiting for a run of its own.
        self.as_task = as_task
        self._loop = asyncio.get_running_loop()
        self._arrived = self._loop.time()

    async def watch(self, handle: RunHandle, seconds: float | None) -> Result:
        wait = self._runs.settings.wait_seconds if seconds is None else seconds
        reporting = asyncio.create_task(self._report_activity(handle))
        try:
            async for event in self._runs.follow(handle, self._arrived + wait):
                text = event.text if isinstance(event, Notice) else as_text([event.message])
                await self._report(text)
        finally:
            reporting.cancel()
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

    async def _report(self, text: str) -> None:
        async with self._in_order:  # Progress must increase.
            line = shorten(text, PROGRESS_CHARACTERS)
            await self._session.report_progress(next(self._count), None, line)

    async def _report_activity(self, handle: RunHandle) -> None:
        last = ""
        with suppress(SwarmError):  # `follow` reports it.
            while self._wants_progress:
                await asyncio.sleep(_ACTIVITY_SECONDS)
                if (now := summary((await self._runs.progress(handle)).activity)) != last:
                    last = now
                    await self._report(now)

    async def _enter(self, launch: Coroutine[Any, Any, RunHandle]) -> RunHandle:
        handle = await launch
        self._runs.caller_joined(handle)
        return handle

    def _leave(self, launching: asyncio.Task[RunHandle], stopped: bool) -> None:
        if not launching.cancelled() and not launching.exception():
            self._runs.caller_left(launching.result(), cancel=stopped)
