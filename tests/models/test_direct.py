"""What is particular to the direct back end. test_providers.py runs on it too."""

import asyncio
import json
import os
import subprocess
import sys

import pytest

from mcp_swarms import Agent
from mcp_swarms.errors import NoStreamError, ProviderError
from mcp_swarms.models.base import Tokens, Turn
from mcp_swarms.models.http.direct_model import DirectModel
from mcp_swarms.models.http.litellm_model import LiteLLMModel, ask_price, price_table
from mcp_swarms.models.pricing import bundled_table, prices
from mcp_swarms.models.registry import Models
from mcp_swarms.settings import ModelSettings, Settings
from tests.support.harness import until
from tests.support.raw_provider import Raw, events, raw_provider
from tests.support.standin import Say, Search
from tests.support.vendor_bodies import STREAMED, TOOL, ask, chat, chat_stream, error, load, request

OWN = "direct:openai/qwen3"
ADDRESS = 'base_url = "http://127.0.0.1:1/v1"\n'


@pytest.mark.parametrize(
    ("table", "variables", "kind"),
    [
        (ADDRESS, {}, DirectModel),
        (ADDRESS + 'model = "gpt-5.4"', {}, DirectModel),
        (ADDRESS + 'model = "hosted_vllm/Qwen/Qwen3"', {}, DirectModel),
        (ADDRESS + 'model = "claude-sonnet-5"', {}, LiteLLMModel),
        (ADDRESS + 'model = "azure/mine"', {}, LiteLLMModel),
        (ADDRESS + 'backend = "litellm"', {}, LiteLLMModel),
        (ADDRESS, {"SSL_CERTIFICATE": "client.pem"}, LiteLLMModel),
        ('model = "openai/gpt-5.4"', {}, LiteLLMModel),
    ],
)
async def test_which_aliases_are_direct(home, table, variables, kind):
    (home / "config.toml").write_text(f"[models.house]\n{table}")
    os.environ.update(variables)
    assert type(await Models(Settings.load()).get("house")) is kind


async def test_every_listed_model_has_the_price_and_limits_that_litellm_gives_it():
    names = {n for n, info in price_table().items() if info.get("litellm_provider") == "openai"}
    names = {n for n in names if price_table()[n].get("mode") in ("chat", "responses")}
    assert len(names) > 100
    assert names <= bundled_table.entries_of("openai").keys()
    facts = ModelSettings(base_url="http://127.0.0.1:1")
    for name in [*names, "responses/gpt-5.4", "qwen3", "anthropic/claude-opus-5.5"]:
        direct, other = (
            kind(name, f"openai/{name}", facts) for kind in (DirectModel, LiteLLMModel)
        )
        direct._read_table()
        other._read_table()
        assert vars(direct.traits) | {"reasoning_effort": True} == vars(other.traits), name
        for size in (700, 272_000, 272_001):
            tokens = Tokens(size, 900, size // 2, size // 7)
            listed = other.cost(tokens) and ask_price(
                other._name_in(price_table()), "openai", tokens
            )
            table = bundled_table.entries_of("openai")
            own = listed and prices.listed(table[direct._name_in(table)])(tokens)
            assert own == pytest.approx(listed), (name, size)
            assert direct.cost(tokens) == pytest.approx(other.cost(tokens)), (name, size)


@pytest.mark.slow
def test_a_run_with_a_count_and_a_price_never_imports_litellm(home, provider):
    table = f'[models.house]\nmodel = "openai/gpt-5.4"\nbase_url = "{provider.url}/v1"'
    (home / "config.toml").write_text(table)
    code = """if True:
        import asyncio, sys
        from mcp_swarms.models.base import Request
        from mcp_swarms.core.runner import shared_models
        from tests.support.harness import connect
        async def main():
            async with connect() as swarm:
                await swarm.client.get_prompt("review")
                assert (await swarm.call("get_catalog"))["models"][0]["input_usd_per_million"]
                await swarm.call("aggregate", task="Go", dry_run=True)
                assert (await swarm.call("run_groupchat", task="Go"))["usage"]["cost_usd"]
            assert await (await shared_models().get("house")).count_tokens(Request("Hi", (), 1))
        asyncio.run(main())
        assert "litellm" not in sys.modules
    """
    variables = {n: v for n, v in os.environ.items() if not n.endswith("_API_KEY")}
    variables["MCP_SWARMS_MODEL"] = "house"
    subprocess.run([sys.executable, "-c", code], env=variables, check=True)


@pytest.mark.parametrize(
    ("name", "fields", "path", "limit"),
    [
        ("qwen3", {"tools": (TOOL,), "reasoning_effort": "low"}, "/chat/completions", "max_tokens"),
        ("o1", {}, "/chat/completions", "max_completion_tokens"),
        ("gpt-5.4", {"tools": (TOOL,)}, "/chat/completions", "max_completion_tokens"),
        ("gpt-5.4", {"tools": (TOOL,), "reasoning_effort": "low"}, "/responses", None),
        ("gpt-5.4-pro", {"response_schema": TOOL}, "/responses", None),
        ("responses/own", {"tools": (TOOL,), "tool_choice": "respond"}, "/responses", None),
    ],
)
async def test_both_back_ends_send_the_same_request(raw, name, fields, path, limit):
    raw.answer = error(400, "No")
    turns = Turn("user", ("Hi",), images=("data:image/png;base64,AA==",))
    turns = turns, Turn("assistant", ("Yes",)), Turn("user", ("More",))
    for route in (f"direct:openai/{name}", f"openai/{name}"):
        with pytest.raises(ProviderError, match="400"):
            await ask(await load(raw, route), system="Be brief", turns=turns, **fields)
    direct, other = raw.received
    for tool in other.body.get("tools", ()) if path == "/responses" else ():
        tool["strict"] = False  # The chat API's default, which LiteLLM leaves to the server.
    assert (direct.path, direct.body) == (other.path, other.body)
    assert (direct.path, direct.body[limit or "max_output_tokens"]) == (path, 100)


async def test_only_the_aliass_own_key_is_sent(raw):
    raw.answer = chat()
    os.environ["OPENAI_CUSTOM_HEADERS"] = "authorization: Bearer for-openai"
    await ask(await load(raw, OWN))
    await ask(await load(raw, OWN, headers={"authorization": "Basic abcd"}))
    model = await load(raw, OWN, api_key_env="HOUSE_KEY")
    for os.environ["HOUSE_KEY"] in ("first", "second"):
        await ask(model)
    sent = [received.headers["authorization"] for received in raw.received]
    assert sent == ["Bearer none", "Basic abcd", "Bearer first", "Bearer second"]


async def test_another_host_is_reached_through_the_proxy():
    async with raw_provider() as proxy:
        os.environ["http_proxy"], proxy.answer = proxy.url, chat()
        model = DirectModel("far", "openai/m", ModelSettings(base_url="http://model.invalid/v1"))
        assert (await ask(model)).text == "Yes"
    assert proxy.received[0].url == "http://model.invalid/v1/chat/completions"


@pytest.mark.parametrize("name", ["qwen3", "responses/qwen3"])
async def test_cancelling_a_stream_closes_it(provider, name):
    async def pause(sent):
        return sent and await provider.held()

    provider.script = lambda call: Say("word " * 99, pace=pause)
    model = DirectModel("m", f"openai/{name}", ModelSettings(base_url=provider.url))
    heard = []
    call = asyncio.create_task(ask(model, listener=heard.append))
    await until(lambda: heard)
    call.cancel()
    await until(lambda: provider.calls[0].hung_up)


@pytest.mark.parametrize(
    ("answer", "how", "problem", "status"),
    [
        (Raw("<html>Sign in</html>", headers={"content-type": "text/html"}), {}, "base_url", None),
        (Raw({"choices": []}), {}, "base_url", None),
        (Raw({"error": {"message": "Busy", "code": 503}}), {}, "503: Busy", 503),
        (events({"error": {"message": "Too long", "code": 400}}), STREAMED, "400: Too long", 400),
        (chat_stream("abort"), STREAMED, "gave up", 500),
        (events({"choices": [{"delta": {"content": "Ye"}}]}), STREAMED, "broke", None),
        (Raw({"text": "Yes"}), STREAMED, "broke", NoStreamError),
    ],
)
async def test_a_failure_under_status_200_is_a_failure(raw, answer, how, problem, status):
    raw.answer = answer
    with pytest.raises(ProviderError, match=problem) as raised:
        await ask(await load(raw, OWN), **how)
    assert (NoStreamError if type(raised.value) is NoStreamError else raised.value.status) == status


async def test_counts_of_the_wrong_type_or_sign_do_not_reach_the_budget(raw):
    raw.answer = chat(usage={"prompt_tokens": "100", "completion_tokens": -5})
    assert (await ask(await load(raw, OWN))).tokens == Tokens(100, 10)  # From the total.


async def test_tool_calls_are_read_despite_each_servers_habits(raw):
    def piece(arguments, **call):
        return {"tool_calls": [call | {"function": {"name": "respond", "arguments": arguments}}]}

    def thought(text, **more):
        return {"thinking_blocks": [{"type": "thinking", "thinking": text} | more]}

    model = await load(raw, OWN)
    raw.answer = chat(content=[{"type": "text", "text": "So"}], **piece({"n": 1}))
    reply = await ask(model, tools=(TOOL,))
    assert (reply.written, reply.tool_calls[0].id[:5]) == ('So{"n": 1}', "call_")
    deltas = [{"reasoning": "H"}, {"reasoning": "mm"}, thought("A"), thought("B", signature="s")]
    deltas += [thought("C"), piece('{"n"', id="a"), piece(": 1}"), piece("{}", id="b", signed="x")]
    raw.answer = chat_stream(deltas=deltas)
    reply = await ask(model, tools=(TOOL,), **STREAMED)
    assert [(c.id, c.arguments) for c in reply.tool_calls] == [("a", '{"n": 1}'), ("b", "{}")]
    assert (reply.echo["reasoning_content"], reply.echo["tool_calls"][1]["signed"]) == ("Hmm", "x")
    assert [block["thinking"] for block in reply.echo["thinking_blocks"]] == ["AB", "C"]


@pytest.mark.parametrize("how", [{}, STREAMED])
async def test_openais_search_works_through_a_gateway(provider, how):
    found = Search({"https://one.example/": "One"})
    provider.script = lambda call: Say("So", [("respond", {})], thinking=True, searches=[found])
    model = DirectModel("m", "openai/gpt-5.4", ModelSettings(base_url=provider.url))
    reply = await ask(model, tools=(TOOL,), searches=2, **how)
    assert (reply.searches, reply.sources[0].title, provider.calls[0].searches) == (1, "One", 2)
    result = Turn("tool", ("1",), call=reply.tool_calls[0])
    turns = (*request().turns, Turn("assistant", (reply.text,), reply=reply), result)
    for searches in (2, 0):
        await ask(model, turns=turns, tools=(TOOL,), searches=searches)
        assert ("web_search_call" in json.dumps(provider.calls[-1].body)) == bool(searches)


async def test_many_requests_are_in_flight_at_once(provider):
    provider.script = lambda call: provider.held("Yes")
    model = DirectModel("m", "openai/qwen3", ModelSettings(base_url=provider.url))
    replies = asyncio.gather(*(ask(model) for _ in range(20)))
    await until(lambda: provider.in_flight == 20)
    provider.release()
    assert {reply.text for reply in await replies} == {"Yes"}


def test_one_model_serves_one_event_loop_after_another(home, provider):
    (home / "config.toml").write_text(f'[models.house]\nbase_url = "{provider.url}/v1"')
    provider.script, agent = lambda call: "Yes", Agent(model_name="house")
    answers = [asyncio.run(agent.arun("Hi")), agent.run("Hi"), asyncio.run(agent.arun("Hi"))]
    assert (answers, len(provider.calls)) == (["Yes"] * 3, 3)
