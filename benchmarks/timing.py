"""Timing one system on one scenario, and checking that it did the work."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, replace
from typing import Any

import httpx

from benchmarks import processes, script
from benchmarks.launch import Baseline, Json, Server, WorkNotDoneError
from benchmarks.script import Scenario

Sample = dict[str, float]
TOOLS = {"groupchat": "run_groupchat", "roundrobin": "run_roundrobin", "aggregate": "aggregate"}
# LiteLLM does some of a call's work after it has returned.
_SETTLING_SECONDS = 0.15


class Timer:
    def __init__(self, provider: str) -> None:
        self.provider = provider
        self._control = httpx.Client(base_url=provider, trust_env=False, timeout=60)

    async def ours(
        self, server: Server, pattern: str, scenario: Scenario, **options: Any
    ) -> Sample:
        tool, arguments = TOOLS[pattern], arguments_for(pattern, scenario) | options
        answering = replace(scenario, agents=options.get("quorum", scenario.agents))
        async with self.measuring(server.pid, scenario) as sample:
            result = await server.run(tool, scenario.agents - answering.agents, **arguments)
        check(await server.replies(result), expected(pattern, answering))
        return sample | await server.estimate(tool, **arguments)

    async def peer(
        self, baseline: Baseline, pattern: str, scenario: Scenario, variant: str = ""
    ) -> Sample:
        await baseline.send(pattern + variant, {"agents": scenario.agents, "turns": scenario.turns})
        async with self.measuring(baseline.process.pid, scenario) as sample:
            replies = await baseline.send()
        check(replies, expected(pattern, scenario))
        return sample

    async def replay(self, baseline: Baseline, pattern: str, scenario: Scenario) -> Sample:
        """Have bare LiteLLM send the requests of the scenario that has just been run."""
        kept: list[Json] = self._control.get("/kept").json()
        batches = [kept[:-1], kept[-1:]] if pattern == "aggregate" else [[body] for body in kept]
        await baseline.send("replay", {"batches": batches})
        async with self.measuring(baseline.process.pid, scenario) as sample:
            replies = await baseline.send()
        wanted = expected(pattern, scenario)[scenario.keep_every // 2 :: scenario.keep_every]
        check(sorted(replies), sorted(wanted))
        return sample

    @asynccontextmanager
    async def measuring(self, pid: int, scenario: Scenario) -> AsyncIterator[Sample]:
        """Yields a sample, which is filled in when the block ends."""
        self._control.post("/scenario", json=asdict(scenario)).raise_for_status()
        sample = {"load": os.getloadavg()[0]}
        cpu, started = processes.cpu_seconds(pid), time.monotonic()
        yield sample
        sample["seconds"] = time.monotonic() - started
        await asyncio.sleep(_SETTLING_SECONDS)
        sample |= self._control.get("/bill").json()
        sample["first_request"] = sample.pop("first_at") - started
        sample["cpu_ms"] = (processes.cpu_seconds(pid) - cpu) * 1000 / sample["calls"]
        sample["megabytes"] = processes.peak_megabytes(pid)


@contextmanager
def open_timer() -> Iterator[Timer]:
    command = [sys.executable, "-m", "benchmarks.provider"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as provider:
        try:
            assert provider.stdout
            yield Timer(provider.stdout.readline().strip())
        finally:
            provider.kill()


def arguments_for(pattern: str, scenario: Scenario) -> Json:
    agents = [
        {"agent_name": script.name(agent), "system_prompt": script.system_prompt(agent)}
        for agent in range(scenario.agents)
    ]
    options: dict[str, Json] = {
        "roundrobin": {"max_loops": scenario.turns // scenario.agents, "shuffle": False},
        "groupchat": {"max_loops": scenario.turns + 1},
    }
    return {"task": script.TASK, "agents": agents} | options.get(pattern, {})


def expected(pattern: str, scenario: Scenario) -> list[str]:
    if pattern == "aggregate":
        places = [*((0, agent) for agent in range(scenario.agents)), (scenario.agents, 0)]
    elif pattern == "groupchat":
        places = list(enumerate(scenario.speakers()))
    else:
        places = [(turn, turn % scenario.agents) for turn in range(scenario.turns)]
    return [scenario.reply(*place).text for place in places]


def check(found: list[str], wanted: list[str]) -> None:
    if found != wanted:
        openings = [[text[:12] for text in texts[:12]] for texts in (wanted, found)]
        raise WorkNotDoneError(f"Expected {len(wanted)} texts and got {len(found)}: {openings}")
