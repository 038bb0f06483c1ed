"""Tuning that affects a whole process, and so is for the command and never for the library."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL_THRESHOLDS = gc.get_threshold()
_claimed = False


def claim() -> None:
    """Say that no one else's program runs in this process."""
    global _claimed
    _claimed = True
    # As usually set, the collector walks the same modules many times during start-up.
    gc.set_threshold(20_000)


def owns_process() -> bool:
    return _claimed


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Keep the garbage collector off what is made here: walking it would stall every thread."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.set_threshold(*_USUAL_THRESHOLDS)  # From here on, garbage holds whole requests.
        gc.enable()
