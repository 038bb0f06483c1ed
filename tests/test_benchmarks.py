"""The benchmarks' token counts and checks are right. Nothing here is timed."""

import asyncio
import sys

import httpx
import pytest

from benchmarks import script
from benchmarks.billing import Bill, PrefixCache
from benchmarks.launch import WorkNotDoneError, server
from benchmarks.script import Scenario
from benchmarks.timing import check, expected, open_timer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="They read /proc.")


@pytest.fixture(scope="module")
def timer():
    with open_timer() as timer:
        yield timer


def test_only_a_shared_start_is_cached():
    cache, start = PrefixCache(), "word" * 40
    assert [cache.read(start + end) for end in ("a" * 99, "b" * 99)] == [0, 32]
    assert cache.read("new " + start) == 0
    bill = Bill()
    bill.add_input(2000, 1008)
    bill.add_input(2000, 1104)
    assert (bill.uncached, bill.coarsely_uncached) == (992 + 896, 2000 + 976)


@pytest.mark.slow
async def test_closing_the_stream_stops_the_bill(timer):
    scenario = {"agents": 1, "turns": 1, "length": [5000, 5000], "seconds_per_token": 0.01}
    body = {"messages": [{"role": "user", "content": "Go"}], "stream": True}
    async with httpx.AsyncClient(base_url=timer.provider, trust_env=False) as client:
        await client.post("/scenario", json=scenario)
        async with client.stream("POST", "/v1/chat/completions", json=body) as response:
            async for line in response.aiter_lines():
                if "@0-0" in line:
                    break
        bills = []
        for _ in range(2):
            await asyncio.sleep(0.3)
            bills.append((await client.get("/bill")).json())
    assert 0 < bills[0]["output"] == bills[1]["output"] < bills[1]["whole_output"] == 5000


def test_a_system_that_drops_the_transcript_fails():
    scenario = Scenario(2, 2)
    forgetful = [
        scenario.reply(*script.turn_and_agent(script.system_prompt(agent))).text for agent in (0, 1)
    ]
    with pytest.raises(WorkNotDoneError):
        check(forgetful, expected("roundrobin", scenario))


@pytest.mark.slow
async def test_the_server_gives_the_expected_replies(timer):
    async with server(timer.provider) as ours:
        for pattern, calls in (("groupchat", 4), ("roundrobin", 2), ("aggregate", 3)):
            assert (await timer.ours(ours, pattern, Scenario(2, 2)))["calls"] == calls
