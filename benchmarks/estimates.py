"""A dry run's `cost_likely` against the stand-in's bill: `python -m benchmarks.estimates`.

Each case has a new server and store. It takes a dry run, makes five runs, takes another dry run,
and compares both with the bill of a sixth run. It exits with 1 if the second misses the target.
"""

import asyncio
import sys
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import script, shared_files, workloads
from benchmarks.launch import Json, Server, server
from benchmarks.script import Scenario
from benchmarks.timing import TOOLS, arguments_for, open_timer
from tests.support.standin import Provider

EARLIER_RUNS, TARGET = 5, 1.5


@dataclass(frozen=True)
class Cents:
    first_guess: float
    learned: float
    billed: float


async def scripted(
    pattern: str, scenario: Scenario, earlier: Scenario | None = None, **options: Any
) -> Cents:
    """Each run has a seed of its own."""
    tool, arguments = TOOLS[pattern], arguments_for(pattern, scenario) | options
    with open_timer() as timer:
        async with server(timer.provider, direct=True) as ours:
            first_guess = await _likely(ours, tool, arguments)
            for seed in range(1, EARLIER_RUNS + 1):
                await timer.ours(ours, pattern, replace(earlier or scenario, seed=seed), **options)
            learned = await _likely(ours, tool, arguments)
            last = await timer.ours(ours, pattern, scenario, **options)
    return Cents(first_guess, learned, last["cents"])


async def with_files(tool: str, **given: Any) -> Cents:
    provider = Provider()
    arguments = given | {"agents": arguments_for(tool, Scenario(3, 1))["agents"], "files": ["."]}
    with tempfile.TemporaryDirectory() as folder:
        shared_files.write_code(Path(folder))
        variables = {"MCP_SWARMS_ROOTS": folder, "MCP_SWARMS_MODEL": shared_files.MODEL}
        try:
            async with server(provider.url, variables=provider.environment | variables) as ours:
                first_guess = await _likely(ours, tool, arguments)
                for _ in range(EARLIER_RUNS):
                    await shared_files.one_run(ours, provider, tool, arguments)
                learned = await _likely(ours, tool, arguments)
                last = await shared_files.one_run(ours, provider, tool, arguments)
        finally:
            provider.close()
    return Cents(first_guess, learned, last["cents"])


async def _likely(ours: Server, tool: str, arguments: Json) -> float:
    result = await ours.call(tool, dry_run=True, **arguments)
    return float(result["estimate"]["cost_likely"] * 100)


_CHAT = partial(scripted, "groupchat", workloads.CHAT)
_ONE_SLOW = replace(workloads.FOUR_AGENTS, agents=5, slowdown=10)
CASES: dict[str, Callable[[], Awaitable[Cents]]] = {
    "`groupchat` race": partial(_CHAT, bidding="race"),
    "`groupchat` score_first": partial(_CHAT, bidding="score_first"),
    "`aggregate`": partial(scripted, "aggregate", workloads.AGGREGATE),
    "`roundrobin`": partial(scripted, "roundrobin", workloads.ROUNDROBIN),
    "`cache` aggregate": partial(with_files, "aggregate", task=script.TASK),
    "`cache` review": partial(with_files, "review"),
    "`quorum` of 4": partial(scripted, "aggregate", _ONE_SLOW, quorum=4),
    "`concurrent`, one run": partial(scripted, "roundrobin", workloads.SHORT_ROUNDROBIN),
    "`length` 1,000 turns": partial(scripted, "roundrobin", workloads.LONG_ROUNDROBIN),
    "`groupchat`, after runs of 2 turns": partial(
        _CHAT, replace(workloads.CHAT, turns=2), bidding="race"
    ),
    "`aggregate`, after runs of 2 agents": partial(
        scripted, "aggregate", workloads.AGGREGATE, workloads.WARM_UP
    ),
    "`roundrobin`, after runs of 10 turns": partial(
        scripted, "roundrobin", workloads.ROUNDROBIN, Scenario(5, 10)
    ),
}


async def main(words: list[str]) -> int:
    """With `words`, only the cases whose names hold one of them."""
    print("|  | Cents billed | Likely over billed, with no runs | After five |")
    print("| --- | --: | --: | --: |")
    misses = 0
    for name, measure in CASES.items():
        if words and not any(word in name for word in words):
            continue
        cents = await measure()
        first, learned = cents.first_guess / cents.billed, cents.learned / cents.billed
        misses += not 1 / TARGET <= learned <= TARGET
        print(f"| {name} | {cents.billed:,.2f} | {first:.2f}× | {learned:.2f}× |", flush=True)
    print(f"\nNot within {TARGET} times of the bill after five runs: {misses}.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
