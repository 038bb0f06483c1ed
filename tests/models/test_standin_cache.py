"""The stand-in's cache must be as strict as Anthropic's, or savings measured on it mean nothing."""

import asyncio

import httpx
import pytest

from tests.support.harness import until
from tests.support.standin import billing

LONG = "word " * 2000


def block(text, marked=False):
    return {"type": "text", "text": text} | (
        {"cache_control": {"type": "ephemeral"}} if marked else {}
    )


@pytest.fixture
async def send(provider):
    provider.meters = True

    async def send(*blocks, **fields):
        body = {"model": "claude-sonnet-5", "max_tokens": 9, "system": "S"} | fields
        body["messages"] = [{"role": "user", "content": blocks}]
        usage = (await client.post("/v1/messages", json=body)).json()["usage"]
        tokens = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
        return tuple(round(count, -3) for count in tokens)

    async with httpx.AsyncClient(base_url=provider.url, headers={"x-api-key": "k"}) as client:
        yield send


async def test_only_a_marked_prefix_is_read(send, provider):
    marked = block(LONG, True)
    assert await send(block("Short", True)) == await send(block(LONG)) == (0, 0)
    assert await send(marked, block("A")) == (0, 2000)
    assert await send(marked, block("B")) == (2000, 0)
    billed = [billing.billed_input(call) for call in provider.calls[-2:]]
    assert billed == pytest.approx([2500, 200], abs=30)
    assert await send(block(LONG), block("C")) == (0, 0)
    assert await send(block(LONG), *[block("D")] * 18, block("E", True)) == (2000, 0)
    assert await send(block(LONG), *[block("F")] * 19, block("G", True)) == (0, 2000)
    tools = [{"name": "t", "input_schema": {}}]
    for change in ({"system": "T"}, {"tools": tools}, {"tools": tools, "tool_choice": "none"}):
        assert await send(marked, **change) == (0, 2000)


async def test_nothing_is_read_until_the_reply_has_begun(send, provider):
    provider.script = lambda call: provider.held()
    together = asyncio.gather(send(block(LONG, True)), send(block(LONG, True)))
    await until(lambda: provider.in_flight == 2)
    provider.release()
    assert await together == [(0, 2000)] * 2
    assert await send(block(LONG, True)) == (2000, 0)
