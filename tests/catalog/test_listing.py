import os

import pytest

from mcp_swarms.catalog.hosted_models import is_retired
from mcp_swarms.models.http.litellm_model import price_table
from mcp_swarms.models.vendors import PROVIDERS
from tests.support.harness import connect


async def test_it_lists_what_is_usable_with_prices(swarm):
    del os.environ["GEMINI_API_KEY"]
    catalog = await swarm.call("get_catalog")
    assert catalog["default_model"] == "gpt-5.4"
    assert catalog["models"][0] == {
        "name": "gpt-5.4",
        "input_usd_per_million": 2.5,
        "output_usd_per_million": 15,
        "context_window": 1_050_000,
    }
    assert not any("gemini" in model["name"] for model in catalog["models"])
    (debate,) = (a for a in catalog["algorithms"] if a["name"] == "debate")
    assert debate["roles"] == "Pro, Con, Judge"
    assert debate["arguments"]["rounds"]["default"] == 3
    found = await swarm.call("get_catalog", query="Anthropic haiku")
    assert found["models"]
    assert all("haiku" in model["name"] for model in found["models"])
    assert not found["algorithms"]


async def test_each_providers_main_models_come_first(swarm):
    names = [model["name"] for model in (await swarm.call("get_catalog"))["models"]]
    assert all(name.startswith(("gpt-", "claude-", "gemini/gemini-")) for name in names)


async def test_with_no_keys_it_says_how_to_get_a_model(home):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MCP_SWARMS_MODEL"):
        del os.environ[name]
    async with connect() as swarm:
        catalog = await swarm.call("get_catalog")
    assert (catalog["default_model"], catalog["models"]) == (None, [])
    assert "OPENAI_API_KEY" in catalog["warnings"][0]


async def test_400_models_change_neither_the_tool_list_nor_the_cap(swarm, home):
    tools = await swarm.client.list_tools()
    aliases = (f'[models.{"long-" * 60}{n}]\nmodel = "gpt-5.4"\n' for n in range(400))
    (home / "config.toml").write_text("".join(aliases))
    async with connect() as crowded:
        assert await crowded.client.list_tools() == tools
        assert "Narrow `query`" in (await crowded.call("get_catalog"))["warnings"][0]
        assert len((await crowded.call("get_catalog", query="long-399"))["models"]) == 1


@pytest.mark.parametrize("provider_entry", PROVIDERS, ids=lambda entry: entry.name)
def test_each_default_model_has_a_price_and_no_end_date(provider_entry):
    info = price_table()[provider_entry.default_model]
    assert info["output_cost_per_token"] > 0
    assert "deprecation_date" not in info
    assert is_retired(info | {"deprecation_date": "2020-01-01"})
