"""A cluster's settings, fences and moves, with its replicas and workers in this process."""

import asyncio
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from mcp_swarms.core.journal import Warned
from mcp_swarms.errors import ConfigurationError, StoreError, SupersededError
from mcp_swarms.runs import service
from mcp_swarms.runs.cluster import setup
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from mcp_swarms.store import claims, move, postgres, store
from mcp_swarms.store.records import Ticket
from tests.support.databases import (
    NEEDS_CLUSTER,
    POSTGRES,
    new_cluster,
    on_both,
    opened,
    sql,
    worker,
)
from tests.support.harness import COMMAND, connect, roles, team, until
from tests.support.released_stores import FIXTURES, assert_whole

URL, ADDRESS = "MCP_SWARMS_DATABASE_URL", "MCP_SWARMS_TEMPORAL_ADDRESS"
NOW = {"message": "Go", "wait_seconds": 0}


@pytest.fixture(params=[pytest.param("cluster", marks=NEEDS_CLUSTER)])
def cluster(home):
    """An empty cluster, with no worker yet."""
    with new_cluster() as settings:
        os.environ.update(settings)
        yield


@pytest.fixture
def closed_port():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


@pytest.mark.slow
@pytest.mark.every_python
def test_the_default_imports_nothing_of_a_cluster():
    program = (
        "import atexit, sys\nfrom mcp_swarms.cli import main\nimport mcp_swarms.server.http\n"
        "atexit.register(lambda: print(*sys.modules))\nmain()"
    )
    command = [sys.executable, "-c", program, "list"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert loaded & {"sqlalchemy", "psycopg", "temporalio"} == {"sqlalchemy"}


@pytest.mark.parametrize(
    ("url", "address", "remedy"),
    [
        ("postgresql://me:hunter2@localhost/db", "", f"Set {ADDRESS}"),
        ("", "localhost:7233", f"Set {URL}"),
        ("postgresql://me:hunter2@localhost/db", "http://localhost:7233", "as host:port"),
        ("mysql://me:hunter2@localhost/db", "localhost:7233", "as postgresql://"),
        ("postgresql://me:a@hunter2@localhost/db", "localhost:7233", "%40"),
        ("postgresql://me:hunter2/db", "localhost:7233", "as postgresql://"),
    ],
)
def test_wrong_settings_are_explained_without_the_password(url, address, remedy):
    os.environ.update({URL: url, ADDRESS: address})
    with pytest.raises(ConfigurationError, match=remedy) as refusal:
        Runs(Settings.load())
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("missing", ["psycopg", "temporalio"])
def test_a_missing_extra_is_explained(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    os.environ.update({URL: "postgresql://localhost/db", ADDRESS: "localhost:7233"})
    with pytest.raises(ConfigurationError, match="--extra cluster"):
        setup.checked(Settings.load())


async def test_a_database_that_is_down_is_not_ready(closed_port):
    os.environ[URL] = f"postgresql://me:hunter2@127.0.0.1:{closed_port}/db"
    os.environ[ADDRESS] = f"127.0.0.1:{closed_port}"
    async with opened() as runs:
        with pytest.raises(StoreError, match=f"{closed_port}/db is not available") as failure:
            await runs._store()
        with pytest.raises(StoreError, match="is not available"):
            await runs.ready()
    assert "hunter2" not in str(failure.value)


async def test_an_unusable_database_is_explained(cluster):
    async def refusal(url):
        os.environ[URL] = url
        async with connect() as swarm:
            return await swarm.refused("send_message", message="Go")

    url, password = os.environ[URL], POSTGRES.split(":")[2].partition("@")[0]
    wrong = await refusal(url.replace(password, "hunter2"))
    assert "authentication failed" in wrong
    assert "hunter2" not in wrong
    assert "does not exist. Check the user" in await refusal(f"{url}_not")
    sql("CREATE TABLE theirs (id int)", url)
    assert "another program" in await refusal(url)
    with new_cluster("ENCODING 'LATIN1' TEMPLATE template0") as latin:
        assert "--encoding UTF8" in await refusal(latin[URL])


async def test_several_replicas_can_create_the_tables_at_once(cluster):
    command = [*COMMAND, "list"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    assert sql("SELECT count(*) FROM cluster") == [(1,)]


async def test_a_run_that_temporal_missed_waits_for_a_worker(cluster, closed_port, monkeypatch):
    monkeypatch.setattr(store, "_LONG_QUEUED_SECONDS", 0)
    os.environ[ADDRESS] = f"127.0.0.1:{closed_port}"
    async with opened() as runs, connect() as swarm:
        await runs._store()
        with pytest.raises(StoreError, match="Temporal"):
            await runs.ready()
        kept, dropped = [await swarm.call("send_message", **NOW) for _ in range(2)]
        assert "No worker has taken this run" in kept["warnings"][0]
        assert (await swarm.again("cancel_run", dropped))["status"] == "cancelled"
        async with worker():
            result = await swarm.again("get_conversation", kept)
    assert (result["status"], result["warnings"]) == ("completed", [])


async def test_only_the_latest_claim_may_write(cluster):
    async with connect() as swarm, opened() as runs:
        started, shared = await swarm.call("send_message", **NOW), await runs._store()
        ticket, entry = Ticket(started["conversation_id"], 1, 0), Warned(seq=1, key="k", text="!")

        async def assert_fenced(run):
            for write in (shared.append(run, [entry]), shared.finish_run(run), shared.release(run)):
                with pytest.raises(SupersededError):
                    await write

        old, new = [(await shared.claim(ticket, attempt)).run for attempt in (1, 2)]
        await assert_fenced(old)
        with pytest.raises(SupersededError):
            await shared.claim(ticket, 1)
        for _ in range(2):  # As after a commit whose answer was lost.
            await shared.append(new, [entry])
        # Its holder never answers, like one that is frozen.
        result = await swarm.again("cancel_run", started)
        while result["status"] == "running":
            result = await swarm.again("get_conversation", started)
        assert (result["status"], result["warnings"]) == ("cancelled", ["!"])
        await assert_fenced(new)
        await swarm.again("resume_run", started, wait_seconds=0)
        assert await shared.claim(ticket, 3) is None
        assert await shared.claim(ticket._replace(generation=1), 2)
        await assert_fenced(new)


async def test_a_run_that_keeps_losing_workers_fails_but_hand_overs_do_not_count(cluster):
    async with connect() as swarm, opened() as runs:
        started, shared = await swarm.call("send_message", **NOW), await runs._store()
        ticket = Ticket(started["conversation_id"], 1, 0)
        for attempt in range(1, 10):
            await shared.release((await shared.claim(ticket, attempt)).run)
        taken = [bool(await shared.claim(ticket, 10 + n)) for n in range(claims.MOST_LOSSES + 1)]
        assert taken == [True] * claims.MOST_LOSSES + [False]
        result = await swarm.again("get_conversation", started)
        assert "workers died" in result["failures"][0]["message"]
        async with worker():
            assert (await swarm.again("resume_run", started))["status"] == "completed"


async def test_a_worker_that_lacks_a_key_fails_the_run_with_the_reason(cluster):
    async with connect() as swarm:
        started = await swarm.call("send_message", **NOW)
        del os.environ["OPENAI_API_KEY"]
        async with worker():
            result = await swarm.again("get_conversation", started)
    assert "needs OPENAI_API_KEY" in result["failures"][0]["message"]


async def test_a_run_outlives_its_replica_and_its_worker(cluster, provider, monkeypatch):
    monkeypatch.setattr(service, "_SHUTDOWN_SECONDS", 1.5)
    provider.script = lambda call: provider.held() if call.agent == "B" else None
    async with worker():
        async with connect("legacy") as swarm:
            replica = swarm.client.server.runs
            turns = {"task": "Go", "agents": team(*"ABC"), "shuffle": False}
            call = asyncio.create_task(swarm.raw("run_roundrobin", **turns))
            await until(lambda: provider.of("B"))
        await asyncio.gather(call, return_exceptions=True)
        await asyncio.gather(*replica._cancellations)
    await until(lambda: provider.of("B")[0].hung_up)
    provider.release()
    async with worker(), connect() as swarm:
        (found,) = await swarm.stored()
        assert roles(await swarm.again("get_conversation", found)) == ["User", *"ABC"]
    assert [call.agent for call in provider.calls] == [*"ABBC"]


async def test_a_run_that_temporal_forgets_is_dispatched_again(cluster, provider, monkeypatch):
    from temporalio.client import Client

    monkeypatch.setattr("mcp_swarms.runs.cluster.worker.SWEEP_SECONDS", 0.2)
    provider.script = lambda call: provider.held() if len(provider.calls) == 1 else "Again"
    async with worker(), connect() as swarm:
        started = await swarm.call("send_message", **NOW)
        await until(lambda: provider.calls)
        name = f"mcp-swarms-{sql('SELECT id FROM cluster')[0][0]}/{started['conversation_id']}/1/0"
        await (await Client.connect(os.environ[ADDRESS])).get_workflow_handle(name).terminate()
        assert (await swarm.again("get_conversation", started))["answer"] == "Again"
        await until(lambda: provider.calls[0].hung_up)


async def test_one_worker_sweeps_at_a_time_and_held_runs_once_a_minute(cluster, monkeypatch):
    async with connect() as swarm, opened() as runs:
        started = [await swarm.call("send_message", **NOW) for _ in range(2)]
        held, queued = [Ticket(result["conversation_id"], 1, 0) for result in started]
        shared, swept = await runs._store(), []
        await shared.claim(held, 1)
        for moment in (600, 601, 606, 660):
            monkeypatch.setattr(claims, "time", SimpleNamespace(time=lambda now=moment: now))
            swept.append(set(await shared.sweep(5)))
    assert swept == [{held, queued}, set(), {queued}, {held, queued}]


async def test_a_process_frozen_in_a_transaction_loses_its_locks(cluster, monkeypatch):
    frozen = postgres.Postgres(os.environ[URL])
    frozen.idle_seconds = 1
    async with connect() as swarm:
        started = await swarm.call("send_message", **NOW)
        stuck = frozen.transaction([started["conversation_id"]])
        stuck.__enter__().exec_driver_sql("UPDATE conversations SET title = 'Stale'")
        assert (await swarm.again("cancel_run", started))["status"] == "cancelled"
        with pytest.raises(StoreError, match="not available"):
            stuck.__exit__(None, None, None)
    assert sql("SELECT title FROM conversations") == [("Go",)]


async def test_a_long_outage_tells_the_caller_where_its_run_is(cluster, monkeypatch):
    monkeypatch.setattr(store, "RECONNECT_SECONDS", 0)
    name = os.environ[URL].rpartition("/")[2]
    async with connect() as swarm:
        await swarm.stored()
        call = asyncio.create_task(swarm.refused("send_message", message="Go"))
        await until(lambda: swarm.client.server.runs._callers)
        ((conversation_id,),) = sql("SELECT id FROM conversations")
        sql(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false", POSTGRES)
        ended = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'"
        sql(ended, POSTGRES)
        assert f'get_conversation(conversation_id="{conversation_id}")' in await call


async def test_heartbeats_go_on_while_the_executing_loop_is_blocked(cluster, provider, monkeypatch):
    from mcp_swarms.runs.cluster import temporal

    beats, heartbeat = [], temporal.activity.heartbeat
    monkeypatch.setattr(temporal, "_HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(temporal.activity, "heartbeat", lambda: beats.append(heartbeat()))
    provider.script = lambda call: provider.held()
    async with worker(), connect() as swarm:
        await swarm.call("send_message", **NOW)
        await until(lambda: provider.calls)
        enough, deadline = len(beats) + 3, time.monotonic() + 30
        while len(beats) < enough:
            assert time.monotonic() < deadline
            time.sleep(0.05)


async def test_a_change_that_commits_late_is_still_announced_once(cluster):
    async with connect() as swarm, opened() as runs:
        early, _ = [(await swarm.call("send_message", **NOW))["conversation_id"] for _ in "12"]
        shared = await runs._store()
        _, since = await shared.changed_elsewhere(0)
        sql(f"UPDATE conversations SET updated_at = {since} - 1 WHERE id = '{early}'")
        assert await shared.changed_elsewhere(since) == ([("", early)], since)
        assert await shared.changed_elsewhere(since) == ([], since)


@on_both
async def test_a_run_logs_its_start_and_its_end(database, swarm, caplog):
    with caplog.at_level(logging.INFO, "mcp_swarms.runs.active_run"):
        conversation_id = (await swarm.call("send_message", message="Go"))["conversation_id"]
        await until(lambda: "ended" in caplog.text)
    lines = [r for r in caplog.records if r.name == "mcp_swarms.runs.active_run"]
    assert [(line.conversation_id, line.owner, line.status) for line in lines] == [
        (conversation_id, "", status) for status in ("running", "completed")
    ]


async def test_a_store_moves_whole_and_is_left_as_it_was(cluster, home, project, provider):
    file = shutil.copy(FIXTURES / "store-0001.db", home / "swarms.db")
    url = os.environ.pop(URL)
    sql("UPDATE runs SET status = 'running' WHERE status = 'interrupted'")  # As after a crash.
    os.environ[URL], before = url, file.read_bytes()
    command = [*COMMAND, "move-store", "--owner", "bob"]
    moved = subprocess.run(command, capture_output=True, text=True)
    assert (moved.returncode, moved.stderr) == (0, "")
    assert "6 conversations" in moved.stdout
    with pytest.raises(ValueError, match="is in use"):
        move.move(file, url, "")
    assert (file.read_bytes(), list(home.iterdir())) == (before, [file])
    expected = json.loads((FIXTURES / "store-0001.json").read_text("utf-8"))
    async with worker():
        await assert_whole({"": [], "bob": expected[""], "ann": expected["ann"]})
    assert "The launch is on Tuesday." in provider.of("Reader")[0].turns[0][1]


async def test_the_files_that_rows_share_move_with_them(cluster, home, project, provider):
    file = shutil.copy(FIXTURES / "store-0003.db", home / "swarms.db")
    counts = move.move(file, os.environ[URL], "bob")
    assert counts["shared_files"] == 1
    rows = json.loads((FIXTURES / "store-0003.json").read_text("utf-8"))["/jobs"]
    async with worker():
        await assert_whole({"/jobs": [], "bob/jobs": rows})
    assert all("The launch is on Tuesday." in call.text for call in provider.calls)


async def test_a_database_of_the_first_format_is_migrated_with_its_costs(cluster, provider):
    async with worker(), connect() as swarm:
        result = await swarm.call("send_message", message="Go")
    sql(
        "DROP TABLE costs, interjections, shared_files; "
        "ALTER TABLE runs DROP interjections_closed; ALTER TABLE files DROP shared_id; "
        "ALTER TABLE conversations DROP row_key; "
        "UPDATE alembic_version SET version_num = '0001'"
    )
    async with worker(), connect() as swarm:
        (listed,) = await swarm.stored()
        assert listed["cost_usd"] == pytest.approx(result["usage"]["cost_usd"])
        assert (await swarm.again("send_message", result, message="More"))["status"] == "completed"


async def test_a_move_that_cannot_be_whole_moves_nothing(cluster, home, provider):
    async with opened() as runs:
        await runs._store()
    url, _ = os.environ.pop(URL), os.environ.pop(ADDRESS)
    with pytest.raises(ValueError, match="no store at"):
        move.move(home / "swarms.db", url, "")
    provider.script = lambda call: provider.held()
    async with connect() as swarm:
        await swarm.call("send_message", **NOW)
        with pytest.raises(ValueError, match="A run is active"):
            move.move(home / "swarms.db", url, "")
    sql(
        "CREATE FUNCTION garble() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN NEW.content = 'Og'; RETURN NEW; END $$; "
        "CREATE TRIGGER garble BEFORE INSERT ON messages FOR EACH ROW EXECUTE FUNCTION garble()",
        url,
    )
    with pytest.raises(StoreError, match="messages read back differently"):
        move.move(home / "swarms.db", url, "")
    assert sql("SELECT count(*) FROM conversations", url) == [(0,)]
