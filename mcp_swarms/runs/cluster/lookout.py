"""One query for all the calls that are waiting on a replica, however many they are."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from mcp_swarms.errors import StoreError
from mcp_swarms.runs.players import POLL_SECONDS

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)


class Lookout:
    def __init__(self) -> None:
        self._waiting: dict[asyncio.Event, tuple[str, float]] = {}
        self._watcher: asyncio.Task[None] | None = None

    async def change(self, store: Store, conversation_id: str, version: float) -> None:
        changed = asyncio.Event()
        self._waiting[changed] = conversation_id, version
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(store))
        try:
            await changed.wait()
        finally:
            del self._waiting[changed]

    def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
        for changed in self._waiting:
            changed.set()

    async def _watch(self, store: Store) -> None:
        while asked := dict(self._waiting):
            try:
                versions = await store.versions([waited for waited, _ in asked.values()])
            except StoreError as error:  # Each waiter is woken, and meets the error itself.
                logger.warning("%s", error)
                versions = {}
            for changed, (conversation_id, version) in asked.items():
                if versions.get(conversation_id) != version:
                    changed.set()
            await asyncio.sleep(POLL_SECONDS)
