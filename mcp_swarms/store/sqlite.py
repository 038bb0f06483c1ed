"""The SQLite file.

It uses SQLite's rollback journal: before 3.51.3, WAL can corrupt with several writers.
"""

import os
import sqlite3
from collections.abc import Collection
from pathlib import Path

import sqlalchemy as sa

from mcp_swarms.errors import StoreError
from mcp_swarms.store.database import Database, StoreLockedError
from mcp_swarms.store.locks import Locks
from mcp_swarms.store.schema import REVISION

FILE_NAME = "swarms.db"
BUSY_SECONDS = 10
# SQLite does not say who has locked it, so a process holds this lock while it migrates.
_UPGRADE = "upgrade"
_REMEDIES = {
    "SQLITE_FULL": "cannot grow, as the disk is full. Free some space",
    "SQLITE_IOERR": "cannot be written or read. Check that the disk is not full or failing",
    "SQLITE_BUSY": "is locked by another program. Close that program, then try again",
    "SQLITE_READONLY": "is read-only. Check its permissions, or set MCP_SWARMS_HOME",
    "SQLITE_CANTOPEN": "cannot be opened. Check its permissions, or set MCP_SWARMS_HOME",
    **dict.fromkeys(
        ("SQLITE_CORRUPT", "SQLITE_NOTADB"),
        "is corrupt, and was left as it is. Restore a backup, or move it away to start a new one",
    ),
}


class Sqlite(Database):
    how_to_switch = "Set MCP_SWARMS_HOME."

    def __init__(self, path: Path) -> None:
        url = sa.URL.create("sqlite", database=str(path))
        options = {"timeout": BUSY_SECONDS, "isolation_level": None}
        # Parameters hold what people wrote, and do not belong in errors.
        engine = sa.create_engine(url, connect_args=options, hide_parameters=True, max_overflow=-1)
        sa.event.listen(engine, "connect", _configure)
        super().__init__(str(path), engine)
        self._path, self._locks = path, Locks(path.parent / "locks")

    def open(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self._path.exists():  # Closing the file would drop this process's locks on it.
                os.close(os.open(self._path, os.O_CREAT | os.O_RDONLY, 0o600))
        except OSError as error:
            raise StoreError(
                f"The database {self.name} cannot be created: {error.strerror}. Set "
                "MCP_SWARMS_HOME to a folder that can be written."
            ) from error
        super().open()

    async def check(self) -> str:
        if await self.read(lambda db: db.scalar(sa.text("PRAGMA quick_check"))) != "ok":
            raise StoreError(f"The database {self.name} {_REMEDIES['SQLITE_CORRUPT']}.")
        await super().check()
        return f"{self.name} is intact and can be written."

    def _try_to_open(self) -> bool:
        if self._locks.is_held(_UPGRADE):
            return False
        try:
            if self._transact(self.revision) == REVISION:
                return True
        except StoreLockedError:
            if self._locks.is_held(_UPGRADE):
                return False
            raise
        if (lock := self._locks.try_acquire(_UPGRADE)) is None:
            return False
        try:
            self._transact(self._migrate, ["schema"])
        finally:
            lock.release()
        self._locks.forget(_UPGRADE)
        return True

    def _begin(self, db: sa.Connection, subjects: Collection[str] | None) -> None:
        db.exec_driver_sql("BEGIN" if subjects is None else "BEGIN IMMEDIATE")

    def _explain(self, error: sa.exc.DBAPIError) -> StoreError:
        code = "_".join(getattr(error.orig, "sqlite_errorname", "").split("_")[:2])
        remedy = _REMEDIES.get(code, f"gave an error: {error.orig}")
        kind = StoreLockedError if code in ("SQLITE_BUSY", "SQLITE_LOCKED") else StoreError
        return kind(f"The database {self.name} {remedy}.")


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # Deleted text is erased from the file.
