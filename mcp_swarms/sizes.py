"""Measuring and cutting values in bytes of JSON, as clients count a result."""

import json
from itertools import accumulate, takewhile
from typing import Any, TypeVar

T = TypeVar("T")


def json_size(value: Any) -> int:
    return len(json.dumps(value, default=dict, ensure_ascii=False).encode(errors="replace"))


def within(items: list[T], most_bytes: float) -> list[T]:
    """As many of the first items as fit."""
    sizes = takewhile(lambda size: size <= most_bytes, accumulate(map(json_size, items)))
    return items[: len(list(sizes))]


def head(items: list[T], most_bytes: float) -> list[T]:
    """Like `within`, but with at least one item."""
    return within(items, most_bytes) or items[:1]


def start_of(text: str, most_bytes: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= most_bytes else data[:most_bytes].decode(errors="ignore") + "…"


def end_of(text: str, most_bytes: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= most_bytes else "…" + data[-most_bytes:].decode(errors="ignore")
