"""`spend`: what the caller's runs have cost."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Literal

import typer

from mcp_swarms.cli import options
from mcp_swarms.cli.conversations import with_runs
from mcp_swarms.cli.progress import print_json
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.results.markdown import dollars
from mcp_swarms.runs.service import Runs
from mcp_swarms.store.records import Grouping, Spent
from mcp_swarms.text import counted

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_UNKNOWN = "(deleted)"


def command(by_reviewer: Callable[[Runs, str], Awaitable[list[Spent]]]) -> Callable[..., None]:
    """`by_reviewer` gives its rows from a first day."""

    def spend(
        since: Annotated[str, typer.Option(help="Like 7d, 4w or 2026-01-31, or all.")] = "7d",
        by: Literal[Grouping, "reviewer"] = "model",
        as_json: options.AsJson = False,
    ) -> None:
        """Show what your runs have cost."""
        day = first_day(since).isoformat()
        rows = with_runs(
            lambda runs: by_reviewer(runs, day) if by == "reviewer" else runs.spending(day, by)
        )
        rows.sort(key=lambda row: (0 if by == "day" else -(row.cost_usd or 0), row.name))
        total = round(sum(row.cost_usd or 0 for row in rows), 10)
        if as_json:
            print_json({"since": day, "cost_usd": total, "rows": [_json(r, by) for r in rows]})
        else:
            _print_table(rows, total, day)

    return spend


def _json(row: Spent, by: str) -> dict[str, object]:
    names = dict.fromkeys([by, "model"] if by == "reviewer" else [by], row.name or _UNKNOWN)
    costs = {"cost_usd": row.cost_usd, "calls": row.calls, "unpriced_calls": row.unpriced_calls}
    return {**names, **costs, **row.counts}


def _print_table(rows: list[Spent], total: float, day: str) -> None:
    display, width = Display(), max((len(row.name or _UNKNOWN) for row in rows), default=0)
    for row in rows:
        counts = "".join(f"{count:>5,} {name} " for name, count in row.counts.items())
        calls = f"{counted(row.calls, 'call'):>12}"
        unpriced = f", {row.unpriced_calls:,} with no price" if row.unpriced_calls else ""
        name, cost = row.name or _UNKNOWN, dollars(row.cost_usd)
        display.line(f"{name:{width}}  {counts}{cost:>12}  {calls}{unpriced}")
    period = "in all" if day == date.min.isoformat() else f"since {day} (UTC)"
    display.line(f"{dollars(total)} {period}", "bold")


def first_day(since: str) -> date:
    """Costs are kept by the day, so a period starts at the beginning of its first day."""
    if (text := since.strip().lower()) == "all":
        return date.min
    if period := re.fullmatch(r"([0-9]{1,4}) ?([hdw])", text):
        return (datetime.now(UTC) - timedelta(hours=int(period[1]) * _HOURS[period[2]])).date()
    with suppress(ValueError):
        return date.fromisoformat(text)
    raise InvalidInputError(
        f"--since {since[:40]!r} is not a period. Write it like 7d, 4w, 2026-01-31 or all."
    )
