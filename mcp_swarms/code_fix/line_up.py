"""Who tries, and in what order, if the caller names nobody."""

from collections.abc import Iterable

from mcp_swarms.catalog.hosted_models import current_models
from mcp_swarms.catalog.teams import vendors
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.models.vendors import vendor_of
from mcp_swarms.threads import in_thread

#: One step of an attempt, which reads far more than it writes.
_STEP = Tokens(20_000, 500)
#: Times the price of the dearest default. Above this, a share of the budget buys too few steps.
_MOST_PRICE = 2.25


async def default_line_up(models: Models) -> list[str]:
    """The cheapest current model, the default one and the strongest, for which price stands in."""
    default, *_ = defaults = await vendors(models)
    if vendor_of(default) is None or models.is_alias(default):
        return [default]  # As for a team: the code stays with a local model or a gateway.
    current = filter(models.settings.offers, await in_thread(current_models))
    prices = await _prices(dict.fromkeys([*defaults, *current]), models)
    most = _MOST_PRICE * max(prices[name] for name in defaults)
    suitable = [name for name, price in prices.items() if 0 < price <= most] or [default]
    cheapest, strongest = (end(suitable, key=prices.__getitem__) for end in (min, max))
    return await cheapest_first([cheapest, default, strongest], models)


async def cheapest_first(names: Iterable[str], models: Models) -> list[str]:
    prices = await _prices(names, models)
    return sorted(prices, key=prices.__getitem__)


async def _prices(names: Iterable[str], models: Models) -> dict[str, float]:
    return {name: (await models.described(name)).cost(_STEP) or 0 for name in names}
