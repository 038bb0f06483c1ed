"""`Runs`: all that the server and the commands can do with stored runs."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import astuple, dataclass
from functools import partial
from typing import TYPE_CHECKING

from opentelemetry import propagate

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.core.activity import AgentActivity, activity_of
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.drafts import Draft
from mcp_swarms.core.events import Event, MessagePosted, Notice, StatusChanged
from mcp_swarms.core.journal import Journal, Ledger, Retry, digest
from mcp_swarms.errors import InvalidInputError, RunActiveError, StoreError
from mcp_swarms.models.base import Usage
from mcp_swarms.models.registry import Models
from mcp_swarms.results.index import PAGE_SIZE, Index, index_of, read_index_cursor
from mcp_swarms.results.reading import result_for_reader
from mcp_swarms.results.result import Result, estimated_result
from mcp_swarms.runs.active_run import ActiveRun, LoadedRun, RunObserver
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments
from mcp_swarms.runs.cluster import setup
from mcp_swarms.runs.cluster.executor import ClusterExecutor
from mcp_swarms.runs.estimate import Estimator
from mcp_swarms.runs.executor import Executor, RunHandle
from mcp_swarms.runs.interjections import READ_INTERVAL_SECONDS, check_open
from mcp_swarms.runs.local import LocalExecutor, RunPool
from mcp_swarms.runs.owner import JOBS_SUFFIX, current_owner
from mcp_swarms.runs.planner import PlannedRun, Planner
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import (
    Grouping,
    History,
    IdempotencyKey,
    Outcome,
    Snapshot,
    Spent,
    StoredRun,
)
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attach import AttachedFiles

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

logger = logging.getLogger(__name__)
_READY_SECONDS = 4
_CANCEL_SECONDS = 5
# A closing connection cancels its calls too. This delay lets shutdown interrupt the runs first.
_SHUTDOWN_SECONDS = 0.1
_OPTIONS_SINCE_0_1 = ("analysis", "quorum", "interject")


@dataclass(frozen=True)
class Progress:
    """What an active run is doing now."""

    activity: list[AgentActivity]
    usage: Usage
    #: Only the process that executes the run knows these.
    drafts: list[Draft]
    notice: str


class Runs:
    """Starts, follows, cancels and resumes runs, in a store that other processes may share."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.settings = settings
        self.models, self.plugins = models or Models(settings), Plugins(settings.home)
        self._planner = Planner(self.models, self.plugins)
        self._observers: list[RunObserver] = []
        #: For each run, the calls that started or joined it and are still waiting.
        self._callers: Counter[RunHandle] = Counter()
        self._cancellations: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self._executor: Executor
        if settings.database_url or settings.temporal_address:
            self._executor = ClusterExecutor(setup.checked(settings))
        else:
            self._executor = LocalExecutor(RunPool(self._planner.chargeable, self._emit))
        self._opened_store: Store | None = None
        self._opening = asyncio.Lock()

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
        return found[0].title, list(map(result_for_reader, found))

    async def index(self, query: str = "", cursor: str | None = None) -> Index:
        """A page of the caller's conversations, newest first."""
        store, before = await self._store(), read_index_cursor(cursor)
        return index_of(await store.summaries(current_owner.get(), query, before, PAGE_SIZE + 1))

    async def ids_starting(self, prefix: str, most: int) -> list[str]:
        return await (await self._store()).ids_starting(current_owner.get(), prefix, most)

    async def changed_elsewhere(self, since: float) -> tuple[list[tuple[str, str]], float]:
        """The owners and ids of what other processes changed, and the time to ask from next."""
        return await (await self._store()).changed_elsewhere(since)

    def subscribe(self, observe: RunObserver) -> None:
        """Pass on the events of every run that this process starts or executes."""
        self._observers.append(observe)

    async def progress(self, handle: RunHandle) -> Progress:
        active = self._active(handle)
        found = active.snapshot(None, 0) if active else await self.snapshot(handle, most=0)
        activity = activity_of((a.agent_name for a in found.run.plan.agents), found.entries)
        drafts, notice = (active.drafts.current(), active.notice) if active else ([], "")
        return Progress(activity, Ledger(found.entries).usage, drafts, notice)

    def watch(self, handle: RunHandle) -> None:
        """Someone is looking at the run's drafts. Call this again every few seconds."""
        if active := self._active(handle):
            active.drafts.watch()

    async def interject(self, start: StartArguments) -> RunHandle:
        """Leave the message for the active run's next turn, or refuse it."""
        store, conversation_id = await self._store(), start.interjection_target()
        number = await store.interject(
            current_owner.get(), conversation_id, start.task, start.common.request_id, check_open
        )
        await asyncio.sleep(READ_INTERVAL_SECONDS)
        return RunHandle(conversation_id, number)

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

    def caller_joined(self, handle: RunHandle) -> None:
        self._callers[handle] += 1

    def caller_left(self, handle: RunHandle, cancel: bool) -> None:
        """With `cancel`, the run is cancelled unless another caller is waiting for it."""
        self._callers -= Counter([handle])
        if cancel:
            task = asyncio.create_task(self._cancel_unless_wanted(handle))
            self._cancellations.add(task)
            task.add_done_callback(self._cancellations.discard)

    async def start(self, start: StartArguments, new_id: str | None = None) -> RunHandle:
        """Begin a run, or join the one that an earlier call with this `request_id` began."""
        if start.is_interjection or start.common.dry_run:
            raise InvalidInputError(
                "`interject` and `dry_run` start no run, so leave them out here."
            )
        attached = await self._attached(start)
        request = _idempotency_key(start, attached)
        try:
            handle = await self._join(request) or await self._begin(
                start, attached, request, new_id
            )
        except RunActiveError:
            if (handle := await self._join(request)) is None:
                raise
        return handle or await self.start(start)  # An identical call was stored first.

    async def preview(self, start: StartArguments) -> PlannedRun:
        """The run that `start` would begin, or its refusal. Nothing is spent or stored."""
        return await self._draft(start, await self._attached(start))

    async def estimate(self, start: StartArguments) -> Result:
        """A dry run."""
        planned = await self._draft(start, attached := await self._attached(start))
        estimator = await Estimator.of(planned, self.models)
        warnings = [*start.warnings, *attached.warnings]
        if estimator.unpriced:
            names = ", ".join(estimator.unpriced)
            warnings.insert(0, f"No price is known for {names}, so the cost leaves that out.")
        estimate = await in_thread(estimator.estimate)
        return estimated_result(planned.plan, start.common.conversation_id, estimate, warnings)

    async def spending(self, since: str, by: Grouping) -> list[Spent]:
        """The caller's, with that of its jobs, from the day `since`."""
        owner = current_owner.get()
        return await (await self._store()).spent([owner, owner + JOBS_SUFFIX], since, by)

    async def drain(self, handle: RunHandle, seconds: float) -> None:
        """Before closing: send no more of the run's calls, and wait for those in flight."""
        if active := self._active(handle):
            await active.drain(seconds)

    async def resume(self, resume: ResumeArguments) -> RunHandle:
        store, conversation_id = await self._store(), resume.conversation_id
        async with self._exclusive(conversation_id) as held:
            found = await store.snapshot(
                current_owner.get(), conversation_id, start=0, whole_journal=True
            )
            run = found.run
            if run.outcome.status == "completed":
                raise InvalidInputError(
                    "This run has completed. To go on, pass its conversation_id to any pattern."
                )
            run.plan.limits = self._planner.limits_on_resume(run, resume)
            loaded = await self._planner.load(found)
            cut_short = [f.key for f in Ledger(found.entries).failures if f.over_budget]
            retry = Retry(
                seq=len(found.entries),
                elapsed=run.outcome.elapsed,
                keys=run.outcome.retry + cut_short,
            )
            run.outcome, run.trace = Outcome(), _trace_context()
            run.generation, run.attempt = run.generation + 1, 0
            loaded.run, added = await store.resume_run(run, [retry])
            loaded.entries += added
            return await self._launch(loaded, held)

    async def request_cancel(self, handle: RunHandle) -> None:
        await self._executor.cancel(await self._store(), handle)

    async def cancel(self, conversation_id: str) -> RunHandle:
        """Cancel the latest run, if it is active, and wait until its connections are closed."""
        handle = await self.latest(conversation_id)
        await self.request_cancel(handle)
        async for _ in self.follow(handle, asyncio.get_running_loop().time() + _CANCEL_SECONDS):
            pass
        return handle

    async def delete(self, conversation_id: str) -> None:
        store = await self._store()
        async with self._exclusive(conversation_id):
            await store.delete(current_owner.get(), conversation_id)
        store.locks.forget(conversation_id)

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

    async def _attached(self, start: StartArguments) -> AttachedFiles:
        self.models.prepare(start.likely_models)  # Their import overlaps the reading.
        # Only a review's files depend on the earlier runs.
        history = await self._history(start) if start.entry.default_task else History()
        return await self._planner.attached(start, history)

    async def _draft(self, start: StartArguments, attached: AttachedFiles) -> PlannedRun:
        return await self._planner.draft(start, await self._history(start), attached)

    async def _history(self, start: StartArguments) -> History:
        if not (continued := start.common.conversation_id):
            return History()
        return await (await self._store()).history(current_owner.get(), continued)

    async def _begin(
        self,
        start: StartArguments,
        attached: AttachedFiles,
        request: IdempotencyKey | None,
        new_id: str | None,
    ) -> RunHandle | None:
        continued = start.common.conversation_id
        async with self._exclusive(continued) as held:
            draft = await self._draft(start, attached)
            plan, journal = draft.plan, Journal([draft.opening])
            for warning in (*start.warnings, *attached.warnings):
                journal.warn(warning)
            store = await self._store()
            conversation_id = continued or new_id or secrets.token_hex(6)
            number = draft.number
            run = StoredRun(conversation_id, number, plan, Outcome(), current_owner.get())
            run.trace = _trace_context()
            if not continued:
                await self._executor.hold(store, conversation_id, held)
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
            return await self._launch(
                LoadedRun(run, draft.pattern, Conversation(draft.messages), entries), held
            )

    async def _join(self, request: IdempotencyKey | None) -> RunHandle | None:
        if request is None:
            return None
        store = await self._store()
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
                await self.resume(ResumeArguments(conversation_id=conversation_id))
            except RunActiveError:
                logger.debug("Another call resumed %s first.", conversation_id)
        return RunHandle(conversation_id, number)

    @asynccontextmanager
    async def _exclusive(self, conversation_id: str | None) -> AsyncIterator[ExitStack]:
        """Locks the conversation until the end of the block, unless a run takes it over."""
        with ExitStack() as held:
            if conversation_id:
                await self.latest(conversation_id)  # Only a known id may become a file name.
                await self._executor.hold(await self._store(), conversation_id, held)
            yield held

    async def _launch(self, loaded: LoadedRun, held: ExitStack) -> RunHandle:
        run = loaded.run
        await self._executor.launch(await self._store(), loaded, held)
        self._emit(run, StatusChanged())
        return RunHandle(run.conversation_id, run.number)

    def _emit(self, run: StoredRun, event: Event) -> None:
        for observe in self._observers:
            observe(run, event)

    async def _cancel_unless_wanted(self, handle: RunHandle) -> None:
        await asyncio.sleep(_SHUTDOWN_SECONDS)
        # A retry with the same request_id may be waiting for it.
        if self._executor.launched(handle) and not self._callers[handle]:
            try:
                await self.request_cancel(handle)
            except StoreError as error:
                logger.error(
                    "The run in %s could not be cancelled. %s", handle.conversation_id, error
                )


def _trace_context() -> dict[str, str]:
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier


def _open_store(settings: Settings) -> Store:
    from mcp_swarms.store.store import Store

    return Store(settings)


def _idempotency_key(start: StartArguments, attached: AttachedFiles) -> IdempotencyKey | None:
    if start.common.request_id is None:
        return None
    common = start.common.model_dump(mode="json", exclude={"wait_seconds"}, exclude_defaults=True)
    files = [astuple(f) for f in attached.files]
    # In the form of version 0.1, so that a call repeated after an upgrade still joins its run.
    options = {k: v for k, v in start.options.items() if v or k not in _OPTIONS_SINCE_0_1}
    if options.get("bidding") == "auto":
        options["bidding"] = "race"
    call = [start.entry.name, start.task, common, options, files]
    return IdempotencyKey(start.common.request_id, digest(call))
