"""Run the workloads, then write the raw results, the tables and the chart."""

import argparse
import asyncio
import sys
import time

from benchmarks import report, results
from benchmarks.timing import open_timer
from benchmarks.workloads import WORKLOADS

BY_NAME = {workload.__name__: workload for workload in WORKLOADS}


async def measure(names: list[str], repeats: int | None) -> None:
    with open_timer() as timer:
        for name in names:
            workload, started = BY_NAME[name], time.monotonic()
            samples: results.Samples = {}
            async for system, sample in workload(timer, repeats or WORKLOADS[workload]):
                samples.setdefault(system, []).append(sample)
                figures = " ".join(f"{key}={value:.5g}" for key, value in sample.items())
                print(f"{name}: {system}: {figures}", file=sys.stderr)
            results.save(name, samples, time.monotonic() - started)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"of {', '.join(BY_NAME)}; default: all")
    parser.add_argument("--repeats", type=int, choices=range(1, 100), metavar="N")
    parser.add_argument("--redraw", action="store_true", help="measure nothing; use saved results")
    given = parser.parse_args()
    if unknown := set(given.workloads) - set(BY_NAME):
        parser.error(f"unknown workload: {', '.join(sorted(unknown))}")
    if not given.redraw:
        asyncio.run(measure(given.workloads or list(BY_NAME), given.repeats))
    print(report.write(results.load()))


main()
