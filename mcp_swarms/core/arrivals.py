"""Releasing answers in the order in which they first arrived.

An algorithm may build a prompt from replies as they come in. If a replay gave them in another
order, that prompt would change and be paid for again.
"""

import asyncio
from collections.abc import Iterable

_PATIENCE_SECONDS = 2.0


class Arrivals:
    def __init__(self, recorded: Iterable[str]) -> None:
        self._queue: dict[str, asyncio.Future[None] | None] = dict.fromkeys(recorded)
        self._timer: asyncio.TimerHandle | None = None

    async def turn(self, key: str) -> None:
        """Wait until all that arrived before `key` has been released. A new key goes last."""
        loop = asyncio.get_running_loop()
        released = self._queue[key] = loop.create_future()
        loop.call_soon(self._release)
        await released

    def _release(self, give_up: bool = False) -> None:
        moved = give_up
        for key, waiter in list(self._queue.items()):
            if waiter is None and not give_up:
                break
            del self._queue[key]
            moved = True
            if waiter:
                give_up = False
                if not waiter.done():
                    waiter.set_result(None)
        if moved and self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._timer and any(self._queue.values()):
            # The algorithm may have taken another path, and never ask for what is next.
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_PATIENCE_SECONDS, self._release, True)
