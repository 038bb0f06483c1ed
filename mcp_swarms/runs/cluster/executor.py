"""A replica's executor: it dispatches runs to workers, and polls the store for their changes."""

from __future__ import annotations

import asyncio
import logging
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from mcp_swarms.errors import StoreError
from mcp_swarms.runs.active_run import LoadedRun
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.local import POLL_SECONDS
from mcp_swarms.threads import in_thread

if TYPE_CHECKING:
    from mcp_swarms.runs.cluster.temporal import Temporal
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
_DISPATCH_SECONDS = 3
# A worker that has not stopped by then is dead or frozen, and the run is ended without it.
_CANCEL_SECONDS = 3
# Longer than the period in which cancelling a call also cancels its run.
_REMEMBERED_SECONDS = 60


class ClusterExecutor:
    """Dispatches each run through Temporal, for a worker to execute."""

    def __init__(self, temporal_address: str) -> None:
        self._address = temporal_address
        self._temporal: Temporal | None = None
        self._waiting: dict[asyncio.Event, tuple[str, float]] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._launched: list[RunHandle] = []
        self._overdue: set[asyncio.Task[None]] = set()

    def active(self, conversation_id: str) -> None:
        return None

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        """Nothing is held: the transaction that would write refuses a busy conversation."""

    async def launch(self, store: Store, loaded: LoadedRun, held: ExitStack) -> None:
        handle = RunHandle(loaded.run.conversation_id, loaded.run.number)
        self._launched.append(handle)
        asyncio.get_running_loop().call_later(_REMEMBERED_SECONDS, self._launched.pop, 0)
        try:
            async with asyncio.timeout(_DISPATCH_SECONDS):
                await (await self._connected(store)).dispatch(loaded.run.ticket)
        except (StoreError, TimeoutError) as error:
            cause = str(error) or "Temporal is slow to answer."
            logger.warning("%s The run is stored, and a worker will dispatch it.", cause)

    def launched(self, handle: RunHandle) -> bool:
        return handle in self._launched

    async def cancel(self, store: Store, handle: RunHandle) -> None:
        await store.request_cancel(handle.conversation_id, handle.number)
        task = asyncio.create_task(self._force_cancel(store, handle))
        self._overdue.add(task)
        task.add_done_callback(self._overdue.discard)

    async def changed(self, store: Store, conversation_id: str, version: float) -> None:
        event = asyncio.Event()
        self._waiting[event] = conversation_id, version
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(store))
        try:
            await event.wait()
        finally:
            del self._waiting[event]

    async def ready(self, store: Store) -> None:
        await (await self._connected(store)).check()

    async def close(self) -> None:
        """Stop polling. The runs continue on their workers."""
        self._launched = []
        for task in filter(None, [self._watcher, *self._overdue]):
            task.cancel()
        for changed in self._waiting:
            changed.set()

    async def _watch(self, store: Store) -> None:
        """Poll with one query for all the calls that are waiting on this replica."""
        while asked := dict(self._waiting):
            try:
                versions = await store.versions([waited for waited, _ in asked.values()])
            except StoreError as error:  # Each waiter is woken, and gets the error itself.
                logger.warning("%s", error)
                versions = {}
            for changed, (conversation_id, version) in asked.items():
                if versions.get(conversation_id) != version:
                    changed.set()
            await asyncio.sleep(POLL_SECONDS)

    async def _force_cancel(self, store: Store, handle: RunHandle) -> None:
        await asyncio.sleep(_CANCEL_SECONDS)
        try:
            await store.force_cancel(handle.conversation_id, handle.number)
        except StoreError as error:  # The request stays stored, for the run's next worker.
            logger.warning("%s", error)

    async def _connected(self, store: Store) -> Temporal:
        if self._temporal is None:
            await in_thread(import_module, "mcp_swarms.runs.cluster.temporal")  # It is slow.
            from mcp_swarms.runs.cluster.temporal import Temporal

            self._temporal = await Temporal.connect(self._address, await store.identity())
        return self._temporal
