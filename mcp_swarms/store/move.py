"""Copying a SQLite store into PostgreSQL: all of it or nothing, and checked before it commits."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from mcp_swarms.errors import InvalidInputError, StoreError
from mcp_swarms.store import schema, search, writes
from mcp_swarms.store.locks import Locks
from mcp_swarms.store.postgres import Postgres
from mcp_swarms.store.records import INTERRUPTED
from mcp_swarms.store.sqlite import Sqlite

Row = dict[str, Any]
_TABLES = [table for table in schema.metadata.sorted_tables if table is not schema.cluster]
_ROWS_AT_ONCE = 200


def move(file: Path, url: str, owner: str) -> dict[str, int]:
    """Copy, and return the row count by table. Rows with no owner go to `owner`. This blocks."""
    if not file.is_file():
        raise InvalidInputError(f"There is no store at {file}. Give the path of a swarms.db.")
    source, target = Sqlite(file), Postgres(url)
    # A read blocks every writer, so the copy is consistent.
    with source.transaction() as found, _in_current_format(source, found) as old:
        _require_no_active_run(old, Locks(file.parent / "locks"))
        target.idle_seconds = 0  # No limit: it waits on the file, for as long as that takes.
        target.open()
        try:
            with target.transaction(["schema"]) as new:
                if any(new.execute(table.select().limit(1)).first() for table in _TABLES):
                    raise InvalidInputError(f"{target.name} is in use. {target.how_to_switch}")
                return {table.name: _copy(table, old, new, owner) for table in _TABLES}
        finally:
            target.close()


@contextmanager
def _in_current_format(source: Sqlite, found: sa.Connection) -> Iterator[sa.Connection]:
    """An older format is migrated in a copy, so that the file stays as it is."""
    if (revision := source.revision(found)) is None:
        raise InvalidInputError(f"{source.name} is empty, so there is nothing to move.")
    if revision == schema.REVISION:
        yield found
        return
    with TemporaryDirectory() as folder:
        path = Path(folder, "copy.db")
        with closing(sqlite3.connect(path)) as destination:
            found.connection.backup(destination)
        with closing(Sqlite(path)) as copy:
            copy.open()
            with copy.transaction() as migrated:
                yield migrated


def _require_no_active_run(old: sa.Connection, locks: Locks) -> None:
    running = sa.select(schema.runs.c.conversation_id).where(schema.runs.c.status == "running")
    if active := [found for found in old.scalars(running) if locks.is_held(found)]:
        raise InvalidInputError(
            f"A run is active in conversation {active[0]}. Stop the servers that use this store."
        )


def _copy(table: sa.Table, old: sa.Connection, new: sa.Connection, owner: str) -> int:
    def originals() -> Iterator[Row]:
        return (_adapted(row, owner) for row in _rows(table, old))

    count, rows = 0, originals()
    while batch := list(islice(rows, _ROWS_AT_ONCE)):
        count += len(batch)
        new.execute(table.insert(), batch)
        if table is schema.messages:
            for row in batch:
                search.index(new, row["conversation_id"], [row["content"]])
    if _fingerprint(_rows(table, new)) != _fingerprint(originals()):
        raise StoreError(
            f"The table {table.name} read back differently, so nothing was moved. Check that "
            "nothing else uses the new database, then try again."
        )
    return count


def _rows(table: sa.Table, db: sa.Connection) -> Iterator[Row]:
    # Each database numbers its own messages.
    columns = [column for column in table.c if column is not schema.messages.c.id]
    query = sa.select(*columns).execution_options(yield_per=_ROWS_AT_ONCE)
    return (dict(row) for row in db.execute(query).mappings())


def _adapted(row: Row, owner: str) -> Row:
    if "owner" in row and not row["owner"].partition("/")[0]:  # A job's runs have a suffix.
        row["owner"] = owner + row["owner"]
    if row.get("status") == "running":  # Its process died. A worker would start spending on it.
        row |= writes.outcome_columns(INTERRUPTED)
    return row


def _fingerprint(rows: Iterable[Row]) -> int:
    """A hash that ignores row order, since the two databases sort text differently."""
    hashes = (hashlib.sha256(json.dumps(row).encode()).digest() for row in rows)
    return sum(map(int.from_bytes, hashes))
