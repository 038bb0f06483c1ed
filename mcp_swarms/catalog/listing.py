"""The result of `get_catalog`: the models, teams, algorithms, modes and tools usable now."""

import re
from contextlib import suppress
from datetime import date
from itertools import chain, zip_longest
from typing import Any

from pydantic import BaseModel

from mcp_swarms.catalog.agent_tools import tool_names
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import Teams
from mcp_swarms.errors import InvalidInputError, ProviderError
from mcp_swarms.models import litellm_model
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.ollama import ollama_models
from mcp_swarms.models.providers import PROVIDERS, Provider, default_models, provider_of
from mcp_swarms.models.registry import Models
from mcp_swarms.threads import in_thread

MOST_MODELS = 30
_SPECIALISED = re.compile(r"audio|realtime|search|tts|image|robotics|lyria|ft:|container|-20\d\d")
_SAMPLE_TOKENS = 1000  # Few enough to stay below the higher prices for long prompts.


class ModelInfo(BaseModel):
    name: str
    input_usd_per_million: float | None = None
    output_usd_per_million: float | None = None
    context_window: int | None = None


class TeamInfo(BaseModel):
    name: str
    description: str
    agents: list[str]


class AlgorithmInfo(BaseModel):
    name: str
    description: str
    roles: str
    arguments: dict[str, Any]


class Listing(BaseModel):
    default_model: str | None = None
    models: list[ModelInfo] = []
    teams: list[TeamInfo] = []
    algorithms: list[AlgorithmInfo] = []
    modes: list[str] = []
    tools: list[str] = []
    warnings: list[str] = []


async def listing(query: str, models: Models, plugins: Plugins) -> Listing:
    def matches(*texts: str) -> bool:
        return all(word in " ".join(texts).casefold() for word in query.casefold().split())

    found = Listing()
    try:
        found.default_model = models.default_name()
    except InvalidInputError as error:
        found.warnings.append(str(error))
    featured = [found.default_model or "", *models.settings.models, *default_models()]
    # A configured program that is missing is described too, so that its problem is shown.
    featured += [*models.installed_clis(), *(f"cli/{name}" for name in models.settings.cli_paths)]
    try:
        served = await ollama_models()
    except ProviderError as error:
        served = []
        if not any(featured) or "ollama" in query.casefold():  # Most people do not run one.
            found.warnings.append(str(error))
    hosted_models = await in_thread(_listed_models, bool(query)) if default_models() else []
    others = _interleave([served, hosted_models])
    names = [n for n in dict.fromkeys(featured + others) if n and matches(_keywords(n))]
    names = list(filter(models.settings.offers, names))
    for name in names[:MOST_MODELS]:
        try:
            found.models.append(await _describe(name, models))
        except InvalidInputError as error:
            found.warnings.append(str(error))
    if more := len(names[MOST_MODELS:]):
        found.warnings.append(f"{more} more models are usable. Narrow `query` to see them.")
    algorithms, modes = await plugins.algorithms(), await plugins.modes()
    described = (AlgorithmInfo(name=n, **a.describe()) for n, a in algorithms.items.items())
    found.algorithms = [a for a in described if matches("algorithms", a.name, a.description)]
    teams = await in_thread(Teams.read, models.settings.home)
    found.teams = [
        TeamInfo(name=name, description=t.description, agents=[a.agent_name for a in t.agents])
        for name, t in teams.usable.items()
        if matches("teams", name, t.description)
    ]
    found.tools = [name for name in tool_names(models.settings) if matches("tools", name)]
    found.modes = [mode for mode in modes.items if matches("modes", mode)]
    found.warnings += [*teams.problems.values(), *algorithms.problems, *modes.problems]
    return found


async def _describe(name: str, models: Models) -> ModelInfo:
    model = await models.get(name)
    # Loading any other kind may download it, and Ollama would be asked about each of its models.
    if isinstance(model, litellm_model.LiteLLMModel) and model.provider != "ollama_chat":
        await model.load(lambda notice: None)

    def per_million(tokens: Tokens) -> float | None:
        cost = model.cost(tokens)
        return cost and round(cost * 1e6 / _SAMPLE_TOKENS, 4)

    return ModelInfo(
        name=name,
        input_usd_per_million=per_million(Tokens(input=_SAMPLE_TOKENS)),
        output_usd_per_million=per_million(Tokens(output=_SAMPLE_TOKENS)),
        context_window=model.traits.window,
    )


def _keywords(name: str) -> str:
    provider = provider_of(name)
    return f"models {provider.name if provider else ''} {name}"


def _listed_models(specialised: bool) -> list[str]:
    """Chat models of the providers with a key, interleaved so that a short list has each."""
    return _interleave([_models_of(p, specialised) for p in PROVIDERS if p.has_key])


def _interleave(lists: list[list[str]]) -> list[str]:
    return [name for name in chain.from_iterable(zip_longest(*lists)) if name]


def _models_of(provider: Provider, specialised: bool) -> list[str]:
    names = [
        name
        for name, info in list(litellm_model.price_table().items())
        if info.get("litellm_provider") == provider.name
        and info.get("mode") in ("chat", "responses")
        and provider_of(name) is provider
        and ("/" in name) == ("/" in provider.default_model)
        and not is_retired(info)
        and (specialised or not _SPECIALISED.search(name))
    ]
    # The provider's main family first, and within it the newest versions.
    main = provider.families[:1]
    return sorted(names, key=lambda n: (n.rpartition("/")[2].startswith(main), n), reverse=True)


def is_retired(info: dict[str, Any]) -> bool:
    with suppress(KeyError, ValueError):
        return date.fromisoformat(info["deprecation_date"]) <= date.today()
    return False
