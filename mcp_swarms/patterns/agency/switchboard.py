"""Who has a message open with whom, and who is waiting for whom."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mcp_swarms.core.conversation import Message
from mcp_swarms.errors import InvalidInputError

Pair = tuple[str, ...]


class Switchboard:
    def __init__(self) -> None:
        self.busy: set[Pair] = set()
        self.background: dict[Pair, asyncio.Task[Message]] = {}
        self._waits: list[Pair] = []

    def claim(self, pair: Pair) -> None:
        if pair in self.busy:
            raise InvalidInputError(
                f"{pair[1]} is busy with an earlier message of yours. Get that answer first."
            )
        self.busy.add(pair)

    def refuse_cycle(self, pair: Pair) -> None:
        sender, recipient = pair
        if path := self._path(recipient, sender, set()):
            raise InvalidInputError(
                f"That would close a cycle of waiting agents: {' → '.join([sender, *path])}. "
                "Answer with what you have."
            )

    @contextmanager
    def waiting(self, pair: Pair) -> Iterator[None]:
        self._waits.append(pair)
        try:
            yield
        finally:
            self._waits.remove(pair)

    def _path(self, start: str, goal: str, visited: set[str]) -> list[str] | None:
        if start == goal:
            return [goal]
        visited.add(start)
        for waiter, awaited in self._waits:
            onward = waiter == start and awaited not in visited
            if onward and (rest := self._path(awaited, goal, visited)):
                return [start, *rest]
        return None


def unanswered(messages: Iterable[Message]) -> list[Message]:
    """The private messages that still lack a reply."""
    latest = {message.thread: message for message in messages if message.thread}
    return [message for thread, message in latest.items() if message.role == thread[0]]
