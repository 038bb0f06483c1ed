"""The options that several commands share, and how they become a tool's arguments."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from mcp_swarms.errors import InvalidInputError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with nothing cut.")]
PatternName = Annotated[
    str, typer.Argument(help="aggregate, groupchat, roundrobin, social_algorithm, send_message.")
]
ModelNames = Annotated[list[str] | None, typer.Option("--model", "-m", help="Repeatable.")]
TeamName = Annotated[str | None, typer.Option(help="A built-in or saved team.")]
Files = Annotated[
    list[str] | None, typer.Option("--file", "-f", help="A file, folder or glob. Repeatable.")
]
Diff = Annotated[str | None, typer.Option(help="working, staged or a range.")]
Args = Annotated[str, typer.Option(help="Any of the tool's arguments, as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate the cost, for free.")]
MaxCost = Annotated[float | None, typer.Option(help="The run's budget. Default 5.")]
MaxCalls = Annotated[int | None, typer.Option(help="The most model calls. Default 500.")]
MaxTime = Annotated[float | None, typer.Option(help="In seconds. Default 1800.")]


def limits(usd: float | None, calls: int | None, seconds: float | None) -> dict[str, object]:
    return {"max_cost_usd": usd, "max_calls": calls, "max_execution_time": seconds}


def with_flags(args: str, flags: Mapping[str, object]) -> dict[str, Any]:
    """The arguments in `--args`, and over them the flags that were given."""
    try:
        arguments = json.loads(args)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"--args is not JSON: {error}. Check your shell's quotes."
        ) from None
    if not isinstance(arguments, dict):
        raise InvalidInputError('--args must be a JSON object, such as {"max_loops": 2}.')
    return arguments | {name: value for name, value in flags.items() if value not in (None, [])}
