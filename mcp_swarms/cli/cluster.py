"""A cluster's commands: the worker, and moving a store."""

import asyncio
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms.runs.cluster import setup
from mcp_swarms.settings import Settings


def worker(
    max_runs: Annotated[int, typer.Option(min=1, help="How many runs to execute at once.")] = 500,
    grace: Annotated[
        float, typer.Option(min=0, help="Seconds that calls in flight get after SIGTERM.")
    ] = 20,
) -> None:
    """Execute a cluster's runs, as Temporal assigns them."""
    asyncio.run(_work(Settings.load(), max_runs, grace))


async def _work(settings: Settings, most_runs: int, grace_seconds: float) -> None:
    address = setup.checked(settings)
    from mcp_swarms.runs.cluster.worker import connected  # Only now is the extra known to be there.

    loop = asyncio.get_running_loop()
    async with connected(settings, address) as worker:
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, lambda *_: loop.call_soon_threadsafe(worker.leave, grace_seconds))
        print(f"Taking up to {most_runs} runs at once from {address}", file=sys.stderr, flush=True)
        await worker.work(most_runs)


def move_store(
    file: Annotated[
        Path | None, typer.Argument(help="A swarms.db. Default: the home folder's.")
    ] = None,
    owner: Annotated[
        str, typer.Option(metavar="NAME", help="The owner for conversations that have none.")
    ] = "",
) -> None:
    """Copy a SQLite store into the empty PostgreSQL database at MCP_SWARMS_DATABASE_URL."""
    settings = Settings.load()
    url = setup.database_url(settings)
    from mcp_swarms.store.move import move
    from mcp_swarms.store.sqlite import FILE_NAME

    file = file or settings.home / FILE_NAME
    for table, count in move(file, url, owner).items():
        print(f"{count:>10,} {table}")
    print(f"Every row was read back and compared. {file} is unchanged.")
