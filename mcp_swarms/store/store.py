"""The conversations in one database, which several processes may share."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.journal import Entry
from mcp_swarms.errors import StoreUnavailableError
from mcp_swarms.settings import Settings
from mcp_swarms.store import claims, costs, interjections, job_rows, queries, writes
from mcp_swarms.store.database import Database, Transaction
from mcp_swarms.store.locks import Locks
from mcp_swarms.store.postgres import Postgres
from mcp_swarms.store.quotas import Admitted, Quotas
from mcp_swarms.store.records import (
    INTERRUPTED,
    Grouping,
    History,
    IdempotencyKey,
    Lease,
    PastRun,
    Plan,
    RowState,
    RunUpdate,
    Snapshot,
    Spent,
    Status,
    StoredRun,
    Summary,
    Ticket,
    still_active,
)
from mcp_swarms.store.schema import cluster
from mcp_swarms.store.sqlite import FILE_NAME, Sqlite

T = TypeVar("T")
logger = logging.getLogger(__name__)
#: How long a read waits for a database that is restarting.
RECONNECT_SECONDS = 10
_RETRY_SECONDS = 0.5
_LONG_QUEUED_SECONDS = 5
_ROWS_AT_ONCE = 500


class Store:
    """Reads and writes runs. On SQLite, a run whose process has died reads as `interrupted`."""

    def __init__(self, settings: Settings) -> None:
        """Open, create or upgrade the database. This blocks."""
        url, file = settings.database_url, settings.home / FILE_NAME
        self._database: Database = Postgres(url.get_secret_value()) if url else Sqlite(file)
        self._database.open()
        self._write = self._database.write
        self._is_cluster = url is not None
        self.locks = Locks(settings.home / "locks")
        self._quotas = Quotas(settings.max_active_runs, settings.max_daily_usd, self._is_alive)
        self._reported: set[tuple[str, float]] = set()
        self._is_unavailable = False

    def close(self) -> None:
        self._database.close()

    async def check(self) -> str:
        """Check that the store is intact and writable, and describe it."""
        return await self._database.check()

    async def identity(self) -> str:
        """A name that no other store has. It does not wait for a database that is down."""
        return str(await self._database.read(lambda db: db.scalar(sa.select(cluster.c.id))))

    # On SQLite, whoever begins, resumes or deletes holds the conversation's lock. In a cluster
    # nobody does, so these check that it is still as they read it.

    async def begin_run(
        self,
        run: StoredRun,
        journal: Sequence[Entry],
        request: IdempotencyKey | None,
        shared: Mapping[Attachment, str] = {},
    ) -> Admitted | None:
        """Store a new run. None, with nothing stored, if another call has just used `request`."""

        def write(db: sa.Connection) -> Admitted | None:
            if request and queries.earlier_request(db, run.owner, request.id):
                return None
            if self._is_cluster and run.number > 1 and not queries.may_follow(db, run, journal):
                raise still_active(run.conversation_id)
            admitted = self._quotas.admit(db, run, journal)
            writes.begin_run(db, *admitted, request, shared)
            return admitted

        return await self._write(write, run.conversation_id, f"owner {run.owner}")

    async def resume_run(self, run: StoredRun, journal: Sequence[Entry]) -> Admitted:
        def write(db: sa.Connection) -> Admitted:
            if self._is_cluster and not queries.may_resume(db, run, journal):
                raise still_active(run.conversation_id)
            admitted = self._quotas.admit(db, run, journal)
            writes.resume_run(db, *admitted)
            return admitted

        return await self._write(write, run.conversation_id, f"owner {run.owner}")

    async def delete(self, owner: str, conversation_id: str) -> None:
        def write(db: sa.Connection) -> None:
            if self._is_cluster and queries.latest(db, owner, conversation_id)[1] == "running":
                raise still_active(conversation_id)
            writes.delete(db, conversation_id)

        # The owner's lock keeps a new run from taking up a shared file that is being deleted.
        await self._write(write, conversation_id, f"owner {owner}")

    async def request_cancel(self, conversation_id: str, number: int) -> None:
        def write(db: sa.Connection) -> None:
            writes.request_cancel(db, conversation_id, number)
            if self._is_cluster:
                claims.settle_cancel(db, conversation_id, number, by_force=False)

        await self._with_retries(lambda: self._write(write, conversation_id), RECONNECT_SECONDS)

    async def force_cancel(self, conversation_id: str, number: int) -> None:
        await self._write(
            lambda db: claims.settle_cancel(db, conversation_id, number, by_force=True),
            conversation_id,
        )

    async def interject(
        self,
        owner: str,
        conversation_id: str,
        text: str,
        request_id: str | None,
        check: Callable[[StoredRun], None],
    ) -> int:
        """Leave `text` for the latest run unless `check` raises, and return that run's number."""

        def write(db: sa.Connection) -> int:
            run = queries.latest_run(db, owner, conversation_id)
            if not interjections.is_repeat(db, conversation_id, text, request_id):
                run.outcome.status = self._true_status(conversation_id, run.outcome.status)
                check(run)
                interjections.add(db, conversation_id, run.number, text, request_id)
            return run.number

        return await self._write(write, conversation_id)

    async def claim(self, ticket: Ticket, attempt: int) -> Snapshot | None:
        """Claim the run, and load all that is needed to execute it. None if it is over."""
        conversation_id, number, _ = ticket
        owner = await self._write(lambda db: claims.claim(db, ticket, attempt), conversation_id)
        if owner is None:
            return None
        found = await self.snapshot(owner, conversation_id, number, start=0, whole_journal=True)
        # Not what was read, which may be someone else's claim by now.
        found.run.generation, found.run.attempt = ticket.generation, attempt
        return found

    # The process that executes a run writes through these four. They raise `SupersededError`
    # if it has lost the run, and wait for a database that is down, so that no reply is lost.

    async def append(self, run: StoredRun, journal: Sequence[Entry]) -> None:
        await self._write_for(run, lambda db: writes.append(db, run, journal))

    async def finish_run(self, run: StoredRun) -> None:
        await self._write_for(run, lambda db: writes.finish_run(db, run))

    async def release(self, run: StoredRun) -> None:
        await self._write_for(run, lambda db: claims.release(db, run))

    async def interjections(self, run: StoredRun, close: bool) -> list[str]:
        """All that were left for the run. With `close`, no more will be accepted."""

        def read(db: sa.Connection) -> list[str]:
            if close:
                writes.fence(db, run)
                interjections.close(db, run.conversation_id, run.number)
            return interjections.texts(db, run.conversation_id, run.number)

        if close:
            return await self._write_for(run, read)
        return await self._with_retries(lambda: self._database.read(read), math.inf)

    # On SQLite a commit waits for open reads. So a run that reads as running while its lock
    # is free has not just finished: its process is gone.

    async def latest(self, owner: str, conversation_id: str) -> tuple[int, Status]:
        """The number and the status of the latest run."""

        def read(db: sa.Connection) -> tuple[int, Status]:
            number, status = queries.latest(db, owner, conversation_id)
            return number, self._true_status(conversation_id, status)

        return await self._read(read)

    async def update(self, owner: str, conversation_id: str, number: int, start: int) -> RunUpdate:
        def read(db: sa.Connection) -> RunUpdate:
            found = queries.update(db, owner, conversation_id, number, start)
            found.is_over = found.is_over or not self._is_alive(conversation_id)
            return found

        return await self._read(read)

    async def snapshot(
        self,
        owner: str,
        conversation_id: str,
        number: int | None = None,
        *,
        start: int | None = None,
        most: int | None = None,
        whole_journal: bool = False,
    ) -> Snapshot:
        def read(db: sa.Connection) -> Snapshot:
            found = queries.snapshot(db, owner, conversation_id, number, start, most, whole_journal)
            status = self._true_status(conversation_id, found.run.outcome.status)
            if status == "interrupted":
                found.run.outcome = INTERRUPTED
            if status == "running" and self._is_cluster:
                found.lacks_worker = queries.queued_for(db, found.run) > _LONG_QUEUED_SECONDS
            return found

        return await self._read(read)

    async def summaries(
        self, owner: str, query: str, before: tuple[float, str] | None, most: int
    ) -> list[Summary]:
        def read(db: sa.Connection) -> list[Summary]:
            found = queries.summaries(db, owner, query, before, most)
            for summary in found:
                summary.status = self._true_status(summary.conversation_id, summary.status)
            return found

        return await self._read(read)

    async def spent(self, owners: Sequence[str], since: str, by: Grouping) -> list[Spent]:
        return await self._read(lambda db: costs.spent(db, owners, since, by))

    async def pattern_use(
        self, owner: str, pattern: str, since: str
    ) -> tuple[list[Spent], list[PastRun]]:
        return await self._read(lambda db: costs.pattern_use(db, owner, pattern, since))

    async def completed_runs(
        self, owner: str, pattern: str, model: str, most: int
    ) -> dict[tuple[str, int], Plan]:
        return await self._read(lambda db: costs.completed_runs(db, owner, pattern, model, most))

    async def last_completed(
        self, owner: str, pattern: str, options: Mapping[str, object]
    ) -> str | None:
        return await self._read(lambda db: queries.last_completed(db, owner, pattern, options))

    async def history(self, owner: str, conversation_id: str) -> History:
        return await self._read(lambda db: queries.history(db, owner, conversation_id))

    async def ids_starting(self, owner: str, prefix: str, most: int) -> list[str]:
        return await self._read(lambda db: queries.ids_starting(db, owner, prefix, most))

    async def row_ids(self, owner: str) -> dict[str, str]:
        return await self._read(lambda db: job_rows.ids_by_key(db, owner))

    async def set_row_keys(self, owner: str, keys_by_id: Mapping[str, str]) -> None:
        await self._write(lambda db: job_rows.set_keys(db, owner, keys_by_id), f"owner {owner}")

    async def row_states(self, owner: str, ids: Sequence[str]) -> dict[str, RowState]:
        def read(some: Sequence[str], db: sa.Connection) -> dict[str, RowState]:
            return {
                row: state._replace(status=self._true_status(row, state.status))
                for row, state in job_rows.states(db, owner, some).items()
            }

        found: dict[str, RowState] = {}
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            found |= await self._read(partial(read, ids[start : start + _ROWS_AT_ONCE]))
        return found

    async def earlier_request(self, owner: str, request_id: str) -> tuple[str, str, int] | None:
        return await self._read(lambda db: queries.earlier_request(db, owner, request_id))

    async def leases(self, conversation_ids: list[str]) -> dict[str, Lease]:
        return await self._read(lambda db: queries.leases(db, conversation_ids))

    async def versions(self, conversation_ids: list[str]) -> dict[str, float]:
        return await self._read(lambda db: queries.versions(db, conversation_ids))

    async def sweep(self, every_seconds: float) -> list[Ticket]:
        return await self._write(lambda db: claims.sweep(db, every_seconds), "sweep")

    async def changed_elsewhere(self, since: float) -> tuple[list[tuple[str, str]], float]:
        """The owners and ids of what other processes changed, and the moment to ask from next."""
        start = since - self._database.lag_seconds
        changes = await self._read(lambda db: queries.changed_since(db, start))
        known, self._reported = self._reported, {(row.id, row.updated_at) for row in changes}
        theirs = [
            (row.owner, row.id)
            for row in changes
            if (row.id, row.updated_at) not in known
            # A replica's last write may hide a worker's, and may itself end a run.
            and (self._is_cluster or row.writer != writes.THIS_PROCESS)
        ]
        return theirs, max([since, *(row.updated_at for row in changes)])

    async def _read(self, work: Transaction[T]) -> T:
        return await self._with_retries(lambda: self._database.read(work), RECONNECT_SECONDS)

    async def _write_for(self, run: StoredRun, work: Transaction[T]) -> T:
        return await self._with_retries(lambda: self._write(work, run.conversation_id), math.inf)

    async def _with_retries(self, step: Callable[[], Awaitable[T]], seconds: float) -> T:
        deadline = time.monotonic() + seconds
        while True:
            try:
                result = await step()
            except StoreUnavailableError as error:
                if not self._is_unavailable:
                    logger.warning("%s Waiting for it.", error)
                self._is_unavailable = True
                if time.monotonic() >= deadline:
                    raise
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._is_unavailable = False
                return result

    def _is_alive(self, conversation_id: str) -> bool:
        # In a cluster, another worker takes over from one that has died.
        return self._is_cluster or self.locks.is_held(conversation_id)

    def _true_status(self, conversation_id: str, status: Status) -> Status:
        died = status == "running" and not self._is_alive(conversation_id)
        return "interrupted" if died else status
