"""Importing a model's client library, which takes from a fraction of a second to several."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import TypeVar

from mcp_swarms import gc_tuning

T = TypeVar("T")
# One for all: LiteLLM imports `openai`, and two threads inside one package can deadlock.
_importing = threading.Lock()


def once(prepare: Callable[[], T]) -> Callable[[], T]:
    """Call `prepare` on first use only, however many runs start together."""
    prepared: list[T] = []

    @wraps(prepare)
    def get() -> T:
        if not prepared:
            with _importing:
                if not prepared:
                    with gc_tuning.frozen_gc() if gc_tuning.owns_process() else nullcontext():
                        prepared.append(prepare())
        return prepared[0]

    return get
