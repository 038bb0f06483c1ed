"""Equal shares of a run's money and calls, so that no agent can use up the others'."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


class Shares:
    """What an agent leaves goes to those who have not finished. Each asks one thing at a time.

    Example:
        shares = Shares(agent.agent_name for agent in run.agents)
        with shares.used_by(agent.agent_name):
            await run.ask(Question(agent, turns, shares=shares))
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._unfinished = set(names)
        self._working: set[str] = set()
        self._finished = asyncio.Event()

    @contextmanager
    def used_by(self, name: str) -> Iterator[None]:
        self._working.add(name)
        try:
            yield
        finally:
            self._working.discard(name)
            self._unfinished.discard(name)
            self._finished.set()
            self._finished = asyncio.Event()

    def left_for(self, name: str, limit: float, used: Mapping[str, float]) -> float:
        """What is left of an agent's share of `limit`. `used` is by agent."""
        by_finished = sum(used[other] for other in used.keys() - self._unfinished)
        share = (limit - by_finished) / len(self._unfinished)
        return min(share - used.get(name, 0), limit - sum(used.values()))

    async def wait_for_more(self, name: str) -> bool:
        """Wait until another agent finishes. False at once if no other is at work."""
        if not self._working - {name}:
            return False
        self._working.discard(name)
        await self._finished.wait()
        self._working.add(name)
        return True
