"""Replies that are being written, or wait to be posted. They are shown, and never stored."""

import time
from collections.abc import Callable
from dataclasses import dataclass

_WATCHED_SECONDS = 10


@dataclass
class Draft:
    agent_name: str
    text: str = ""
    is_finished: bool = False


class Drafts:
    """At most one for each agent: a retry replaces it, and its message removes it."""

    def __init__(self) -> None:
        self._texts: dict[str, tuple[Callable[[], str], bool]] = {}
        self._watched_until = 0.0

    @property
    def is_watched(self) -> bool:
        """Streaming costs CPU, so calls are streamed for their drafts only while this holds."""
        return time.monotonic() < self._watched_until

    def watch(self) -> None:
        self._watched_until = time.monotonic() + _WATCHED_SECONDS

    def write(self, agent_name: str, text: Callable[[], str], is_finished: bool = False) -> None:
        """`text` is called only when someone looks, and not for each piece of a stream."""
        self._texts[agent_name] = text, is_finished

    def remove(self, agent_name: str) -> None:
        self._texts.pop(agent_name, None)

    def current(self) -> list[Draft]:
        drafts = (Draft(name, text(), done) for name, (text, done) in self._texts.items())
        return [draft for draft in drafts if draft.text.strip()]
