"""The prices, limits and tokenizers that come with LiteLLM, read without importing it."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.pricing.rates import Rates

_LONG_INPUT = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def tokenizer_folder() -> Path:
    return _package() / "litellm_core_utils" / "tokenizers"


@cache
def entries_of(provider: str) -> dict[str, dict[str, Any]]:
    """One provider's models, by name. It blocks."""

    def keep(entry: dict[str, Any]) -> dict[str, Any] | None:  # The whole table takes 20 MB.
        return entry if entry.get("litellm_provider", provider) == provider else None

    path = _package() / "model_prices_and_context_window_backup.json"
    try:
        table = json.loads(path.read_bytes(), object_hook=keep)
    except (OSError, ValueError) as error:
        raise ConfigurationError(
            f"LiteLLM's price table cannot be read ({error}). Reinstall LiteLLM, or give the "
            'alias backend = "litellm" in config.toml.'
        ) from None
    entries: dict[str, dict[str, Any]] = {}
    for name, own in table.items():
        info = own and (table.get(own.get("alias_of")) or {}) | own
        if info and "litellm_provider" in info:
            entries |= dict.fromkeys([*(own.get("aliases") or ()), name], info)
    return entries


def tiers_of(info: dict[str, Any]) -> tuple[Rates, ...]:
    """An entry's rates, with those for long inputs. Empty if it has no price."""
    if not info.get("output_cost_per_token"):  # The table also has 0 for "not known".
        return ()

    def rates(suffix: str, from_tokens: int) -> Rates:
        def price(name: str, default: float = 0) -> float:
            return float(info.get(name + suffix) or info.get(name) or default)

        plain = price("input_cost_per_token")
        return Rates(
            input=plain,
            output=price("output_cost_per_token"),
            cached=price("cache_read_input_token_cost", plain),
            cache_written=price("cache_creation_input_token_cost", plain),
            from_tokens=from_tokens,
        )

    steps = filter(None, map(_LONG_INPUT.fullmatch, info))
    return rates("", 0), *(rates(step[1], int(step[2]) * 1000 + 1) for step in steps)


def _package() -> Path:
    spec = find_spec("litellm")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent
