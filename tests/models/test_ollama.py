import asyncio
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.ollama import ollama_models
from tests.support.harness import connect

pytestmark = pytest.mark.usefixtures("ollama")
TAGS = [
    {"name": "qwen3:8b", "details": {"family": "qwen3"}},
    {"name": "big:120b-cloud", "capabilities": ["completion"]},
    {"name": "all-minilm:latest", "details": {"family": "bert"}},
    {"name": "vectors:latest", "capabilities": ["embedding"]},
]


@pytest.fixture
async def ollama(home):
    """It shares the server's event loop, so a look-up that blocked would get no answer."""

    async def tags(request):
        match request.match_info["mood"]:
            case "well":
                return web.json_response({"models": TAGS})
            case "hung":
                await asyncio.Event().wait()
        return web.Response(text="<html>Some other server</html>")

    app = web.Application()
    app.router.add_get("/{mood}/api/tags", tags)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MCP_SWARMS_MODEL"):
        del os.environ[name]
    async with TestServer(app) as server:
        os.environ["OLLAMA_API_BASE"] = str(server.make_url("/well/"))
        yield server


async def test_the_catalog_lists_its_chat_models(swarm):
    catalog = await swarm.call("get_catalog")
    listed = [(model["name"], model["input_usd_per_million"]) for model in catalog["models"]]
    assert listed == [("ollama/qwen3:8b", 0), ("ollama/big:120b-cloud", None)]


async def test_its_absence_is_mentioned_to_those_who_need_it(ollama, swarm):
    os.environ["OLLAMA_API_BASE"] = str(ollama.make_url("/missing/too"))
    assert "ollama serve" in (await swarm.call("get_catalog"))["warnings"][-1]
    os.environ["MCP_SWARMS_MODEL"] = "ollama/qwen3"
    async with connect() as swarm:
        assert not (await swarm.call("get_catalog"))["warnings"]
        assert "ollama serve" in (await swarm.call("get_catalog", query="Ollama"))["warnings"][0]


@pytest.mark.parametrize(
    ("mood", "timeout", "cause"), [("hung", 0.05, "no reply within"), ("odd", 30, "no list of")]
)
async def test_a_failed_look_up_names_the_address_and_the_cause(mood, timeout, cause, ollama):
    os.environ["OLLAMA_API_BASE"] = address = str(ollama.make_url(f"/{mood}"))
    with pytest.raises(ProviderError) as raised:
        await ollama_models(timeout)
    assert f"{address} ({cause}" in str(raised.value)
