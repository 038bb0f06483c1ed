"""A cluster's commands: the worker, and moving a store."""

import asyncio
import signal
import sys
from pathlib import Path

from mcp_swarms.runs.cluster import setup
from mcp_swarms.settings import Settings


async def work(settings: Settings, most_runs: int, grace_seconds: float) -> None:
    address = setup.checked(settings)
    from mcp_swarms.runs.cluster.worker import connected  # Only now is the extra known to be there.

    loop = asyncio.get_running_loop()
    async with connected(settings, address) as worker:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(worker.leave, grace_seconds))
        print(f"Taking up to {most_runs} runs at once from {address}", file=sys.stderr, flush=True)
        await worker.work(most_runs)


def copy_to_postgres(settings: Settings, file: Path | None, owner: str) -> None:
    url = setup.database_url(settings)
    from mcp_swarms.store.move import move
    from mcp_swarms.store.sqlite import FILE_NAME

    file = file or settings.home / FILE_NAME
    for table, count in move(file, url, owner).items():
        print(f"{count:>10,} {table}")
    print(f"Every row was read back and compared. {file} is unchanged.")
