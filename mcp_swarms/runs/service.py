"""Starting, joining, resuming and cancelling runs."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager

from opentelemetry import propagate

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.events import Event, StatusChanged
from mcp_swarms.core.journal import Journal, Ledger, Retry
from mcp_swarms.errors import InvalidInputError, RunActiveError, StoreError
from mcp_swarms.models.registry import Models
from mcp_swarms.results.result import Result, estimated_result
from mcp_swarms.runs.active_run import LoadedRun, RunObserver
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments
from mcp_swarms.runs.cluster import setup
from mcp_swarms.runs.cluster.executor import ClusterExecutor
from mcp_swarms.runs.estimate import Estimator
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.identity import request_digests
from mcp_swarms.runs.interjections import READ_INTERVAL_SECONDS, check_open
from mcp_swarms.runs.local import LocalExecutor, RunPool
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.past_runs import PastRuns
from mcp_swarms.runs.planner import PlannedRun, Planner, SharedFiles
from mcp_swarms.runs.reader import RunReader
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import History, IdempotencyKey, Outcome, StoredRun
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attach import AttachedFiles

logger = logging.getLogger(__name__)
_CANCEL_SECONDS = 5
# A closing connection cancels its calls too. This delay lets shutdown interrupt the runs first.
_SHUTDOWN_SECONDS = 0.1


class Runs(RunReader):
    """All that the server and the commands can do with stored runs."""

    def __init__(self, settings: Settings, models: Models | None = None) -> None:
        self.models, self.plugins = models or Models(settings), Plugins(settings.home)
        self._planner = Planner(self.models, self.plugins)
        self._observers: list[RunObserver] = []
        #: For each run, the calls that started or joined it and are still waiting.
        self._callers: Counter[RunHandle] = Counter()
        self._cancellations: set[asyncio.Task[None]] = set()
        if settings.database_url or settings.temporal_address:
            super().__init__(settings, ClusterExecutor(setup.checked(settings)))
        else:
            super().__init__(settings, LocalExecutor(RunPool(self._planner.chargeable, self._emit)))

    def subscribe(self, observe: RunObserver) -> None:
        """Pass on the events of every run that this process starts or executes."""
        self._observers.append(observe)

    async def interject(self, start: StartArguments) -> RunHandle:
        """Leave the message for the active run's next turn, or refuse it."""
        store, conversation_id = await self._store(), start.interjection_target()
        number = await store.interject(
            current_owner.get(), conversation_id, start.task, start.common.request_id, check_open
        )
        await asyncio.sleep(READ_INTERVAL_SECONDS)
        return RunHandle(conversation_id, number)

    def caller_joined(self, handle: RunHandle) -> None:
        self._callers[handle] += 1

    def caller_left(self, handle: RunHandle, cancel: bool) -> None:
        """With `cancel`, the run is cancelled unless another caller is waiting for it."""
        self._callers -= Counter([handle])
        if cancel:
            task = asyncio.create_task(self._cancel_unless_wanted(handle))
            self._cancellations.add(task)
            task.add_done_callback(self._cancellations.discard)

    async def start(self, start: StartArguments) -> RunHandle:
        """Begin a run, or join the one that an earlier call with this `request_id` began."""
        if start.is_interjection or start.common.dry_run:
            raise InvalidInputError(
                "`interject` and `dry_run` start no run, so leave them out here."
            )
        try:
            handle = await self._join(start)
            handle = handle or await self._begin(start, await self._attached(start))
        except RunActiveError:
            if (handle := await self._join(start)) is None:
                raise
        return handle or await self.start(start)  # An identical call was stored first.

    async def start_row(self, start: StartArguments, new_id: str, files: SharedFiles) -> None:
        """Begin one of a job's runs."""
        await self._begin(start, files.attached, new_id, files.digests)

    async def set_row_keys(self, keys_by_id: Mapping[str, str]) -> None:
        await (await self._store()).set_row_keys(current_owner.get(), keys_by_id)

    async def shared_files(self, start: StartArguments) -> SharedFiles:
        """The files that `start` names, for all the runs that name the same."""
        return SharedFiles.of(await self._attached(start))

    async def preview(self, start: StartArguments, files: SharedFiles | None = None) -> PlannedRun:
        """The run that `start` would begin, or its refusal. Nothing is spent or stored."""
        return await self._draft(start, files.attached if files else await self._attached(start))

    async def estimate(self, start: StartArguments) -> Result:
        """A dry run."""
        planned = await self._draft(start, attached := await self._attached(start))
        warnings = [*start.warnings, *attached.warnings]
        try:
            estimator = await Estimator.of(planned, self.models, self.past_runs())
        except StoreError as error:
            warnings.insert(0, f"Your earlier runs could not be read. {error}")
            estimator = await Estimator.of(planned, self.models)
        if estimator.unpriced:
            names = ", ".join(estimator.unpriced)
            warnings.insert(0, f"No price is known for {names}, so the cost leaves that out.")
        estimate = await in_thread(estimator.estimate)
        return estimated_result(planned.plan, start.common.conversation_id, estimate, warnings)

    def past_runs(self) -> PastRuns:
        return PastRuns(self._store, self._planner)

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
            if run.outcome.is_final:
                raise InvalidInputError(
                    "This run has completed. To go on, pass its conversation_id to any pattern."
                )
            run.plan.limits = self._planner.limits_on_resume(run, resume)
            run.plan.options |= run.outcome.resume_options or {}
            loaded = await self._planner.load(found)
            failures, has_gaps = Ledger(found.entries).failures, run.outcome.status == "completed"
            again = [failure.key for failure in failures if failure.over_budget or has_gaps]
            retry = Retry(
                seq=len(found.entries),
                elapsed=run.outcome.elapsed,
                keys=run.outcome.retry + again,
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

    async def _attached(self, start: StartArguments) -> AttachedFiles:
        if not start.common.conversation_id:  # A later run may find that it needs no model.
            self.models.prepare(start.likely_models)  # Their import overlaps the reading.
        return await self._planner.attached(start, await self._history(start))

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
        new_id: str | None = None,
        shared: Mapping[Attachment, str] = {},
    ) -> RunHandle | None:
        continued, request = start.common.conversation_id, None
        if (request_id := start.common.request_id) is not None:
            request = IdempotencyKey(request_id, request_digests(start, attached.files)[0])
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
                admitted = await store.begin_run(run, journal.entries, request, shared)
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

    async def _join(self, start: StartArguments) -> RunHandle | None:
        if (request_id := start.common.request_id) is None:
            return None
        store = await self._store()
        if (earlier := await store.earlier_request(current_owner.get(), request_id)) is None:
            return None
        earlier_digest, conversation_id, number = earlier
        # Which files go with a call can depend on the runs before it, but not on its own.
        now, count = await self._history(start), number - 1
        then = History(now.plans[:count], outcomes=now.outcomes[:count])
        attached = await self._planner.attached(start, then)
        if earlier_digest not in request_digests(start, attached.files):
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
