"""How many requests one provider gets at once, from all runs together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from anyio.lowlevel import RunVar

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Model

_CAUTIOUS_SECONDS = 10
_FORGOTTEN_SECONDS = 60
_limits: RunVar[dict[str, "ConcurrencyLimit"]] = RunVar("limits")


class ConcurrencyLimit:
    """A 429 lowers the limit to what the provider is still serving, and successes raise it."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._slots = anyio.CapacityLimiter(most)
        self._starting = asyncio.Lock()
        self._refused_at = float("-inf")

    @classmethod
    def of(cls, model: Model) -> "ConcurrencyLimit":
        limits = _limits.get({})
        _limits.set(limits)
        if model.provider not in limits:
            limits[model.provider] = cls(model.concurrency)
        return limits[model.provider]

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        if self._seconds_since_429 > _FORGOTTEN_SECONDS:
            self._set(self._most)
        async with self._slots:
            try:
                yield
            except ProviderError as error:
                if error.status == 429 and error.retryable:
                    self._refused_at = time.monotonic()
                    self._set(min(self._limit, self._slots.borrowed_tokens - 1))
                raise
            is_cautious = self._seconds_since_429 <= _CAUTIOUS_SECONDS
            self._set(self._limit + (1 / self._limit if is_cautious else 1))

    async def stagger(self) -> None:
        """Let requests that are ready together start one after another.

        Started together, they would hold up the loop, all leave when the last is built, and come
        back together too.
        """
        async with self._starting:
            await asyncio.sleep(0)

    @property
    def _seconds_since_429(self) -> float:
        return time.monotonic() - self._refused_at

    def _set(self, limit: float) -> None:
        self._limit = max(1, min(self._most, limit))
        self._slots.total_tokens = int(self._limit)
