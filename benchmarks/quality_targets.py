"""The targets for answer quality, on all questions and on random subsets of them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from benchmarks.quality_replay import PRICES
from benchmarks.quality_runs import Measured, QuestionSet
from mcp_swarms.evals import scoring
from mcp_swarms.evals.comparison import Comparison, LineUp, comparison_of
from mcp_swarms.patterns.social.answers import same_answer
from mcp_swarms.patterns.social.counting import TYPICAL_BALLOT, groups_of

MOST_COST_SHARE = 0.5
SUBSETS, SUBSET_SHARE = 200, 2 / 3


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    limit: float
    #: A share of the cost, which may not exceed its limit. Otherwise points, which must reach it.
    is_cost: bool = False

    @property
    def is_met(self) -> bool:
        value = round(self.value, 6)
        return value <= self.limit if self.is_cost else value >= self.limit


def best_single(found: Comparison, among: Sequence[str]) -> LineUp:
    return next(row for row in found.rows if row.kind == "single" and row.models[0] in among)


def targets(questions: QuestionSet, found: Comparison, vote_accuracy: float) -> list[Target]:
    member, best = best_single(found, questions.voters), best_single(found, questions.models)
    vote_gain = 100 * (round(vote_accuracy, 4) - member.accuracy)
    gain = 100 * (found.recommended.accuracy - best.accuracy)
    share = found.recommended.cost_per_1000 / best.cost_per_1000
    return [
        Target("`vote`, points above its best member", vote_gain, questions.vote_gain),
        Target("Recommended, points above the best model", gain, questions.recommended_gain),
        Target("Recommended, share of its cost", share, MOST_COST_SHARE, is_cost=True),
    ]


def on_subsets(measured: Measured) -> Iterator[list[Target]]:
    """The targets again for each subset, from the stored answers and with no server."""
    prices = {
        model: TYPICAL_BALLOT.input * PRICES[model][0] + TYPICAL_BALLOT.output * PRICES[model][1]
        for model in measured.questions.models
    }
    # Each question is scored once, since scoring every subset anew would take many minutes.
    rows = list(zip(measured.given, measured.known, strict=True))
    scored = [scoring.score(prices, [given], [known]) for given, known in rows]
    votes = []
    for given, known in rows:
        groups = groups_of(measured.questions.voters, {m: g.choice for m, g in given.items()})
        votes.append(bool(groups) and same_answer(groups[0].answer, known))
    dice, size = random.Random(0), round(len(rows) * SUBSET_SHARE)
    for _ in range(SUBSETS):
        subset = dice.sample(range(len(rows)), size)
        records = [_joined(parts) for parts in zip(*(scored[at] for at in subset), strict=True)]
        found = comparison_of(records, size, size, 0, {})
        yield targets(measured.questions, found, fmean(votes[at] for at in subset))


def _joined(parts: Sequence[scoring.Record]) -> scoring.Record:
    """One line-up's records of single questions, as one record."""
    return replace(
        parts[0],
        answered=sum(part.answered << at for at, part in enumerate(parts)),
        correct=sum(part.correct << at for at, part in enumerate(parts)),
        calls=sum(part.calls for part in parts),
        cost_usd=sum(part.cost_usd for part in parts),
    )
