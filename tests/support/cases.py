"""Keeping long lists of cases out of the quick run. CI runs all of them."""

import inspect
from collections import defaultdict
from itertools import product

import pytest

_COSTLY_FIXTURES = {"swarm", "cli", "provider"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test that starts a server or calls a model is quick only for its first case."""
    by_test = defaultdict(list)
    for item in items:
        if not any(map(item.get_closest_marker, ("outside", "embedded"))):
            by_test[item.function].append(item)
    for test, cases in by_test.items():
        has_chosen = any(case.get_closest_marker("slow") for case in cases)
        if not has_chosen and _COSTLY_FIXTURES & inspect.signature(test).parameters.keys():
            for case in cases[1:]:
                case.add_marker(pytest.mark.slow)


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
