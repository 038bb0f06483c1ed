"""One stored run, while this process plays it. It does not depend on any caller staying."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from mcp_swarms.catalog.toolbox import NamedTools
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.journal import Attempt, Charge, Entry, Failure, Journal, Posted, by_key
from mcp_swarms.core.pattern import Ending, Pattern, play
from mcp_swarms.core.run import Run
from mcp_swarms.errors import (
    AgentError,
    RunFailedError,
    RunStopped,
    StoreError,
    SupersededError,
    SwarmError,
)
from mcp_swarms.models.registry import Models
from mcp_swarms.patterns.verdict import WithVerdict
from mcp_swarms.store.records import Outcome, Snapshot, StoredRun
from mcp_swarms.text import scrub, shorten

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
#: The last two leave the run active, for another worker.
Halt = Literal["cancelled", "interrupted", "handed_over", "superseded"]
_SAVE_AGAIN_SECONDS = 1
_DRAIN_POLL_SECONDS = 0.05


@dataclass
class Script:
    """A stored run, with what it takes to play it on from the end of its journal."""

    run: StoredRun
    pattern: Pattern
    conversation: Conversation
    entries: list[Entry]


class Playing:
    def __init__(
        self, store: Store, script: Script, models: Models, on_change: Callable[[], None]
    ) -> None:
        self.stored = script.run
        #: What it is busy with, other than the conversation.
        self.notice = ""
        #: Set, and replaced, at each change.
        self.changed = asyncio.Event()
        #: Why the run has ended without being saved. It stays in memory until that works.
        self.unsaved: str | None = None
        plan, pattern = self.stored.plan, script.pattern
        self.run = Run(
            plan.agents,
            script.conversation,
            Journal(script.entries, self._save),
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
        self._may_call = asyncio.Event()
        self._may_call.set()
        #: How many entries have gone to the store. No call is sent before its attempt has.
        self._passed = len(script.entries)
        self._work = asyncio.create_task(play(pattern, self.run, self._notify))
        self._log("started", "running")

    def halt(self, why: Halt) -> None:
        if not self._halted:
            self._halted = why
            self._work.cancel()
            self._may_call.set()

    async def drain(self, seconds: float) -> None:
        """Hold back new calls until it is halted, and wait for the replies to those in flight."""
        if self._halted:
            return
        self._may_call.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._work.done() and any(
                    attempt.seq < self._passed for attempt in uncharged(self.run.journal.entries)
                ):
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)

    async def finish(self) -> bool:
        """Wait for the run to end, then store its outcome, however long the store needs.

        False if it is left for another worker instead.
        """
        await asyncio.wait([self._work])
        self._may_call.set()
        self.stored.outcome = self._outcome()
        self.stored.outcome.elapsed = self.run.journal.elapsed
        is_over = self.stored.outcome.status != "running"
        try:
            await self._conclude(self._store.finish_run if is_over else self._store.release)
        except SupersededError:
            self._log("ended", "superseded")
            return False
        self._log("ended", self.stored.outcome.status if is_over else "handed_over")
        return is_over

    def snapshot(self, start: int | None, most: int | None) -> Snapshot:
        """The run as it is in memory."""
        first = self.run.opening.index if start is None else start
        messages = self.run.conversation.messages[first:][:most]
        return Snapshot("", self.stored, self.run.journal.entries, messages, unsaved=self.unsaved)

    def announce(self) -> None:
        self._wake()
        self._on_change()

    async def _save(self, entries: Sequence[Entry]) -> None:
        if any(isinstance(entry, Attempt) for entry in entries):
            await self._may_call.wait()
        self._passed = entries[-1].seq + 1
        try:
            await self._store.append(self.stored, entries)
        except SupersededError:
            self.halt("superseded")
            raise

    async def _conclude(self, write: Callable[[StoredRun], Awaitable[None]]) -> None:
        while True:
            try:
                await self.run.journal.flush()
                return await write(self.stored)
            except SupersededError:
                raise
            except StoreError as error:
                if not self.unsaved:
                    logger.error("%s", error)
                    self.unsaved = str(error)
                    self.announce()
            await asyncio.sleep(_SAVE_AGAIN_SECONDS)

    def _log(self, event: str, status: str) -> None:
        run = self.stored
        facts = {"conversation_id": run.conversation_id, "owner": run.owner, "status": status}
        logger.info("A run of %s %s: %s", run.conversation_id, event, status, extra=facts)

    def _notify(self, notice: str) -> None:
        self.notice = notice
        self._wake()

    def _wake(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def _outcome(self) -> Outcome:
        if self._work.cancelled():
            why = self._halted or "interrupted"
            if why in ("cancelled", "interrupted"):
                return Outcome(status=why, stop_reason=why)
            return Outcome()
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


def uncharged(entries: Sequence[Entry]) -> list[Attempt]:
    """The requests that have not come back."""
    charged = {entry.attempt for entry in entries if isinstance(entry, Charge)}
    return [entry for entry in entries if isinstance(entry, Attempt) and entry.seq not in charged]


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
