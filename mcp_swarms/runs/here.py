"""Playing runs in the process that starts them, each under its conversation's file lock."""

from __future__ import annotations

import asyncio
from contextlib import ExitStack
from typing import TYPE_CHECKING

from mcp_swarms.errors import StoreError
from mcp_swarms.runs.players import POLL_SECONDS, Players
from mcp_swarms.runs.playing import Playing, Script
from mcp_swarms.runs.stage import Handle
from mcp_swarms.store.records import still_active

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

_CLOSING_SECONDS = 2


class Here:
    def __init__(self, players: Players) -> None:
        self._players = players

    def playing(self, conversation_id: str) -> Playing | None:
        return self._players.playing(conversation_id)

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        if lock := await store.locks.acquire(conversation_id):
            held.callback(lock.release)
        elif (playing := self.playing(conversation_id)) and playing.unsaved:
            raise StoreError(playing.unsaved)
        else:
            raise still_active(conversation_id)

    async def launch(self, store: Store, script: Script, held: ExitStack) -> None:
        self._players.play(store, script, held.pop_all())

    def launched(self, handle: Handle) -> bool:
        playing = self.playing(handle.conversation_id)
        return playing is not None and playing.stored.number == handle.number

    async def cancel(self, store: Store, handle: Handle) -> None:
        if self.launched(handle) and (playing := self.playing(handle.conversation_id)):
            playing.halt("cancelled")
        else:
            await store.request_cancel(handle.conversation_id, handle.number)

    async def change(self, store: Store, conversation_id: str, version: float) -> None:
        await asyncio.sleep(POLL_SECONDS)  # The other process may die, which writes nothing.

    async def ready(self, store: Store) -> None:
        """The store is all that it takes."""

    async def close(self) -> None:
        """Leave this process's runs `interrupted`, ready for any process to resume."""
        await self._players.halt_all("interrupted", _CLOSING_SECONDS)
