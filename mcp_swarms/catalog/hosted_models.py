"""The hosted models that the keys can reach, with the current general ones first."""

import re
from contextlib import suppress
from datetime import date
from itertools import chain, zip_longest
from typing import Any

from mcp_swarms.models.http import litellm_model
from mcp_swarms.models.pricing import clock
from mcp_swarms.models.vendors import PROVIDERS, Provider, bare_name, openrouter_route, provider_of

# Not for general work, or only for approved customers.
_SPECIALISED = re.compile(
    r"audio|realtime|search|tts|image|robotics|lyria|ft:|container|guard|cyber|rosalind|daybreak"
    r"|-law|healthcare|mythos|omni|genie|learnlm|voxtral|code|vibe|build|multi-agent|labs-"
)
_DATED_OR_TINY = re.compile(r"-\d{4}(\d{4})?\b|preview|beta|-exp|-gv\d|tiny|gemma")
_SMALL = re.compile(r"\b(mini|nano|lite|small|haiku|luna|[12]?\db)\b")
_VERSION = re.compile(r"(?<![\d.])(\d)(?:[.-](\d\d?))?(?![\db])")
_CURRENT, _SMALL_OR_OLDER, _DATED, _OTHER_FAMILY, _SPECIAL = range(5)


def hosted_models(specialised: bool) -> list[str]:
    """Chat models, with the vendors interleaved so that a short list has each. It blocks."""
    table = dict(litellm_model.price_table())
    ranks: dict[str, int] = {}
    by_vendor = []
    for provider in PROVIDERS:
        names = [name for name, info in table.items() if _is_usable(name, info, provider)]
        ranks |= {name: _rank(name, table[name], provider) for name in names}
        by_vendor.append(sorted(names, key=lambda name: (ranks[name], -_version(name), name)))
    names = sorted(interleave(by_vendor), key=lambda name: ranks[name])
    return [name for name in names if specialised or ranks[name] != _SPECIAL]


def current_models() -> list[str]:
    """Those that are general, not small, and no older than their vendor's default. It blocks."""
    return [
        name
        for name, info in dict(litellm_model.price_table()).items()
        for provider in PROVIDERS
        if provider.families
        and _is_usable(name, info, provider)
        and _rank(name, info, provider) == _CURRENT
    ]


def interleave(lists: list[list[str]]) -> list[str]:
    return [name for name in chain.from_iterable(zip_longest(*lists)) if name]


def is_retired(info: dict[str, Any]) -> bool:
    with suppress(KeyError, ValueError):
        return date.fromisoformat(info["deprecation_date"]) <= clock.now().date()
    return False


def _is_usable(name: str, info: dict[str, Any], provider: Provider) -> bool:
    return (
        info.get("litellm_provider") == provider.name
        and info.get("mode") in ("chat", "responses")
        and provider_of(name) is provider
        and ("/" in name) == ("/" in provider.default_model)
        and not is_retired(info)
        # OpenRouter is likely to have only a vendor's current models under the same name.
        and (
            provider.has_key
            or bool(openrouter_route(name) and _rank(name, info, provider) == _CURRENT)
        )
    )


def _rank(name: str, info: dict[str, Any], provider: Provider) -> int:
    short = bare_name(name)
    if _SPECIALISED.search(name):
        return _SPECIAL
    if provider.families and not short.startswith(provider.families[0]):
        return _OTHER_FAMILY
    if _DATED_OR_TINY.search(short) or "deprecation_date" in info:
        return _DATED
    is_current = not provider.families or (
        _version(name) >= _version(provider.default_model)
        and not short.endswith("-latest")  # A second name for a model that is listed anyway.
    )
    is_priced = info.get("output_cost_per_token")
    is_general = is_current and is_priced and not _SMALL.search(short)
    return _CURRENT if is_general else _SMALL_OR_OLDER


def _version(name: str) -> float:
    """As a decimal, because Grok 4.20 is older than Grok 4.7."""
    found = _VERSION.search(bare_name(name))
    return float(f"{found[1]}.{found[2] or 0}") if found else 0
