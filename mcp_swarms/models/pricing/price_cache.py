"""Prices per token, cached because LiteLLM's price function is too slow for every request."""

import math
import time
from collections.abc import Callable
from functools import lru_cache

from mcp_swarms.models.base import Tokens

Price = Callable[[Tokens], float]
# Rates step up with the size of the input, nearly always at a multiple of this.
_BAND = 8_000


def cached(price: Price) -> Price:
    @lru_cache(maxsize=256)
    def rates(band: int, minute: int) -> Price:  # Some rates change with the time of day.
        return _linear(price, (band - 1) * _BAND + 1, band * _BAND) or price

    return lambda used: rates(math.ceil(used.input / _BAND) or 1, int(time.time() / 60))(used)


def _linear(price: Price, least: int, most: int) -> Price | None:
    """`price` for inputs of `least` to `most` tokens, if one set of rates covers them all."""
    plain = price(Tokens(most)) / most
    output = price(Tokens(most, most)) / most - plain
    cached = price(Tokens(most, cached=most)) / most
    written = price(Tokens(most, cache_written=most)) / most

    def linear(tokens: Tokens) -> float:
        return (
            max(tokens.input - tokens.cached - tokens.cache_written, 0) * plain
            + tokens.output * output
            + tokens.cached * cached
            + tokens.cache_written * written
        )

    trial = Tokens(least, 1, least // 3, least // 4)
    return linear if math.isclose(linear(trial), price(trial)) else None
