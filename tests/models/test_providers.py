"""The faults and quirks of real providers, through both back ends and in each wire format."""

import asyncio
import json
import os
import socket
import time

import pytest

from tests.support.cases import each_once
from tests.support.harness import connect, roles, team, until
from tests.support.model_calls import MODELS, ask
from tests.support.scripts import in_turn
from tests.support.standin import Drip, Drop, Refuse, Say
from tests.support.standin.provider import KEY
from tests.support.standin.wires import SIGNATURE

PAIRS = [*(("litellm", wire) for wire in MODELS), ("direct", "chat"), ("direct", "responses")]
ON_EVERY_WIRE = ("test_bids_turns_and_usage", "test_thinking_goes_back_whole_in_a_tool_loop")
OPENAI_NAMES = ["gpt-5.2", "gpt-5.4", "gpt-4o", "gpt-4-gone", "openai/small", MODELS["responses"]]


@pytest.fixture
def backend(request, home, provider):
    """Returns a function that writes config.toml. With an address, OpenAI's models are direct."""

    def configure(url=f"{provider.url}/v1", more=""):
        address = f'base_url = "{url}"\napi_key_env = "OPENAI_API_KEY"\n'
        table = address * (request.param == "direct") + more
        (home / "config.toml").write_text(
            "".join(f'[models."{name}"]\n{table}\n' for name in OPENAI_NAMES)
        )

    configure()
    return configure


@pytest.fixture
async def swarm(backend):
    async with connect() as swarm:
        yield swarm


@pytest.fixture
def model(wire, provider):
    yield MODELS[wire]
    assert {call.wire for call in provider.calls} == {wire}


def pytest_generate_tests(metafunc):
    """Each test runs on both back ends, in every wire format that they speak.

    The quick run has the first of these, and the others only for the tests in `ON_EVERY_WIRE`.
    """
    if "wire" in metafunc.fixturenames:
        names, cases = ("backend", "wire"), PAIRS
    else:
        names, cases = ("backend",), [("litellm",), ("direct",)]
    if "status" in metafunc.fixturenames:
        cases = [
            pytest.param(*case.values[0], case.values[1], marks=case.marks)
            for case in each_once(PAIRS, [400, 401, 403, 404, 422])
        ]
        names += ("status",)
    elif metafunc.definition.name not in ON_EVERY_WIRE:
        cases = [cases[0], *(pytest.param(*case, marks=pytest.mark.slow) for case in cases[1:])]
    metafunc.parametrize(names, cases, indirect=["backend"])


async def test_bids_turns_and_usage(swarm, provider, model):
    result = await swarm.call(
        "run_groupchat",
        task="Go",
        agents=team("A", "B", model_name=model),
        max_loops=4,
        bidding="race",
    )
    assert roles(result) == ["User", "A", "B", "A"]
    assert {(c.forced, c.temperature, c.max_tokens) for c in provider.calls} == {
        ("respond", None, 16_000)
    }
    provider.script = lambda call: Say(
        "Hi", input_tokens=1000, output_tokens=100, cached_tokens=400
    )
    usage = (await ask(swarm, model))["usage"]
    cost = usage.pop("cost_usd")
    assert usage == {
        "calls": 1,
        "input_tokens": 1000,
        "cached_tokens": 400,
        "output_tokens": 100,
        "estimated": False,
    }
    if "gpt" in model:
        assert cost == pytest.approx(600 * 1.75e-6 + 400 * 0.175e-6 + 100 * 14e-6)
    assert cost > 0


async def test_a_schema_takes_over_from_a_rejected_tool(swarm, provider, model):
    provider.script = lambda call: Refuse(400, "tools are not supported") if call.tools else None
    agents = team("A", "B", model_name=model)
    result = await swarm.call(
        "run_groupchat", task="Go", agents=agents, max_loops=2, bidding="race"
    )
    assert roles(result) == ["User", "A"]
    assert provider.calls[-1].fields == ["score", "message"]


async def test_a_model_known_to_reject_a_forced_tool_is_never_sent_one(swarm, provider):
    agents = team("A", "B", model_name="claude-opus-5-5")
    await swarm.call("run_groupchat", task="Go", agents=agents, max_loops=2)
    assert [(call.forced, call.fields) for call in provider.calls] == [
        (None, ["score", "message"])
    ] * 2


async def test_thinking_goes_back_whole_in_a_tool_loop(swarm, provider, model):
    delegate = Say(calls=[("send_message", {"recipient": "B", "message": "?"})], thinking=True)
    provider.script = in_turn(delegate, "Answer", "Done")
    agents = team("A", "B", model_name=model, reasoning_effort="low")
    result = await swarm.call("send_message", message="Go", agents=agents)
    assert result["answer"] == "Done"
    assert provider.calls[-1].results == ["Answer"]
    assert SIGNATURE in json.dumps(provider.calls[-1].body)
    assert SIGNATURE not in json.dumps(result)


async def test_passing_faults_are_retried_and_every_request_counts(swarm, provider, model):
    provider.script = in_turn(Refuse(503), Drop)
    result = await ask(swarm, model)
    assert result["usage"]["calls"] == len(provider.calls) == 3
    assert result["usage"]["estimated"]  # The dropped one may have been billed.
    assert not result["failures"]


@pytest.mark.slow
async def test_retry_after_is_honoured(swarm, provider, model):
    arrivals = []

    def script(call):
        arrivals.append(time.monotonic())
        return Refuse(429, headers={"Retry-After": "1"}) if len(arrivals) == 1 else None

    provider.script = script
    assert not (await ask(swarm, model))["usage"]["estimated"]
    assert arrivals[1] - arrivals[0] >= 1


async def test_a_very_long_retry_after_is_reported_instead_of_awaited(swarm, provider):
    provider.script = lambda call: Refuse(429, headers={"Retry-After": "7200"})
    assert "7200 s" in (await ask(swarm, expect="failed"))["failures"][0]["message"]


async def test_a_4xx_is_not_retried_and_its_error_holds_no_key(
    swarm, provider, model, home, status
):
    provider.script = lambda call: Refuse(status, f"Bad key {KEY}, or sk-stan***cdef")
    result = await ask(swarm, model, "failed")
    assert len(provider.calls) == 1
    assert "Bad key [redacted], or [redacted]" in result["failures"][0]["message"]
    assert result["usage"]["cost_usd"] == 0
    assert KEY.encode() not in (home / "swarms.db").read_bytes()


async def test_a_key_in_a_task_or_a_reply_is_neither_sent_on_nor_stored(swarm, provider, home):
    provider.script = lambda call: f"You sent {call.key}"
    result = await swarm.call("send_message", message=f"Is {KEY} safe?")
    assert result["answer"] == "You sent [redacted]"
    assert KEY not in provider.calls[0].text
    assert KEY.encode() not in (home / "swarms.db").read_bytes()


async def test_max_retries_is_retries_after_the_first_attempt(swarm, provider):
    provider.script = lambda call: Refuse(500)
    result = await swarm.failed("run_roundrobin", task="Go", agents=team("A"), max_retries=1)
    assert len(provider.calls) == 2
    assert "tried 2 times" in result["failures"][0]["message"]


async def test_a_retired_model_is_named_with_usable_ones(swarm, provider):
    provider.script = lambda call: Refuse(404, "No such model")
    message = (await ask(swarm, "gpt-4-gone", "failed"))["failures"][0]["message"]
    assert message.startswith("gpt-4-gone answered 404")
    assert "Usable now: claude-sonnet-5, gpt-5.4" in message


async def test_an_unreachable_provider_is_explained_and_costs_nothing(backend):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        url = os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
    backend(url)
    async with connect() as swarm:
        result = await swarm.failed("run_roundrobin", task="Go", agents=team("A"), max_retries=0)
    assert "Cannot connect to gpt-5.4" in result["failures"][0]["message"]
    assert result["usage"]["cost_usd"] == 0


async def test_a_rejected_temperature_is_dropped_with_a_warning(swarm, provider, model):
    provider.script = lambda call: call.temperature and Refuse(400, "temperature is not supported")
    for _ in range(2):
        result = await ask(swarm, model, temperature=0.2)
        assert "rejects temperature" in result["warnings"][0]
    assert [call.temperature for call in provider.calls] in ([0.2, None, None], [None, None])


async def test_an_accepted_temperature_is_sent(swarm, provider):
    assert not (await ask(swarm, "gpt-4o", temperature=0))["warnings"]
    assert provider.calls[0].temperature == 0


async def test_an_effort_that_a_model_lacks_is_dropped_without_a_request(swarm, provider):
    result = await ask(swarm, "gpt-4o", reasoning_effort="high")
    assert "rejects reasoning_effort" in result["warnings"][0]
    assert result["usage"]["calls"] == len(provider.calls) == 1


async def test_a_rejected_output_limit_is_lowered(swarm, provider):
    provider.script = lambda c: (
        Refuse(400, "max_tokens is too large") if c.max_tokens > 4096 else None
    )
    await ask(swarm, "openai/small")
    assert [call.max_tokens for call in provider.calls] == [16_000, 8_000, 4_000]


async def test_a_limit_spent_on_reasoning_is_a_failure_and_no_lull(swarm, provider, model):
    provider.script = lambda call: Say(cut_off=True, thinking=True, output_tokens=16_000)
    result = await swarm.failed("run_groupchat", task="Go", agents=team("A", "B", model_name=model))
    assert "whole limit of 16,000" in result["failures"][-1]["message"]
    assert (result["usage"]["calls"], result["usage"]["output_tokens"]) == (2, 32_000)


async def test_an_empty_reply_is_tried_once_more(swarm, provider, model):
    provider.script = in_turn("", "Second time", "", "")
    assert (await ask(swarm, model))["answer"] == "Second time"
    assert "empty reply" in (await ask(swarm, model, "failed"))["failures"][0]["message"]


async def test_a_cut_off_reply_is_kept_and_marked(swarm, provider, model):
    provider.script = lambda call: Say("It began", cut_off=True)
    result = await ask(swarm, model, max_tokens=50)
    assert (result["answer"], result["messages"][1]["metadata"]) == ("It began", {"cut_off": True})
    assert "limit of 50" in result["warnings"][0]


async def test_missing_usage_is_estimated(swarm, provider):
    provider.script = lambda call: Say("word " * 100, reports_usage=False)
    usage = (await ask(swarm))["usage"]
    assert usage["estimated"]
    assert usage["output_tokens"] >= 100
    assert usage["cost_usd"] > 0


async def test_nul_and_lone_surrogates_are_stored_safely(swarm, provider, model):
    provider.script = lambda call: "a\x00b\ud83dc"
    result = await ask(swarm, model)
    assert result["answer"] == (await swarm.whole(result))["answer"] == "a\ufffdb\ufffdc"


async def test_a_transcript_that_outgrows_an_unknown_window_is_trimmed(swarm, provider, model):
    def script(call):
        if len(call.text) > 20_000:
            return Refuse(400, "The prompt is too long for this model")
        return f"Turn {len(provider.calls)} " + "words " * 500

    provider.script = script
    agents = team("A", "B", model_name=model)
    result = await swarm.call("run_roundrobin", task="The task", agents=agents, max_loops=6)
    assert "outgrew the window" in result["warnings"][0]
    whole = (await swarm.whole(result))["messages"]
    assert [len(message["content"]) > 3000 for message in whole] == [False] + [True] * 12
    last = provider.calls[-1].text
    assert last.startswith("The task")
    assert whole[-2]["content"].strip() in last
    assert whole[1]["content"] not in last
    assert sum(len(call.text) > 20_000 for call in provider.calls) <= 2


async def test_the_aggregator_hears_every_worker_in_a_small_window(backend, provider):
    backend(more="context_window = 4000")
    provider.script = lambda call: f"From {call.agent} " + "words " * 2000
    async with connect() as swarm:
        await swarm.call("aggregate", task="Go", agents=team(*"ABC"))
    assert all(f"From {name}" in provider.calls[-1].text for name in "ABC")
    assert len(provider.calls[-1].text) < 4000 * 3


async def test_a_task_too_long_for_the_model_fails_without_being_cut(swarm, provider):
    provider.script = lambda call: Refuse(400, "This exceeds the context window")
    result = await swarm.failed("send_message", message="word " * 30_000, agents=team("A"))
    assert "context window" in result["failures"][0]["message"]
    # The only thing left to try is a smaller output limit.
    assert [len(call.text) for call in provider.calls] == [150_000] * 2
    assert provider.calls[0].max_tokens > provider.calls[1].max_tokens


async def test_a_window_that_the_provider_states_is_believed(swarm, provider):
    refusal = Refuse(400, "This model's maximum context length is 8192 tokens")
    provider.script = lambda call: refusal if call.max_tokens > 8192 else None
    await ask(swarm, "openai/small", max_tokens=9000)
    assert 8000 < provider.calls[1].max_tokens < 8192


async def test_each_call_has_a_time_out(backend, provider):
    os.environ["MCP_SWARMS_CALL_TIMEOUT_SECONDS"] = "0.5"
    provider.script = lambda call: Drip
    async with connect() as swarm:
        result = await swarm.failed("run_roundrobin", task="Go", agents=team("A"), max_retries=0)
    assert "no reply within 0.5 s" in result["failures"][0]["message"]
    await until(lambda: all(call.hung_up for call in provider.calls))


async def test_a_429_lowers_the_providers_concurrency_for_every_run(swarm, provider):
    async def script(call):
        if len(provider.calls) == 1:
            return Refuse(429)
        return await asyncio.sleep(0.05)

    provider.script = script
    await ask(swarm)
    provider.peak = 0
    await swarm.call("aggregate", task="Go", agents=team(*"ABCDEFGH"))
    assert provider.peak <= 4
    everyone = asyncio.Barrier(8)

    async def together(call):
        if call.agent != "Aggregator":
            await everyone.wait()

    provider.script = together
    await swarm.call("aggregate", task="Go", agents=team(*"ABCDEFGH", model_name="claude-sonnet-5"))
    assert provider.peak == 8
