"""The dated prices of `genai-prices`: those installed, and a newer copy in the home folder."""

import json
import math
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcp_swarms.models.pricing import clock
from mcp_swarms.models.pricing.prices import Price, Rates, tiered

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, Provider

FILE_NAME = "prices.json"
MOST_BYTES = 20_000_000
#: Neither table states its date. The oldest releases that we accept are no older than this.
INSTALLED_ON = date(2026, 12, 19)


@dataclass(frozen=True)
class Entry:
    """What a list says of one model."""

    model: "ModelInfo"
    #: False if only a pattern fits the name, as `starts_with` also does for a dearer model.
    is_exact: bool
    listed_on: date

    @property
    def is_dated(self) -> bool:
        return len(_periods(self.model)) > 1

    def prices_at(self, times: Sequence[datetime]) -> list[Price]:
        periods = {id(period): period for period in map(self.model.get_prices, times)}
        return [_price(period) for period in periods.values()]


class DatedList:
    """Reads nothing until a model needs its price, and never uses the network."""

    def __init__(self, home: Path | None = None, call_seconds: float = 600) -> None:
        self._path = home and home / FILE_NAME
        #: The longest that a request can take.
        self.call_seconds = call_seconds
        #: Why the copy in the home folder is not used.
        self.problem: str | None = None
        #: Each list's date and providers, newest first.
        self.editions: list[tuple[date, list[Provider]]] = []
        self._stamp: object = None
        self._reading = threading.Lock()

    @property
    def has_changed(self) -> bool:
        return bool(self.editions) and self._stamp != self._file_stamp()

    def read(self) -> None:
        """It blocks, unless nothing has changed."""
        from genai_prices.data import providers

        with self._reading:
            if self.editions and not self.has_changed:
                return
            stamp, editions, problem = self._file_stamp(), [(INSTALLED_ON, providers)], None
            if self._path and stamp:
                try:
                    editions.insert(0, _read_copy(self._path))
                except (OSError, ValueError) as error:
                    problem = (
                        f"{self._path} is not used, so prices may be out of date: {error}. "
                        "Run `mcp-swarms update-prices`, or delete the file."
                    )
            self.editions = sorted(editions, key=lambda edition: edition[0], reverse=True)
            self._stamp, self.problem = stamp, problem

    def find(self, vendor: str, name: str) -> Entry | None:
        from genai_prices.data_snapshot import find_provider_by_id

        for listed_on, providers in self.editions:
            provider = find_provider_by_id(providers, vendor)
            model = provider and provider.find_model(name, all_providers=providers)
            # As in LiteLLM's table, no price for output stands for "not known".
            if model and any(vars(period).get("output_mtok") for period in _periods(model)):
                names = {model.id, *_clauses(model.match, "equals")}
                return Entry(model, name.lower() in map(str.lower, names), listed_on)
        return None

    def _file_stamp(self) -> object:
        try:
            status = self._path and self._path.stat()
        except OSError:
            return None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)


def parse(providers: Any) -> "list[Provider]":
    """Raises `ValueError` unless every name pattern and every price can be used."""
    from genai_prices.types import _providers_from_raw

    try:
        # We read no usage with `extractors`, and the parser warns of those that it does not know.
        parsed = _providers_from_raw([provider | {"extractors": None} for provider in providers])
        models = [model for provider in parsed for model in provider.models]
        for logic in [*(p.provider_match for p in parsed), *(model.match for model in models)]:
            for pattern in _clauses(logic, "regex"):
                re.compile(pattern)
        prices = [_price(period) for model in models for period in _periods(model)]
    except (ValueError, TypeError, ArithmeticError, RecursionError, re.error):
        raise ValueError("it is not a price list in a form that this version knows") from None
    if not prices:
        raise ValueError("it lists no prices")
    return parsed


def _read_copy(path: Path) -> "tuple[date, list[Provider]]":
    if not path.is_file() or path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is not a file of up to {MOST_BYTES // 10**6} MB")
    try:
        stored = json.loads(path.read_bytes())
        fetched_on, providers = date.fromisoformat(stored["fetched_on"]), stored["providers"]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("it is damaged") from None
    if (fetched_on - clock.now().date()).days > 1:  # It would never be reported as old.
        raise ValueError(f"its date, {fetched_on}, is in the future")
    return fetched_on, parse(providers)


def _periods(model: "ModelInfo") -> "list[ModelPrice]":
    if isinstance(model.prices, list):
        return [conditional.prices for conditional in model.prices]
    return [model.prices]


def _clauses(logic: object, kind: str) -> Iterator[str]:
    if text := getattr(logic, kind, None):
        yield text
    for part in getattr(logic, "or_", None) or getattr(logic, "and_", ()):
        yield from _clauses(part, kind)


def _price(period: "ModelPrice") -> Price:
    """As our own rates, because the library's arithmetic is too slow for every request."""
    listed = {name: value for name, value in vars(period).items() if value is not None}

    def rates(from_tokens: int) -> Rates:
        def rate(name: str, default: float = 0) -> float:
            if (value := listed.get(name)) is None:
                return default
            reached = [t.price for t in getattr(value, "tiers", ()) if t.start < from_tokens]
            usd = float(reached[-1] if reached else getattr(value, "base", value))
            if not 0 <= usd < math.inf:
                raise ValueError(f"{name} is {usd}")
            return usd / 1e6

        plain = rate("input_mtok")
        return Rates(
            input=plain,
            output=max(rate("output_mtok"), rate("output_reasoning_mtok")),
            cached=rate("cache_read_mtok", plain),
            cache_written=rate("cache_write_mtok", plain),
            from_tokens=from_tokens,
        )

    steps = {tier.start + 1 for value in listed.values() for tier in getattr(value, "tiers", ())}
    return tiered([rates(step) for step in sorted({0, *steps})])
