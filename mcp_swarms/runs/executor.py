"""The interface between storing a run and executing it."""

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
    """Executes runs: `LocalExecutor` in this process, `ClusterExecutor` on a cluster's workers."""

    def active(self, conversation_id: str) -> ActiveRun | None:
        """The conversation's run, if this process is executing it."""

    async def hold(self, store: Store, conversation_id: str, held: ExitStack) -> None:
        """Lock the conversation until `held` closes, unless the store's transactions guard it."""

    async def launch(self, store: Store, loaded: LoadedRun, held: ExitStack) -> None:
        """Start executing a run that has just been stored."""

    def launched(self, handle: RunHandle) -> bool:
        """Whether a call to this process may have started or resumed the run."""

    async def cancel(self, store: Store, handle: RunHandle) -> None: ...

    async def changed(self, store: Store, conversation_id: str, version: float) -> None:
        """Wait until a conversation that runs elsewhere may have changed since `version`."""

    async def ready(self, store: Store) -> None:
        """Raise `StoreError` if a run could not be launched now."""

    async def close(self) -> None: ...
