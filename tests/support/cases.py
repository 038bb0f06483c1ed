"""Parameters that keep a cross-product out of the quick run."""

from itertools import product

import pytest


def each_once(*axes):
    """Every combination. The fewest that hold each value once are quick, and the rest `slow`."""
    axes = [list(axis) for axis in axes]
    quick = {tuple(n % len(axis) for axis in axes) for n in range(max(map(len, axes)))}
    return [
        pytest.param(
            *(axis[at] for axis, at in zip(axes, places, strict=True)),
            marks=() if places in quick else pytest.mark.slow,
        )
        for places in product(*(range(len(axis)) for axis in axes))
    ]
