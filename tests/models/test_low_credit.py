"""OpenRouter answers 402 also to an account that can still pay."""

import os
import time

import pytest

from tests.support.harness import connect
from tests.support.model_calls import ask
from tests.support.scripts import in_turn
from tests.support.standin import Refuse
from tests.support.standin.provider import KEY

ROUTED = "openrouter/openai/gpt-5.4"


@pytest.fixture
async def swarm(home, provider):
    os.environ["OPENROUTER_API_KEY"] = KEY
    (home / "config.toml").write_text(
        f'[models."{ROUTED}"]\nbase_url = "{provider.url}/v1"\ninput_price = 2\noutput_price = 15'
    )
    async with connect() as swarm:
        yield swarm


def affords(tokens):
    def script(call):
        said = f"You requested up to {call.max_tokens} tokens, but can only afford {tokens}."
        return Refuse(402, f"Use fewer max_tokens. {said}") if call.max_tokens > tokens else "Hi"

    return script


async def test_it_waits_while_other_requests_hold_the_credit(swarm, provider):
    reason = {"metadata": {"reason": "in_flight_budget_exhausted"}}
    script, times = in_turn(Refuse(402, "Not now.", {"Retry-After": "1"}, reason), "Hi"), []
    provider.script = lambda call: times.append(time.monotonic()) or script(call)
    assert (await ask(swarm, ROUTED))["answer"] == "Hi"
    assert times[1] - times[0] >= 1


async def test_it_asks_for_what_the_credit_pays_for_but_only_this_time(swarm, provider):
    provider.script = affords(3_000)
    assert "almost out of credit" in (await ask(swarm, ROUTED))["warnings"][0]
    provider.script = affords(99_000)
    await ask(swarm, ROUTED)
    assert [call.max_tokens for call in provider.calls] == [16_000, 2_900, 16_000]


async def test_too_little_for_any_reply_is_out_of_credit(swarm, provider):
    provider.script = affords(90)
    assert "Add credit" in (await ask(swarm, ROUTED, "failed"))["failures"][0]["message"]
    assert len(provider.calls) == 1
