"""Speaking into an active run: who may, and how the run learns of it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.store.records import StoredRun

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

#: A run reads the store at most this often, and a caller waits this long after its write. So any
#: turn that starts after the call has returned sees the message.
READ_INTERVAL_SECONDS = 0.05
_AFTERWARDS = "To say it as a follow-up, send it without `interject` once the run has ended."


def why_not(run: StoredRun) -> str | None:
    """Why the run cannot take an interjection now, if it cannot."""
    if run.outcome.status != "running":
        return f"No run is active: the last one is {run.outcome.status}."
    if not PATTERNS[run.plan.pattern].takes_interjections:
        able = ", ".join(name for name, entry in PATTERNS.items() if entry.takes_interjections)
        return f"A run of {run.plan.pattern} cannot be spoken into. These can: {able}."
    return "It is too late: the run's last step has begun." if run.interjections_closed else None


def check_open(run: StoredRun) -> None:
    if reason := why_not(run):
        raise InvalidInputError(f"Your message was not posted. {reason} {_AFTERWARDS}")


class StoredInterjections:
    """The `Interjections` of a stored run."""

    def __init__(self, store: Store, run: StoredRun) -> None:
        self._store, self._run = store, run
        self._texts: Sequence[str] = ()
        self._next_read, self._is_closed = 0.0, False

    async def __call__(self, close: bool) -> Sequence[str]:
        if not self._is_closed and (close or time.monotonic() >= self._next_read):
            self._next_read = time.monotonic() + READ_INTERVAL_SECONDS
            self._texts = await self._store.interjections(self._run, close)
            self._is_closed = close
        return self._texts
