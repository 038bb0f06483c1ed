import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from mcp_swarms import Agent, aaggregate
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.planner import PricedModels
from mcp_swarms.settings import Settings
from tests.support.harness import connect, write

ROUTER_KEY = "sk-or-0123456789abcdef"


@pytest.fixture
def keyless(home):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MCP_SWARMS_MODEL"):
        del os.environ[name]


@pytest.fixture
def openrouter(keyless, provider):
    os.environ.update(OPENROUTER_API_KEY=ROUTER_KEY, OPENROUTER_API_BASE=f"{provider.url}/v1")


def models_of(result):
    return [agent["model_name"] for agent in result["agents"]]


async def test_openrouter_spreads_a_team_as_the_catalog_says(openrouter, swarm, provider):
    result = await swarm.call("aggregate", task="Look", team="code_review")
    vendors = {call.model.partition("/")[0] for call in provider.calls}
    assert vendors == {"deepseek", "anthropic", "openai"}
    catalog = await swarm.raw("get_catalog")
    (team,) = (t for t in catalog.structured_content["teams"] if t["name"] == "code_review")
    assert team["models"] == models_of(result)
    assert "Security on claude-sonnet-5" in catalog.content[0].text
    assert "gpt-5.4" in catalog.structured_content["through_openrouter"]


async def test_plain_names_go_through_openrouter_with_a_price(openrouter, swarm, provider):
    for name, routed in {
        "claude-sonnet-5": "anthropic/claude-sonnet-5",
        "claude-sonnet-4-5": "anthropic/claude-sonnet-4.5",
        "anthropic/claude-haiku-4-5-20251001": "anthropic/claude-haiku-4.5",
        "gpt-5.4": "openai/gpt-5.4",
        "gemini/gemini-3.8-flash": "google/gemini-3.8-flash",
    }.items():
        result = await swarm.call("send_message", message="Go", models=[name])
        assert (provider.calls[-1].model, provider.calls[-1].key) == (routed, ROUTER_KEY)
        assert result["usage"]["cost_usd"] or name == "claude-sonnet-4-5"


async def test_a_vendors_own_key_wins_as_soon_as_it_is_there(openrouter, swarm, home, provider):
    for text in ("", "ANTHROPIC_API_KEY=its-own", ""):
        write(home, {".env": text})
        await swarm.call("send_message", message="Go", models=["claude-sonnet-5"])
    assert [call.key for call in provider.calls] == [ROUTER_KEY, "its-own", ROUTER_KEY]


async def test_aliases_and_allowed_models_are_not_bypassed(openrouter, home, provider):
    config = 'allowed_models = ["mine", "gpt-*"]\n[models.mine]\nmodel = "claude-sonnet-5"'
    write(home, {"config.toml": config})
    async with connect() as swarm:
        for name, cause in {"mine": "needs ANTHROPIC_API", "claude-sonnet-5": "not offer"}.items():
            assert cause in await swarm.refused("aggregate", task="Go", models=[name])
        await swarm.call("aggregate", task="Look", team="code_review")
    assert {call.model for call in provider.calls} == {"openai/gpt-5.4"}


async def test_the_librarys_aggregator_uses_openrouter_too(openrouter, provider):
    await aaggregate([Agent(model_name="gpt-5.4"), Agent(model_name="gpt-5.4")], "Go")
    assert provider.calls[-1].model == "anthropic/claude-sonnet-5"


async def test_one_vendor_has_its_default_in_every_role(keyless, swarm):
    os.environ["ANTHROPIC_API_KEY"] = "its-own"
    result = await swarm.call("aggregate", task="Look", team="code_review")
    assert models_of(result) == ["claude-sonnet-5"] * 3


async def test_with_only_ollama_the_refusal_lists_its_models(keyless, swarm):
    async def tags(request):
        return web.json_response({"models": [{"name": "qwen3:8b"}]})

    app = web.Application()
    app.router.add_get("/api/tags", tags)
    async with TestServer(app) as server:
        os.environ["OLLAMA_API_BASE"] = str(server.make_url(""))
        for options in ({}, {"team": "code_review"}, {"models": ["gpt-5.4"]}):
            assert "ollama/qwen3:8b" in await swarm.refused("aggregate", task="Go", **options)
        with pytest.raises(ConfigurationError, match=r"No model is set up.*ollama/qwen3:8b"):
            await Agent().arun("Go")


@pytest.mark.parametrize("key", ["OPENAI", "ANTHROPIC", "GEMINI", "XAI", "MISTRAL"])
async def test_current_general_models_are_listed_first(keyless, swarm, key):
    os.environ[f"{key}_API_KEY"] = "its-own"
    first = " ".join(model["name"] for model in (await swarm.call("get_catalog"))["models"][:3])
    signs = ("preview", "beta", "-202", "-mini", "-lite", "tiny", "cyber", "rosalind", "4.20", "4o")
    assert not [sign for sign in signs if sign in first]


@pytest.mark.parametrize("priced", [False, True])
async def test_fallbacks_are_one_tables_own_list(home, priced):
    config = """
        models.a = {model = "gpt-5.4", fallback = ["b", "a", "claude-sonnet-5", "b"]}
        models.b = {model = "gpt-5.4", fallback = "gpt-5.5"}
        models."c.1" = {model = "gpt-5.4", fallback = "xai/grok-4.7"}
        models.d = {model = "gpt-5.4", fallback = "openai/unpriced"}
    """
    write(home, {"config.toml": config})
    models = Models(Settings.load())
    models = PricedModels(models) if priced else models

    async def fallbacks(name):
        return [model.name for model in await models.fallbacks(await models.get(name))]

    assert await fallbacks("a") == ["b", "claude-sonnet-5"]
    assert await fallbacks("b") == ["gpt-5.5"]
    assert await fallbacks("gpt-5.5") == []
    with pytest.raises(ConfigurationError, match=r'\[models."c.1"\].*needs XAI_API_KEY'):
        await fallbacks("c.1")
    if priced:
        with pytest.raises(ConfigurationError, match=r"\[models.d\].*No price"):
            await fallbacks("d")
