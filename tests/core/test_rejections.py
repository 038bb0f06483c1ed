"""What a run does when a provider declines, complains or is down."""

import pytest

from mcp_swarms import Agent, AgentError, ProviderError, ScriptedModel
from tests.support.cases import each_once
from tests.support.harness import connect, roles, team
from tests.support.model_calls import MODELS, ask
from tests.support.scripts import in_turn
from tests.support.standin import Refuse, Say

FALLBACK = '[models."gpt-5.4"]\nfallback = ["claude-sonnet-5", "gemini/gemini-3.8-flash"]'


@pytest.mark.parametrize(("model", "so_far"), each_once(MODELS.values(), ["First you take", ""]))
async def test_a_refusal_is_named_and_neither_repeated_nor_posted(swarm, provider, model, so_far):
    provider.script = lambda call: Say(so_far, blocked=True)
    result = await ask(swarm, model, "failed")
    assert (roles(result), len(provider.calls)) == (["User"], 1)
    assert f"{model} refused" in result["failures"][0]["message"]
    if "gemini" not in model:  # LiteLLM drops the text of a reply that Gemini has blocked.
        assert result["failures"][0]["message"].endswith(so_far)


async def test_a_429_does_not_use_up_the_retry_for_an_empty_reply(swarm, provider):
    provider.script = in_turn(Refuse(429), "", "At last")
    assert (await ask(swarm))["answer"] == "At last"


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("musing </think> answer", "answer"),
        ("<think>\nmusing with ```code```\n</think>\n\nanswer", "answer"),
        ("Strip `</think>` from it.", "Strip `</think>` from it."),
        ("Use:\n```\nx = </think>\n```", "Use:\n```\nx = </think>\n```"),
        ("Tags like <think>a</think> are hidden.", "Tags like <think>a</think> are hidden."),
    ],
)
def test_thinking_is_never_part_of_an_answer(written, answer):
    assert Agent(model=ScriptedModel([written])).run("Go") == answer


async def test_thinking_that_never_ends_is_no_answer(swarm, provider):
    provider.script = lambda call: Say("<think>Let me see", cut_off=True)
    assert "on reasoning" in (await ask(swarm, expect="failed"))["failures"][0]["message"]


async def test_a_role_that_cannot_be_a_system_prompt_goes_in_the_first_turn(swarm, provider):
    provider.script = lambda call: Refuse(400, "System role not supported") if call.system else "Hi"
    for _ in range(2):
        assert (await ask(swarm))["answer"] == "Hi"
    assert [call.turns[0][1].startswith("I am A") for call in provider.calls] == [False, True, True]


@pytest.mark.parametrize(
    ("complaint", "options"),
    [
        ("The request is too large", {}),
        ("max_tokens plus the input exceeds the limit", {}),
        (
            "Unsupported value: 'reasoning_effort' does not support 'minimal'",
            {"reasoning_effort": "minimal"},
        ),
        ("temperature must be at most 1", {"temperature": 1.5}),
    ],
)
async def test_what_was_wrong_with_one_request_changes_no_other(
    swarm, provider, complaint, options
):
    name = "gpt-4o" if "temperature" in options else "gpt-5"
    usual = {"temperature": 0.5} if "temperature" in options else {"reasoning_effort": "low"}
    await ask(swarm, name, **usual)
    provider.script = in_turn(Refuse(400, complaint))
    await ask(swarm, name, **options)
    assert (await ask(swarm, name, **usual))["warnings"] == []
    assert len(provider.calls) == 4
    assert provider.calls[-1].body == provider.calls[0].body


async def test_an_output_limit_that_the_provider_states_is_remembered(swarm, provider):
    refusal = Refuse(
        400, "max_tokens is too large. This model supports at most 4096 completion tokens"
    )
    provider.script = lambda call: refusal if call.max_tokens > 4096 else None
    for _ in range(2):
        await ask(swarm, "openai/small")
    assert [call.max_tokens for call in provider.calls] == [16_000, 4096, 4096]


def test_a_request_over_the_accounts_limit_asks_for_what_fits():
    def script(request):
        excess = 70 + request.max_tokens - 8_000
        return ProviderError("Too large", 429, excess_tokens=excess) if excess > 0 else "Hi"

    scripted = ScriptedModel(script)
    assert Agent(model=scripted).run("Go") == "Hi"
    assert [request.max_tokens for request in scripted.requests] == [16_000, 7_830]


def test_a_bad_generation_is_tried_again_with_its_tools():
    def look() -> str: ...

    scripted = ScriptedModel([ProviderError("Tool call failed", 400, kind="bad_generation"), "Hi"])
    assert Agent(model=scripted, tools=[look]).run("Go") == "Hi"
    assert scripted.requests[0] == scripted.requests[1]


def test_an_account_without_credit_fails_at_once():
    scripted = ScriptedModel(
        lambda request: ProviderError("Add credit.", 429, kind="out_of_credit")
    )
    with pytest.raises(AgentError, match="Add credit"):
        Agent(model=scripted).run("Go")
    assert len(scripted.requests) == 1


async def test_a_fallback_is_named_and_priced_as_itself(home, provider):
    (home / "config.toml").write_text(FALLBACK)
    reply = Say("Hi", input_tokens=1000, output_tokens=100)
    provider.script = lambda call: Refuse(503) if call.model == "gpt-5.4" else reply
    async with connect() as swarm:
        result = await swarm.call("run_roundrobin", task="Go", agents=team("A"), max_loops=2)
    assert [call.model for call in provider.calls] == ["gpt-5.4"] * 2 + ["claude-sonnet-5"] * 2
    assert [m["metadata"]["model"] for m in result["messages"][1:]] == ["claude-sonnet-5"] * 2
    assert result["warnings"][0].startswith("claude-sonnet-5 was used in place of gpt-5.4")
    assert result["usage"]["cost_usd"] == pytest.approx(2 * (1000 * 2e-6 + 100 * 10e-6))
    assert result["failures"] == []


@pytest.mark.parametrize("answer", [Refuse(400), Say(blocked=True)])
async def test_a_fallback_is_not_a_second_try_at_a_bad_request(home, provider, answer):
    (home / "config.toml").write_text(FALLBACK)
    provider.script = lambda call: answer
    async with connect() as swarm:
        await ask(swarm, expect="failed")
    assert [call.model for call in provider.calls] == ["gpt-5.4"]


async def test_a_fallback_without_a_key_is_refused_before_anything_is_spent(home, provider):
    (home / "config.toml").write_text('[models."gpt-5.4"]\nfallback = ["xai/grok-4.7"]')
    async with connect() as swarm:
        assert "XAI_API_KEY" in await ask(swarm, expect="refused")
    assert provider.calls == []
