"""Tuning that affects a whole process, and so is for the command and never for the library."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_claimed = False


def claim() -> None:
    """Say that no one else's program runs in this process."""
    global _claimed
    _claimed = True
    # The default, 700, has the collector walk the same modules many times during start-up.
    gc.set_threshold(20_000)


def is_ours() -> bool:
    return _claimed


@contextmanager
def for_good() -> Iterator[None]:
    """Keep the garbage collector off what is made here: walking it would stall every thread."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
