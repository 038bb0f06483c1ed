"""Starting, resuming and cancelling runs in a store that other processes may share."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

from mcp_swarms.catalog.extensions import Extensions
from mcp_swarms.catalog.offers import Past
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.journal import Entry, Journal, Retry
from mcp_swarms.core.ledger import Ledger
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.question import digest
from mcp_swarms.errors import InvalidInputError, RunActiveError, StoreError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.arguments import Resume, Start
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.planning import Planner
from mcp_swarms.runs.playing import Playing
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Outcome, Request, Snapshot, StoredRun
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attaching import Attached

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
POLL_SECONDS = 0.2
_CLOSING_SECONDS = 2


@dataclass(frozen=True)
class Handle:
    conversation_id: str
    number: int


class Runs:
    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.planner = Planner(models or Models(settings), Extensions(settings.home))
        #: Called with a conversation's owner and id whenever this process changes it.
        self.listeners: list[Callable[[str, str], None]] = []
        self._store: Store | None = None
        self._opening = asyncio.Lock()
        self._playing: dict[str, Playing] = {}
        self._keepers: set[asyncio.Task[None]] = set()
        self._cancel_watch: asyncio.Task[None] | None = None

    async def store(self) -> Store:
        """Opened on first use, since SQLAlchemy is slow to import."""
        async with self._opening:
            self._store = self._store or await in_thread(_open_store, self.settings)
        return self._store

    def playing(self, handle: Handle) -> Playing | None:
        playing = self._own(handle.conversation_id)
        return playing if playing and playing.stored.number == handle.number else None

    async def latest(self, conversation_id: str) -> Handle:
        if playing := self._own(conversation_id):
            return Handle(conversation_id, playing.stored.number)
        number, _ = await (await self.store()).latest(current_owner.get(), conversation_id)
        return Handle(conversation_id, number)

    async def snapshot(
        self, handle: Handle, *, start: int | None = None, most: int | None = None
    ) -> Snapshot:
        if (playing := self.playing(handle)) and playing.unsaved:
            return playing.snapshot(start, most)
        store = await self.store()
        return await store.snapshot(
            current_owner.get(), handle.conversation_id, handle.number, start=start, most=most
        )

    async def start(self, start: Start) -> Handle:
        """Begin a run, or join the one that an earlier call with this `request_id` began."""
        attached = await self.planner.attached(start.shared)
        request = _request(start, attached)
        try:
            handle = await self._join(request) or await self._begin(start, attached, request)
        except RunActiveError:
            if (handle := await self._join(request)) is None:
                raise
        return handle or await self.start(start)  # A twin of this call was stored first.

    async def resume(self, resume: Resume) -> Handle:
        store, conversation_id = await self.store(), resume.conversation_id
        async with self._exclusive(conversation_id) as held:
            found = await store.snapshot(
                current_owner.get(), conversation_id, start=0, whole_journal=True
            )
            run = found.run
            if run.outcome.status == "completed":
                raise InvalidInputError(
                    "This run has completed. To go on, pass its conversation_id to any pattern."
                )
            run.plan.limits = self.planner.limits_on_resume(run, resume)
            pattern = await self.planner.pattern(run.plan)
            cut_short = [f.key for f in Ledger(found.entries).failures if f.over_budget]
            retry = Retry(
                seq=len(found.entries),
                elapsed=run.outcome.elapsed,
                keys=run.outcome.retry + cut_short,
            )
            run.outcome = Outcome()
            await store.save_run(run, [retry])
            conversation = Conversation(found.messages)
            return self._play(store, run, pattern, conversation, [*found.entries, retry], held)

    async def request_cancel(self, handle: Handle) -> None:
        if playing := self.playing(handle):
            playing.halt("cancelled")
        else:
            await (await self.store()).request_cancel(handle.conversation_id, handle.number)

    async def delete(self, conversation_id: str) -> None:
        store = await self.store()
        async with self._exclusive(conversation_id):
            await store.delete(conversation_id)
        store.locks.forget(conversation_id)

    async def close(self) -> None:
        """Leave this process's runs `interrupted`, ready for any process to resume."""
        for playing in self._playing.values():
            playing.halt("interrupted")
        if self._keepers:
            await asyncio.wait(self._keepers, timeout=_CLOSING_SECONDS)
        for task in filter(None, [*self._keepers, self._cancel_watch]):
            task.cancel()
        if self._store:
            self._store.close()

    def _own(self, conversation_id: str) -> Playing | None:
        playing = self._playing.get(conversation_id)
        return playing if playing and playing.stored.owner == current_owner.get() else None

    async def _begin(
        self, start: Start, attached: Attached, request: Request | None
    ) -> Handle | None:
        continued = start.shared.conversation_id
        async with self._exclusive(continued) as held:
            past = await self._past(continued) if continued else Past()
            plan = await self.planner.plan(start, past)
            pattern = await self.planner.pattern(plan)
            conversation = Conversation(past.messages)
            journal = Journal([pattern.open(start.task, plan.agents, conversation, attached.files)])
            for warning in attached.warnings:
                journal.warn(warning)
            await self.planner.check_files(pattern.cast(plan.agents), conversation.messages)
            store = await self.store()
            conversation_id, number = continued or secrets.token_hex(6), len(past.plans) + 1
            run = StoredRun(conversation_id, number, plan, Outcome(), current_owner.get())
            if not continued:
                await self._lock(run.conversation_id, held)
            if not await store.begin_run(run, journal.entries, request):
                return None
            return self._play(store, run, pattern, conversation, journal.entries, held)

    async def _past(self, conversation_id: str) -> Past:
        store = await self.store()
        plans = [run.plan for run in await store.runs(current_owner.get(), conversation_id)]
        return Past(plans, await store.whole_conversation(conversation_id))

    async def _join(self, request: Request | None) -> Handle | None:
        if request is None:
            return None
        store = await self.store()
        if (earlier := await store.earlier_request(current_owner.get(), request.id)) is None:
            return None
        earlier_digest, conversation_id, number = earlier
        if earlier_digest != request.digest:
            raise InvalidInputError(
                f"This request_id was used for a different call, or its files have changed, in "
                f"conversation {conversation_id}. Repeat that call, or choose a new request_id."
            )
        latest = await store.latest(current_owner.get(), conversation_id)
        if latest in ((number, "interrupted"), (number, "cancelled")):
            try:
                await self.resume(Resume(conversation_id=conversation_id))
            except RunActiveError:
                logger.debug("Another call resumed %s first.", conversation_id)
        return Handle(conversation_id, number)

    @asynccontextmanager
    async def _exclusive(self, conversation_id: str | None) -> AsyncIterator[ExitStack]:
        """Holds the conversation's lock to the end of the block, unless a run takes it over."""
        with ExitStack() as held:
            if conversation_id:
                await self.latest(conversation_id)  # Only a known id may become a file name.
                await self._lock(conversation_id, held)
            yield held

    async def _lock(self, conversation_id: str, held: ExitStack) -> None:
        if lock := await (await self.store()).locks.acquire(conversation_id):
            held.callback(lock.release)
        elif (playing := self._playing.get(conversation_id)) and playing.unsaved:
            raise StoreError(playing.unsaved)
        else:
            raise RunActiveError(
                f"A run is still active in conversation {conversation_id}. Wait for it with "
                "get_conversation, or end it with cancel_run."
            )

    def _play(
        self,
        store: Store,
        run: StoredRun,
        pattern: Pattern,
        conversation: Conversation,
        entries: list[Entry],
        held: ExitStack,
    ) -> Handle:
        def tell_listeners() -> None:
            for listener in self.listeners:
                listener(run.owner, run.conversation_id)

        async def keep(lock: ExitStack) -> None:
            try:
                with lock:
                    await playing.finish()
            finally:
                del self._playing[run.conversation_id]
                playing.announce()

        models = self.planner.models
        playing = Playing(store, run, pattern, conversation, entries, models, tell_listeners)
        self._playing[run.conversation_id] = playing
        keeper = asyncio.create_task(keep(held.pop_all()))
        self._keepers.add(keeper)
        keeper.add_done_callback(self._keepers.discard)
        if self._cancel_watch is None or self._cancel_watch.done():
            self._cancel_watch = asyncio.create_task(self._watch_for_cancels(store))
        tell_listeners()
        return Handle(run.conversation_id, run.number)

    async def _watch_for_cancels(self, store: Store) -> None:
        while self._playing:
            try:
                for conversation_id, number in await store.cancel_requests(list(self._playing)):
                    playing = self._playing.get(conversation_id)
                    if playing and playing.stored.number == number:
                        playing.halt("cancelled")
            except StoreError as error:  # The runs themselves report it when they next write.
                logger.warning("%s", error)
            await asyncio.sleep(POLL_SECONDS)


def _open_store(settings: Settings) -> Store:
    from mcp_swarms.store.store import Store

    return Store(settings.home)


def _request(start: Start, attached: Attached) -> Request | None:
    if start.shared.request_id is None:
        return None
    shared = start.shared.model_dump(mode="json", exclude={"wait_seconds"}, exclude_defaults=True)
    call = [
        start.offer.name,
        start.task,
        shared,
        start.options,
        [astuple(f) for f in attached.files],
    ]
    return Request(start.shared.request_id, digest(call))
