"""Two replicas and two workers, each a process, while things are killed, frozen and restarted."""

import asyncio
import json
import os
import shlex
import signal
import time
from collections import Counter
from contextlib import AsyncExitStack

import pytest
from mcp import Client
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.databases import NEEDS_CLUSTER, new_cluster, sql
from tests.support.harness import Swarm, roles, said, team, until
from tests.support.processes import Process
from tests.support.shared_server import Neighbour
from tests.support.standin import Say

pytestmark = NEEDS_CLUSTER
TAKE_OVER_SECONDS = 30
TURNS = {"agents": team(*"ABC"), "shuffle": False}
PROMPTS = {
    "run_roundrobin": {"shuffle": False},
    "aggregate": {},
    "run_groupchat": {"max_loops": 3, "bidding": "score_first"},
    "run_social_algorithm": {"algorithm": "debate", "algorithm_args": {"rounds": 1}},
    "send_message": {"mode": "quick"},
}


class Fleet:
    def __init__(self, environment):
        self.environment = environment
        self.replicas = [Process.replica(environment) for _ in range(2)]
        self.workers = [Process.worker(environment) for _ in range(2)]

    def sql(self, statement):
        return sql(statement, self.environment["MCP_SWARMS_DATABASE_URL"])

    def replace(self, worker):
        self.workers[self.workers.index(worker)] = Process.worker(self.environment)

    async def player(self, result):
        def find():
            executing = (w for w in self.workers if status_on(w, result) == "running")
            return next(executing, None)

        await until(find)
        return find()

    def is_waiting_for_b_alone(self, result):
        """Whether every call but B's is in the journal, so that none of them may be made again."""
        this = result["conversation_id"]
        rows = self.sql(f"SELECT body FROM entries WHERE conversation_id = '{this}'")
        entries = [json.loads(body) for (body,) in rows]
        asked = Counter(entry["agent_name"] for entry in entries if entry["kind"] == "attempt")
        answers = sum(entry["kind"] == "answer" for entry in entries)
        return asked["B"] == 1 == asked.total() - answers


def status_on(worker, result):
    return worker.statuses.get(result["conversation_id"])


@pytest.fixture(scope="module")
def processes(standin, shared_settings, tmp_path_factory):
    home = {
        "MCP_SWARMS_HOME": str(tmp_path_factory.mktemp("home")),
        "OTEL_METRICS_EXPORTER": "none",
    }
    tracing = {name: value for name, value in shared_settings.items() if name.startswith("OTEL")}
    with new_cluster() as cluster:
        fleet = Fleet(os.environ | standin.environment | home | tracing | cluster)
        yield fleet
        for process in fleet.replicas + fleet.workers:
            process.kill()


@pytest.fixture
async def fleet(processes):
    for process in processes.replicas + processes.workers:
        await process.started()
    everyone = processes.replicas + processes.workers
    yield processes
    tracebacks = [line for process in everyone for line in process.lines if "Traceback" in line]
    # Temporal takes a freeze in the middle of a workflow's step for a deadlock, and retries it.
    assert not [line for line in tracebacks if "deadlock" not in line]


@pytest.fixture
async def replicas(fleet):
    async with AsyncExitStack() as stack:
        clients = [Client(f"{replica.url}/mcp") for replica in fleet.replicas]
        swarms = [Swarm(await stack.enter_async_context(client)) for client in clients]
        for swarm in swarms:
            await swarm.stored()  # Opening the store is no part of what is timed.
        yield swarms


def hold_b(provider):
    def script(call):
        if call.agent == "B":
            return provider.held()
        if "send_message" in call.tools and not call.results:
            return Say(calls=[("send_message", {"recipient": "B", "message": call.turns[0][1]})])
        return None

    provider.script = script


async def start(swarm, tool, task):
    given = {"message" if tool == "send_message" else "task": task, "agents": team(*"ABC")}
    return await swarm.call(tool, **given, **PROMPTS[tool], wait_seconds=0)


async def start_turns(swarm, provider):
    """A round robin that has A's reply, and is waiting for B."""
    started = await start(swarm, "run_roundrobin", "Go")
    await until(lambda: provider.of("B"))
    return started


def agents_called(provider):
    return "".join(call.agent for call in provider.calls)


async def test_any_replica_follows_cancels_and_resumes(replicas, provider):
    one, other = replicas
    hold_b(provider)
    started = await start_turns(one, provider)
    following = asyncio.create_task(one.again("get_conversation", started))
    asked = time.monotonic()
    cancelling = asyncio.create_task(other.again("cancel_run", started))
    await until(lambda: provider.of("B")[0].hung_up)
    assert time.monotonic() - asked < 2.5
    assert (await cancelling)["status"] == (await following)["status"] == "cancelled"
    provider.release()
    assert roles(await other.again("resume_run", started)) == ["User", *"ABC"]
    assert agents_called(provider) == "ABBC"


async def test_cancelling_the_starting_call_early_cancels_the_run(replicas, provider):
    hold_b(provider)
    call = asyncio.create_task(replicas[0].raw("run_roundrobin", task="Go", **TURNS))
    await until(lambda: provider.of("B"))
    call.cancel()
    newest = (await replicas[1].stored())[0]
    assert (await replicas[1].again("get_conversation", newest))["status"] == "cancelled"


async def test_a_workers_spans_join_the_callers_trace(replicas):
    trace_id = "0af7651916cd43dd8448eb211c80319c"
    meta = {"traceparent": f"00-{trace_id}-00f067aa0ba902b7-01"}
    await replicas[0].client.call_tool("send_message", {"message": "Go"}, meta=meta)

    def names():
        exports = [body for path, body in Neighbour.exports if path.endswith("traces")]
        return {
            span.name
            for export in map(ExportTraceServiceRequest.FromString, exports)
            for resource in export.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
            if span.trace_id.hex() == trace_id
        }

    await until(lambda: "chat gpt-5.4" in names())


async def test_a_killed_workers_runs_are_taken_over(fleet, replicas, provider):
    hold_b(provider)
    tools = [*PROMPTS] * 2
    started = [await start(replicas[n % 2], tool, f"Job {n}.") for n, tool in enumerate(tools)]
    await until(lambda: len(provider.of("B")) == len(started))
    for result in started:
        await until(lambda result=result: fleet.is_waiting_for_b_alone(result))
    victim, lost = Counter([await fleet.player(result) for result in started]).most_common(1)[0]
    victim.kill()
    killed = time.monotonic()
    fleet.replace(victim)
    await until(lambda: len(provider.of("B")) >= len(started) + lost)
    assert time.monotonic() - killed < TAKE_OVER_SECONDS
    provider.release()
    results = [await replicas[0].again("get_conversation", result) for result in started]
    requests = Counter((call.agent, call.text) for call in provider.calls)
    assert [agent for (agent, _), count in requests.items() for _ in range(count - 1)] == [
        "B"
    ] * lost
    for n, tool in enumerate(tools):
        calm = await replicas[1].again(
            "get_conversation", await start(replicas[1], tool, f"Job {n}.")
        )
        assert (results[n]["status"], said(results[n])) == ("completed", said(calm))


async def test_a_frozen_worker_that_wakes_neither_writes_nor_spends(fleet, replicas, provider):
    is_frozen = False

    async def stale():
        await until(lambda: is_frozen)
        return "Stale"

    def script(call):
        if call.agent == "B":
            return stale() if len(provider.of("B")) == 1 else provider.held("Fresh")
        return None

    provider.script = script
    started = await start_turns(replicas[0], provider)
    sleeper = await fleet.player(started)
    sleeper.popen.send_signal(signal.SIGSTOP)
    is_frozen, since = True, time.monotonic()
    try:
        await until(lambda: len(provider.of("B")) == 2)
        assert time.monotonic() - since < TAKE_OVER_SECONDS
    finally:
        sleeper.popen.send_signal(signal.SIGCONT)
    # It wakes with B's reply in hand, while the run is still at that very step.
    await until(lambda: status_on(sleeper, started) == "superseded")
    provider.release()
    result = await replicas[1].again("get_conversation", started)
    assert (roles(result), said(result)[2]) == (["User", *"ABC"], ("B", "Fresh"))
    assert agents_called(provider) == "ABBC"
    assert not fleet.sql("SELECT 1 FROM entries WHERE body LIKE '%Stale%'")


async def test_runs_carry_on_after_postgres_restarts(fleet, replicas, provider):
    async def pg_ctl(*arguments):
        command = [*shlex.split(os.environ["TEST_PG_CTL"]), *arguments]
        assert await (await asyncio.create_subprocess_exec(*command)).wait() == 0

    hold_b(provider)
    started = await start_turns(replicas[0], provider)
    player = await fleet.player(started)
    await pg_ctl("stop", "--mode", "immediate")
    try:
        provider.release()  # B's reply arrives while the database is down.
        await until(lambda: not provider.in_flight)
        await until(lambda: any("Waiting for it" in line for line in player.lines))
        assert "not available" in await replicas[1].refused("send_message", message="Go")
    finally:
        await pg_ctl("start")
    for swarm in replicas:
        assert roles(await swarm.again("get_conversation", started)) == ["User", *"ABC"]
    assert agents_called(provider) == "ABC"


async def test_sigterm_hands_over_and_repeats_nothing(fleet, replicas, provider):
    hold_b(provider)
    started = await start_turns(replicas[0], provider)
    leaver = await fleet.player(started)
    leaver.popen.terminate()
    await until(lambda: any("Handing over" in line for line in leaver.lines))
    provider.release()
    assert roles(await replicas[1].again("get_conversation", started)) == ["User", *"ABC"]
    await until(lambda: not leaver.is_alive and status_on(leaver, started) != "running")
    fleet.replace(leaver)
    assert (leaver.popen.returncode, status_on(leaver, started)) == (0, "handed_over")
    assert agents_called(provider) == "ABC"
