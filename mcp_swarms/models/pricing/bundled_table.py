"""The prices, limits and tokenizers that come with LiteLLM, read without importing it."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcp_swarms.errors import ConfigurationError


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
        if not own:  # It is another provider's.
            continue
        info = (table.get(own.get("alias_of")) or {}) | own
        if "litellm_provider" in info:
            entries |= dict.fromkeys([*(own.get("aliases") or ()), name], info)
    return entries


def _package() -> Path:
    spec = find_spec("litellm")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent
