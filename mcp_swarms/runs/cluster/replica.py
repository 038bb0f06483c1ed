"""A server's side of a cluster: it stores runs, and leaves the playing to workers."""

from __future__ import annotations

import asyncio
import logging
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from mcp_swarms.errors import StoreError
from mcp_swarms.runs.cluster.lookout import Lookout
from mcp_swarms.runs.playing import Script
from mcp_swarms.runs.stage import Handle
from mcp_swarms.threads import in_thread

if TYPE_CHECKING:
    from mcp_swarms.runs.cluster.temporal import Temporal
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
_DISPATCH_SECONDS = 3
# A worker that has not hung up by then is dead or frozen, and the run is ended without it.
_CANCEL_SECONDS = 3
# Longer than a call's cancellation can cancel its run.
_REMEMBERED_SECONDS = 60


class Cluster:
    def __init__(self, temporal_address: str) -> None:
        self._address = temporal_address
        self._temporal: Temporal | None = None
        self._lookout = Lookout()
        self._launched: list[Handle] = []
        self._overdue: set[asyncio.Task[None]] = set()

    def playing(self, conversation_id: str) -> None:
        return None

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        """Nothing is held: the transaction that would write refuses a busy conversation."""

    async def launch(self, store: Store, script: Script, held: ExitStack) -> None:
        handle = Handle(script.run.conversation_id, script.run.number)
        self._launched.append(handle)
        asyncio.get_running_loop().call_later(_REMEMBERED_SECONDS, self._launched.pop, 0)
        try:
            async with asyncio.timeout(_DISPATCH_SECONDS):
                await (await self._connected(store)).dispatch(script.run.ticket)
        except (StoreError, TimeoutError) as error:
            cause = str(error) or "Temporal is slow to answer."
            logger.warning("%s The run is stored, and a worker will dispatch it.", cause)

    def launched(self, handle: Handle) -> bool:
        return handle in self._launched

    async def cancel(self, store: Store, handle: Handle) -> None:
        await store.request_cancel(handle.conversation_id, handle.number)
        task = asyncio.create_task(self._force_cancel(store, handle))
        self._overdue.add(task)
        task.add_done_callback(self._overdue.discard)

    async def change(self, store: Store, conversation_id: str, version: float) -> None:
        await self._lookout.change(store, conversation_id, version)

    async def ready(self, store: Store) -> None:
        await (await self._connected(store)).check()

    async def close(self) -> None:
        """The runs go on."""
        self._launched = []
        self._lookout.close()
        for task in self._overdue:
            task.cancel()

    async def _force_cancel(self, store: Store, handle: Handle) -> None:
        await asyncio.sleep(_CANCEL_SECONDS)
        try:
            await store.force_cancel(handle.conversation_id, handle.number)
        except StoreError as error:  # The request stands, for whichever worker has the run next.
            logger.warning("%s", error)

    async def _connected(self, store: Store) -> Temporal:
        if self._temporal is None:
            await in_thread(import_module, "mcp_swarms.runs.cluster.temporal")  # It is slow.
            from mcp_swarms.runs.cluster.temporal import Temporal

            self._temporal = await Temporal.connect(self._address, await store.identity())
        return self._temporal
