"""`spend`: what the caller's runs have cost."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

import typer

from mcp_swarms.cli import options
from mcp_swarms.cli.conversations import with_runs
from mcp_swarms.cli.progress import print_json
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.results.markdown import dollars
from mcp_swarms.store.records import Grouping
from mcp_swarms.text import counted

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_UNKNOWN = "(deleted)"


def spend(
    since: Annotated[str, typer.Option(help="Like 7d, 4w or 2026-01-31, or all.")] = "7d",
    by: Grouping = "model",
    as_json: options.AsJson = False,
) -> None:
    """Show what your runs have cost."""
    day = first_day(since).isoformat()
    rows = with_runs(lambda runs: runs.spending(day, by))
    rows.sort(key=lambda row: (0 if by == "day" else -(row.cost_usd or 0), row.name))
    total = round(sum(row.cost_usd or 0 for row in rows), 10)
    if as_json:
        listed = [{by: row.name or _UNKNOWN} | vars(row) for row in rows]
        rest = [{key: value for key, value in row.items() if key != "name"} for row in listed]
        print_json({"since": day, "cost_usd": total, "rows": rest})
        return
    display, width = Display(), max((len(row.name or _UNKNOWN) for row in rows), default=0)
    for row in rows:
        calls = f"{counted(row.calls, 'call'):>12}"
        unpriced = f", {row.unpriced_calls:,} with no price" if row.unpriced_calls else ""
        display.line(
            f"{row.name or _UNKNOWN:{width}}  {dollars(row.cost_usd):>12}  {calls}{unpriced}"
        )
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
