"""Garbage collector tuning. It affects the whole process, so only the command uses it."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_DEFAULT_THRESHOLDS = gc.get_threshold()
_claimed = False


def claim() -> None:
    """Record that this process is the mcp-swarms command, not a program using the library."""
    global _claimed
    _claimed = True
    # By default, the collector scans the same modules many times during start-up.
    gc.set_threshold(20_000)


def owns_process() -> bool:
    return _claimed


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Exclude objects created in this block from collection: scanning them pauses all threads."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.set_threshold(*_DEFAULT_THRESHOLDS)  # Later garbage is large: whole requests.
        gc.enable()
