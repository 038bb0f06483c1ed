"""Estimates of the tokens that a request used, when its provider did not report them."""

import time

from mcp_swarms.models.base import Tokens

# What a fast model writes, or thinks unseen, while we wait for it.
_TOKENS_PER_SECOND = 100
_CACHE_SECONDS = 240
_SMALLEST_CACHE = 1024


class UsageEstimates:
    """Learns from the usage that a run's providers do report."""

    def __init__(self) -> None:
        self._tokens_per_size: dict[str, float] = {}
        self._caching: set[str] = set()
        self._last_request: dict[str, tuple[int, float]] = {}

    def learn(self, model: str, size: int, reported: Tokens) -> None:
        self._tokens_per_size[model] = reported.input / max(size, 1)
        if reported.cached or reported.cache_written:
            self._caching.add(model)

    def note_request(self, agent: str, size: int) -> None:
        """The provider has read this request, and may have cached it."""
        self._last_request[agent] = size, time.monotonic()

    def guess(
        self, model: str, agent: str, size: int, written: int, silence: float, shared: int = 0
    ) -> Tokens:
        """For a request of `size`, that sent `written` tokens after `silence` seconds.

        `shared` is how much of it another agent's request has put in the cache.
        """
        scale, now = self._tokens_per_size.get(model, 1), time.monotonic()
        earlier, sent_at = self._last_request.get(agent, (0, now))
        # An agent's request starts with its previous one.
        repeated = int(min(earlier, size) * scale)
        is_cached = model in self._caching and now - sent_at < _CACHE_SECONDS
        cached = repeated if is_cached and repeated >= _SMALLEST_CACHE else 0
        return Tokens(
            input=int(size * scale),
            output=written + int(silence * _TOKENS_PER_SECOND),
            cached=max(cached, int(min(shared, size) * scale)),
        )
