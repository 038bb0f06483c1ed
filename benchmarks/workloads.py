"""The workloads. The systems take turns within each repeat, so that noise affects them equally."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from benchmarks import large_store, processes, shared_files
from benchmarks.launch import Server, baseline, server
from benchmarks.script import Scenario, tokens
from benchmarks.timing import Sample, Timer, arguments_for, check, expected, open_timer

Samples = AsyncIterator[tuple[str, Sample]]
OURS, BARE, SWARMS, AUTOGEN, IDEAL = "mcp-swarms", "bare LiteLLM", "swarms", "AutoGen", "ideal"
DIRECT, LITELLM = f"{OURS}, direct", f"{OURS}, LiteLLM"
BARE_SERVER = "bare SDK server"
CHAT = Scenario(5, 10, (0.2, 0.4), (100, 300), seconds_per_token=1 / 200, prefix_cache=True)
AGGREGATE = Scenario(64, 1, delay=(1, 1))
ROUNDROBIN = Scenario(5, 100)
LONG_ROUNDROBIN = Scenario(5, 1000, keep_every=10)
SHORT_ROUNDROBIN = Scenario(3, 3, delay=(1, 1))
FOUR_AGENTS = Scenario(4, 1, delay=(0.5, 0.5))
#: Run first and not counted, so that nobody is timed while importing.
WARM_UP = Scenario(2, 2)
CONCURRENT_RUNS, STORED = 200, 10_000
_PING_SECONDS = 0.005
# What a client's model may take to turn a prompt into a tool call.
_SECONDS_AFTER_PROMPT = 5


async def groupchat(timer: Timer, repeats: int) -> Samples:
    with (
        baseline(timer.provider, "swarms") as swarms,
        baseline(timer.provider, "autogen") as autogen,
    ):
        async with _both_servers(timer) as ours:

            async def one_repeat(scenario: Scenario) -> Samples:
                for name, each in ours.items():
                    sample = await timer.ours(each, "groupchat", scenario, bidding="race")
                    yield f"{name}, race", sample
                yield (
                    f"{DIRECT}, score_first",
                    await timer.ours(ours[DIRECT], "groupchat", scenario, bidding="score_first"),
                )
                yield SWARMS, await timer.peer(swarms, "groupchat", scenario)
                yield AUTOGEN, await timer.peer(autogen, "groupchat", scenario)
                yield IDEAL, _ideal_chat(scenario)

            async for result in _repeated(one_repeat, CHAT, repeats):
                yield result


async def aggregate(timer: Timer, repeats: int) -> Samples:
    with (
        baseline(timer.provider, "litellm") as bare,
        baseline(timer.provider, "swarms") as swarms,
        baseline(timer.provider, "autogen") as autogen,
        open_timer() as second_timer,
        baseline(second_timer.provider, "swarms") as pooled,
    ):
        # On a few cores this is a minute of idle waiting, so it runs once, beside the others.
        await second_timer.peer(pooled, "aggregate", WARM_UP)
        slow = asyncio.create_task(second_timer.peer(pooled, "aggregate", AGGREGATE))
        async with _both_servers(timer) as ours:

            async def one_repeat(scenario: Scenario) -> Samples:
                for name, each in ours.items():
                    yield name, await timer.ours(each, "aggregate", scenario)
                yield BARE, await timer.replay(bare, "aggregate", scenario)
                yield AUTOGEN, await timer.peer(autogen, "aggregate", scenario)
                threaded = await timer.peer(swarms, "aggregate", scenario, "_on_threads")
                yield f"{SWARMS}, a thread each", threaded

            async for result in _repeated(one_repeat, AGGREGATE, repeats):
                yield result
        yield f"{SWARMS}, aggregate()", await slow


async def roundrobin(timer: Timer, repeats: int) -> Samples:
    with (
        baseline(timer.provider, "litellm") as bare,
        baseline(timer.provider, "swarms") as swarms,
        baseline(timer.provider, "autogen") as autogen,
    ):
        async with _both_servers(timer) as ours:

            async def one_repeat(scenario: Scenario) -> Samples:
                for name, each in ours.items():
                    yield name, await timer.ours(each, "roundrobin", scenario)
                yield BARE, await timer.replay(bare, "roundrobin", scenario)
                yield SWARMS, await timer.peer(swarms, "roundrobin", scenario)
                yield AUTOGEN, await timer.peer(autogen, "roundrobin", scenario)

            async for result in _repeated(one_repeat, ROUNDROBIN, repeats):
                yield result


async def startup(timer: Timer, repeats: int) -> Samples:
    modules = {OURS: "mcp_swarms", BARE_SERVER: "benchmarks.baselines.bare_server"}
    for repeat in range(1 + repeats):
        for name, module in modules.items():
            load, spawned = os.getloadavg()[0], time.perf_counter()
            async with server(timer.provider, module) as started:
                seconds = time.perf_counter() - spawned
                megabytes = processes.peak_megabytes(started.pid)
            if repeat:
                yield name, {"load": load, "seconds": seconds, "megabytes": megabytes}


async def first_call(timer: Timer, repeats: int) -> Samples:
    cases = {
        DIRECT: (True, False),
        LITELLM: (False, False),
        f"{LITELLM}, after a prompt": (False, True),
    }
    for _ in range(repeats):
        for name, (direct, has_prompt) in cases.items():
            async with server(timer.provider, direct=direct) as ours:
                if has_prompt:
                    await ours.client.get_prompt("review")
                    await asyncio.sleep(_SECONDS_AFTER_PROMPT)
                yield name, await timer.ours(ours, "aggregate", WARM_UP)


async def quorum(timer: Timer, repeats: int) -> Samples:
    five = replace(FOUR_AGENTS, agents=5, slowdown=10)
    async with server(timer.provider, direct=True) as ours:
        await timer.ours(ours, "aggregate", WARM_UP)
        for _ in range(repeats):
            yield "without the slow agent", await timer.ours(ours, "aggregate", FOUR_AGENTS)
            yield "with it, quorum=4", await timer.ours(ours, "aggregate", five, quorum=4)
        yield "with it, no quorum", await timer.ours(ours, "aggregate", five)


async def cache(timer: Timer, repeats: int) -> Samples:
    """It needs Anthropic's format, which the timer's provider does not speak."""
    async for result in shared_files.measure(repeats):
        yield result


async def concurrent(timer: Timer, repeats: int) -> Samples:
    tool, arguments = "run_roundrobin", arguments_for("roundrobin", SHORT_ROUNDROBIN)

    async def many_runs(ours: Server) -> Sample:
        async with timer.measuring(ours.pid, SHORT_ROUNDROBIN) as sample:
            runs = (ours.run(tool, **arguments) for _ in range(CONCURRENT_RUNS))
            results = await asyncio.gather(*runs)
        for result in results:
            said = [row["content"] for row in result["messages"] if row["role"] != "User"]
            check(said, expected("roundrobin", SHORT_ROUNDROBIN))
        for_one = await ours.estimate(tool, **arguments)
        sample |= {figure: value * CONCURRENT_RUNS for figure, value in for_one.items()}
        return sample | {"completed": len({r["conversation_id"] for r in results})}

    async with _both_servers(timer) as ours:
        for each in ours.values():
            await timer.ours(each, "roundrobin", WARM_UP)
        for _ in range(repeats):
            for name, each in ours.items():
                yield name, await many_runs(each)


async def length(timer: Timer, repeats: int) -> Samples:
    """Measured once, as the store's size does not vary and the CPU time is a mean of many turns."""
    with baseline(timer.provider, "litellm") as bare:
        async with _both_servers(timer) as ours:
            for each in ours.values():
                await timer.ours(each, "roundrobin", WARM_UP)
            await timer.replay(bare, "roundrobin", WARM_UP)
            for scenario in (ROUNDROBIN, LONG_ROUNDROBIN):
                turns = f"{scenario.turns:,} turns"
                for name, each in ours.items():
                    before = large_store.size(each.home)
                    sample = await timer.ours(each, "roundrobin", scenario)
                    grown = (large_store.size(each.home) - before) / scenario.turns
                    yield f"{name}, {turns}", sample | {"stored_bytes": grown}
                yield f"{BARE}, {turns}", await timer.replay(bare, "roundrobin", scenario)


async def search(timer: Timer, repeats: int) -> Samples:
    async with server(timer.provider) as ours:
        queries = await large_store.fill(ours.home, STORED)
        await ours.call("list_conversations")
        for _ in range(repeats):
            for name, (query, newest) in queries.items():
                load, asked = os.getloadavg()[0], time.perf_counter()
                found = (await ours.call("list_conversations", query=query))["conversations"]
                milliseconds = (time.perf_counter() - asked) * 1000
                check([row["conversation_id"] for row in found], newest)
                yield name, {"load": load, "milliseconds": milliseconds}


async def stalls(timer: Timer, repeats: int) -> Samples:
    phases = {
        "first call": ("groupchat", WARM_UP),
        "group chat": ("groupchat", replace(CHAT, turns=2)),
        "aggregate": ("aggregate", AGGREGATE),
        "round robin": ("roundrobin", ROUNDROBIN),
    }
    for _ in range(repeats):
        for backend, direct in (("direct", True), ("LiteLLM", False)):
            # Only the older revisions of the protocol have a ping.
            async with server(timer.provider, mode="legacy", direct=direct) as ours:
                for name, (pattern, scenario) in phases.items():
                    sample = await _pinged(ours, timer.ours(ours, pattern, scenario))
                    yield f"{backend}, {name}", sample


@asynccontextmanager
async def _both_servers(timer: Timer) -> AsyncIterator[dict[str, Server]]:
    async with server(timer.provider, direct=True) as direct, server(timer.provider) as other:
        yield {DIRECT: direct, LITELLM: other}


async def _repeated(
    one_repeat: Callable[[Scenario], Samples], scenario: Scenario, repeats: int
) -> Samples:
    async for _ in one_repeat(WARM_UP):
        pass
    for seed in range(repeats):
        async for result in one_repeat(replace(scenario, seed=seed)):
            yield result


def _ideal_chat(scenario: Scenario) -> Sample:
    """The time and tokens needed to receive every score, and only the winner's reply."""
    seconds, output = 0.0, 0
    for turn, winner in enumerate(scenario.speakers()):
        replies = [scenario.reply(turn, agent) for agent in range(scenario.agents)]
        sizes = [tokens(reply.bid_opening) for reply in replies]
        sizes[winner] += tokens(replies[winner].text)
        pace = scenario.seconds_per_token
        seconds += max(
            reply.delay + size * pace for reply, size in zip(replies, sizes, strict=True)
        )
        output += sum(sizes)
    return {"seconds": seconds, "output": output, "whole_output": output}


async def _pinged(ours: Server, work: Awaitable[Sample]) -> Sample:
    """A ping is answered by the event loop, so the slowest shows the longest stall."""
    working, waits = asyncio.ensure_future(work), []
    while not working.done():
        sent = time.perf_counter()
        await ours.client.session.send_ping()
        waits.append(time.perf_counter() - sent)
        await asyncio.sleep(_PING_SECONDS)
    return working.result() | {"milliseconds": max(waits) * 1000}


#: Each with its usual number of repeats.
WORKLOADS = {
    groupchat: 3,
    aggregate: 5,
    roundrobin: 5,
    cache: 1,
    quorum: 3,
    startup: 7,
    first_call: 7,
    concurrent: 2,
    length: 1,
    search: 9,
    stalls: 2,
}
