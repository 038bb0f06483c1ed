"""Start many runs at once on a cluster with one worker, then with two.

    .ci/cluster python -m benchmarks.cluster [--runs 500] [--seconds 2] [--workers 1 2]

Each run is a round robin of three agents: three calls, one after another, to a stand-in provider
that takes `--seconds` over each. It needs Linux, for each process's CPU time.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from mcp import Client

from tests.support.databases import POSTGRES, new_cluster, sql
from tests.support.harness import Swarm, roles, team
from tests.support.processes import Process
from tests.support.standin import Provider

CALLERS, AGENTS = 16, "ABC"


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def machine_cpu_seconds() -> float:
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def memory_megabytes(process: Process) -> int:
    return (
        int(Path(f"/proc/{process.popen.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        // 1024
    )


async def start(swarm: Swarm, count: int) -> list[dict[str, Any]]:
    call = {"agents": team(*AGENTS), "shuffle": False, "wait_seconds": 0}
    numbers = iter(range(count))

    async def caller() -> list[dict[str, Any]]:
        return [await swarm.call("run_roundrobin", task=f"Job {n}.", **call) for n in numbers]

    batches = await asyncio.gather(*(caller() for _ in range(CALLERS)))
    return [result for batch in batches for result in batch]


async def all_ended(url: str) -> None:
    while await asyncio.to_thread(sql, "SELECT 1 FROM runs WHERE status = 'running' LIMIT 1", url):
        await asyncio.sleep(0.25)


async def measure(
    provider: Provider, replica: Process, workers: list[Process], url: str, runs: int
) -> dict[str, Any]:
    def cpu() -> list[float]:
        known = [
            sum(cpu_seconds(worker.popen.pid) for worker in workers),
            cpu_seconds(replica.popen.pid),
            cpu_seconds(int(os.environ["TEST_TEMPORAL_PID"])),
            time.process_time(),
        ]
        return [*known, machine_cpu_seconds() - sum(known)]

    async with Client(f"{replica.url}/mcp") as client:
        swarm = Swarm(client)
        await start(swarm, 8)  # First calls load code.
        await all_ended(url)
        provider.calls.clear()
        load, before, began = os.getloadavg()[0], cpu(), time.time()
        started = await start(swarm, runs)
        accepted = time.time() - began
        await all_ended(url)
        used = [after - earlier for after, earlier in zip(cpu(), before, strict=True)]
        results = [await swarm.again("get_conversation", result) for result in started]
    times = sql(f"SELECT created_at, updated_at FROM conversations WHERE created_at > {began}", url)
    seconds = max(ended for _, ended in times) - began
    lengths = [ended - created for created, ended in times]
    whole = [r["status"] == "completed" and roles(r) == ["User", *AGENTS] for r in results]
    parts = ("workers", "replica", "Temporal", "callers and stand-in", "PostgreSQL and all else")
    return {
        "workers": len(workers),
        "runs completed whole": sum(whole),
        "provider requests": len(provider.calls),
        "seconds to accept all": round(accepted, 1),
        "seconds to finish all": round(seconds, 1),
        "calls a second": round(len(provider.calls) / seconds, 1),
        "most calls in flight": provider.peak,
        "median run, seconds": round(statistics.median(lengths), 1),
        "slowest run, seconds": round(max(lengths), 1),
        **{f"CPU seconds: {part}": round(cpu, 1) for part, cpu in zip(parts, used, strict=True)},
        "warnings logged": sum(
            '"warning"' in line for p in (replica, *workers) for line in p.lines
        ),
        "largest worker, MB": max(map(memory_megabytes, workers)),
        "load average before": round(load, 1),
    }


async def on_a_new_cluster(workers: int, runs: int, seconds: float) -> dict[str, Any]:
    provider = Provider()
    provider.script = lambda call: asyncio.sleep(seconds)
    with tempfile.TemporaryDirectory() as home, new_cluster() as cluster:
        environment = os.environ | provider.environment | cluster | {"MCP_SWARMS_HOME": home}
        replica = Process.replica(environment)
        pool = [Process.worker(environment) for _ in range(workers)]
        try:
            for process in (replica, *pool):
                await process.started()
            async with asyncio.timeout(120 + runs):
                url = cluster["MCP_SWARMS_DATABASE_URL"]
                return await measure(provider, replica, pool, url, runs)
        finally:
            for process in (replica, *pool):
                process.kill()
            provider.close()


async def main(runs: int, seconds: float, workers: list[int]) -> bool:
    reports = [await on_a_new_cluster(count, runs, seconds) for count in workers]
    for name in reports[0]:
        print(f"{name:>44}:", *(f"{report[name]:>8}" for report in reports))
    return all(
        (report["runs completed whole"], report["provider requests"]) == (runs, runs * len(AGENTS))
        for report in reports
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Start many runs at once on a cluster.")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    if not POSTGRES:
        sys.exit("It needs PostgreSQL and Temporal: .ci/cluster python -m benchmarks.cluster")
    sys.exit(not asyncio.run(main(**vars(arguments))))
