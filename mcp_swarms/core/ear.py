"""Listening to structured output while it is written, in order to hang up on it early."""

import re
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

_OPENING = re.compile(r"\s*(```(json)?\s*)?(?=\{)")
#: An object that has not shown what we want by now is left to finish.
_LONGEST_HEAD = 2_000


class Ear:
    """Tells `on_change` each time that more of the object is known."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        #: The fields so far. The last may be unfinished.
        self.fields: dict[str, Any] = {}
        #: Once set, the call ends with this as its data.
        self.enough: dict[str, Any] | None = None
        self._on_change = on_change
        self._end_call: Callable[[], None] | None = None

    def connect(self, end_call: Callable[[], None] | None) -> None:
        """A request begins or, with None, is over. What an earlier one said no longer counts."""
        self._end_call = end_call
        self.fields = {}
        if end_call:
            self.enough = None

    def hear(self, text: str) -> None:
        if (self.fields and len(text) > _LONGEST_HEAD) or not (start := _OPENING.match(text)):
            return
        try:
            self.fields = from_json(text[start.end() :], allow_partial="trailing-strings")
        except ValueError:  # The whole reply gets a more lenient reading.
            return
        self._on_change()

    def hang_up(self, data: dict[str, Any]) -> None:
        if self._end_call and self.enough is None:
            self.enough = data
            self._end_call()
