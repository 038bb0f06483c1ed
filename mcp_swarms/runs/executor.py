"""The seam between storing a run and playing it."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mcp_swarms.runs.active_run import ActiveRun, LoadedRun

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store


@dataclass(frozen=True)
class RunHandle:
    conversation_id: str
    number: int


class Executor(Protocol):
    """Where runs are played: `Here`, in this process, or by the workers of a `Cluster`."""

    def active(self, conversation_id: str) -> ActiveRun | None:
        """The conversation's run, if this very process plays it."""

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        """Keep others from the conversation until `held` closes, unless the store sees to that."""

    async def launch(self, store: Store, loaded: LoadedRun, held: ExitStack) -> None:
        """Have a run played that has just been stored."""

    def launched(self, handle: RunHandle) -> bool:
        """Whether a call to this process may have been the one that set the run going."""

    async def cancel(self, store: Store, handle: RunHandle) -> None: ...

    async def change(self, store: Store, conversation_id: str, version: float) -> None:
        """Wait until a conversation that is played elsewhere may have left `version` behind."""

    async def ready(self, store: Store) -> None:
        """Raise `StoreError` if a run could not be launched now."""

    async def close(self) -> None: ...
