"""The database as users keep it, share it and break it."""

import asyncio
import json
import os
import shutil
import sqlite3
import stat
from concurrent.futures import Future
from contextlib import closing, nullcontext
from threading import Event

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from mcp_swarms.errors import RunActiveError
from mcp_swarms.results import index
from mcp_swarms.store import database, sqlite
from mcp_swarms.store.database import Database
from mcp_swarms.store.schema import REVISION, metadata
from tests.support.databases import NEEDS_CLUSTER, new_cluster, on_both, opened, sql
from tests.support.harness import connect, roles, team, until
from tests.support.released_stores import FIXTURES, assert_whole

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@posix_only
async def test_the_store_is_private(home):
    home.rmdir()
    async with connect() as swarm:
        await swarm.call("send_message", message="Hi")
    paths = [home, *home.rglob("*")]
    assert len(paths) == 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


@on_both
async def test_the_migrations_build_the_declared_schema(database, swarm, home):
    await swarm.stored()
    engine = sa.create_engine(
        os.environ.get("MCP_SWARMS_DATABASE_URL", f"sqlite:///{home / 'swarms.db'}").replace(
            "postgresql:", "postgresql+psycopg:"
        )
    )
    with engine.connect() as db:
        options = {"include_name": lambda name, *_: not (name or "").startswith("words")}
        assert compare_metadata(MigrationContext.configure(db, opts=options), metadata) == []
    engine.dispose()


@on_both
async def test_several_servers_can_use_a_new_store_at_once(database):
    async def first_use():
        async with connect() as swarm:
            await swarm.call("send_message", message="Hi")

    await asyncio.gather(*(first_use() for _ in range(4)))
    assert sql("SELECT count(*) FROM conversations") == [(4,)]


@pytest.mark.parametrize("fixture", sorted(FIXTURES.glob("store-*.db")), ids=lambda path: path.stem)
async def test_a_store_of_each_released_format_opens_whole(home, project, provider, fixture):
    shutil.copy(fixture, home / "swarms.db")
    await assert_whole(json.loads(fixture.with_suffix(".json").read_text("utf-8")))
    assert "The launch is on Tuesday." in provider.of("Reader")[0].turns[0][1]


@on_both
async def test_words_are_found_alike(database, swarm):
    many = " ".join(f"w{number:x}" * 2 for number in range(70_000))
    tasks = {
        "path": "Look at src/parser_test.py, and mail Zoë@example.org: 100% sure?",
        "scripts": "Welche GRÖßE hat ΟΔΟΣ? 这个尺寸很大 हिन्दी",
        "long": f"Many {many} {'x' * 3000} finally",
    }
    names = {}
    for name, task in tasks.items():
        names[(await swarm.call("send_message", message=task))["conversation_id"]] = name
    searches = {
        "path": ["parser", "PARS test", "zoe", "example.org", "%", "zoe says"],
        "scripts": ["größe", "οδος", "尺寸", "हिन्दी"],
        "long": ["finally many", "w1116fw1116f", "x" * 3000],
        None: ["arser", "parser größe", "'; --", "a:* | !nowhere"],
    }
    for name, queries in searches.items():
        for query in queries:
            found = (await swarm.call("list_conversations", query=query))["conversations"]
            assert [names[c["conversation_id"]] for c in found] == [name] * bool(name), query


@on_both
async def test_pages_of_conversations_are_newest_first_and_whole(database, swarm, monkeypatch):
    monkeypatch.setattr(index, "PAGE_SIZE", 2)
    for task in "abcde":
        await swarm.call("send_message", message=task)
    titles, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None:
        page = await swarm.call("list_conversations", cursor=page["next_cursor"])
        titles += [found["title"] for found in page["conversations"]]
    assert titles == [*"edcba"]


@on_both
async def test_deleting_leaves_no_text_and_waits_for_the_run(database, project, swarm, provider):
    (project / "a.txt").write_text("Private")
    provider.script = lambda call: provider.held()
    call = {"message": "Go", "files": ["a.txt"], "request_id": "once", "wait_seconds": 0}
    started = await swarm.call("send_message", **call)
    async with opened() as runs:
        with pytest.raises(RunActiveError):
            await runs.delete(started["conversation_id"])
        provider.release()
        await swarm.again("get_conversation", started)
        await runs.delete(started["conversation_id"])
        await runs.ready()
        assert "can be written" in await (await runs._store()).check()
    for table in ("conversations", "runs", "messages", "entries", "files", "requests", "words"):
        assert sql(f"SELECT count(*) FROM {table}") == [(0,)]


@on_both
@pytest.mark.slow
@pytest.mark.every_python
async def test_of_concurrent_follow_ups_and_resumes_one_wins(database, swarm, provider):
    first = await swarm.call("run_roundrobin", task="Go", agents=team(*"AB"), max_calls=1)
    provider.script = lambda call: provider.held()
    this = {"conversation_id": first["conversation_id"], "wait_seconds": 0}
    async with connect() as other:
        for tool, arguments in [
            ("resume_run", {"max_calls": 9}),
            ("send_message", {"message": "?"}),
        ]:
            rivals = [server.raw(tool, **this, **arguments) for server in (swarm, other) * 3]
            refusals = [r.content[0].text for r in await asyncio.gather(*rivals) if r.is_error]
            assert len(refusals) == 5
            assert all("still active" in refusal for refusal in refusals)
            assert (await other.again("cancel_run", first))["status"] == "cancelled"


def test_the_current_format_has_a_fixture():
    assert (FIXTURES / f"store-{REVISION}.db").exists()


def overwritten(home):
    (home / "swarms.db").write_bytes(b"Not a database at all. " * 100)


def garbled(home):
    data = (home / "swarms.db").read_bytes()
    (home / "swarms.db").write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


def newer(home):
    sql("UPDATE alembic_version SET version_num = '9999'")


def foreign(home):
    sql("DROP TABLE alembic_version")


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
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
    async with connect() as swarm:
        await swarm.stored()
        with closing(sqlite3.connect(home / "swarms.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert "locked by another program" in await swarm.refused("aggregate", task="Go")
        assert not provider.calls
        await swarm.call("aggregate", task="Go")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=NEEDS_CLUSTER)])
def unopened(request, home):
    """Like `database`, with no worker that would migrate it first."""
    with new_cluster() if request.param == "postgres" else nullcontext({}) as settings:
        os.environ.update(settings)
        yield


async def test_a_second_process_waits_for_an_upgrade_and_says_so(unopened, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.01)
    monkeypatch.setattr("mcp_swarms.store.database.QUIET_SECONDS", 0.05)
    has_begun, may_end, migrate = Event(), Event(), Database._migrate

    def slowly(self, db):
        migrate(self, db)
        has_begun.set()
        assert may_end.wait(30)

    monkeypatch.setattr(Database, "_migrate", slowly)
    async with opened() as first, opened() as second:
        upgrading = asyncio.create_task(first.index())
        try:
            await until(has_begun.is_set)
            waiting = asyncio.create_task(second.index())
            await until(lambda: "is upgrading the database" in caplog.text or waiting.done())
            assert not waiting.done()
        finally:
            may_end.set()
        assert await waiting == await upgrading
    assert caplog.text.count("Waiting for it") == 1


def test_writes_that_share_a_commit_wait_for_a_lock_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.01)
    store = sqlite.Sqlite(tmp_path / "swarms.db")
    jobs = [database._Job(lambda db: None, (), Future()) for _ in range(3)]
    with closing(sqlite3.connect(store.name)) as other:
        other.execute("BEGIN EXCLUSIVE")
        store._commit(jobs)
    (error,) = {job.result.exception() for job in jobs}
    assert isinstance(error, database.StoreLockedError)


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


@pytest.mark.slow
@pytest.mark.every_python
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
    await until(lambda: sql("SELECT status FROM runs") == [("failed",)])
    assert roles(await swarm.again("resume_run", failed)) == ["User", *"ABC"]
    assert len(provider.calls) == 3
    assert sql("PRAGMA integrity_check") == [("ok",)]
