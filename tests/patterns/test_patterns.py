"""Aggregate, round robin and debate."""

import asyncio
from itertools import pairwise

from tests.support.harness import roles, said, team, until
from tests.support.standin import Refuse


async def test_aggregate_asks_at_once_and_posts_in_input_order(swarm, provider):
    async def script(call):
        if call.agent == "A":
            await until(lambda: len(provider.calls) == 3 and provider.in_flight == 1)
        return f"From {call.agent}"

    provider.script = script
    result = await swarm.call(
        "aggregate",
        task="Review",
        agents=team("A", "B", "C"),
        aggregator_model_name="claude-sonnet-5",
        synthesis_words=150,
    )
    assert said(result) == [("User", "Review")] + [
        (name, f"From {name}") for name in ("A", "B", "C", "Aggregator")
    ]
    assert result["answer"] == "From Aggregator"
    assert [call.turns for call in provider.calls[:3]] == [[("user", "Review")]] * 3
    synthesis = provider.calls[-1]
    assert synthesis.model == "claude-sonnet-5"
    assert "[Anon_1]\nFrom A\n\n[Anon_2]\nFrom B\n\n[Anon_3]\nFrom C" in synthesis.last
    assert "150 words" in synthesis.last


async def test_aggregate_leaves_out_a_failed_worker(swarm, provider):
    provider.script = lambda call: Refuse(401) if call.agent == "B" else None
    result = await swarm.call("aggregate", task="Review", agents=team("A", "B", "C"))
    assert roles(result) == ["User", "A", "C", "Aggregator"]
    assert result["failures"][0]["agent_name"] == "B"
    assert "OPENAI_API_KEY" in result["failures"][0]["message"]


async def test_aggregate_fails_without_a_synthesis_if_all_workers_fail(swarm, provider):
    provider.script = lambda call: Refuse(401)
    result = await swarm.failed("aggregate", task="Review", agents=team("A", "B"))
    assert {failure["agent_name"] for failure in result["failures"]} == {None, "A", "B"}
    assert not provider.of("Aggregator")


async def test_the_answers_survive_a_failed_aggregator(swarm, provider):
    provider.script = lambda call: Refuse(401) if call.agent == "Aggregator" else None
    result = await swarm.failed("aggregate", task="Review", agents=team("A", "B"))
    assert roles(result) == ["User", "A", "B"]


async def test_models_are_named_without_their_provider(swarm, provider):
    models = ["gpt-5.4", "openai/gpt-5.4", "claude-sonnet-5", "gemini-3.8-flash", "gpt-99"]
    result = await swarm.call("aggregate", task="Review", models=models)
    names = ["gpt-5.4", "gpt-5.4 2", "claude-sonnet-5", "gemini-3.8-flash", "gpt-99"]
    assert result["agents"] == [
        {"agent_name": name, "model_name": model} for name, model in zip(names, models, strict=True)
    ]
    assert roles(result) == ["User", *names, "Aggregator"]
    assert provider.calls[-1].model == "gpt-5.4"


async def test_the_default_team_and_unnamed_agents(swarm):
    result = await swarm.call("aggregate", task="Review")
    assert roles(result)[1:-1] == ["Analyst", "Skeptic", "Pragmatist"]
    result = await swarm.call("aggregate", task="Review", agents=[{}, {"agent_name": "李 明"}, {}])
    assert roles(result)[1:-1] == ["Worker", "李 明", "Worker 2"]


async def test_final_output_has_no_messages(swarm):
    result = await swarm.call("aggregate", task="Review", output_type="final")
    assert (result["messages"], result["answer"]) == ([], "Aggregator says #1")


async def test_round_robin_shows_each_agent_all_that_came_before(swarm, provider):
    result = await swarm.call(
        "run_roundrobin", task="Draft", agents=team("A", "B"), max_loops=3, shuffle=False
    )
    assert roles(result) == ["User", *"ABABAB"]
    for position, call in enumerate(provider.calls, 1):
        assert all(message["content"] in call.text for message in result["messages"][:position])
        assert call.temperature is None


async def test_a_request_starts_with_the_agents_previous_one(swarm, provider):
    first = await swarm.call("run_roundrobin", task="Draft", agents=team("A", "B"), max_loops=2)
    await swarm.again("run_groupchat", first, task="More", max_loops=3)
    calls = provider.of("A")
    for earlier, later in pairwise(calls):
        without_closing = earlier.text.rpartition("\n")[0].rstrip()
        assert without_closing
        assert later.text.startswith(without_closing)


async def test_round_robin_shuffles_each_loop_from_its_seed(swarm):
    async def order(seed):
        arguments = {"task": "Draft", "agents": team(*"ABCDE"), "max_loops": 2, "seed": seed}
        return roles(await swarm.call("run_roundrobin", **arguments))[1:]

    first, same, other = await asyncio.gather(order(1), order(1), order(2))
    assert first == same != other
    assert first[:5] != first[5:]
    assert sorted(first[:5]) == sorted(first[5:]) == list("ABCDE")


async def test_debate(swarm, provider):
    provider.script = lambda call: f"{call.agent}{len(provider.of(call.agent))}"
    result = await swarm.call(
        "run_social_algorithm",
        task="Tabs are best",
        agents=team("P", "C", "J"),
        algorithm="debate",
        algorithm_args={"rounds": 2},
    )
    assert roles(result) == ["User", *"PCPCJ", "debate"]
    assert result["answer"] == "J1"
    assert all("Tabs are best" in call.text for call in provider.calls)
    for call, heard in zip(provider.calls[1:], ["P1", "C1", "P2", "C2"], strict=True):
        assert heard in call.last
    assert all(speech in provider.of("J")[0].last for speech in ("P1", "C1", "P2"))


async def test_debate_brings_its_own_team(swarm):
    result = await swarm.call("run_social_algorithm", task="Tabs are best", algorithm="debate")
    assert roles(result) == ["User", *["Pro", "Con"] * 3, "Judge", "debate"]
