"""The result of `get_catalog`: the models, teams, algorithms, modes and tools usable now."""

from typing import Any

from pydantic import BaseModel

from mcp_swarms.catalog.agent_tools import tool_names
from mcp_swarms.catalog.hosted_models import hosted_models, interleave
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import Teams
from mcp_swarms.errors import InvalidInputError, ProviderError
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.http.api_model import ApiModel
from mcp_swarms.models.http.ollama import ollama_models
from mcp_swarms.models.registry import Models
from mcp_swarms.models.vendors import default_models, provider_of
from mcp_swarms.threads import in_thread

MOST_MODELS = 30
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
    #: The model of each agent, in the same order. Empty while there is no default model.
    models: list[str] = []


class AlgorithmInfo(BaseModel):
    name: str
    description: str
    roles: str
    arguments: dict[str, Any]


class Listing(BaseModel):
    default_model: str | None = None
    models: list[ModelInfo] = []
    #: Those models that are called through OpenRouter, because their vendor has no key.
    through_openrouter: list[str] = []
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
        found.default_model = await models.default()
    except InvalidInputError as error:
        found.warnings.append(str(error))
    featured = [found.default_model or "", *models.settings.models, *models.defaults()]
    # A configured program that is missing is described too, so that its problem is shown.
    featured += [*models.installed_clis(), *(f"cli/{name}" for name in models.settings.cli_paths)]
    try:
        served = await ollama_models()
    except ProviderError as error:
        served = []
        if not any(featured) or "ollama" in query.casefold():  # Most people do not run one.
            found.warnings.append(str(error))
    # A server that has only aliases need not import LiteLLM.
    hosted = await in_thread(hosted_models, bool(query)) if default_models() else []
    others = interleave([served, hosted])
    names = [n for n in dict.fromkeys(featured + others) if n and matches(_keywords(n, models))]
    names = list(filter(models.settings.offers, names))
    for name in names[:MOST_MODELS]:
        try:
            found.models.append(await _describe(name, models))
        except InvalidInputError as error:
            found.warnings.append(str(error))
    found.through_openrouter = [m.name for m in found.models if models.rerouted(m.name)]
    if len(names) > MOST_MODELS:
        more = len(names) - MOST_MODELS
        found.warnings.append(f"{more} more models are usable. Narrow `query` to see them.")
    algorithms, modes = await plugins.algorithms(), await plugins.modes()
    described = (AlgorithmInfo(name=n, **a.describe()) for n, a in algorithms.items.items())
    found.algorithms = [a for a in described if matches("algorithms", a.name, a.description)]
    teams = await in_thread(Teams.read, models.settings.home)
    found.teams = [
        await _describe_team(name, teams, models, found.default_model)
        for name, t in teams.usable.items()
        if matches("teams", name, t.description)
    ]
    found.tools = [name for name in tool_names(models.settings) if matches("tools", name)]
    found.modes = [mode for mode in modes.items if matches("modes", mode)]
    found.warnings += [*teams.problems.values(), *algorithms.problems, *modes.problems]
    return found


async def _describe_team(name: str, teams: Teams, models: Models, default: str | None) -> TeamInfo:
    team = teams.usable[name]
    agents = [agent.agent_name for agent in team.agents]
    info = TeamInfo(name=name, description=team.description, agents=agents)
    if default or all(agent.model_name for agent in team.agents):  # Else a warning says why.
        info.models = [agent.model_name or "" for agent in await teams.line_up(name, models)]
    return info


async def _describe(name: str, models: Models) -> ModelInfo:
    model = await models.get(name)
    # Loading any other kind may download it, and Ollama would be asked about each of its models.
    if isinstance(model, ApiModel) and model.provider != "ollama_chat":
        await model.describe()

    def per_million(tokens: Tokens) -> float | None:
        cost = model.cost(tokens)
        return None if cost is None else round(cost * 1e6 / _SAMPLE_TOKENS, 4)

    return ModelInfo(
        name=name,
        input_usd_per_million=per_million(Tokens(input=_SAMPLE_TOKENS)),
        output_usd_per_million=per_million(Tokens(output=_SAMPLE_TOKENS)),
        context_window=model.traits.window,
    )


def _keywords(name: str, models: Models) -> str:
    provider = provider_of(name)
    return f"models {provider.name if provider else ''} {name} {models.rerouted(name) or ''}"
