"""Transactions on the SQLite file, kept off the event loop.

The file uses SQLite's rollback journal: before 3.51.3, WAL can corrupt with several writers.
"""

import asyncio
import os
import queue
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from mcp_swarms.errors import StoreError
from mcp_swarms.store.schema import REVISION

T = TypeVar("T")
Work = Callable[[sa.Connection], T]
_Job = tuple[Work[Any], Future[Any]]

BUSY_SECONDS = 10
_REMEDIES = {
    "SQLITE_FULL": "cannot grow, as the disk is full. Free some space",
    "SQLITE_IOERR": "cannot be written or read. Check that the disk is not full or failing",
    "SQLITE_BUSY": "is locked by another program. Close that program, then try again",
    "SQLITE_READONLY": "is read-only. Check its permissions, or set MCP_SWARMS_HOME",
    "SQLITE_CANTOPEN": "cannot be opened. Check its permissions, or set MCP_SWARMS_HOME",
    **dict.fromkeys(
        ("SQLITE_CORRUPT", "SQLITE_NOTADB"),
        "is corrupt, and was left as it is. Restore a backup, or move it away to start afresh",
    ),
}


class Database:
    def __init__(self, path: Path) -> None:
        """Create or upgrade the file. This blocks."""
        self.path = path
        url = sa.URL.create("sqlite", database=str(path))
        options = {"timeout": BUSY_SECONDS, "isolation_level": None}
        # Parameters hold what people wrote, and do not belong in errors.
        self._engine = sa.create_engine(
            url, connect_args=options, hide_parameters=True, max_overflow=-1
        )
        sa.event.listen(self._engine, "connect", _configure)
        with self._explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():  # Closing the file would drop this process's locks on it.
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        if self._transact("BEGIN", self._revision) != REVISION:
            self._transact("BEGIN IMMEDIATE", self._migrate)
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        threading.Thread(target=self._write_forever, name="store", daemon=True).start()

    async def read(self, work: Work[T]) -> T:
        return await asyncio.to_thread(self._transact, "BEGIN", work)

    async def write(self, work: Work[T]) -> T:
        """Writes that arrive together share one commit."""
        result: Future[T] = Future()
        self._jobs.put((work, result))
        return await asyncio.wrap_future(result)

    async def check(self) -> str:
        if await self.read(lambda db: db.scalar(sa.text("PRAGMA quick_check"))) != "ok":
            raise StoreError(f"The database {self.path} {_REMEDIES['SQLITE_CORRUPT']}.")
        await self.write(lambda db: db.exec_driver_sql("UPDATE runs SET number = 0 WHERE false"))
        return f"{self.path} is whole and can be written."

    def close(self) -> None:
        self._jobs.put(None)

    def _write_forever(self) -> None:
        while True:
            waiting = [self._jobs.get()]
            while not self._jobs.empty():
                waiting.append(self._jobs.get())
            if batch := [job for job in waiting if job and job[1].set_running_or_notify_cancel()]:
                self._commit(batch)
            if None in waiting:
                self._engine.dispose()
                return

    def _commit(self, batch: list[_Job]) -> None:
        try:
            results = self._transact("BEGIN IMMEDIATE", lambda db: [job(db) for job, _ in batch])
        except Exception as error:
            if len(batch) > 1 and "is locked" not in str(error):
                for job in batch:  # One's refusal must not fail the others.
                    self._commit([job])
            else:
                for _, future in batch:
                    future.set_exception(error)
        else:
            for (_, future), result in zip(batch, results, strict=True):
                future.set_result(result)

    def _transact(self, begin: str, work: Work[T]) -> T:
        with self._explained(), self._engine.connect() as db:
            try:
                db.exec_driver_sql(begin)
                result = work(db)
                db.commit()
            except sa.exc.DBAPIError:
                db.invalidate()  # A failed commit leaves its transaction, and its lock, open.
                raise
            return result

    def _revision(self, db: sa.Connection) -> str | None:
        tables = sa.inspect(db).get_table_names()
        if not tables:
            return None
        if "alembic_version" not in tables:
            raise StoreError(f"{self.path} belongs to another program. Set MCP_SWARMS_HOME.")
        revision = str(db.scalar(sa.text("SELECT version_num FROM alembic_version")))
        if revision > REVISION:
            raise StoreError(
                f"The database {self.path} was written by a newer mcp-swarms (format {revision}; "
                f"this one reads {REVISION}), and was left as it is. Upgrade mcp-swarms."
            )
        return revision

    def _migrate(self, db: sa.Connection) -> None:
        from alembic import command
        from alembic.config import Config

        if self._revision(db) != REVISION:  # Another process may have got the lock first.
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", "mcp_swarms.store:migrations")
            command.upgrade(config, REVISION)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            code = "_".join(getattr(error.orig, "sqlite_errorname", "").split("_")[:2])
            remedy = _REMEDIES.get(code, f"gave an error: {error.orig}")
            raise StoreError(f"The database {self.path} {remedy}.") from error
        except OSError as error:
            raise StoreError(
                f"The database {self.path} cannot be created: {error.strerror}. Set "
                "MCP_SWARMS_HOME to a folder that can be written."
            ) from error


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # What is deleted leaves the file too.
