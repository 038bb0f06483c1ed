"""Timing one contender on one scene, and checking that it did the work."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict
from typing import Any

import httpx

from benchmarks import processes
from benchmarks.contenders import Json, Player, Server, WorkNotDoneError
from benchmarks.script import Scene

Sample = dict[str, float]
TOOLS = {"groupchat": "run_groupchat", "roundrobin": "run_roundrobin", "aggregate": "aggregate"}
# LiteLLM does some of a call's work after it has returned.
_SETTLING_SECONDS = 0.15


class Track:
    def __init__(self, provider: str) -> None:
        self.provider = provider
        self._control = httpx.Client(base_url=provider, trust_env=False, timeout=60)

    async def ours(self, server: Server, pattern: str, scene: Scene, **options: Any) -> Sample:
        async with self.measuring(server.pid, scene) as sample:
            result = await server.run(
                TOOLS[pattern], scene, **options_for(pattern, scene), **options
            )
        check(await server.replies(result), expected(pattern, scene))
        return sample

    async def peer(self, player: Player, pattern: str, scene: Scene, variant: str = "") -> Sample:
        await player.cue(pattern + variant, {"agents": scene.agents, "turns": scene.turns})
        async with self.measuring(player.process.pid, scene) as sample:
            replies = await player.cue()
        check(replies, expected(pattern, scene))
        return sample

    async def again(self, player: Player, pattern: str, scene: Scene) -> Sample:
        """Have bare LiteLLM send the requests of the scene that has just been played."""
        kept: list[Json] = self._control.get("/kept").json()
        waves = [kept[:-1], kept[-1:]] if pattern == "aggregate" else [[body] for body in kept]
        await player.cue("replay", {"waves": waves})
        async with self.measuring(player.process.pid, scene) as sample:
            replies = await player.cue()
        wanted = expected(pattern, scene)[scene.keep_every // 2 :: scene.keep_every]
        check(sorted(replies), sorted(wanted))
        return sample

    @asynccontextmanager
    async def measuring(self, pid: int, scene: Scene) -> AsyncIterator[Sample]:
        """Yields a sample, which is filled in when the block ends."""
        self._control.post("/scene", json=asdict(scene)).raise_for_status()
        sample = {"load": os.getloadavg()[0]}
        cpu, started = processes.cpu_seconds(pid), time.perf_counter()
        yield sample
        sample["seconds"] = time.perf_counter() - started
        await asyncio.sleep(_SETTLING_SECONDS)
        sample |= self._control.get("/bill").json()
        sample["cpu_ms"] = (processes.cpu_seconds(pid) - cpu) * 1000 / sample["calls"]
        sample["megabytes"] = processes.peak_megabytes(pid)


@contextmanager
def open_track() -> Iterator[Track]:
    command = [sys.executable, "-m", "benchmarks.provider"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
        try:
            assert provider.stdout
            yield Track(provider.stdout.readline().strip())
        finally:
            provider.kill()


def options_for(pattern: str, scene: Scene) -> Json:
    if pattern == "roundrobin":
        return {"max_loops": scene.turns // scene.agents, "shuffle": False}
    return {"max_loops": scene.turns + 1} if pattern == "groupchat" else {}


def expected(pattern: str, scene: Scene) -> list[str]:
    if pattern == "aggregate":
        places = [*((0, seat) for seat in range(scene.agents)), (scene.agents, 0)]
    elif pattern == "groupchat":
        places = list(enumerate(scene.speakers()))
    else:
        places = [(turn, turn % scene.agents) for turn in range(scene.turns)]
    return [scene.line(*place).text for place in places]


def check(found: list[str], wanted: list[str]) -> None:
    if found != wanted:
        openings = [[text[:12] for text in texts[:12]] for texts in (wanted, found)]
        raise WorkNotDoneError(f"Expected {len(wanted)} texts and got {len(found)}: {openings}")
