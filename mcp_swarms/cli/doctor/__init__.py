"""`doctor`: what works, what does not, and how to fix it."""

import asyncio
from typing import Annotated

import typer

from mcp_swarms.cli.doctor.checks import run_checks
from mcp_swarms.cli.doctor.live import run_live_checks
from mcp_swarms.errors import InvalidInputError


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Test each model with paid calls, for under a cent.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help="With --live: only this model. Repeatable."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --live: do not ask.")] = False,
) -> None:
    """Check the keys, models, prices, store, roots and teams. Exits 1 if something needs fixing."""
    if model and not live:
        raise InvalidInputError("--model chooses what --live tests. Add --live.")
    raise typer.Exit(asyncio.run(run_live_checks(model or [], yes) if live else run_checks()))
