import os

import pytest

from tests.support.harness import connect, roles, team, until
from tests.support.standin import Drip, Refuse, Say

OUTPUT_PRICE = 15e-6  # Of gpt-5.4, the default model here.


def greedy(call):
    return Say(f"{call.agent} at length", output_tokens=call.max_tokens)


async def test_cost_is_never_exceeded_even_if_every_call_uses_its_whole_limit(swarm, provider):
    provider.script = greedy
    result = await swarm.call("aggregate", task="Go", agents=team(*"ABCDEF"), max_cost_usd=0.6)
    assert (result["status"], result["answer"]) == ("completed", "Aggregator at length")
    assert 0.58 < result["usage"]["cost_usd"] <= 0.6
    assert sum(call.max_tokens for call in provider.calls) * OUTPUT_PRICE <= 0.6
    assert provider.calls[0].max_tokens == 16_000
    left_out = [failure["agent_name"] for failure in result["failures"]]
    assert sorted(roles(result)[1:-1] + left_out) == list("ABCDEF")
    assert all("for the last step" in failure["message"] for failure in result["failures"])
    assert f"no answer came from Anon_{'ABCDEF'.index(left_out[0]) + 1}" in provider.calls[-1].last
    assert "budget slowed" in result["warnings"][0]


async def test_a_small_budget_only_slows_a_cheap_run(swarm, provider):
    result = await swarm.call("aggregate", task="Go", agents=team(*"ABC"), max_cost_usd=0.05)
    assert (result["status"], provider.peak) == ("completed", 1)
    by_agent = result["usage_by_agent"]
    assert set(by_agent) == {"A", "B", "C", "Aggregator"}
    assert sum(u["cost_usd"] for u in by_agent.values()) == pytest.approx(
        result["usage"]["cost_usd"]
    )


async def test_a_budget_too_small_for_one_call_spends_nothing(swarm, provider):
    result = await swarm.call("aggregate", task="Go", max_cost_usd=0.01)
    assert (result["stop_reason"], provider.calls) == ("max_cost_usd", [])


async def test_a_reply_that_the_budget_cut_is_shown_and_asked_again_on_resume(swarm, provider):
    provider.script = lambda call: (
        Say("Half", cut_off=True) if call.max_tokens < 16_000 else "Whole"
    )
    result = await swarm.call("send_message", message="Go", max_cost_usd=0.05)
    assert (result["stop_reason"], roles(result)) == ("max_cost_usd", ["User"])
    assert result["failures"][0]["message"].endswith("Half")
    result = await swarm.again("resume_run", result, max_cost_usd=1)
    assert (result["answer"], result["failures"], result["usage"]["calls"]) == ("Whole", [], 2)


async def test_calls_count_across_resumes(swarm, provider):
    result = await swarm.call("run_roundrobin", task="Go", max_loops=2, max_calls=2)
    assert (result["stop_reason"], len(result["messages"])) == ("max_calls", 3)
    refusal = await swarm.refused("resume_run", conversation_id=result["conversation_id"])
    assert "higher max_calls" in refusal
    result = await swarm.again("resume_run", result, max_calls=5)
    assert (result["status"], len(provider.calls)) == ("stopped", 5)
    result = await swarm.again("resume_run", result, max_calls=6)
    assert (result["status"], result["usage"]["calls"], len(provider.calls)) == ("completed", 6, 6)


async def test_calls_in_flight_are_kept_when_the_limit_is_reached(swarm, provider):
    result = await swarm.call("aggregate", task="Go", agents=team(*"ABCD"), max_calls=3)
    assert (roles(result), len(provider.calls)) == (["User", "A", "B", "C"], 3)


async def test_retries_and_nested_messages_count(swarm, provider):
    def script(call):
        if call.agent == "B":
            return Refuse(500) if len(provider.of("B")) == 1 else "Fine"
        return Say(calls=[("send_message", {"recipient": "B", "message": "Again"})])

    provider.script = script
    result = await swarm.call("send_message", message="Go", agents=team("A", "B"), max_calls=6)
    assert (result["stop_reason"], len(provider.calls)) == ("max_calls", 6)
    assert {name: u["calls"] for name, u in result["usage_by_agent"].items()} == {"A": 3, "B": 3}


@pytest.mark.slow
@pytest.mark.every_python
async def test_a_dripping_provider_meets_the_time_limit_and_others_are_kept(swarm, provider):
    await swarm.call("send_message", message="Warm up")
    provider.script = lambda call: Drip if call.agent == "A" else None
    started = await swarm.call(
        "aggregate", task="Go", agents=team(*"ABC"), max_execution_time=2, wait_seconds=0
    )
    assert await swarm.stored()
    result = await swarm.again("get_conversation", started)
    assert (result["stop_reason"], roles(result)) == ("max_execution_time", ["User", "B", "C"])
    await until(lambda: provider.of("A")[0].hung_up)
    # The two seconds are spent, whoever resumes.
    result = await swarm.again("resume_run", result, max_execution_time=2.000001)
    assert (result["status"], len(provider.of("A"))) == ("stopped", 1)
    provider.script = lambda call: None
    result = await swarm.again("resume_run", result, max_execution_time=60)
    assert roles(result) == ["User", "B", "C", "A", "Aggregator"]
    assert provider.calls[-1].text.index("A says") < provider.calls[-1].text.index("B says")


@pytest.mark.parametrize("model", ["openai/unlisted", "claude-unlisted-9"])
async def test_an_unknown_price_is_never_free(swarm, model):
    result = await swarm.call("send_message", message="Go", models=[model])
    assert result["usage"]["cost_usd"] is None
    assert f"No price is known for {model}" in result["warnings"][0]
    result = await swarm.call("aggregate", task="Go", models=["gpt-5.4", model])
    assert result["usage"]["cost_usd"] > 0
    assert result["usage"]["estimated"]


async def test_the_operator_can_give_a_price(home, provider):
    (home / "config.toml").write_text('[models."openai/own"]\ninput_price = 1\noutput_price = 4')
    provider.script = lambda call: Say("Hi", input_tokens=1000, output_tokens=500)
    async with connect() as swarm:
        result = await swarm.call("send_message", message="Go", models=["openai/own"])
    assert (result["usage"]["cost_usd"], result["warnings"]) == (0.003, [])


async def test_the_operators_ceiling_lowers_the_default_and_binds_resumes(provider):
    os.environ["MCP_SWARMS_MAX_COST_USD"] = "0.3"
    provider.script = greedy
    async with connect() as swarm:
        result = await swarm.call("run_roundrobin", task="Go")
        assert result["usage"]["cost_usd"] <= 0.3
        id = result["conversation_id"]
        assert "limit of 0.3" in await swarm.refused(
            "resume_run", conversation_id=id, max_cost_usd=1
        )
