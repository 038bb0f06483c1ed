"""One stored run, while this process plays it. It does not depend on any caller staying."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from mcp_swarms.catalog.toolbox import NamedTools
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.journal import Entry, Failure, Journal, Posted, by_key
from mcp_swarms.core.pattern import Ending, Pattern, play
from mcp_swarms.core.run import Run
from mcp_swarms.errors import AgentError, RunFailedError, RunStopped, StoreError, SwarmError
from mcp_swarms.models.registry import Models
from mcp_swarms.patterns.verdict import WithVerdict
from mcp_swarms.store.records import Outcome, Snapshot, StoredRun
from mcp_swarms.text import scrub, shorten

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
Halt = Literal["cancelled", "interrupted"]
_SAVE_AGAIN_SECONDS = 1


class Playing:
    def __init__(
        self,
        store: Store,
        stored: StoredRun,
        pattern: Pattern,
        conversation: Conversation,
        entries: list[Entry],
        models: Models,
        on_change: Callable[[], None],
    ) -> None:
        self.stored = stored
        #: What it is busy with, other than the conversation.
        self.notice = ""
        #: Set, and replaced, at each change.
        self.changed = asyncio.Event()
        #: Why the run has ended without being saved. It stays in memory until that works.
        self.unsaved: str | None = None
        #: The calls that started or joined it and are still waiting.
        self.callers = 0
        plan = stored.plan
        self.run = Run(
            plan.agents,
            conversation,
            Journal(entries, partial(store.append, stored)),
            models=models,
            limits=plan.limits,
            seed=plan.seed,
            started_at=plan.started_at,
            toolbox=NamedTools(models.settings),
            on_message=lambda message: self.announce(),
        )
        if plan.answer_schema is not None:
            pattern = WithVerdict(pattern=pattern, answer_schema=plan.answer_schema)
        self._store, self._on_change = store, on_change
        self._halted: Halt | None = None
        self._work = asyncio.create_task(play(pattern, self.run, self._notify))

    def halt(self, why: Halt) -> None:
        if not self._halted:
            self._halted = why
            self._work.cancel()

    async def finish(self) -> None:
        """Wait for the run to end, then store its outcome, however long the store needs."""
        await asyncio.wait([self._work])
        self.stored.outcome = self._outcome()
        self.stored.outcome.elapsed = self.run.journal.elapsed
        while True:
            try:
                await self.run.journal.flush()
                return await self._store.save_run(self.stored)
            except StoreError as error:
                if not self.unsaved:
                    logger.error("%s", error)
                    self.unsaved = str(error)
                    self.announce()
            await asyncio.sleep(_SAVE_AGAIN_SECONDS)

    def snapshot(self, start: int | None, most: int | None) -> Snapshot:
        """The run as it is in memory."""
        first = self.run.opening.index if start is None else start
        messages = self.run.conversation.messages[first:][:most]
        return Snapshot("", self.stored, self.run.journal.entries, messages, unsaved=self.unsaved)

    def announce(self) -> None:
        self._wake()
        self._on_change()

    def _notify(self, notice: str) -> None:
        self.notice = notice
        self._wake()

    def _wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def _outcome(self) -> Outcome:
        if self._work.cancelled():
            why = self._halted or "interrupted"
            return Outcome(status=why, stop_reason=why)
        error = self._work.exception()
        if error is None:
            return self._completed(self._work.result())
        if isinstance(error, RunStopped) and error.limit:
            return Outcome(status="stopped", stop_reason=error.limit)
        if isinstance(error, StoreError):
            self.unsaved = str(error)
            self.announce()
        return Outcome(
            status="failed",
            stop_reason="error",
            error=None if isinstance(error, AgentError) else _explain(error),
            retry=_fatal_calls(error) or self._last_failures(),
        )

    def _completed(self, ending: Ending) -> Outcome:
        data = None if self.stored.plan.answer_schema is None else ending.value
        return Outcome(
            status="completed", stop_reason=ending.reason, answer=ending.answer, data=data
        )

    def _last_failures(self) -> list[str]:
        """Those that nothing was said after, so that trying them again changes no message."""
        keys: list[str] = []
        for key, entry in by_key(self.run.journal.entries).items():
            if isinstance(entry, Posted):
                keys.clear()
            elif isinstance(entry, Failure):
                keys.append(key)
        return keys


def _fatal_calls(error: BaseException | None) -> list[str]:
    keys = []
    for _ in range(20):  # A chain of causes can be a loop.
        if isinstance(error, AgentError):
            keys.append(error.key)
        if isinstance(error, RunFailedError):
            keys += [cause.key for cause in error.causes]
        if isinstance(error, BaseExceptionGroup):
            keys += [key for part in error.exceptions for key in _fatal_calls(part)]
        error = error and (error.__cause__ or error.__context__)
    return keys


def _explain(error: BaseException) -> str:
    if isinstance(error, SwarmError):
        return scrub(str(error))
    logger.error("A run failed unexpectedly.", exc_info=error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    cause = shorten(scrub(f"{type(error).__name__}: {error}"), 500)
    return f"{cause} (in {frame.name}, line {frame.lineno}). The server's log has the details."
