"""Prices that do not come from LiteLLM's table."""

from dataclasses import dataclass

from mcp_swarms.models.base import Tokens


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


def cost_at(tiers: tuple[Rates, ...], tokens: Tokens) -> float:
    """The highest cost among the tiers that apply. The first always does."""
    return max(rates.cost(tokens) for rates in tiers if tokens.input >= rates.from_tokens)
