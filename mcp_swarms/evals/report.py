"""A comparison as the rows of a table and the points of a chart."""

import math

from mcp_swarms.evals.chart import Point
from mcp_swarms.evals.comparison import Comparison, LineUp


def main_rows(found: Comparison) -> list[LineUp]:
    """Single models, whole runs, and each line-up that is cheaper than all more accurate ones."""
    shown, cheapest = [], math.inf
    for row in found.rows:  # The most accurate come first.
        cost = math.inf if row.cost_per_1000 is None else row.cost_per_1000
        if cost < cheapest or row.kind not in ("vote", "cascade") or _note(found, row):
            shown.append(row)
        cheapest = min(cheapest, cost)
    return shown


def points_of(found: Comparison) -> list[Point]:
    return [
        Point(r.kind, str(r), r.accuracy, r.low or 0, r.high or 0, r.cost_per_1000, _note(found, r))
        for r in found.rows
        if r.accuracy is not None
    ]


def _note(found: Comparison, row: LineUp) -> str:
    chosen = {"recommended": found.recommended, "most accurate": found.most_accurate}
    return ", ".join(note for note, other in chosen.items() if other and str(other) == str(row))
