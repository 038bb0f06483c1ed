"""Executing runs in this process, which is a single server or a cluster's worker."""

from __future__ import annotations

import asyncio
import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING

from mcp_swarms.core.events import StatusChanged
from mcp_swarms.errors import StoreError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.active_run import ActiveRun, HaltReason, LoadedRun, RunObserver
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.store.records import still_active

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.2
_CLOSING_SECONDS = 2


class RunPool:
    """The runs that this process is executing."""

    def __init__(self, models: Models, observe: RunObserver = lambda run, event: None) -> None:
        self._models, self._observe = models, observe
        self._active: dict[str, ActiveRun] = {}
        self._finishing: set[asyncio.Task[bool]] = set()
        self._watcher: asyncio.Task[None] | None = None

    def active(self, conversation_id: str) -> ActiveRun | None:
        return self._active.get(conversation_id)

    def start(
        self, store: Store, loaded: LoadedRun, held: ExitStack
    ) -> tuple[ActiveRun, asyncio.Task[bool]]:
        """Start executing. The task is `ActiveRun.finish`, after which `held` is closed."""
        run = loaded.run
        if earlier := self._active.get(run.conversation_id):
            earlier.halt("superseded")
        active = ActiveRun(store, loaded, self._models, self._observe)
        self._active[run.conversation_id] = active
        finishing = asyncio.create_task(self._finish(active, held))
        self._finishing.add(finishing)
        finishing.add_done_callback(self._finishing.discard)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(store))
        return active, finishing

    async def halt_all(self, why: HaltReason, seconds: float) -> None:
        """Halt every run, and give up on any that is not stored within `seconds`."""
        for active in self._active.values():
            active.halt(why)
        if self._finishing:
            await asyncio.wait(self._finishing, timeout=seconds)
        for task in filter(None, [*self._finishing, self._watcher]):
            task.cancel()

    async def _finish(self, active: ActiveRun, held: ExitStack) -> bool:
        try:
            with held:
                return await active.finish()
        finally:
            if self._active.get(active.stored.conversation_id) is active:
                del self._active[active.stored.conversation_id]
            active.emit(StatusChanged())

    async def _watch(self, store: Store) -> None:
        """Halt runs that another process has cancelled or taken over."""
        while asked := dict(self._active):
            try:
                leases = await store.leases(list(asked))
            except StoreError as error:  # The runs themselves report it when they next write.
                logger.warning("%s", error)
            else:
                for conversation_id, active in asked.items():
                    found, run = leases.get(conversation_id), active.stored
                    if found is None or (found.ticket, found.attempt) != (run.ticket, run.attempt):
                        active.halt("superseded")
                    elif found.cancel_requested:
                        active.halt("cancelled")
            await asyncio.sleep(POLL_SECONDS)


class LocalExecutor:
    """Executes each run in the process that starts it, under its conversation's file lock."""

    def __init__(self, pool: RunPool) -> None:
        self._pool = pool

    def active(self, conversation_id: str) -> ActiveRun | None:
        return self._pool.active(conversation_id)

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        if lock := await store.locks.acquire(conversation_id):
            held.callback(lock.release)
        elif (active := self.active(conversation_id)) and active.unsaved:
            raise StoreError(active.unsaved)
        else:
            raise still_active(conversation_id)

    async def launch(self, store: Store, loaded: LoadedRun, held: ExitStack) -> None:
        self._pool.start(store, loaded, held.pop_all())

    def launched(self, handle: RunHandle) -> bool:
        active = self.active(handle.conversation_id)
        return active is not None and active.stored.number == handle.number

    async def cancel(self, store: Store, handle: RunHandle) -> None:
        if self.launched(handle) and (active := self.active(handle.conversation_id)):
            active.halt("cancelled")
        else:
            await store.request_cancel(handle.conversation_id, handle.number)

    async def changed(self, store: Store, conversation_id: str, version: float) -> None:
        await asyncio.sleep(POLL_SECONDS)  # The other process may die, which writes nothing.

    async def ready(self, store: Store) -> None:
        """Only the store is needed, and the caller checks that."""

    async def close(self) -> None:
        """Leave this process's runs `interrupted`, ready for any process to resume."""
        await self._pool.halt_all("interrupted", _CLOSING_SECONDS)
