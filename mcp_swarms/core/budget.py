"""Limits on cost and calls, checked before a request is sent."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import Field

from mcp_swarms.core.calls.usage_estimates import UsageEstimates
from mcp_swarms.core.limits import MAX_CALLS
from mcp_swarms.errors import Limit, RunStopped
from mcp_swarms.models.base import Model, Tokens, Usage
from mcp_swarms.validation import Strict

DEFAULT_OUTPUT_TOKENS = 16_000
LEAST_OUTPUT_TOKENS = 1_000
# The input is only estimated, and dense text takes more tokens than the estimate says.
_INPUT_MARGIN = 1.5


class Limits(Strict):
    max_cost_usd: float = Field(5.0, gt=0, description="Cost limit in USD. Default 5.")
    max_calls: int = Field(
        500, ge=1, le=MAX_CALLS, description="Limit on model calls, 1-10000. Default 500."
    )
    max_execution_time: float = Field(
        1800, gt=0, description="Running time limit in seconds. Default 1800."
    )


@dataclass
class Reservation:
    output_tokens: int
    usd: float


class Budget:
    """Reserves the highest possible cost of each request before it is sent."""

    def __init__(self, limits: Limits, spent: Usage, warn: Callable[[str], None]) -> None:
        self.limits = limits
        self.reached: Limit | None = None
        self.estimates = UsageEstimates()
        self._calls = spent.calls
        self._spent = spent.cost_usd or 0.0
        self._held: dict[int, float] = {}
        self._released = asyncio.Event()
        self._closed = False
        self._warn = warn

    def close(self) -> None:
        """Let no further request start."""
        self._closed = True

    def stop(self, limit: Limit) -> RunStopped:
        self.reached = self.reached or limit
        return RunStopped(self.reached)

    def check_open(self, reserved: bool = False) -> None:
        # A request that already has its room may still go after another has reached a limit.
        if self._closed or (self.reached and not reserved):
            raise RunStopped(self.reached)

    def charge(self, usage: Usage) -> None:
        self._spent += usage.cost_usd or 0.0
        self._calls += usage.calls - 1  # One was counted when it was reserved.

    @asynccontextmanager
    async def reserve(self, model: Model, size: int, output: int) -> AsyncIterator[int]:
        """Hold room for one request of about `size` tokens, and yield its output limit."""
        reservation = await self._make_room(model, int(size * _INPUT_MARGIN), output)
        self._calls += 1
        if reservation.usd:
            self._held[id(reservation)] = reservation.usd
        try:
            yield reservation.output_tokens
        finally:
            self._held.pop(id(reservation), None)
            self._released.set()
            self._released = asyncio.Event()

    async def _make_room(self, model: Model, size: int, output: int) -> Reservation:
        def price(output: int) -> float | None:
            # Some providers charge extra for what they write to their cache.
            plain = model.cost(Tokens(size, output))
            return plain and max(plain, model.cost(Tokens(size, output, cache_written=size)) or 0)

        worst = price(output)
        if worst is None:
            self._warn(
                f"No price is known for {model.name}, so max_cost_usd does not cover it: only "
                "max_calls and max_execution_time do. The operator can give it input_price and "
                "output_price in config.toml."
            )
        while True:
            self.check_open()
            if self._calls >= self.limits.max_calls:
                raise self.stop("max_calls")
            room = self.limits.max_cost_usd - self._spent - sum(self._held.values())
            if not worst or worst <= room:
                return Reservation(output, worst or 0.0)
            if not self._held:
                break
            self._warn("The budget slowed this run: calls waited for room under max_cost_usd.")
            await self._released.wait()
        for_input = price(0) or 0.0
        affordable = (room - for_input) / (worst - for_input) * output if room > for_input else 0
        if affordable < LEAST_OUTPUT_TOKENS:
            self._warn(
                f"max_cost_usd={self.limits.max_cost_usd:g} left no room for a call to {model.name}"
                f", which reserves up to ${worst:.2f} for about {size:,} tokens of input and its "
                "reply."
            )
            raise self.stop("max_cost_usd")
        return Reservation(int(affordable), room)
