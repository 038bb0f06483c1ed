"""What each vendor is sent, and how its replies and errors are read."""

import json
import os

import pytest

from benchmarks.recordings import mismatches
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Tokens, Turn
from mcp_swarms.models.http.network import bypass_proxy_where_due
from tests.support.raw_provider import Raw, events, raw_provider
from tests.support.vendor_bodies import (
    CLAUDE,
    GEMINI,
    STREAMED,
    TOOL,
    ask,
    chat,
    chat_stream,
    claude_stream,
    error,
    load,
)

GPT, ROUTED = "openai/gpt-5.2", "openrouter/deepseek/deepseek-v4-pro"
DIRECT = f"direct:{GPT}"
FORCED = {"tools": (TOOL,), "tool_choice": TOOL.name}
BYOK = {"cost": 0.01, "is_byok": True}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.2}}
BOTH_WAYS = pytest.mark.parametrize(("body", "how"), [(chat, {}), (chat_stream, STREAMED)])


async def failure(raw, route, answer, facts=None, **fields):
    raw.answer = answer
    with pytest.raises(ProviderError) as raised:
        await ask(await load(raw, route, **facts or {}), **fields)
    return raised.value


@BOTH_WAYS
@pytest.mark.parametrize(
    ("route", "usage", "cost"),
    [
        (ROUTED, {"cost": 0.2} | UPSTREAM, 0.2),
        (ROUTED, BYOK | UPSTREAM, 0.21),
        (ROUTED, BYOK, None),
        (ROUTED, {"cost": 0}, 0),
        (ROUTED, {}, None),
        ("xai/grok-4.7", {"cost_in_usd_ticks": 5 * 10**8}, 0.05),
        ("xai/grok-4.7", {}, None),
        (GPT, {"cost": 3}, None),
        (DIRECT, {"cost": 3}, None),
    ],
)
async def test_only_the_providers_own_bill_is_reported(raw, body, how, route, usage, cost):
    raw.answer = body(usage=usage)
    assert (await ask(await load(raw, route), **how)).cost_usd == pytest.approx(cost)


@BOTH_WAYS
@pytest.mark.parametrize("route", [GPT, DIRECT, ROUTED, "xai/grok-4.7"])
async def test_cache_writes_and_separate_reasoning_are_counted(raw, body, how, route):
    usage = {"prompt_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 60}}
    usage["completion_tokens_details"] = {"reasoning_tokens": 7}
    apart = 7 * route.startswith("xai")
    raw.answer = body(usage=usage | {"total_tokens": 110 + apart})
    assert (await ask(await load(raw, route), **how)).tokens == Tokens(100, 10 + apart, 30, 60)


@BOTH_WAYS
@pytest.mark.parametrize("route", [GPT, DIRECT, ROUTED])
async def test_a_safety_stop_after_some_text_is_a_refusal(raw, body, how, route):
    raw.answer = body("content_filter")
    assert "blocked" in (await ask(await load(raw, route), **how)).refusal


DECLINED = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": "Not so"}}
COUNTS = {"usageMetadata": {"promptTokenCount": 5, "totalTokenCount": 5}}
UNSAFE = COUNTS | {
    "candidates": [{"content": {"parts": [{"text": "A"}]}, "finishReason": "SAFETY"}]
}
BLOCKED = COUNTS | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}


@pytest.mark.parametrize(
    ("route", "answer", "how", "reason"),
    [
        (GPT, chat(content=None, refusal="Not so"), {}, "Not so"),
        (DIRECT, chat(content=None, refusal="Not so"), {}, "Not so"),
        (GPT, chat_stream(deltas=[{"refusal": "Not"}, {"refusal": " so"}]), STREAMED, "Not so"),
        (DIRECT, chat_stream(deltas=[{"refusal": "Not"}, {"refusal": " so"}]), STREAMED, "Not so"),
        (CLAUDE, claude_stream(**DECLINED), STREAMED, "Not so"),
        (CLAUDE, claude_stream(stop_reason="refusal"), STREAMED, "blocked"),
        (GEMINI, Raw(UNSAFE), {}, "blocked"),
        (GEMINI, events(UNSAFE), STREAMED, "blocked"),
        (GEMINI, Raw(BLOCKED), {}, "blocked"),
        (GEMINI, events(BLOCKED), STREAMED, "blocked"),
    ],
)
async def test_a_refusal_keeps_its_reason(raw, route, answer, how, reason):
    raw.answer = answer
    assert (await ask(await load(raw, route), **how)).refusal.count(reason) == 1


async def test_claude_streams_arguments_and_reports_its_input_first(raw):
    raw.answer, heard = claude_stream(), []
    model = await load(raw, CLAUDE)
    reply = await ask(model, **FORCED, **STREAMED, on_usage=heard.append)
    assert raw.received[-1].body["tools"][0]["eager_input_streaming"] is True
    assert (heard, reply.tokens) == ([Tokens(100, 1, 70, 25)], Tokens(100, 10, 70, 25))
    assert reply.cost_usd is reply.refusal is None
    await failure(raw, CLAUDE, error(400, "No"), **FORCED)
    await failure(raw, GPT, error(400, "No"), **FORCED, **STREAMED)
    assert not any("eager" in json.dumps(received.body) for received in raw.received[1:])


@pytest.mark.parametrize("fields", [{"tools": (TOOL,)}, FORCED | {"shared_parts": 1}])
async def test_streaming_does_not_change_the_tools_that_claude_has_cached(raw, fields):
    for how in ({}, STREAMED):
        await failure(raw, CLAUDE, error(400, "No"), **fields, **how)
    assert raw.received[0].body["tools"] == raw.received[1].body["tools"]


@pytest.mark.parametrize(
    ("route", "field", "value", "earlier"),
    [
        (ROUTED, "reasoning_details", [{"type": "reasoning.encrypted", "data": "abc"}], None),
        ("deepseek/deepseek-v4-pro", "reasoning_content", "Hmm", " "),
        (DIRECT, "reasoning_content", "Hmm", None),
    ],
)
async def test_reasoning_goes_back_at_the_top_of_the_message(raw, route, field, value, earlier):
    call = {"id": "c", "type": "function", "function": {"name": "respond", "arguments": "{}"}}
    raw.answer = chat("tool_calls", tool_calls=[call], **{field: value})
    model = await load(raw, route)
    reply = await ask(model, tools=(TOOL,))
    turns = [Turn(role, ("Hi",)) for role in ("user", "assistant", "user")]
    turns += [Turn("assistant", (), reply=reply), Turn("tool", ("1",), call=reply.tool_calls[0])]
    await ask(model, turns=tuple(turns), tools=(TOOL,))
    messages = raw.received[-1].body["messages"]
    assert (messages[1].get(field), messages[3][field]) == (earlier, value)


@pytest.mark.parametrize(
    ("route", "answer"),
    [
        (GPT, error(429, "Pay first", code="insufficient_quota")),
        (DIRECT, error(429, "Pay first", code="insufficient_quota")),
        (CLAUDE, error(400, "Your credit balance is too low")),
        (ROUTED, error(402, "Pay first", code=402)),
        ("deepseek/deepseek-v4-pro", error(402, "Pay first")),
        ("xai/grok-4.7", Raw({"error": "The team has used all available credits"}, 429)),
    ],
)
async def test_an_empty_account_is_not_retried_and_has_a_remedy(raw, route, answer):
    found = await failure(raw, route, answer)
    assert (found.kind, found.retryable) == ("out_of_credit", False)
    assert "Add credit or raise its spending limit at https://" in str(found)


@pytest.mark.parametrize("how", [{}, STREAMED])
@pytest.mark.parametrize(
    ("route", "answer", "wait"),
    [
        (
            GEMINI,
            error(429, "You exceeded your current quota", details=[{"retryDelay": "2.5s"}]),
            2.5,
        ),
        ("groq/m", error(429, "Limit 80, Used 70, Requested 20. Try again in 1m2.5s."), 62.5),
        (GPT, error(429, "Please try again in 120ms."), 0.12),
        (DIRECT, error(429, "Please try again in 120ms."), 0.12),
    ],
)
async def test_a_wait_is_read_from_the_body(raw, route, answer, wait, how):
    found = await failure(raw, route, answer, **how)
    assert (found.retry_after, found.retryable) == (pytest.approx(wait), True)


async def test_a_bad_generation_can_be_tried_again(raw):
    plain = error(400, "No call", code="tool_use_failed", status_code=400)
    for answer, how in ((plain, {}), (plain, STREAMED), (events(plain.body), STREAMED)):
        found = await failure(raw, "groq/m", answer, **how)
        assert (found.kind, str(found)) == ("bad_generation", "groq/m answered 400: No call.")


async def test_a_request_over_the_accounts_limit_says_by_how_much(raw):
    said = "Too large on tokens per minute (TPM): Limit 8000, Requested 16072, so send less."
    found = await failure(raw, "groq/m", error(413, said, code="rate_limit_exceeded"))
    assert (found.excess_tokens, found.retryable) == (8072, False)
    assert "Lower the agent's max_tokens" in str(found)


@pytest.mark.parametrize(
    "route",
    [
        GPT,
        DIRECT,
        "openai/responses/gpt-5.2",
        "direct:openai/responses/gpt-5.2",
        CLAUDE,
        GEMINI,
        ROUTED,
        "groq/m",
        "ollama_chat/m",
    ],
)
async def test_headers_and_extra_body_are_sent_and_headers_stay_secret(raw, route, caplog):
    facts = {"headers": {"X-Gate": "Bearer open-sesame"}, "extra_body": {"metadata": {"a": "b"}}}
    found = await failure(raw, route, error(401, "open-sesame is wrong"), facts)
    assert raw.received[-1].headers["x-gate"] == "Bearer open-sesame"
    assert raw.received[-1].body["metadata"] == {"a": "b"}
    assert "[redacted] is wrong" in str(found)
    assert "sesame" not in str(found) + caplog.text


@pytest.mark.parametrize("route", [GPT, DIRECT, CLAUDE, GEMINI, "ollama_chat/m"])
async def test_a_model_on_loopback_skips_the_proxy(raw, route):
    async with raw_provider() as proxy:
        os.environ["http_proxy"] = proxy.url
        await failure(raw, route, error(400, "No"))
    assert raw.received
    assert not proxy.received


@pytest.mark.parametrize(
    ("variables", "address", "after"),
    [
        ({}, "http://localhost", None),
        ({"http_proxy": "p"}, "http://model.invalid", None),
        ({"HTTPS_PROXY": "p"}, "https://model.invalid", None),
        ({"HTTP_PROXY": "p"}, "http://model.invalid", "model.invalid"),
        ({"ALL_PROXY": "p", "NO_PROXY": "a.invalid"}, "http://[::1]:80", "a.invalid,::1"),
        ({"http_proxy": "p", "no_proxy": "*"}, "http://localhost", "*"),
        (
            {"http_proxy": "p", "no_proxy": "192.0.2.0/24"},
            "http://192.0.2.1",
            "192.0.2.0/24,192.0.2.1",
        ),
    ],
)
def test_proxy_variables_work_as_in_curl(variables, address, after):
    os.environ.update(variables)
    bypass_proxy_where_due([address])
    assert os.environ.get("no_proxy") == after


async def test_the_replay_of_recordings_reports_what_differs():
    recording = {"model": GPT, "stream": False, "status": 200, "headers": {}, "body": chat().body}
    assert not await mismatches(recording | {"expected": {"text": "Yes"}})
    for expected in ({"usage": {"input": 1}}, {"error": {"status": 400}}, {"refused": "."}):
        assert len(await mismatches(recording | {"expected": expected})) == 1
