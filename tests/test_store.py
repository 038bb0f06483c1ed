"""The database as users keep it, share it and break it."""

import asyncio
import json
import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from mcp_swarms.store import database
from mcp_swarms.store.schema import REVISION, metadata
from tests.harness import connect, roles, team, until

FIXTURES = Path(__file__).parent / "fixtures"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


def sql(home, statement):
    with closing(sqlite3.connect(home / "swarms.db")) as db, db:
        return db.execute(statement).fetchall()


@posix_only
async def test_the_store_is_private(home):
    home.rmdir()
    async with connect() as swarm:
        await swarm.call("send_message", message="Hi")
    paths = [home, *home.rglob("*")]
    assert len(paths) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


async def test_the_migrations_build_the_declared_schema(swarm, home):
    await swarm.stored()
    engine = sa.create_engine(f"sqlite:///{home / 'swarms.db'}")
    with engine.connect() as db:
        options = {"include_name": lambda name, *_: not (name or "").startswith("words")}
        assert compare_metadata(MigrationContext.configure(db, opts=options), metadata) == []
    engine.dispose()


async def test_several_servers_can_create_one_store_at_once(home):
    async def first_use():
        async with connect() as swarm:
            await swarm.call("send_message", message="Hi")

    await asyncio.gather(*(first_use() for _ in range(4)))
    assert sql(home, "SELECT count(*) FROM conversations") == [(4,)]


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("store-*.db")), ids=lambda path: path.stem)
async def test_a_store_of_each_released_format_opens_whole(home, fixture):
    shutil.copy(fixture, home / "swarms.db")
    expected = json.loads(fixture.with_suffix(".json").read_text("utf-8"))
    async with connect() as swarm:
        assert len(await swarm.stored()) == len(expected)
        for stored in expected:
            found = await swarm.whole(stored)
            assert {field: found[field] for field in stored} == stored
            if stored["status"] != "completed":
                resumed = await swarm.again("resume_run", stored, max_calls=100)
                assert resumed["status"] == "completed"
            await swarm.again("send_message", stored, message="And now?")
        assert (await swarm.call("list_conversations", query="größe"))["conversations"]


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"store-{REVISION}.db").exists()


def overwritten(home):
    (home / "swarms.db").write_bytes(b"Not a database at all. " * 100)


def garbled(home):
    data = (home / "swarms.db").read_bytes()
    (home / "swarms.db").write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def newer(home):
    sql(home, "UPDATE alembic_version SET version_num = '9999'")


def foreign(home):
    sql(home, "DROP TABLE alembic_version")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (overwritten, "corrupt"),
        (garbled, "corrupt"),
        (newer, "Upgrade"),
        (foreign, "another program"),
    ],
)
async def test_an_unusable_database_is_explained_and_left_alone(home, provider, damage, words):
    async with connect() as swarm:
        await swarm.stored()
    damage(home)
    before = (home / "swarms.db").read_bytes()
    async with connect() as swarm:
        refusal = await swarm.refused("aggregate", task="Go")
    assert words in refusal
    assert str(home / "swarms.db") in refusal
    assert (home / "swarms.db").read_bytes() == before
    assert not provider.calls


async def test_a_home_that_is_a_file_is_explained(home):
    home.rmdir()
    home.write_text("")
    async with connect() as swarm:
        assert "MCP_SWARMS_HOME" in await swarm.refused("aggregate", task="Go")


async def test_a_locked_database_is_explained_and_works_again_later(home, provider, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    async with connect() as swarm:
        await swarm.stored()
        with closing(sqlite3.connect(home / "swarms.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert "locked by another program" in await swarm.refused("aggregate", task="Go")
        assert not provider.calls
        await swarm.call("aggregate", task="Go")


@pytest.fixture
def disk():
    """Makes SQLite see a full disk, by limiting the pages of every connection."""
    state = {"full": False}

    def limit(db, cursor, statement, *rest):
        if statement.startswith("BEGIN"):
            cursor.execute(f"PRAGMA max_page_count = {1 if state['full'] else 10**6}").fetchall()

    sa.event.listen(sa.Engine, "before_cursor_execute", limit)
    yield state
    sa.event.remove(sa.Engine, "before_cursor_execute", limit)


async def test_a_full_disk_fails_the_run_but_loses_no_paid_reply(swarm, home, provider, disk):
    provider.script = lambda call: provider.held("long " * 9000) if call.agent == "B" else None
    call = asyncio.create_task(
        swarm.failed("run_roundrobin", task="Go", agents=team(*"ABC"), shuffle=False)
    )
    await until(lambda: provider.of("B"))
    disk["full"] = True
    provider.release()
    failed = await call
    assert "disk is full" in failed["failures"][0]["message"]
    assert roles(failed) == ["User", "A"]
    assert "disk is full" in await swarm.refused("aggregate", task="long " * 9000)
    disk["full"] = False
    await until(lambda: sql(home, "SELECT status FROM runs") == [("failed",)])
    assert roles(await swarm.again("resume_run", failed)) == ["User", *"ABC"]
    assert len(provider.calls) == 3
    assert sql(home, "PRAGMA integrity_check") == [("ok",)]
