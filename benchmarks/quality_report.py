"""The tables and the charts of answer quality in benchmarks/README.md, and its memory figure."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.quality_runs import Counted, Measured
from benchmarks.quality_targets import Target, best_single, on_subsets, targets
from mcp_swarms.evals.chart import Point, chart_svg
from mcp_swarms.evals.comparison import Comparison, LineUp, points_of
from mcp_swarms.evals.scoring import interval

_PART = re.compile(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_VERSION = re.compile(r"-(exp-)?\d{4}(\d{4}|-\d\d-\d\d)?\b")
_COLUMNS = ["Accuracy", "95% interval", "$ per 1,000"]


def write(sets: Sequence[Measured], folder: Path) -> bool:
    """Fills the marked parts of the page, draws the charts, and says whether all targets hold."""
    found = [targets(m.questions, m.comparison, _accuracy(m.vote)) for m in sets]
    parts = {
        "targets": _table(
            ["", "Measured", "Target", "Met", "Subsets that meet it"],
            (row for pair in zip(sets, found, strict=True) for row in _target_rows(*pair)),
        ),
        "agreement": _table(
            ["Voters with the winning answer", *(m.questions.title for m in sets)],
            ([f"{n} of 3", *(_when_agreeing(m.vote, n) for m in sets)] for n in (3, 2, 1)),
        ),
    }
    for measured in sets:
        name = measured.questions.folder
        parts[name] = _table(["", *_COLUMNS], _result_rows(measured))
        chart = chart_svg(_points(measured.comparison))
        (folder / f"quality-{name}.svg").write_text(f"{chart}\n", "utf-8")
        if measured.with_far_ahead:
            parts["far_ahead"] = _table(["", *_COLUMNS[:2]], _far_ahead_rows(measured))
        if measured.peak_megabytes:
            size = f"{measured.questions.memory_questions:,} questions"
            size += f" and {len(measured.questions.models)} models"
            parts["memory"] = f"`compare` on {size} peaked at {measured.peak_megabytes:.0f} MB.\n"
    page = folder / "README.md"
    text = _PART.sub(lambda part: part[1] + parts[part[2]] + part[3], page.read_text("utf-8"))
    page.write_text(text, "utf-8")
    print(parts["targets"])
    return all(target.is_met for each in found for target in each)


def _target_rows(measured: Measured, found: list[Target]) -> Iterator[list[str]]:
    for target, on_each in zip(found, zip(*on_subsets(measured), strict=True), strict=True):
        style, bound = (".0%", "≤") if target.is_cost else ("+.1f", "≥")
        yield [
            f"{measured.questions.title}: {target.name}",
            format(target.value, style),
            f"{bound} {target.limit:{style}}",
            "yes" if target.is_met else "**no**",
            f"{fmean(other.is_met for other in on_each):.0%}",
        ]


def _result_rows(measured: Measured) -> Iterator[list[str]]:
    found = measured.comparison
    yield _counted(f"**`vote`** of {', '.join(measured.questions.voters)}", measured.vote)
    yield _row(f"**Recommended**: {found.recommended}", found.recommended)
    yield _counted("The same, as a saved team, on the questions that chose it", measured.saved_team)
    yield _row(f"**Most accurate**: {found.most_accurate}", found.most_accurate)
    for row in found.rows:
        if row.kind == "single":
            yield _row(str(row) + f" ({row.failures} failed)" * bool(row.failures), row)


def _far_ahead_rows(measured: Measured) -> Iterator[list[str]]:
    """Without costs, as the recordings lack the hidden reasoning that the model is paid for."""
    found, model = measured.with_far_ahead, measured.questions.far_ahead
    alone = best_single(found, [model])
    threes = [r for r in found.rows if r.kind == "vote" and len(r.models) == 3]
    vote = next(row for row in threes if model in row.models)
    without = next(row for row in found.rows if model not in row.models)
    rows = {
        f"{model} alone" + f" ({alone.failures} failed)" * bool(alone.failures): alone,
        f"The best vote of three that includes it: {', '.join(vote.models)}": vote,
        f"The best line-up without it: {without}": without,
        f"Most accurate, on held-out questions: {found.most_accurate}": found.most_accurate,
    }
    for label, row in rows.items():
        yield _row(label, row)[:-1]


def _when_agreeing(votes: Sequence[Counted], agreeing: int) -> str:
    these = [vote for vote in votes if vote.agreeing == agreeing]
    return f"{_accuracy(these):.0%} of {len(these)}" if these else "none"


def _accuracy(runs: Sequence[Counted]) -> float:
    return fmean(run.is_right for run in runs)


def _counted(label: str, runs: Sequence[Counted]) -> list[str]:
    ends = interval(sum(run.is_right for run in runs), len(runs))
    # Rounded as compare's rows are, or equal counts could be shown a tenth of a point apart.
    shares = (round(share, 4) for share in (_accuracy(runs), *ends))
    return _cells(label, *shares, 1000 * fmean(run.cost_usd for run in runs))


def _row(label: str, row: LineUp) -> list[str]:
    return _cells(label, row.accuracy, row.low, row.high, row.cost_per_1000)


def _cells(label: str, accuracy: float, low: float, high: float, cost: float) -> list[str]:
    return [_VERSION.sub("", label), f"{accuracy:.1%}", f"{low:.1%}–{high:.1%}", f"{cost:.2f}"]


def _points(found: Comparison) -> list[Point]:
    return [replace(point, label=_VERSION.sub("", point.label)) for point in points_of(found)]


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, rule, *rows))
