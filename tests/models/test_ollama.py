import asyncio
import json
import os

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.http.ollama import ollama_models
from tests.support.harness import connect, team
from tests.support.raw_provider import Raw
from tests.support.vendor_bodies import ask, load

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


PROSE = ("The quick brown fox jumps over a lazy dog. " * 1000).strip()
DIGITS = "1,2,3,4,5\n" * 4300


class Loaded:
    """Reads as Ollama does: 4,096 tokens unless told otherwise, and the rest is dropped."""

    def __init__(self, raw, window=131_072, knows_truncate=False, keeps=1.0, density=1):
        self.window, self.knows_truncate = window, knows_truncate
        self.keeps, self.density = keeps, density
        self.sizes, self.dropped = [], []
        raw.answer = self

    def __call__(self, received):
        body = received.body
        if received.path == "/api/show":
            return Raw({"model_info": {"llama.context_length": self.window}})
        size = min(body["options"].get("num_ctx", 4096), self.window)
        self.sizes.append(size)
        text = "".join(message["content"] for message in body["messages"])
        tokens = self.density * (len(text) // 4 if "fox" in text else len(text))
        if tokens > size and self.knows_truncate and body.get("truncate") is False:
            return Raw({"error": "the input length exceeds the context length"}, 400)
        self.dropped.append(tokens > size)
        reply = {"model": "m", "message": {"role": "assistant", "content": "Read"}, "done": True}
        read = int(size * self.keeps) if tokens > size else tokens
        reply |= {"done_reason": "stop", "prompt_eval_count": read, "eval_count": 1}
        return Raw(json.dumps(reply) + "\n")


@pytest.mark.parametrize(
    ("text", "size"), [(PROSE, 32_768), (DIGITS, 131_072)], ids=["prose", "csv"]
)
async def test_a_file_of_43_kb_is_read_whole(text, size, raw, project):
    server = Loaded(raw)
    os.environ["OLLAMA_API_BASE"] = raw.url
    (project / "big.txt").write_text(text)
    agents = team("A", model_name="ollama/llama3.1")  # LiteLLM's table gives it a small window.
    async with connect() as swarm:
        result = await swarm.call("send_message", message="Go", agents=agents, files=["big.txt"])
    assert (result["answer"], result["warnings"]) == ("Read", [])
    assert (server.sizes, server.dropped) == ([size], [False])


async def test_the_context_grows_in_coarse_steps_and_never_shrinks(raw):
    server = Loaded(raw)
    model = await load(raw, "ollama_chat/m")
    for length in (10, 2000, 9000, 10_000, 10):
        await ask(model, DIGITS[:length])
    await ask(await load(raw, "ollama_chat/m"), listener=lambda text: None)
    assert server.sizes == [8192, 8192, 16_384, 16_384, 16_384, 16_384]


async def test_input_that_cannot_fit_is_not_sent(raw):
    server = Loaded(raw, window=8192)
    with pytest.raises(ProviderError, match=r"8,192 tokens.*smaller files") as raised:
        await ask(await load(raw, "ollama_chat/m"), PROSE)
    assert (server.sizes, raised.value.delivered) == ([], False)


@pytest.mark.parametrize("habits", [{}, {"keeps": 0.5}, {"keeps": 0.01}, {"knows_truncate": True}])
async def test_dropped_input_is_refused(raw, habits):
    Loaded(raw, window=32_768, **habits)
    with pytest.raises(ProviderError, match=r"32,768 tokens.*smaller files") as raised:
        await ask(await load(raw, "ollama_chat/m"), DIGITS)
    assert not raised.value.retryable


async def test_a_context_that_proves_too_small_is_doubled(raw):
    server = Loaded(raw, density=2, knows_truncate=True)
    model = await load(raw, "ollama_chat/m")
    with pytest.raises(ProviderError) as raised:
        await ask(model, DIGITS[:5000])
    assert raised.value.retryable
    await ask(model, DIGITS[:5000])
    assert server.sizes == [8192, 16_384]


async def test_an_operators_options_are_added_to_ours(raw):
    Loaded(raw)
    options = {"num_ctx": 20_000, "top_k": 3}
    model = await load(raw, "ollama_chat/m", extra_body={"options": options})
    await ask(model)
    assert raw.received[-1].body["options"] == options | {"num_predict": 100}
    assert model.traits.window == 20_000
