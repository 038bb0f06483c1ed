"""Scoring models, pairs and triples from reviews that are already paid for, and choosing one."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from pydantic import BaseModel, Field

from mcp_swarms.code_review.findings import SERIOUS, Finding
from mcp_swarms.code_review.history.cases import Fault
from mcp_swarms.code_review.history.reviews import ReviewedCase
from mcp_swarms.evals.scoring import MOST_UNANSWERED, interval

NEAR_LINES = 3
_MOST_MODELS_TOGETHER = 3
_SIGNIFICANCE = 0.05
# With few faults, the test alone would excuse any gap.
_LARGEST_GAP = 0.2


class Row(BaseModel):
    """One model, or several whose reports are put together."""

    models: list[str]
    #: The share of the faults, with its 95% interval. A failed review catches nothing.
    caught: float
    low: float
    high: float
    #: The share of the never-fixed commits that would not pass `--fail-on high`. As there, a failed
    #: or incomplete review does not pass. None without such commits.
    blocked: float | None
    #: Both leave out reviews that gave nothing, which would look quiet and cheap.
    #: None if unknown.
    findings_per_review: float | None
    cost_per_review: float | None
    #: The cases in which a member's review failed or is incomplete.
    failures: int
    commits_caught: frozenset[str] = Field(exclude=True)

    def __str__(self) -> str:
        return " + ".join(self.models)


def score(reviewed: Sequence[ReviewedCase], models: Sequence[str]) -> list[Row]:
    """Every line-up, the best first. At least one case must be a fault."""
    caught = {
        model: frozenset(each.case.commit for each in reviewed if catches(each, model))
        for model in models
    }
    rows = [
        _row(reviewed, members, frozenset().union(*(caught[model] for model in members)))
        for size in range(1, _MOST_MODELS_TOGETHER + 1)
        for members in combinations(models, size)
    ]
    return sorted(rows, key=lambda r: (not is_reliable(r, len(reviewed)), -r.caught, _expense(r)))


def catches(reviewed: ReviewedCase, model: str) -> list[Finding]:
    """The model's findings that lie at or near the lines that the fix changed."""
    return [
        finding
        for finding in reviewed.reports[model].findings
        if any(_is_near(finding, fault, reviewed) for fault in reviewed.case.faults)
    ]


def is_reliable(row: Row, cases: int) -> bool:
    return row.failures <= cases * MOST_UNANSWERED


def candidates(rows: Sequence[Row], cases: int) -> list[Row]:
    return [row for row in rows if row.commits_caught and is_reliable(row, cases)]


def cheapest_as_good(rows: Sequence[Row], best: Row, faults: int) -> Row:
    as_good = [row for row in rows if not is_clearly_worse(row, best, faults)]
    return min(as_good, key=lambda row: (_expense(row), -row.caught, row.blocked or 0))


def is_clearly_worse(row: Row, best: Row, faults: int) -> bool:
    """A one-sided sign test, on the faults that only one of the two caught."""
    wins = len(row.commits_caught - best.commits_caught)
    losses = len(best.commits_caught - row.commits_caught)
    chance = sum(math.comb(wins + losses, n) for n in range(wins + 1)) / 2 ** (wins + losses)
    return bool(chance < _SIGNIFICANCE or losses - wins > faults * _LARGEST_GAP)


def _expense(row: Row) -> tuple[float, int]:
    return math.inf if row.cost_per_review is None else row.cost_per_review, len(row.models)


def _row(reviewed: Sequence[ReviewedCase], models: Sequence[str], caught: frozenset[str]) -> Row:
    faults = sum(bool(each.case.fixed_by) for each in reviewed)
    blocked = [_is_blocked(each, models) for each in reviewed if not each.case.fixed_by]
    given = [each for each in reviewed if not any(each.reports[m].is_missing for m in models)]
    found = [_count_findings(each, models) for each in given]
    costs = [cost for model in models if (cost := _cost_per_review(reviewed, model)) is not None]
    low, high = interval(len(caught), faults)
    return Row(
        models=list(models),
        caught=round(len(caught) / faults, 4),
        low=round(low, 4),
        high=round(high, 4),
        blocked=round(fmean(blocked), 4) if blocked else None,
        findings_per_review=round(fmean(found), 4) if found else None,
        cost_per_review=round(sum(costs), 8) if len(costs) == len(models) else None,
        failures=sum(any(each.reports[m].problem for m in models) for each in reviewed),
        commits_caught=caught,
    )


def _is_blocked(reviewed: ReviewedCase, models: Sequence[str]) -> bool:
    reports = [reviewed.reports[model] for model in models]
    return any(r.problem or any(f.severity in SERIOUS for f in r.findings) for r in reports)


def _count_findings(reviewed: ReviewedCase, models: Sequence[str]) -> int:
    """Two models' findings on the same quoted code count once."""
    together: Counter[str] = Counter()
    for model in models:
        together |= Counter(finding.fingerprint for finding in reviewed.reports[model].findings)
    return together.total()


def _cost_per_review(reviewed: Sequence[ReviewedCase], model: str) -> float | None:
    reports = (each.reports[model] for each in reviewed)
    costs = [report.cost_usd for report in reports if not report.is_missing]
    return fmean(cost or 0 for cost in costs) if costs and None not in costs else None


def _is_near(finding: Finding, fault: Fault, reviewed: ReviewedCase) -> bool:
    first, last = finding.line, finding.line + finding.quote.strip("\n").count("\n")
    if finding.side == "removed" and fault.side != "removed":
        first = last = finding.new_line
    return any(
        path == finding.file and first - NEAR_LINES <= end and start <= last + NEAR_LINES
        for path, start, end in _places(fault, finding.side, reviewed)
    )


def _places(fault: Fault, side: str, reviewed: ReviewedCase) -> Iterator[tuple[str, int, int]]:
    """For a finding in the new code, lines that were removed count at the place that they left."""
    if fault.side != "removed":
        yield fault.path, fault.first_line, fault.last_line
        return
    for file in (f for f in reviewed.change.files if fault.path in (f.path, f.old_path)):
        if side == "removed":
            yield file.path, fault.first_line, fault.last_line
            continue
        for edit in file.edits:
            if (
                fault.first_line < edit.old_start + len(edit.removed)
                and edit.old_start <= fault.last_line
            ):
                yield file.path, edit.new_start, edit.new_start + max(edit.added - 1, 0)
