"""The real PostgreSQL and Temporal that `.ci/cluster` starts, and a way to look into a store."""

import asyncio
import os
import secrets
import sqlite3
from collections import Counter
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import pytest

from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings

POSTGRES = os.environ.get("TEST_POSTGRES_URL")
TEMPORAL = os.environ.get("TEST_TEMPORAL_ADDRESS")
NEEDS_CLUSTER = [
    pytest.mark.cluster,
    pytest.mark.skipif(
        not (POSTGRES and TEMPORAL), reason="needs PostgreSQL and Temporal: run .ci/cluster"
    ),
]
on_both = pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("postgres", marks=NEEDS_CLUSTER)], indirect=True
)


def sql(statement, url=None):
    """Run it on the store that the environment names."""
    if url := url or os.environ.get("MCP_SWARMS_DATABASE_URL"):
        import psycopg

        with psycopg.connect(url, autocommit=True) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(Path(os.environ["MCP_SWARMS_HOME"], "swarms.db"))) as db, db:
        return db.execute(statement).fetchall()


@contextmanager
def new_cluster(options=""):
    """The settings of a cluster with an empty database of its own."""
    name = f"test_{secrets.token_hex(6)}"
    sql(f"CREATE DATABASE {name} {options}", POSTGRES)
    try:
        yield {
            "MCP_SWARMS_DATABASE_URL": f"{POSTGRES.rpartition('/')[0]}/{name}",
            "MCP_SWARMS_TEMPORAL_ADDRESS": TEMPORAL,
        }
    finally:
        sql(f"DROP DATABASE {name} WITH (FORCE)", POSTGRES)


@asynccontextmanager
async def opened():
    runs = Runs(Settings.load())
    try:
        yield runs
    finally:
        await runs.close()


@asynccontextmanager
async def worker():
    """A real worker in this process, on the environment's cluster."""
    from mcp_swarms.runs.cluster.worker import connected

    async with connected(Settings.load(), TEMPORAL) as connection:
        working = asyncio.create_task(connection.work(50))
        try:
            yield
        finally:
            connection.leave(0)
            await working


def crash_after(home, conversation_id, seq):
    """Returns how many calls had finished by then, and how many messages were posted."""
    with closing(sqlite3.connect(home / "swarms.db")) as db, db:

        def sql(statement, *values):
            return db.execute(f"{statement} conversation_id = ?", [*values, conversation_id])

        sql("DELETE FROM entries WHERE seq > ? AND", seq)
        kinds = Counter(kind for (kind,) in sql("SELECT kind FROM entries WHERE"))
        sql("DELETE FROM messages WHERE position >= ? AND", kinds["posted"])
        sql("UPDATE runs SET status = 'running', outcome = '{}' WHERE")
    return kinds["answer"] + kinds["failure"], kinds["posted"]


def entry_count(home, conversation_id):
    with closing(sqlite3.connect(home / "swarms.db")) as db:
        query = "SELECT count(*) FROM entries WHERE conversation_id = ?"
        return db.execute(query, [conversation_id]).fetchone()[0]
