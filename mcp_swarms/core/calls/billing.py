"""A request counts at its whole reservation, unless there is evidence that it cost less."""

import re
from dataclasses import dataclass, replace

from mcp_swarms.core.budget import Reservation, highest_price, most_fees
from mcp_swarms.core.calls.input_size import most_tokens
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Evidence, Model, Reply, Tokens, Usage, is_rejection

# A bid that we close is taken to have been written no faster than this, seen or unseen, and to have
# stopped within this long. That happens on every turn, so its reservation would soon be the budget.
_MOST_TOKENS_PER_SECOND, _SECONDS_TO_STOP = 500, 1
# Chinese and Japanese have no spaces to count words by.
_FOUR_IDEOGRAPHS = re.compile(r"[\u3040-\u9fff]{4}")


@dataclass(frozen=True)
class Bill:
    usage: Usage
    #: What the budget counts, if that is more than `usage` shows.
    at_most_usd: float | None = None
    #: Whether it counts at its whole output limit, for lack of evidence.
    is_assumed: bool = False


def bill_for(
    model: Model,
    room: Reservation,
    ended: Reply | ProviderError | None,
    evidence: Evidence,
    guess: Tokens,
    closed_after: float | None = None,
) -> Bill:
    """The only rule on what counts as spent. `ended` is None if we left the request.

    `guess` is what it probably used. `closed_after` is in seconds, for a bid that we closed.
    """
    error = ended if isinstance(ended, ProviderError) else None
    if error and not error.delivered:
        return Bill(usage_of(model, Tokens(), calls=int(not error.status)))
    if evidence.is_final and (evidence.cost_usd is not None or _agrees(evidence)):
        return _reported(model, room, ended, evidence, guess)
    if error and _was_rejected(error, evidence):
        return Bill(usage_of(model, evidence.tokens or Tokens()))
    # A report that came early, or is wrong about the output, still gives the input.
    if known := None if room.searches else evidence.tokens:
        guess = replace(known, output=guess.output)
    guess = replace(guess, output=min(guess.output, room.output_tokens))
    if closed_after is not None and model.traits.billing_stops_on_close and not room.searches:
        unseen = int((closed_after + _SECONDS_TO_STOP) * _MOST_TOKENS_PER_SECOND)
        output = min(most_tokens(evidence.written) + unseen, room.output_tokens)
        return Bill(usage_of(model, guess, estimated=True), _most(model, room, known, output))
    if not room.usd:  # It is free, or has no price.
        return Bill(usage_of(model, guess, estimated=True), room.likely_usd or None)
    usage = usage_of(model, replace(guess, output=room.output_tokens), estimated=True)
    usage.cost_usd = _most(model, room, known, room.output_tokens) if known else room.usd
    return Bill(usage, is_assumed=True)


def usage_of(model: Model, tokens: Tokens, estimated: bool = False, calls: int = 1) -> Usage:
    return Usage(
        calls=calls,
        input_tokens=tokens.input,
        cached_tokens=tokens.cached,
        output_tokens=tokens.output,
        cost_usd=model.cost(tokens),
        estimated=estimated,
    )


def _was_rejected(error: ProviderError, evidence: Evidence) -> bool:
    """Whether the provider turned the request away before its model wrote anything."""
    if evidence.has_begun or error.kind == "bad_generation":
        return False
    return is_rejection(error.status) if evidence.was_rejected is None else evidence.was_rejected


def _agrees(evidence: Evidence) -> bool:
    """Whether the reported output can hold all that arrived. A word is at least one token."""
    written = evidence.written
    words = max(len(written.split()), len(_FOUR_IDEOGRAPHS.findall(written)))
    return evidence.tokens is not None and evidence.tokens.output >= words


def _reported(
    model: Model,
    room: Reservation,
    ended: Reply | ProviderError | None,
    evidence: Evidence,
    guess: Tokens,
) -> Bill:
    usage = usage_of(model, evidence.tokens or guess, estimated=not evidence.tokens)
    terms = model.traits.search
    if isinstance(ended, Reply):
        fees = terms.fees(ended.searches) if terms else 0
    else:  # It may have made every search.
        fees = most_fees(model, room.searches)
    if evidence.cost_usd is not None:
        usage.cost_usd = evidence.cost_usd
    elif usage.cost_usd is not None:
        usage.cost_usd += fees
    return Bill(usage, fees if fees and usage.cost_usd is None else None)


def _most(model: Model, room: Reservation, known: Tokens | None, output: int) -> float | None:
    if known is None:
        return highest_price(model, room.input_tokens, output)
    return model.cost(replace(known, output=output + model.traits.extra_reasoning_tokens))
