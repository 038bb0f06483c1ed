"""The likely cost of one model's calls in a run: from defaults, or fitted to earlier runs.

A fit is in tokens and calls, never in dollars. So it carries over to a run of another size, and to
today's prices.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mcp_swarms.core.calls.prompt_cache import LEAST_SHARED_TOKENS
from mcp_swarms.core.estimate import LIKELY_REPLY
from mcp_swarms.models.base import Model, Tokens

#: Tokenizers differ by this much from our guess.
LOW, HIGH = 0.5, 1.4
#: Our instructions and schemas, and what providers add unseen: at most, and usually.
INSTRUCTION_TOKENS, _USUAL_INSTRUCTION_TOKENS = 1_000, 200
TOOL_RESULT_TOKENS, USUAL_TOOL_ROUNDS, USUAL_SEARCHES = 3_000, 2, 2
# Providers cache no shorter request.
_LEAST_CACHED_TOKENS = 1_024


@dataclass(frozen=True)
class Turns:
    """One agent's turns of one kind."""

    fewest: float
    most: float
    #: The tokens of the conversation, or of what is sent in its place.
    material: int
    #: Whether this model has been sent that material before, in this run.
    is_material_known: bool
    prompt: int
    replies_read: float
    reply: int
    #: The agent's `max_tokens`.
    longest_reply: int | None
    has_tools: bool
    has_web: bool

    @property
    def requests_a_turn(self) -> int:
        return 1 + USUAL_TOOL_ROUNDS if self.has_tools else 1


@dataclass(frozen=True)
class Totals:
    """What one model's calls add up to."""

    calls: float = 0
    input: float = 0
    cached: float = 0
    output: float = 0
    searches: float = 0


@dataclass(frozen=True)
class Sample:
    """One model in a finished run: what was expected of it, and what it used."""

    turns: Sequence[Turns]
    used: Totals
    #: The mean tokens of a message that an agent posted, so without reasoning.
    posted_reply: float


@dataclass(frozen=True)
class Rates:
    """How a model behaves in a pattern."""

    posted_reply: float
    #: The input tokens of a request that are neither material, prompt nor replies.
    added_input: float = 0
    #: The share that are taken of the turns between the fewest and the most.
    optional_turns: float = 0.5
    #: The share that is read from the cache of the input that could be.
    cache_hits: float = 0.8
    # These multiply what the pattern expects.
    calls: float = 1
    input: float = 1
    output: float = 1
    searches: float = 1


def default_rates(turns: Sequence[Turns], reply_tokens: int) -> Rates:
    results = TOOL_RESULT_TOKENS if _use_tools(turns) else 0
    added = _USUAL_INSTRUCTION_TOKENS + results
    return Rates(reply_tokens, added_input=added, output=reply_tokens / LIKELY_REPLY)


def fitted_rates(samples: Sequence[Sample]) -> Rates:
    """The rates that predict what these runs used. Each is fitted given those before it."""
    turns = [each for sample in samples for each in sample.turns]
    used = _sum((1, sample.used) for sample in samples)
    rates = Rates(sum(sample.posted_reply for sample in samples) / len(samples))

    def predicted(rates: Rates) -> Totals:
        return _sum(_requests(each, rates) for each in turns)

    fewest, most = (predicted(replace(rates, optional_turns=share)).calls for share in (0, 1))
    if most > fewest:
        rates = replace(
            rates, optional_turns=_within((used.calls - fewest) / (most - fewest), 0, 1)
        )
    rates = replace(rates, calls=used.calls / predicted(rates).calls)

    # Input that we did not foresee counts first as a fixed amount for each request. As a factor,
    # the instructions of a small run would multiply the files of a large one.
    plain = predicted(rates)
    added = max(used.input - plain.input, 0) / used.calls
    added = added if _use_tools(turns) else min(added, INSTRUCTION_TOKENS)
    factor = _within((used.input - added * used.calls) / max(plain.input, 1), LOW, HIGH)
    added = max(used.input - factor * plain.input, 0) / used.calls
    rates = replace(rates, input=factor, added_input=added)

    # Runs that were too small to be cached say nothing about the cache.
    if (cacheable := predicted(replace(rates, cache_hits=1)).cached) >= _LEAST_CACHED_TOKENS:
        rates = replace(rates, cache_hits=min(used.cached / cacheable, 1))
    searches = used.searches / plain.searches if plain.searches else 1
    return replace(rates, output=used.output / plain.output, searches=searches)


def likely_usd(model: Model, turns: Sequence[Turns], rates: Rates) -> float:
    usd, terms = 0.0, model.traits.search
    for count, request in (_requests(each, rates) for each in turns):
        size, cached = round(request.input), round(request.cached)
        written = size - cached if size >= _LEAST_CACHED_TOKENS else 0
        usd += count * (model.cost(Tokens(size, round(request.output), cached, written)) or 0)
        if terms and (searches := round(count * request.searches)):
            usd += terms.fee_usd * (min(searches, count) if terms.one_fee else searches)
    return usd


def _requests(turns: Turns, rates: Rates) -> tuple[float, Totals]:
    """How many requests these turns make, and the mean one."""
    taken = turns.fewest + rates.optional_turns * (turns.most - turns.fewest)
    count = taken * turns.requests_a_turn * rates.calls
    if not count:
        return 0, Totals()
    replies = turns.replies_read * taken / turns.most * rates.posted_reply
    size = (turns.material + turns.prompt + replies) * rates.input + rates.added_input
    # An agent's first request can find only shared files in the cache. Later ones repeat it.
    is_shared = turns.is_material_known and turns.material >= LEAST_SHARED_TOKENS
    first = turns.material * rates.input if is_shared else 0
    later = size if size >= _LEAST_CACHED_TOKENS else 0
    cached = (first + later * max(count - 1, 0)) / max(count, 1) * rates.cache_hits
    output = turns.reply / turns.requests_a_turn * rates.output
    searches = USUAL_SEARCHES / turns.requests_a_turn * rates.searches if turns.has_web else 0
    return count, Totals(1, size, cached, min(output, turns.longest_reply or output), searches)


def _sum(parts: Iterable[tuple[float, Totals]]) -> Totals:
    rows = ([times * value for value in vars(totals).values()] for times, totals in parts)
    return Totals(*map(sum, zip(*rows, strict=True)))


def _use_tools(turns: Sequence[Turns]) -> bool:
    return any(each.has_tools or each.has_web for each in turns)


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
