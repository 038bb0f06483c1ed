"""Each caller's limits on active runs and on daily spend."""

import asyncio
import json
import os
import re
import time
from contextlib import asynccontextmanager

import pytest
from mcp import Client

from mcp_swarms.runs.owner import current_owner
from mcp_swarms.store import writes
from tests.support.databases import on_both, opened, sql
from tests.support.harness import Swarm, connect, http_server, team, until
from tests.support.standin import Refuse, Say

NOW = {"message": "Go", "wait_seconds": 0}


@pytest.fixture(autouse=True)
def dimes(home, provider):
    """Input is free, and each reply of the default model costs ten cents at most."""
    (home / "config.toml").write_text(
        '[models."gpt-5.4"]\ninput_price = 0\noutput_price = 100\nmax_output_tokens = 1000\n'
    )
    provider.script = lambda call: Say("Dear", output_tokens=1000)


@asynccontextmanager
async def limited(owner="", **limits):
    os.environ.update({f"MCP_SWARMS_{name.upper()}": str(value) for name, value in limits.items()})
    token = current_owner.set(owner)
    try:
        async with connect() as swarm:
            yield swarm
    finally:
        current_owner.reset(token)


def spent():
    return round(sql("SELECT sum(usd) FROM spending")[0][0], 6)


@on_both
async def test_active_runs_are_limited_across_servers(database, home, provider):
    provider.script = lambda call: provider.held()
    async with limited(max_active_runs=2) as one, limited() as other:
        results = await asyncio.gather(*(s.raw("send_message", **NOW) for s in (one, other) * 4))
        started = [result.structured_content for result in results if not result.is_error]
        assert len(started) == len(await one.stored()) == 2
        refusal = next(result.content[0].text for result in results if result.is_error)
        assert "limit of 2 active runs. Try again when one has ended" in refusal
        assert started[0]["conversation_id"] in refusal
        assert len(list(home.glob("locks/*"))) == (2 if database == "sqlite" else 0)
        # LiteLLM drops a coroutine, with a warning, if it is cancelled as it builds a request.
        await until(lambda: len(provider.calls) == 2)
        await other.again("cancel_run", started[0])
        await one.call("send_message", **NOW)
        this = {"conversation_id": started[0]["conversation_id"]}
        assert "active runs" in await one.refused("resume_run", **this)
        assert "active runs" in await one.refused("send_message", **this, **NOW)
        assert (await one.again("get_conversation", started[0]))["status"] == "cancelled"
        async with limited("ann") as ann:
            await ann.call("send_message", **NOW)
            await until(lambda: len(provider.calls) == 4)


@on_both
async def test_two_servers_cannot_both_take_the_last_place(database, provider, monkeypatch):
    def slowly(*arguments, store=writes.begin_run):
        time.sleep(0.5)  # Between the check and the write.
        store(*arguments)

    monkeypatch.setattr(writes, "begin_run", slowly)
    provider.script = lambda call: provider.held()
    async with limited(max_active_runs=1) as one, limited() as other:
        assert await one.stored() == await other.stored() == []
        results = await asyncio.gather(*(s.raw("send_message", **NOW) for s in (one, other)))
        await until(lambda: provider.calls)
    assert sorted(result.is_error for result in results) == [False, True]


@on_both
async def test_a_repeated_request_joins_its_run_at_the_limit(database, provider):
    provider.script = lambda call: provider.held()
    async with limited(max_active_runs=1) as swarm:
        twins = [swarm.call("send_message", **NOW, request_id="once") for _ in range(3)]
        assert len({twin["conversation_id"] for twin in await asyncio.gather(*twins)}) == 1
        await until(lambda: provider.calls)


@on_both
async def test_the_last_run_gets_what_is_left_and_deleting_refunds_nothing(database, provider):
    async with limited(max_daily_usd=0.3) as swarm:
        first = await swarm.call("send_message", message="Go", max_cost_usd=0.2)
        assert not first["warnings"]
        last = await swarm.call("run_roundrobin", task="Go", agents=team(*"ABCD"))
        assert (last["stop_reason"], last["usage"]["cost_usd"]) == ("max_cost_usd", 0.2)
        assert "max_cost_usd was lowered to 0.2," in last["warnings"][0]
        more = {"conversation_id": last["conversation_id"], "max_cost_usd": 5}
        assert "daily limit" in await swarm.refused("resume_run", **more)
        async with opened() as runs:
            await runs.delete(first["conversation_id"])
        refusal = await swarm.refused("send_message", message="Go")
        assert re.search(r"\$0.30 of .* \$0.3\. Try again at 00:00 UTC, in \d+ h \d+ min", refusal)
        assert (len(await swarm.stored()), len(provider.calls), spent()) == (1, 3, 0.3)
        async with limited("ann") as ann:
            await ann.call("send_message", message="Go")
        sql("UPDATE spending SET day = '2020-01-01'")
        resumed = await swarm.call("resume_run", **more)
        assert resumed["status"] == "completed"
        assert "max_cost_usd was lowered to 0.5," in resumed["warnings"][0]


@on_both
async def test_runs_that_start_together_cannot_overspend(database, provider):
    provider.script = lambda call: provider.held(Say("Dear", output_tokens=1000))
    call = {"task": "Go", "agents": team(*"ABCDE"), "max_cost_usd": 0.41, "wait_seconds": 0}
    async with limited(max_daily_usd=1.05) as one, limited() as other:
        results = await asyncio.gather(*(s.raw("run_roundrobin", **call) for s in (one, other) * 4))
        refusals = [result.content[0].text for result in results if result.is_error]
        assert len(refusals) == 5
        assert all("your active runs may spend the rest" in refusal for refusal in refusals)
        provider.release()
        for found in await one.stored():
            assert (await one.again("get_conversation", found))["status"] == "stopped"
    assert (len(provider.calls), spent()) == (10, 1.0)


@on_both
async def test_spending_is_the_most_that_the_calls_can_have_cost(database, home, provider):
    (home / "config.toml").unlink()
    answers = {"B": lambda: Refuse(401), "C": provider.held}
    provider.script = lambda call: answers.get(call.agent, lambda: None)()
    async with limited(max_daily_usd=9) as swarm:
        agents = team(*"ABC", model_name="claude-sonnet-5")
        started = await swarm.call("aggregate", task="Go " * 500, agents=agents, wait_seconds=0)
        await until(lambda: provider.of("C"))
        result = await swarm.again("cancel_run", started)
    entries = [
        json.loads(body) for (body,) in sql("SELECT body FROM entries WHERE kind = 'charge'")
    ]
    most = sum(entry["at_most_usd"] or entry["usage"]["cost_usd"] for entry in entries)
    assert spent() == pytest.approx(most, abs=1e-6)
    assert 0.16 < result["usage"]["cost_usd"] <= most  # C's reply is counted at its limit.


@on_both
async def test_a_model_with_no_price_is_not_free(database, provider):
    async with limited(max_daily_usd=1) as swarm:
        for choice in ({"models": ["openai/new"]}, {"aggregator_model_name": "openai/new"}):
            refusal = await swarm.refused("aggregate", task="Go", **choice)
            assert "No price is known for openai/new" in refusal
        assert not await swarm.stored()
    assert not provider.calls


async def test_an_algorithm_cannot_use_a_model_with_no_price(home, provider):
    (home / "algorithms").mkdir()
    (home / "algorithms" / "extra.py").write_text(
        "from mcp_swarms import Agent\n\n"
        "async def extra(agents, task):\n"
        "    return await Agent(model_name='openai/new').arun(task)\n"
    )
    async with limited(max_daily_usd=1) as swarm:
        failed = await swarm.failed("run_social_algorithm", task="Go", algorithm="extra")
    assert "No price is known" in failed["failures"][0]["message"]
    assert not provider.calls


@pytest.mark.slow
async def test_a_dead_servers_run_is_not_active_but_its_spending_counts(provider):
    dear = Say("Dear", output_tokens=1000)
    provider.script = lambda call: provider.held() if call.agent == "B" else dear
    async with limited(max_active_runs=1, max_daily_usd=1) as swarm:
        with http_server() as (_, url):
            async with Client(f"{url}/mcp") as client:
                slow = {"agents": team(*"AB"), "shuffle": False, "wait_seconds": 0}
                await Swarm(client).call("run_roundrobin", task="Go", **slow)
            await until(lambda: provider.of("B"))
            assert "active runs" in await swarm.refused("send_message", message="Go")
        result = await swarm.call("send_message", message="Go")
        assert "max_cost_usd was lowered to 0.9," in result["warnings"][0]
