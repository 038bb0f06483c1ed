"""Scoring line-ups from answers that are already paid for, and choosing one."""

import math
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

from mcp_swarms.patterns.social import counting
from mcp_swarms.patterns.social.answers import same_answer

#: A line-up is not measurably worse if it trails by at most one standard error, and by no more
#: than this, since with few questions the standard error would excuse anything.
MARGIN = 0.01
#: One that has no answer to more of the questions than this is not recommended.
MOST_UNANSWERED = 0.1
FOLDS = 10
# Above this many models, the larger line-ups are too many to be worth scoring.
_MOST_MODELS_FOR_LARGE = 10


@dataclass(frozen=True)
class Given:
    """What one model, or one whole run, gave for a question."""

    #: None if its call failed.
    choice: str | None
    cost_usd: float | None


@dataclass
class Record:
    """A line-up's results. Bit n of `answered` and of `correct` is about question n."""

    kind: str
    models: tuple[str, ...]
    team: str | None = None
    answered: int = 0
    correct: int = 0
    calls: int = 0
    cost_usd: float | None = 0

    def add(self, question: int, is_right: bool | None, paid: Sequence[Given]) -> None:
        if is_right is not None:
            self.answered |= 1 << question
        if is_right:
            self.correct |= 1 << question
        self.calls += len(paid)
        for given in paid:
            unknown = self.cost_usd is None or given.cost_usd is None
            self.cost_usd = None if unknown else (self.cost_usd or 0) + (given.cost_usd or 0)

    def accuracy(self, among: int) -> float:
        return (self.correct & among).bit_count() / max((self.answered & among).bit_count(), 1)

    @property
    def expense(self) -> tuple[float, int]:
        return math.inf if self.cost_usd is None else self.cost_usd, self.calls


def line_ups(cheapest_first: Sequence[str]) -> Iterator[Record]:
    """Every single model, vote and cascade. Only prices decide their order, never answers."""
    is_few = len(cheapest_first) <= _MOST_MODELS_FOR_LARGE
    vote_sizes, cascade_sizes = ([3, 5], [3, 4]) if is_few else ([3], [3])
    yield from (Record("single", (model,)) for model in cheapest_first)
    for size in vote_sizes:
        for members in combinations(cheapest_first, size):
            yield Record("vote", members[::-1])  # A tie goes to the most expensive.
    for size in cascade_sizes:
        for members in combinations(cheapest_first, size):
            for last in members:
                yield Record("cascade", (*(m for m in members if m != last), last))


def score(
    prices: Mapping[str, float], given: Sequence[Mapping[str, Given]], known: Sequence[str]
) -> list[Record]:
    """The record of each line-up, if `given[n]` is what the models said to question n."""
    records = list(line_ups(sorted(prices, key=prices.__getitem__)))
    orders = [sorted(record.models, key=prices.__getitem__) for record in records]
    for question, (by_model, answer) in enumerate(zip(given, known, strict=True)):
        same = cache(same_answer)
        for record, order in zip(records, orders, strict=True):
            asked, chosen = _replay(record, order, by_model, same)
            is_right = None if chosen is None else same(chosen, answer)
            record.add(question, is_right, [by_model[model] for model in asked])
    return records


def _replay(
    record: Record, cheapest_first: Sequence[str], given: Mapping[str, Given], same: counting.Same
) -> tuple[Sequence[str], str | None]:
    """Whom the algorithm would have asked, and its answer."""
    is_cascade = record.kind == "cascade"
    ask_next = counting.next_in_cascade if is_cascade else counting.next_in_vote
    choices: dict[str, str | None] = {}
    while asked := ask_next(record.models if is_cascade else cheapest_first, choices, same):
        choices |= {model: given[model].choice for model in asked}
    if not (groups := counting.groups_of(record.models, choices, same)):
        return list(choices), None
    return list(choices), (counting.cascade_choice(groups) if is_cascade else groups[0]).answer


Choose = Callable[[Sequence[Record], int], Record]


def best_single(records: Sequence[Record], among: int) -> Record:
    return most_accurate([r for r in records if r.kind == "single"] or records, among)


def most_accurate(records: Sequence[Record], among: int) -> Record:
    return min(records, key=lambda record: (-record.accuracy(among), record.expense))


def cheapest_as_good(records: Sequence[Record], among: int) -> Record:
    """The cheapest that is not measurably worse than the best single model."""
    best = best_single(records, among)

    def is_as_good(record: Record) -> bool:
        both = among & record.answered & best.answered
        wins = (record.correct & ~best.correct & both).bit_count()
        losses = (best.correct & ~record.correct & both).bit_count()
        return losses - wins <= min(math.sqrt(wins + losses), MARGIN * both.bit_count())

    return min(filter(is_as_good, records), key=lambda r: (r.expense, -r.accuracy(among)))


def held_out(choose: Choose, records: Sequence[Record], questions: int) -> Record:
    """The results of choosing on nine tenths of the questions and answering the other tenth.

    The record's `kind` and `models` are those of the choice on all questions.
    """
    everything = (1 << questions) - 1
    shuffled = random.Random(0).sample(range(questions), questions)
    chosen = choose(records, everything)
    unseen = replace(chosen, answered=0, correct=0)
    for fold in range(min(FOLDS, questions)):
        tested = sum(1 << question for question in shuffled[fold::FOLDS])
        record = choose(records, everything & ~tested)
        unseen.answered |= record.answered & tested
        unseen.correct |= record.correct & tested
    return unseen


def interval(correct: int, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    z, share = 1.96, correct / count
    middle = (share + z * z / (2 * count)) / (1 + z * z / count)
    half = z * math.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2) / (1 + z * z / count)
    return max(middle - half, 0.0), min(middle + half, 1.0)
