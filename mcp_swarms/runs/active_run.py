"""One stored run, while this process executes it. It continues if its caller leaves."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from mcp_swarms.catalog.agent_tools import NamedTools
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.drafts import Drafts
from mcp_swarms.core.events import Event, Notice, StatusChanged
from mcp_swarms.core.journal import Attempt, Entry, Failure, Journal, Posted, by_key, uncharged
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.run import Audience
from mcp_swarms.core.runner import execute
from mcp_swarms.errors import (
    AgentError,
    RunFailedError,
    RunStopped,
    StoreError,
    SupersededError,
    SwarmError,
)
from mcp_swarms.models.registry import Models
from mcp_swarms.patterns.synthesis import with_answer_schema
from mcp_swarms.runs.interjections import StoredInterjections
from mcp_swarms.store.records import Outcome, Snapshot, StoredRun
from mcp_swarms.text import scrub, shorten

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
#: The last two leave the run active, for another worker.
HaltReason = Literal["cancelled", "interrupted", "handed_over", "superseded"]
#: An `Observer` of all the runs of a process.
RunObserver = Callable[[StoredRun, Event], None]
_SAVE_AGAIN_SECONDS = 1
_DRAIN_POLL_SECONDS = 0.05


@dataclass
class LoadedRun:
    """A stored run, with all that is needed to continue it from the end of its journal."""

    run: StoredRun
    pattern: Pattern
    conversation: Conversation
    entries: list[Entry]


class ActiveRun:
    def __init__(
        self, store: Store, loaded: LoadedRun, models: Models, observe: RunObserver
    ) -> None:
        self.stored, self.conversation = loaded.run, loaded.conversation
        self.journal = Journal(loaded.entries, self._save)
        self.drafts = Drafts()
        #: The text of the latest `Notice`.
        self.notice = ""
        #: Set, and replaced, at each event.
        self.changed = asyncio.Event()
        #: Why the run has ended without being saved. It stays in memory until saving works.
        self.unsaved: str | None = None
        self._store, self._observe = store, observe
        self._halted: HaltReason | None = None
        self._may_call = asyncio.Event()
        self._may_call.set()
        #: How many entries have gone to the store. A request is sent only after its attempt has.
        self._saved_count = len(loaded.entries)
        plan = self.stored.plan
        pattern = with_answer_schema(loaded.pattern, plan.answer_schema)
        toolbox = NamedTools(models.settings, plan.revision, plan.repository)
        audience = Audience(self.emit, self.drafts, StoredInterjections(store, self.stored))
        self._work = asyncio.create_task(
            execute(pattern, plan, self.conversation, self.journal, models, toolbox, audience)
        )
        self._log("started", "running")

    def halt(self, why: HaltReason) -> None:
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
                    attempt.seq < self._saved_count for attempt in uncharged(self.journal.entries)
                ):
                    await asyncio.sleep(_DRAIN_POLL_SECONDS)

    async def finish(self) -> bool:
        """Wait for the run to end, then store its outcome, however long the store needs.

        False if it is left for another worker instead.
        """
        await asyncio.wait([self._work])
        self._may_call.set()
        self.stored.outcome = self._outcome()
        self.stored.outcome.elapsed = self.journal.elapsed
        is_over = self.stored.outcome.status != "running"
        try:
            await self._save_outcome(self._store.finish_run if is_over else self._store.release)
        except SupersededError:
            self._log("ended", "superseded")
            return False
        self._log("ended", self.stored.outcome.status if is_over else "handed_over")
        return is_over

    def snapshot(self, start: int | None, most: int | None) -> Snapshot:
        """The run as it is in memory."""
        first = self.journal.opening.index if start is None else start
        messages = self.conversation.messages[first:][:most]
        return Snapshot("", self.stored, self.journal.entries, messages, unsaved=self.unsaved)

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notice = event.text
        self.changed.set()
        self.changed = asyncio.Event()
        self._observe(self.stored, event)

    async def _save(self, entries: Sequence[Entry]) -> None:
        if any(isinstance(entry, Attempt) for entry in entries):
            await self._may_call.wait()
        self._saved_count = entries[-1].seq + 1
        try:
            await self._store.append(self.stored, entries)
        except SupersededError:
            self.halt("superseded")
            raise

    async def _save_outcome(self, write: Callable[[StoredRun], Awaitable[None]]) -> None:
        while True:
            try:
                await self.journal.flush()
                return await write(self.stored)
            except SupersededError:
                raise
            except StoreError as error:
                if not self.unsaved:
                    logger.error("%s", error)
                    self.unsaved = str(error)
                    self.emit(StatusChanged())
            await asyncio.sleep(_SAVE_AGAIN_SECONDS)

    def _log(self, event: str, status: str) -> None:
        run = self.stored
        facts = {"conversation_id": run.conversation_id, "owner": run.owner, "status": status}
        logger.info("A run of %s %s: %s", run.conversation_id, event, status, extra=facts)

    def _outcome(self) -> Outcome:
        if self._work.cancelled():
            why = self._halted or "interrupted"
            if why in ("cancelled", "interrupted"):
                return Outcome(status=why, stop_reason=why)
            return Outcome()
        error = self._work.exception()
        if error is None:
            result = self._work.result()
            data = None if self.stored.plan.answer_schema is None else result.value
            return Outcome(
                status="completed",
                stop_reason=result.reason,
                answer=result.answer,
                data=data,
                resume_options=result.resume_options,
                **{name: value.model_dump(mode="json") for name, value in result.sections.items()},
            )
        if isinstance(error, RunStopped) and error.limit:
            return Outcome(status="stopped", stop_reason=error.limit, needs_usd=error.needs_usd)
        if isinstance(error, StoreError):
            self.unsaved = str(error)
            self.emit(StatusChanged())
        return Outcome(
            status="failed",
            stop_reason="error",
            error=None if isinstance(error, AgentError) else _explain(error),
            retry=_fatal_calls(error) or self._last_failures(),
        )

    def _last_failures(self) -> list[str]:
        """The failed calls after the last message. Retrying them changes no message."""
        keys: list[str] = []
        for key, entry in by_key(self.journal.entries).items():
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
