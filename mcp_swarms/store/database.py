"""Transactions, kept off the event loop. `sqlite.py` and `postgres.py` supply what differs."""

import asyncio
import logging
import math
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, ClassVar, NamedTuple, TypeVar

import sqlalchemy as sa

from mcp_swarms.errors import StoreError, StoreUnavailableError
from mcp_swarms.store.schema import REVISION

T = TypeVar("T")
Transaction = Callable[[sa.Connection], T]
logger = logging.getLogger(__name__)
_MOST_JOBS = 200
#: A wait for another process's upgrade is mentioned only if it is longer than this.
QUIET_SECONDS = 1


class StoreLockedError(StoreError):
    """Another program holds the database, so any other write would wait and fail too."""


class _Job(NamedTuple):
    work: Transaction[Any]
    subjects: Collection[str]
    result: Future[Any]


class Database(ABC):
    #: The advice, in an error message, on how to choose another database.
    how_to_switch: ClassVar[str]
    #: The longest delay between a change's timestamp and the time it becomes visible.
    lag_seconds: ClassVar[float] = 0

    def __init__(self, name: str, engine: sa.Engine) -> None:
        self.name = name
        self._engine = engine
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()

    def open(self) -> None:
        """Create or upgrade the tables, and start taking writes. This blocks."""
        say_at = time.monotonic() + QUIET_SECONDS
        while not self._try_to_open():
            if time.monotonic() >= say_at:
                logger.warning(
                    "Another mcp-swarms process is upgrading the database %s. Waiting for it.",
                    self.name,
                )
                say_at = math.inf
            time.sleep(0.05)
        threading.Thread(target=self._write_forever, name="store", daemon=True).start()

    def close(self) -> None:
        self._jobs.put(None)

    async def read(self, work: Transaction[T]) -> T:
        return await asyncio.to_thread(self._transact, work)

    async def write(self, work: Transaction[T], *subjects: str) -> T:
        """Writes that name the same subject run one at a time, across all processes.

        Those that arrive together share one commit, so `work` may be rolled back and run again.
        """
        result: Future[T] = Future()
        self._jobs.put(_Job(work, subjects, result))
        return await asyncio.wrap_future(result)

    async def check(self) -> str:
        await self.write(lambda db: db.exec_driver_sql("UPDATE runs SET number = 0 WHERE false"))
        return f"{self.name} can be written."

    @contextmanager
    def transaction(self, subjects: Collection[str] | None = None) -> Iterator[sa.Connection]:
        """A write transaction that locks `subjects`, or a read if they are None. This blocks."""
        try:
            with self._engine.connect() as db:
                try:
                    self._begin(db, subjects)
                    yield db
                    db.commit()
                except sa.exc.DBAPIError:
                    db.invalidate()  # A failed commit leaves its transaction, and its lock, open.
                    raise
        except sa.exc.DBAPIError as error:
            raise self._explain(error) from error

    def revision(self, db: sa.Connection) -> str | None:
        tables = set(sa.inspect(db).get_table_names())
        if not tables:
            return None
        if not {"alembic_version", "conversations"} <= tables:
            raise StoreError(f"{self.name} belongs to another program. {self.how_to_switch}")
        revision = str(db.scalar(sa.text("SELECT version_num FROM alembic_version")))
        if revision > REVISION:
            raise StoreError(
                f"The database {self.name} was written by a newer mcp-swarms (format {revision}; "
                f"this one reads {REVISION}), and was left as it is. Upgrade mcp-swarms."
            )
        return revision

    @abstractmethod
    def _begin(self, db: sa.Connection, subjects: Collection[str] | None) -> None: ...

    @abstractmethod
    def _explain(self, error: sa.exc.DBAPIError) -> StoreError: ...

    @abstractmethod
    def _try_to_open(self) -> bool:
        """Migrate if that is needed. False if another process is doing so."""

    def _transact(self, work: Transaction[T], subjects: Collection[str] | None = None) -> T:
        with self.transaction(subjects) as db:
            return work(db)

    def _write_forever(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            while not self._jobs.empty() and len(waiting) < _MOST_JOBS:
                waiting.append(self._jobs.get())
            if batch := [j for j in waiting if j and j.result.set_running_or_notify_cancel()]:
                self._commit(batch)
            if None in waiting:
                self._engine.dispose()
                return

    def _commit(self, batch: list[_Job]) -> None:
        subjects = {subject for job in batch for subject in job.subjects}
        try:
            results = self._transact(lambda db: [job.work(db) for job in batch], subjects)
        except Exception as error:
            affects_all = isinstance(error, StoreUnavailableError | StoreLockedError)
            if len(batch) > 1 and not affects_all:
                for job in batch:  # One job's error must not fail the others.
                    self._commit([job])
            else:
                for job in batch:
                    job.result.set_exception(error)
        else:
            for job, result in zip(batch, results, strict=True):
                job.result.set_result(result)

    def _migrate(self, db: sa.Connection) -> None:
        from alembic import command
        from alembic.config import Config

        if self.revision(db) != REVISION:  # Another process may have got the lock first.
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", "mcp_swarms.store:migrations")
            command.upgrade(config, REVISION)
