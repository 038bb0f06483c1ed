"""The result of `compare --history`: its cases, its rows, and its advice in words."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from mcp_swarms.code_review.findings import Finding
from mcp_swarms.code_review.history import scores
from mcp_swarms.code_review.history.cases import Case
from mcp_swarms.code_review.history.reviews import ReviewedCase
from mcp_swarms.code_review.history.scores import Row
from mcp_swarms.text import counted, shorten

#: With fewer, an interval is wider than 40 points.
LEAST_FAULTS = 20


class ScoredCase(Case):
    #: By model, the findings that lie at the fix.
    caught_by: dict[str, list[Finding]] = {}
    #: By model, why its review failed or is incomplete.
    failed: dict[str, str] = {}


class Scoreboard(BaseModel):
    cases: list[ScoredCase]
    #: Cases that the budget did not reach.
    unasked: int
    cost_usd: float
    rows: list[Row] = []
    recommended: Row | None = None
    best: Row | None = None
    #: What to do, then each thing that went wrong.
    advice: list[str] = []
    #: How to read the figures.
    notes: list[str] = []

    @property
    def faults(self) -> list[ScoredCase]:
        return [case for case in self.cases if case.fixed_by]


def scoreboard(
    reviewed: Sequence[ReviewedCase], models: Sequence[str], asked: int, cost_usd: float
) -> Scoreboard:
    board = Scoreboard(
        cases=[_scored(each) for each in reviewed],
        unasked=asked - len(reviewed),
        cost_usd=round(cost_usd, 6),
    )
    if board.faults:
        board.rows, board.notes = scores.score(reviewed, models), list(_notes(models))
    if usable := scores.candidates(board.rows, len(reviewed)):
        board.best = usable[0]
        board.recommended = scores.cheapest_as_good(usable, board.best, len(board.faults))
    board.advice = [" ".join(_advice(board)), *_problems(board, models)]
    return board


def price(row: Row) -> str:
    return "unknown" if row.cost_per_review is None else f"${row.cost_per_review:.4f}"


def _scored(reviewed: ReviewedCase) -> ScoredCase:
    case = ScoredCase(**dict(reviewed.case))
    for model, report in reviewed.reports.items():
        if findings := scores.catches(reviewed, model):
            case.caught_by[model] = findings
        if report.problem:
            case.failed[model] = report.problem
    return case


def _advice(board: Scoreboard) -> Iterator[str]:
    chosen, best, faults = board.recommended, board.best, len(board.faults)
    if chosen and best:
        cost = "an unknown cost" if chosen.cost_per_review is None else f"{price(chosen)} a review"
        caught = f"{len(chosen.commits_caught)} of {counted(faults, 'fault')}"
        yield f"Recommended: {chosen}. It caught {caught}, at {cost}."
        ahead = max(board.rows, key=lambda row: (row.caught, -len(row.models)))
        if scores.is_clearly_worse(best, ahead, faults):
            yield (
                f"{ahead} caught {len(ahead.commits_caught)}, but failed too often to be chosen. "
                "Repeat the command to try its failed reviews again."
            )
        elif chosen.caught < best.caught:
            yield (
                "It is the cheapest line-up that is not clearly worse than the best, "
                f"{best}, which caught {len(best.commits_caught)}."
            )
        else:
            yield "No other line-up did clearly better."
    elif any(row.commits_caught for row in board.rows):
        yield "Nothing is recommended, as each model that caught a fault failed too often."
    else:
        yield f"Nothing is recommended, as no fault was {'caught' if faults else 'reviewed'}."
    if 0 < faults < LEAST_FAULTS:
        yield (
            f"With {counted(faults, 'fault')}, the cases are too few to tell line-ups apart, "
            f"unless one is far ahead. Use at least {LEAST_FAULTS}."
        )


def _problems(board: Scoreboard, models: Sequence[str]) -> Iterator[str]:
    cases = len(board.cases)
    if board.unasked:
        yield f"The budget reached {cases} of {cases + board.unasked} cases. Raise it to go on."
    unreliable = [row.models for row in board.rows if not scores.is_reliable(row, cases)]
    for model in models:
        if causes := [case.failed[model] for case in board.cases if model in case.failed]:
            left_out = ", so it is left out of the choice" if [model] in unreliable else ""
            yield (
                f"{len(causes)} of {cases} reviews by {model} failed or are incomplete{left_out}. "
                f"The first: {shorten(causes[0], 300)}"
            )


def _notes(models: Sequence[str]) -> Iterator[str]:
    yield (
        f"Caught: a finding lies within {scores.NEAR_LINES} lines of those that the fix changed. "
        "That can be chance, so read each beside its fix."
    )
    yield (
        "Blocked: the share of never-fixed commits that would not pass --fail-on high. They may "
        "hold real faults. A failed or incomplete review blocks too."
    )
    if len(models) > 1:
        yield (
            "Each model checked its own findings, and pairs and triples add up those reports. A "
            "real team checks each other's, which can drop or merge findings and change the cost. "
            "The best of many rows is also partly lucky."
        )
    yield "If this repository is public, the models may have seen its fixes in training."
