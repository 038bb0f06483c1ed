"""The runs that this process is playing, be it a server on its own or a cluster's worker."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from mcp_swarms.errors import StoreError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.playing import Halt, Playing, Script

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.2
#: Takes the owner and the id of a conversation that has changed.
Listener = Callable[[str, str], None]


class Players:
    def __init__(self, models: Models, on_change: Listener = lambda owner, changed: None) -> None:
        self._models, self._on_change = models, on_change
        self._playing: dict[str, Playing] = {}
        self._keepers: set[asyncio.Task[bool]] = set()
        self._watcher: asyncio.Task[None] | None = None

    def playing(self, conversation_id: str) -> Playing | None:
        return self._playing.get(conversation_id)

    def play(
        self, store: Store, script: Script, held: ExitStack
    ) -> tuple[Playing, asyncio.Task[bool]]:
        """Start playing. The task is `Playing.finish`, after which `held` is closed."""
        run = script.run
        if earlier := self._playing.get(run.conversation_id):
            earlier.halt("superseded")
        on_change = partial(self._on_change, run.owner, run.conversation_id)
        playing = Playing(store, script, self._models, on_change)
        self._playing[run.conversation_id] = playing
        keeper = asyncio.create_task(self._keep(playing, held))
        self._keepers.add(keeper)
        keeper.add_done_callback(self._keepers.discard)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(store))
        return playing, keeper

    async def halt_all(self, why: Halt, seconds: float) -> None:
        """Give up on any run that is not stored within `seconds`."""
        for playing in self._playing.values():
            playing.halt(why)
        if self._keepers:
            await asyncio.wait(self._keepers, timeout=seconds)
        for task in filter(None, [*self._keepers, self._watcher]):
            task.cancel()

    async def _keep(self, playing: Playing, held: ExitStack) -> bool:
        try:
            with held:
                return await playing.finish()
        finally:
            if self._playing.get(playing.stored.conversation_id) is playing:
                del self._playing[playing.stored.conversation_id]
            playing.announce()

    async def _watch(self, store: Store) -> None:
        """Hang up on runs that another process has cancelled or taken over."""
        while asked := dict(self._playing):
            try:
                standings = await store.standings(list(asked))
            except StoreError as error:  # The runs themselves report it when they next write.
                logger.warning("%s", error)
            else:
                for conversation_id, playing in asked.items():
                    found, run = standings.get(conversation_id), playing.stored
                    if found is None or (found.ticket, found.attempt) != (run.ticket, run.attempt):
                        playing.halt("superseded")
                    elif found.cancel_requested:
                        playing.halt("cancelled")
            await asyncio.sleep(POLL_SECONDS)
