"""Runs that outlive their calls: waiting, cancelling, resuming and repeating."""

import asyncio

import pytest

from mcp_swarms.server import wait
from tests.support.databases import on_both, sql
from tests.support.harness import CALLS, connect, roles, team, until
from tests.support.standin import Refuse, Say

AGENTS = team(*"ABC")


def held_at(provider, name):
    def script(call):
        if call.agent == name:
            return provider.held()
        if "send_message" in call.tools and not call.results:
            return Say(calls=[("send_message", {"recipient": name, "message": "?"})])
        return None

    return script


@on_both
async def test_a_slow_model_gives_running_and_a_later_wait_gets_the_answer(
    database, swarm, provider
):
    provider.script = lambda call: provider.held("Late")
    started = await swarm.call("send_message", message="Go", wait_seconds=0.05)
    assert (started["status"], started["stop_reason"], started["answer"]) == ("running", None, None)
    assert started["conversation_id"] in started["next_step"]
    assert (await swarm.again("get_conversation", started, wait_seconds=0))["status"] == "running"
    provider.release()
    assert (await swarm.again("get_conversation", started))["answer"] == "Late"
    assert len(provider.calls) == 1


@pytest.mark.parametrize("tool", CALLS)
async def test_cancel_aborts_and_resume_repeats_only_what_was_in_flight(swarm, provider, tool):
    provider.script = held_at(provider, "B")
    started = await swarm.call(tool, **CALLS[tool], agents=AGENTS, wait_seconds=0)
    await until(lambda: provider.of("B"))
    while True:  # Until every other reply has arrived.
        usage = (await swarm.whole(started))["usage_by_agent"]
        is_parallel = tool in ("aggregate", "run_groupchat")
        silent = [name for name in usage if not usage[name]["output_tokens"]]
        if silent == ["B"] and ("C" in usage) == is_parallel:
            break
    result = await swarm.again("cancel_run", started)
    assert (result["status"], result["stop_reason"]) == ("cancelled", "cancelled")
    await until(lambda: provider.of("B")[0].hung_up)
    assert await swarm.again("cancel_run", started) == result
    provider.release()
    result = await swarm.again("resume_run", started)
    assert result["status"] == "completed"
    requests = [(call.agent, call.text) for call in provider.calls]
    assert [agent for agent, text in set(requests) if requests.count((agent, text)) > 1] == ["B"]
    assert (await swarm.again("cancel_run", started))["status"] == "completed"
    assert "has completed" in await swarm.refused(
        "resume_run", conversation_id=result["conversation_id"]
    )


@pytest.mark.parametrize("tool", CALLS)
async def test_a_resume_retries_the_calls_that_failed_the_run(swarm, provider, tool):
    provider.script = lambda call: Refuse(401)
    failed = await swarm.failed(tool, **CALLS[tool], agents=AGENTS)
    assert (await swarm.again("get_conversation", failed))["status"] == "failed"
    await swarm.failed("resume_run", conversation_id=failed["conversation_id"])
    provider.script = lambda call: None
    result = await swarm.again("resume_run", failed)
    assert (result["status"], result["failures"]) == ("completed", [])


@on_both
async def test_a_failure_that_the_run_went_past_stays_a_failure(database, swarm, provider):
    provider.script = lambda call: Refuse(401) if call.agent in ("B", "Aggregator") else None
    failed = await swarm.failed("aggregate", task="Go", agents=AGENTS)
    provider.script = lambda call: None
    result = await swarm.again("resume_run", failed)
    assert roles(result) == ["User", "A", "C", "Aggregator"]
    assert [failure["agent_name"] for failure in result["failures"]] == ["B"]


async def test_closing_the_server_interrupts_and_a_follow_up_may_skip_the_resume(provider):
    provider.script = held_at(provider, "B")
    async with connect("legacy") as swarm:
        call = asyncio.create_task(swarm.raw("run_roundrobin", task="Go", agents=AGENTS))
        await until(lambda: provider.of("B"))
    await asyncio.gather(call, return_exceptions=True)
    async with connect() as swarm:
        (found,) = await swarm.stored()
        assert found["status"] == "interrupted"
        assert (await swarm.again("send_message", found, message="So?"))["status"] == "completed"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize(("window", "status"), [(20, "cancelled"), (0, "running")])
@on_both
async def test_cancelling_the_call_cancels_the_run_only_early(
    database, provider, monkeypatch, mode, window, status
):
    monkeypatch.setattr(wait, "STOP_WINDOW_SECONDS", window)
    provider.script = lambda call: provider.held()
    async with connect(mode) as swarm:
        call = asyncio.create_task(swarm.raw("send_message", message="Go"))
        await until(lambda: provider.calls)
        call.cancel()
        (found,) = await swarm.stored()
        result = await swarm.again("get_conversation", found, wait_seconds=max(window, 0.4))
        assert result["status"] == status


async def test_cancelling_a_wait_leaves_the_run_alone(swarm, provider):
    provider.script = lambda call: provider.held()
    started = await swarm.call("send_message", message="Go", wait_seconds=0)
    wait = asyncio.create_task(swarm.again("get_conversation", started))
    await until(lambda: provider.calls)
    wait.cancel()
    assert (await swarm.again("get_conversation", started, wait_seconds=0.4))["status"] == "running"


@on_both
async def test_the_same_request_id_joins_one_run_from_any_server(database, swarm, provider):
    call = {"message": "Go", "request_id": "once"}
    async with connect() as other:
        results = await asyncio.gather(
            *(server.call("send_message", **call) for server in (swarm, other, swarm, other))
        )
        results.append(await other.call("send_message", **call, wait_seconds=1))
        assert all(result == results[0] for result in results)
        follow_up = call | {"request_id": "twice", "conversation_id": results[0]["conversation_id"]}
        first, second = await asyncio.gather(
            *(server.call("send_message", **follow_up) for server in (swarm, other))
        )
    assert first == second
    assert (len(provider.calls), len(await swarm.stored())) == (2, 1)
    assert (await swarm.call("send_message", **call))["messages"] == results[0]["messages"]
    assert "different call" in await swarm.refused("send_message", **call | {"message": "Stop"})


async def test_a_repeated_request_resumes_a_run_that_was_cut_off(provider):
    provider.script = held_at(provider, "B")
    call = {"task": "Go", "agents": AGENTS, "shuffle": False, "request_id": "once"}
    async with connect() as swarm:
        await swarm.call("run_roundrobin", **call, wait_seconds=0)
        await until(lambda: provider.of("B"))
    provider.release()
    async with connect() as swarm:
        assert roles(await swarm.call("run_roundrobin", **call)) == ["User", *"ABC"]
    assert len(provider.of("A")) == 1


@on_both
async def test_a_request_id_lasts_a_day(database, swarm):
    first = await swarm.call("send_message", message="Go", request_id="once")
    sql("UPDATE requests SET created_at = created_at - 86401")
    second = await swarm.call("send_message", message="Other", request_id="once")
    assert first["conversation_id"] != second["conversation_id"]
