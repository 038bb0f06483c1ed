"""Prices and windows from OpenRouter's own list of models. LiteLLM's table has few of them."""

import math
import threading
import time
from collections.abc import Mapping
from datetime import date
from typing import Any

from mcp_swarms.models.http.network import fetch_json
from mcp_swarms.models.pricing import clock
from mcp_swarms.models.pricing.prices import Price, Rates, tiered
from mcp_swarms.settings import variable

TIMEOUT = 5.0
_USUAL_ADDRESS = "https://openrouter.ai/api/v1"
_SECONDS_AFTER_FAILURE = 300
#: By address, with the day on which it was fetched. A server may run across a change in price.
_lists: dict[str, tuple[date, dict[str, Any]]] = {}
_failures: dict[str, tuple[float, str]] = {}
_fetching = threading.Lock()


def listed(
    model: str, base_url: str | None, headers: Mapping[str, str], write_factor: float
) -> tuple[Price | None, dict[str, Any]]:
    """The price of `model`, and its other facts under the names of LiteLLM's table.

    It blocks, and raises `OSError` with the cause.
    """
    address = (base_url or variable("OPENROUTER_API_BASE") or _USUAL_ADDRESS).rstrip("/")
    if (entry := _list(address, headers).get(model)) is None:
        raise OSError("the model is not in it")
    try:
        modalities = (entry.get("architecture") or {}).get("input_modalities") or ["image"]
        most_output = (entry.get("top_provider") or {}).get("max_completion_tokens")
        info = {
            "max_input_tokens": int(entry.get("context_length") or 0) or None,
            "max_output_tokens": int(most_output or 0) or None,
            "supports_vision": "image" in modalities,
        }
        return _price(entry["pricing"], write_factor), info
    except (ValueError, LookupError, TypeError, AttributeError):
        raise OSError("the model's entry has an unknown form") from None


def _list(address: str, headers: Mapping[str, str]) -> dict[str, Any]:
    with _fetching:  # One request serves every model, whether it works or fails.
        today = clock.now().date()
        if address not in _lists or _lists[address][0] != today:
            until, cause = _failures.get(address, (-math.inf, ""))
            if time.monotonic() < until:
                raise OSError(cause)
            try:
                models = fetch_json(f"{address}/models", headers, timeout=TIMEOUT)["data"]
                _lists[address] = today, {model["id"]: model for model in models}
            except (OSError, ValueError, LookupError, TypeError) as error:
                cause = str(error) if isinstance(error, OSError) else "no list came back"
                _failures[address] = time.monotonic() + _SECONDS_AFTER_FAILURE, cause
                raise OSError(cause) from None
        return _lists[address][1]


def _price(pricing: dict[str, Any], write_factor: float) -> Price | None:
    """None if it depends on the model that a router picks."""
    tiers = []
    overrides: list[dict[str, Any]] = [{}, *(pricing.get("overrides") or ())]
    for override in overrides:
        prices = pricing | override
        plain, output = float(prices["prompt"]), float(prices["completion"])
        if not (0 <= plain < math.inf and 0 <= output < math.inf):  # Routers are listed at -1.
            return None
        rates = Rates(
            input=plain,
            output=max(output, float(prices.get("internal_reasoning") or 0)),
            cached=float(prices.get("input_cache_read") or plain),
            # For some models it lists only the surcharge.
            cache_written=max(
                plain, float(prices.get("input_cache_write") or plain * write_factor)
            ),
            from_tokens=int(override.get("min_prompt_tokens") or 0),
        )
        tiers.append(rates)
    return tiered(tiers)
