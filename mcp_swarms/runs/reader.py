"""Reading and following runs, in a store that other processes may share."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from mcp_swarms.core.activity import AgentActivity, activity_of
from mcp_swarms.core.drafts import Draft
from mcp_swarms.core.events import MessagePosted, Notice
from mcp_swarms.core.journal import Ledger
from mcp_swarms.errors import StoreError
from mcp_swarms.models.base import Usage
from mcp_swarms.results.index import PAGE_SIZE, Index, index_of, read_index_cursor
from mcp_swarms.results.page_result import page_result
from mcp_swarms.results.result import Result
from mcp_swarms.runs.active_run import ActiveRun
from mcp_swarms.runs.executor import Executor, RunHandle
from mcp_swarms.runs.owner import JOBS_SUFFIX, current_owner
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Grouping, PastRun, RowState, Snapshot, Spent
from mcp_swarms.threads import in_thread

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

_READY_SECONDS = 4


@dataclass(frozen=True)
class RunProgress:
    """What an active run is doing now."""

    activity: list[AgentActivity]
    usage: Usage
    #: Only the process that executes the run knows these.
    drafts: list[Draft]
    notice: str


class RunReader:
    def __init__(self, settings: Settings, executor: Executor) -> None:
        self.settings, self._executor = settings, executor
        self._opened_store: Store | None = None
        self._opening = asyncio.Lock()
        self._is_closed = False

    async def ready(self) -> None:
        """Raise `StoreError`, within a few seconds, unless a run could be started now."""

        async def check() -> None:
            store = await self._store()
            await store.identity()
            await self._executor.ready(store)

        try:
            # Shielded, so that a slow first opening is done by the time of the next check.
            await asyncio.wait_for(asyncio.shield(check()), _READY_SECONDS)
        except TimeoutError:
            raise StoreError(
                f"The database or Temporal gave no answer within {_READY_SECONDS} s. Check that "
                "they are running, and can be reached from here."
            ) from None

    async def check_store(self) -> str:
        """Check that the store is intact and writable, and describe it."""
        await self.ready()
        return await (await self._store()).check()

    async def latest(self, conversation_id: str) -> RunHandle:
        if active := self._active_for_owner(conversation_id):
            return RunHandle(conversation_id, active.stored.number)
        number, _ = await (await self._store()).latest(current_owner.get(), conversation_id)
        return RunHandle(conversation_id, number)

    async def snapshot(
        self, handle: RunHandle, *, start: int | None = None, most: int | None = None
    ) -> Snapshot:
        if (active := self._active(handle)) and active.unsaved:
            return active.snapshot(start, most)
        # Taken first, so that a reply that is posted meanwhile is in one of the two.
        drafts, store = active.drafts.current() if active else [], await self._store()
        found = await store.snapshot(
            current_owner.get(), handle.conversation_id, handle.number, start=start, most=most
        )
        if found.run.outcome.status == "running":
            last = {message.role: message.content.strip() for message in found.messages}
            found.drafts = [d for d in drafts if d.text.strip() != last.get(d.agent_name)]
        return found

    async def whole(self, conversation_id: str) -> tuple[str, list[Result]]:
        """The conversation's title, and each of its runs with its own messages, oldest first."""
        numbers = range(1, (await self.latest(conversation_id)).number + 1)
        found = [await self.snapshot(RunHandle(conversation_id, n)) for n in numbers]
        return found[0].title, list(map(page_result, found))

    async def index(self, query: str = "", cursor: str | None = None) -> Index:
        """A page of the caller's conversations, newest first."""
        store, before = await self._store(), read_index_cursor(cursor)
        return index_of(await store.summaries(current_owner.get(), query, before, PAGE_SIZE + 1))

    async def ids_starting(self, prefix: str, most: int) -> list[str]:
        return await (await self._store()).ids_starting(current_owner.get(), prefix, most)

    async def last_completed(self, pattern: str, options: Mapping[str, object]) -> str | None:
        """The caller's newest conversation in which a run with these options completed."""
        return await (await self._store()).last_completed(current_owner.get(), pattern, options)

    async def row_ids(self) -> dict[str, str]:
        """The caller's conversations by their keys. A key is the id, unless one was set."""
        return await (await self._store()).row_ids(current_owner.get())

    async def row_states(self, ids: Sequence[str]) -> dict[str, RowState]:
        return await (await self._store()).row_states(current_owner.get(), ids)

    async def changed_elsewhere(self, since: float) -> tuple[list[tuple[str, str]], float]:
        """The owners and ids of what other processes changed, and the time to ask from next."""
        return await (await self._store()).changed_elsewhere(since)

    async def progress(self, handle: RunHandle) -> RunProgress:
        active = self._active(handle)
        found = active.snapshot(None, 0) if active else await self.snapshot(handle, most=0)
        activity = activity_of((a.agent_name for a in found.run.plan.agents), found.entries)
        drafts, notice = (active.drafts.current(), active.notice) if active else ([], "")
        return RunProgress(activity, Ledger(found.entries).usage, drafts, notice)

    def watch(self, handle: RunHandle) -> None:
        """Someone is looking at the run's drafts. Call this again every few seconds."""
        if active := self._active(handle):
            active.drafts.watch()

    async def follow(
        self, handle: RunHandle, deadline: float | None
    ) -> AsyncIterator[MessagePosted | Notice]:
        """The run's events from any process, until it ends or the loop's time is `deadline`."""
        loop, position, notice = asyncio.get_running_loop(), 0, ""
        change: Callable[[], Awaitable[object]]
        while True:
            if active := self._active(handle):
                change, is_over = active.changed.wait, bool(active.unsaved)
                messages = active.conversation.messages[
                    max(position, active.journal.opening.index) :
                ]
                if active.notice != notice:
                    yield Notice(notice := active.notice)
            else:
                store, conversation_id = await self._store(), handle.conversation_id
                update = await store.update(
                    current_owner.get(), conversation_id, handle.number, position
                )
                messages, is_over = update.messages, update.is_over
                change = partial(self._executor.changed, store, conversation_id, update.version)
            for message in messages:
                position = message.index + 1
                yield MessagePosted(message)
            if is_over or self._is_closed or (deadline is not None and loop.time() >= deadline):
                return
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await change()

    async def spending(self, since: str, by: Grouping) -> list[Spent]:
        """The caller's, with that of its jobs, from the day `since`."""
        owner = current_owner.get()
        return await (await self._store()).spent([owner, owner + JOBS_SUFFIX], since, by)

    async def pattern_use(self, pattern: str, since: str) -> tuple[list[Spent], list[PastRun]]:
        """The caller's costs and stored runs from the day `since`, without those of its jobs."""
        return await (await self._store()).pattern_use(current_owner.get(), pattern, since)

    async def close(self) -> None:
        await self._executor.close()
        self._is_closed = True
        if self._opened_store:
            self._opened_store.close()

    async def _store(self) -> Store:
        """Opened on first use, since SQLAlchemy is slow to import."""
        async with self._opening:
            self._opened_store = self._opened_store or await in_thread(_open_store, self.settings)
        return self._opened_store

    def _active(self, handle: RunHandle) -> ActiveRun | None:
        active = self._active_for_owner(handle.conversation_id)
        return active if active and active.stored.number == handle.number else None

    def _active_for_owner(self, conversation_id: str) -> ActiveRun | None:
        active = self._executor.active(conversation_id)
        return active if active and active.stored.owner == current_owner.get() else None


def _open_store(settings: Settings) -> Store:
    from mcp_swarms.store.store import Store

    return Store(settings)
