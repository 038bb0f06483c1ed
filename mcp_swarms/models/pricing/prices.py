"""A model's `Price`, from each place that may have one. The operator's own comes first."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from mcp_swarms.models.base import Tokens
from mcp_swarms.settings import ModelSettings

#: What a request costs in USD.
Price = Callable[[Tokens], float]
_LONG_INPUT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
# Rates step up with the size of the input, nearly always at a multiple of this.
_BAND = 8_000


@dataclass(frozen=True)
class Rates:
    """USD per token."""

    input: float
    output: float
    cached: float
    cache_written: float
    #: They apply to requests with at least this many input tokens.
    from_tokens: int = 0

    def cost(self, tokens: Tokens) -> float:
        return (
            max(tokens.input - tokens.cached - tokens.cache_written, 0) * self.input
            + tokens.output * self.output
            + tokens.cached * self.cached
            + tokens.cache_written * self.cache_written
        )


def tiered(tiers: Sequence[Rates]) -> Price:
    """The highest cost among the tiers that apply. The first always does."""
    return lambda used: max(rates.cost(used) for rates in tiers if used.input >= rates.from_tokens)


def configured(facts: ModelSettings, write_factor: float) -> Price | None:
    """The price in config.toml."""
    if facts.input_price is None or facts.output_price is None:
        return None
    plain = facts.input_price / 1e6
    cached = plain if facts.cached_input_price is None else facts.cached_input_price / 1e6
    return Rates(plain, facts.output_price / 1e6, cached, plain * write_factor).cost


def listed(info: dict[str, Any]) -> Price:
    """The price in an entry of LiteLLM's table, with its rates for long inputs."""

    def rates(suffix: str, from_tokens: int) -> Rates:
        def rate(name: str, default: float = 0) -> float:
            return float(info.get(name + suffix) or info.get(name) or default)

        plain = rate("input_cost_per_token")
        return Rates(
            input=plain,
            output=rate("output_cost_per_token"),
            cached=rate("cache_read_input_token_cost", plain),
            cache_written=rate("cache_creation_input_token_cost", plain),
            from_tokens=from_tokens,
        )

    steps = filter(None, map(_LONG_INPUT.fullmatch, info))
    return tiered([rates("", 0), *(rates(step[1], int(step[2]) * 1000 + 1) for step in steps)])


def remembered(price: Price) -> Price:
    """`price`, asked once for each size. LiteLLM's function is too slow for every request."""

    @lru_cache(maxsize=256)
    def in_band(band: int) -> Price:
        return _linear(price, (band - 1) * _BAND + 1, band * _BAND) or price

    return lambda used: in_band(math.ceil(used.input / _BAND) or 1)(used)


def _linear(price: Price, least: int, most: int) -> Price | None:
    """`price` for inputs of `least` to `most` tokens, if one set of rates covers them all."""
    plain = price(Tokens(most)) / most
    rates = Rates(
        input=plain,
        output=price(Tokens(most, most)) / most - plain,
        cached=price(Tokens(most, cached=most)) / most,
        cache_written=price(Tokens(most, cache_written=most)) / most,
    )
    trial = Tokens(least, 1, least // 3, least // 4)
    return rates.cost if math.isclose(rates.cost(trial), price(trial)) else None
