"""Starting, resuming and cancelling runs in a store that other processes may share."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import astuple
from typing import TYPE_CHECKING

from opentelemetry import propagate

from mcp_swarms.catalog.extensions import Extensions
from mcp_swarms.catalog.offers import Past
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.journal import Journal, Retry
from mcp_swarms.core.ledger import Ledger
from mcp_swarms.core.question import digest
from mcp_swarms.errors import InvalidInputError, RunActiveError, StoreError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.arguments import Resume, Start
from mcp_swarms.runs.cluster import setup
from mcp_swarms.runs.cluster.replica import Cluster
from mcp_swarms.runs.here import Here
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.planning import Planner
from mcp_swarms.runs.players import Listener, Players
from mcp_swarms.runs.playing import Playing, Script
from mcp_swarms.runs.stage import Handle as Handle
from mcp_swarms.runs.stage import Stage
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Outcome, Request, Snapshot, StoredRun
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attaching import Attached

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
_READY_SECONDS = 4


class Runs:
    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.planner = Planner(models or Models(settings), Extensions(settings.home))
        #: Called with a conversation's owner and id whenever this process changes it.
        self.listeners: list[Listener] = []
        #: For each run, the calls that started or joined it and are still waiting.
        self.callers: Counter[Handle] = Counter()
        self.is_closed = False
        self.stage: Stage
        if settings.database_url or settings.temporal_address:
            self.stage = Cluster(setup.checked(settings))
        else:
            self.stage = Here(Players(self.planner.chargeable, self._tell_listeners))
        self._store: Store | None = None
        self._opening = asyncio.Lock()

    async def store(self) -> Store:
        """Opened on first use, since SQLAlchemy is slow to import."""
        async with self._opening:
            self._store = self._store or await in_thread(_open_store, self.settings)
        return self._store

    async def ready(self) -> None:
        """Raise `StoreError`, within a few seconds, unless a run could be started now."""

        async def check() -> None:
            store = await self.store()
            await store.identity()
            await self.stage.ready(store)

        try:
            # Shielded, so that a slow first opening is done by the time of the next check.
            await asyncio.wait_for(asyncio.shield(check()), _READY_SECONDS)
        except TimeoutError:
            raise StoreError(
                f"The database or Temporal gave no answer within {_READY_SECONDS} s. Check that "
                "they are running, and can be reached from here."
            ) from None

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
            run.outcome, run.trace = Outcome(), _trace_context()
            run.generation, run.attempt = run.generation + 1, 0
            run, added = await store.resume_run(run, [retry])
            script = Script(run, pattern, Conversation(found.messages), found.entries + added)
            return await self._launch(script, held)

    async def request_cancel(self, handle: Handle) -> None:
        await self.stage.cancel(await self.store(), handle)

    async def delete(self, conversation_id: str) -> None:
        store = await self.store()
        async with self._exclusive(conversation_id):
            await store.delete(current_owner.get(), conversation_id)
        store.locks.forget(conversation_id)

    async def close(self) -> None:
        await self.stage.close()
        self.is_closed = True
        if self._store:
            self._store.close()

    def _own(self, conversation_id: str) -> Playing | None:
        playing = self.stage.playing(conversation_id)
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
            run.trace = _trace_context()
            if not continued:
                await self.stage.hold(store, conversation_id, held)
            admitted = None
            try:
                admitted = await store.begin_run(run, journal.entries, request)
            finally:
                if not admitted and not continued:
                    held.close()
                    store.locks.forget(conversation_id)
            if not admitted:
                return None
            run, entries = admitted
            return await self._launch(Script(run, pattern, conversation, entries), held)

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
        """Holds the conversation to the end of the block, unless a run takes it over."""
        with ExitStack() as held:
            if conversation_id:
                await self.latest(conversation_id)  # Only a known id may become a file name.
                await self.stage.hold(await self.store(), conversation_id, held)
            yield held

    async def _launch(self, script: Script, held: ExitStack) -> Handle:
        run = script.run
        await self.stage.launch(await self.store(), script, held)
        self._tell_listeners(run.owner, run.conversation_id)
        return Handle(run.conversation_id, run.number)

    def _tell_listeners(self, owner: str, conversation_id: str) -> None:
        for listener in self.listeners:
            listener(owner, conversation_id)


def _trace_context() -> dict[str, str]:
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


def _open_store(settings: Settings) -> Store:
    from mcp_swarms.store.store import Store

    return Store(settings)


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
