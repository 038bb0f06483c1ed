"""The workloads. Contenders take turns within each repeat, so that they meet the same noise."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from benchmarks import archive, processes
from benchmarks.contenders import Server, player, server
from benchmarks.script import Scene, tokens
from benchmarks.track import Sample, Track, check, expected, open_track, options_for

Samples = AsyncIterator[tuple[str, Sample]]
OURS, BARE, SWARMS, AUTOGEN, FLOOR = "mcp-swarms", "bare LiteLLM", "swarms", "AutoGen", "floor"
BARE_SERVER = "bare SDK server"
CHAT = Scene(5, 10, (0.2, 0.4), (100, 300), seconds_per_token=1 / 200, prefix_cache=True)
PANEL = Scene(64, 1, delay=(1, 1))
RELAY = Scene(5, 100)
LONG_RELAY = Scene(5, 1000, keep_every=10)
SHORT_RELAY = Scene(3, 3, delay=(1, 1))
#: Played first and not counted, so that nobody is timed while importing.
WARM_UP = Scene(2, 2)
CROWD, STORED = 200, 10_000
_PING_SECONDS = 0.005


async def groupchat(track: Track, repeats: int) -> Samples:
    with player(track.provider, "swarms") as swarms, player(track.provider, "autogen") as autogen:
        async with server(track.provider) as ours:

            async def heat(scene: Scene) -> Samples:
                for bidding in ("race", "score_first"):
                    sample = await track.ours(ours, "groupchat", scene, bidding=bidding)
                    yield f"{OURS}, {bidding}", sample
                yield SWARMS, await track.peer(swarms, "groupchat", scene)
                yield AUTOGEN, await track.peer(autogen, "groupchat", scene)
                yield FLOOR, _chat_floor(scene)

            async for result in _repeated(heat, CHAT, repeats):
                yield result


async def aggregate(track: Track, repeats: int) -> Samples:
    with (
        player(track.provider, "litellm") as bare,
        player(track.provider, "swarms") as swarms,
        player(track.provider, "autogen") as autogen,
        open_track() as aside,
        player(aside.provider, "swarms") as pooled,
    ):
        # On a few cores this is a minute of idle waiting, so it runs once, beside the others.
        await aside.peer(pooled, "aggregate", WARM_UP)
        slow = asyncio.create_task(aside.peer(pooled, "aggregate", PANEL))
        async with server(track.provider) as ours:

            async def heat(scene: Scene) -> Samples:
                yield OURS, await track.ours(ours, "aggregate", scene)
                yield BARE, await track.again(bare, "aggregate", scene)
                yield AUTOGEN, await track.peer(autogen, "aggregate", scene)
                threaded = await track.peer(swarms, "aggregate", scene, "_on_threads")
                yield f"{SWARMS}, a thread each", threaded

            async for result in _repeated(heat, PANEL, repeats):
                yield result
        yield f"{SWARMS}, aggregate()", await slow


async def roundrobin(track: Track, repeats: int) -> Samples:
    with (
        player(track.provider, "litellm") as bare,
        player(track.provider, "swarms") as swarms,
        player(track.provider, "autogen") as autogen,
    ):
        async with server(track.provider) as ours:

            async def heat(scene: Scene) -> Samples:
                yield OURS, await track.ours(ours, "roundrobin", scene)
                yield BARE, await track.again(bare, "roundrobin", scene)
                yield SWARMS, await track.peer(swarms, "roundrobin", scene)
                yield AUTOGEN, await track.peer(autogen, "roundrobin", scene)

            async for result in _repeated(heat, RELAY, repeats):
                yield result


async def startup(track: Track, repeats: int) -> Samples:
    modules = {OURS: "mcp_swarms", BARE_SERVER: "benchmarks.players.bare_server"}
    for repeat in range(1 + repeats):
        for name, module in modules.items():
            load, spawned = os.getloadavg()[0], time.perf_counter()
            async with server(track.provider, module) as started:
                seconds = time.perf_counter() - spawned
                megabytes = processes.peak_megabytes(started.pid)
            if repeat:
                yield name, {"load": load, "seconds": seconds, "megabytes": megabytes}


async def crowd(track: Track, repeats: int) -> Samples:
    options = options_for("roundrobin", SHORT_RELAY)
    async with server(track.provider) as ours:
        await track.ours(ours, "roundrobin", WARM_UP)
        for _ in range(repeats):
            async with track.measuring(ours.pid, SHORT_RELAY) as sample:
                runs = (ours.run("run_roundrobin", SHORT_RELAY, **options) for _ in range(CROWD))
                results = await asyncio.gather(*runs)
            for result in results:
                said = [row["content"] for row in result["messages"] if row["role"] != "User"]
                check(said, expected("roundrobin", SHORT_RELAY))
            yield OURS, sample | {"completed": len({r["conversation_id"] for r in results})}


async def length(track: Track, repeats: int) -> Samples:
    """Once, as the store's size does not vary and the CPU time is a mean of many turns."""
    with player(track.provider, "litellm") as bare:
        async with server(track.provider) as ours:
            await track.ours(ours, "roundrobin", WARM_UP)
            await track.again(bare, "roundrobin", WARM_UP)
            for scene in (RELAY, LONG_RELAY):
                before = archive.size(ours.home)
                sample = await track.ours(ours, "roundrobin", scene)
                grown = (archive.size(ours.home) - before) / scene.turns
                yield f"{OURS}, {scene.turns:,} turns", sample | {"stored_bytes": grown}
                yield f"{BARE}, {scene.turns:,} turns", await track.again(bare, "roundrobin", scene)


async def search(track: Track, repeats: int) -> Samples:
    async with server(track.provider) as ours:
        queries = await archive.fill(ours.home, STORED)
        await ours.call("list_conversations")
        for _ in range(repeats):
            for name, (query, newest) in queries.items():
                load, asked = os.getloadavg()[0], time.perf_counter()
                found = (await ours.call("list_conversations", query=query))["conversations"]
                milliseconds = (time.perf_counter() - asked) * 1000
                check([row["conversation_id"] for row in found], newest)
                yield name, {"load": load, "milliseconds": milliseconds}


async def stalls(track: Track, repeats: int) -> Samples:
    phases = {
        "first call, which imports LiteLLM": ("groupchat", WARM_UP),
        "group chat": ("groupchat", replace(CHAT, turns=2)),
        "aggregate": ("aggregate", PANEL),
        "round robin": ("roundrobin", RELAY),
    }
    for _ in range(repeats):
        # Only the older revisions of the protocol have a ping.
        async with server(track.provider, mode="legacy") as ours:
            for name, (pattern, scene) in phases.items():
                yield name, await _pinged(ours, track.ours(ours, pattern, scene))


async def _repeated(heat: Callable[[Scene], Samples], scene: Scene, repeats: int) -> Samples:
    async for _ in heat(WARM_UP):
        pass
    for seed in range(repeats):
        async for result in heat(replace(scene, seed=seed)):
            yield result


def _chat_floor(scene: Scene) -> Sample:
    """What it takes to hear every score, and only the winner's reply."""
    seconds, output = 0.0, 0
    for turn, winner in enumerate(scene.speakers()):
        lines = [scene.line(turn, seat) for seat in range(scene.agents)]
        sizes = [tokens(line.bid_opening) for line in lines]
        sizes[winner] += tokens(lines[winner].text)
        pace = scene.seconds_per_token
        seconds += max(line.delay + size * pace for line, size in zip(lines, sizes, strict=True))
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
    startup: 7,
    crowd: 3,
    length: 1,
    search: 9,
    stalls: 3,
}
