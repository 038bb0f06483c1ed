"""One model's price over time, from LiteLLM's table and the dated list together."""

import math
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta

from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.pricing import clock
from mcp_swarms.models.pricing.dated_list import INSTALLED_ON, DatedList, Entry
from mcp_swarms.models.pricing.prices import Price

OLD_AFTER_DAYS = 60
# A request that has its reservation may still wait for its turn at the provider.
_MINUTES_IN_QUEUE = 60
_MINUTES_IN_A_DAY = 24 * 60
_TRIALS = [Tokens(size, 900, size // 2, size // 7) for size in (1_000, 150_000, 900_000)]


class ListedPrice:
    """The dated list decides if the two agreed on the table's day. Otherwise the higher does.

    The table knows more models and matches no false names, but has one price for all time.
    """

    def __init__(self, dated: DatedList, route: str, table: Price | None, at_vendor: bool) -> None:
        """It blocks. Only a model `at_vendor` may have its price from the dated list alone."""
        dated.read()
        self.dated, self._table, self._at_vendor = dated, table, at_vendor
        self._vendor, _, name = route.partition("/")
        self._name = name.removeprefix("responses/")
        self._match()

    def cost(self, tokens: Tokens, ahead: bool = False) -> float | None:
        """Of a request that ends now or, with `ahead`, the most for one that is yet to be sent.

        Vendors do not say if its start or its end decides, so the higher price counts.
        """
        if self._editions is not self.dated.editions:
            self._match()
        minute = clock.now().replace(second=0, microsecond=0)
        known_at, prices = self._latest.get(ahead, (None, []))
        if known_at != minute:
            prices = self._prices_around(minute, ahead)
            self._latest[ahead] = minute, prices
        return max((price(tokens) for price in prices), default=None)

    @property
    def listed_on(self) -> date | None:
        """None if there is no price."""
        if self.cost(Tokens()) is None:
            return None
        return self._entry.listed_on if self._entry else INSTALLED_ON

    @property
    def can_be_updated(self) -> bool:
        return self._entry is not None

    def _match(self) -> None:
        editions, table = self.dated.editions, self._table
        entry = self.dated.find(self._vendor, self._name)
        if entry and not table:
            entry = entry if entry.is_exact and self._at_vendor else None
        elif entry and table and entry.is_exact and _agreed(entry, table):
            table = None
        elif entry and self._name.endswith("-latest") and not entry.is_dated:
            entry = None  # It is the price of a model that the name once stood for.
        self._entry, self._undated = entry, [table] if table else []
        self._latest: dict[bool, tuple[datetime | None, list[Price]]] = {}
        self._editions = editions

    def _prices_around(self, minute: datetime, ahead: bool) -> list[Price]:
        if not self._entry:
            return self._undated
        call = math.ceil(min(self.dated.call_seconds / 60, _MINUTES_IN_A_DAY))
        last = call + _MINUTES_IN_QUEUE if ahead else 0
        times = [minute + timedelta(minutes=offset) for offset in range(-call, last + 1)]
        return self._undated + self._entry.prices_at(times)


def _agreed(entry: Entry, price: Price) -> bool:
    hours = [datetime.combine(INSTALLED_ON, time(hour), UTC) for hour in range(24)]
    return any(
        all(math.isclose(own(tokens), price(tokens), rel_tol=1e-3) for tokens in _TRIALS)
        for own in entry.prices_at(hours)
    )


def days_since(day: date) -> int:
    return max((clock.now().date() - day).days, 0)


def price_warnings(models: Iterable[Model]) -> list[str]:
    """About the listed prices of these loaded models. The operator's own never grow old."""
    warnings: dict[str, None] = {}
    old: dict[tuple[date, bool], list[str]] = {}
    for model in {model.name: model for model in models}.values():
        listed: ListedPrice | None = getattr(model, "listed_price", None)
        if not listed or not (day := listed.listed_on):
            continue
        if listed.dated.problem:
            warnings[listed.dated.problem] = None
        if days_since(day) > OLD_AFTER_DAYS:
            old.setdefault((day, listed.can_be_updated), []).append(model.name)
    for (day, can_be_updated), names in old.items():
        remedy = "run `mcp-swarms update-prices`"
        if not can_be_updated:
            remedy = "upgrade mcp-swarms, or set input_price and output_price in config.toml"
        text = (
            f"The prices for {', '.join(sorted(names))} date from {day}, over {OLD_AFTER_DAYS} "
            f"days ago, so the bill may be higher than shown. The operator can {remedy}."
        )
        warnings[text] = None
    return list(warnings)
