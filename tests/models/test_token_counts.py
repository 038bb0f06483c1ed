import asyncio
import os
import random
import time

import pytest
import tiktoken

from mcp_swarms.models.base import Reply, Turn
from mcp_swarms.models.pricing import token_counts
from tests.support.raw_provider import Raw
from tests.support.vendor_bodies import CLAUDE, GEMINI, STREAMED, TOOL, load, request

TEXTS = {
    "prose": "The reviewer reads each file, and then writes a short report. " * 2000,
    "digits": "1,2,3,4\n" * 20_000,
    "amharic": "ሰላም ለዓለም። " * 5000,
    "bytes": random.Random(0).randbytes(50_000).decode("latin-1"),
    "markers": "<|endoftext|>\ud83d" * 3000,
}


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("route", ["openai/gpt-5.4", "openrouter/openai/gpt-5.4"])
async def test_a_local_count_is_a_little_high(raw, route, kind):
    counted = await (await load(raw, route)).count_tokens(request(TEXTS[kind]))
    exact = len(tiktoken.get_encoding("o200k_base").encode_ordinary(TEXTS[kind]))
    assert exact < counted < exact * 1.05 + 400


@pytest.mark.parametrize("character", ["a", " ", "\n", "字"])
async def test_one_endless_word_is_counted_in_time(raw, character):
    assert await (await load(raw, "openai/gpt-5.4")).count_tokens(request(character * 1_000_000))


async def test_tools_images_and_reasoning_are_counted(raw):
    model = await load(raw, "openai/gpt-4o-mini")
    plain = await model.count_tokens(request())
    image = Turn("user", ("Hi",), images=("data:,",))
    echo = Turn("assistant", (), reply=Reply(echo={"reasoning_items": ["x" * 5000]}))
    assert await model.count_tokens(request(tools=(TOOL,))) > plain + 50
    assert await model.count_tokens(request(turns=(image, echo))) > plain + 53_000


@pytest.mark.parametrize(
    "route", ["openai/qwen3", "openai/gpt-99", "groq/openai/gpt-oss-120b", f"openrouter/{CLAUDE}"]
)
async def test_a_model_with_an_unknown_tokenizer_is_not_counted(raw, route):
    assert await (await load(raw, route)).count_tokens(request()) is None
    assert all(received.method == "GET" for received in raw.received)


def test_a_missing_tokenizer_is_not_downloaded(tmp_path):
    with pytest.raises(FileNotFoundError):
        token_counts.count_locally(request(), "gpt-5.4", tmp_path, 0)


@pytest.mark.parametrize(
    ("route", "path", "header"),
    [
        (CLAUDE, "/v1/messages/count_tokens", "x-api-key"),
        (GEMINI, "/models/gemini-3.8-flash:countTokens", "x-goog-api-key"),
    ],
)
async def test_a_count_endpoint_gets_the_calls_address_key_and_input(raw, route, path, header):
    os.environ["MINE"] = "my-own-key"
    raw.answer = Raw({"input_tokens": 50_000, "totalTokens": 50_000})
    model = await load(raw, route, api_key_env="MINE", headers={"X-Gate": "open"})
    counted = await model.count_tokens(request("Task", system="Role", tools=(TOOL,), **STREAMED))
    assert 50_000 < counted < 52_000
    [sent] = raw.received
    assert (sent.path, sent.headers[header], sent.headers["x-gate"]) == (path, "my-own-key", "open")
    assert all(word in str(sent.body) for word in ("Task", "Role", "respond"))
    assert not sent.body.keys() & {"max_tokens", "stream"}


@pytest.mark.parametrize(
    "answer",
    [
        Raw({}, 429),
        Raw("<html>"),
        Raw({"input_tokens": 0}),
        pytest.param(lambda _: asyncio.sleep(30), marks=pytest.mark.slow),
    ],
)
async def test_a_failed_count_is_none_and_is_logged(raw, answer, monkeypatch, caplog):
    monkeypatch.setattr(token_counts, "TIMEOUT", 1)
    raw.answer, model = answer, await load(raw, CLAUDE)
    started = time.monotonic()
    assert await model.count_tokens(request()) is None
    assert time.monotonic() - started < 10
    assert "could not be counted" in caplog.text
