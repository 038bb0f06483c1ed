import asyncio

import pytest

from tests.support.harness import roles, team
from tests.support.standin import Refuse, Say


def scores(**by_agent):
    return lambda call: (
        {"score": by_agent[call.agent], "message": f"{call.agent} speaks"}
        if call.agent in by_agent
        else None
    )


async def chat(swarm, names="AB", **options):
    return await swarm.call("run_groupchat", task="Discuss", agents=team(*names), **options)


@pytest.mark.parametrize(
    ("bids", "options", "speakers", "reason"),
    [
        ({"A": 0.9, "B": 0.7}, {}, "ABAB", "max_loops"),
        ({"A": 0.9, "B": 0.7}, {"recency_penalty": 0}, "AAAA", "max_loops"),
        ({"A": 0.9, "B": 0.7}, {"recency_window": 0}, "AAAA", "max_loops"),
        ({"A": 0.75, "B": 0.7}, {"recency_window": 2}, "AB", "lull"),
        ({"A": 0.8, "B": 0.1}, {}, "A", "lull"),  # 0.8 - 0.3 only equals the threshold.
        ({"A": 0.3, "B": 0.1}, {"threshold": 0.15}, "A", "lull"),
        ({"A": 0.6, "B": 0.6}, {}, "ABAB", "max_loops"),
        ({"A": 7, "B": -2}, {}, "AAAA", "max_loops"),
        ({"A": "0.6", "B": 0}, {}, "A", "lull"),
    ],
)
async def test_who_speaks(swarm, provider, bids, options, speakers, reason):
    provider.script = scores(**bids)
    result = await chat(swarm, max_loops=5, **options)
    assert roles(result) == ["User", *speakers]
    assert (result["status"], result["stop_reason"]) == ("completed", reason)
    assert result["answer"] == f"{speakers[-1]} speaks"


async def test_a_message_keeps_its_raw_score_and_losing_bids_stay_private(swarm, provider):
    provider.script = scores(A=0.9, B=0.2)
    result = await chat(swarm, max_loops=3)
    assert result["messages"][2]["metadata"] == {"score": 0.9, "bids": {"A": 0.9, "B": 0.2}}
    assert not any("B speaks" in call.text for call in provider.calls)
    assert "[A]\nA speaks" in provider.of("B")[-1].text
    assert ("assistant", "A speaks") in provider.of("A")[-1].turns


async def test_bids_are_concurrent(swarm, provider):
    everyone = asyncio.Barrier(3)

    async def script(call):
        await everyone.wait()

    provider.script = script
    assert roles(await chat(swarm, "ABC", max_loops=2)) == ["User", "A"]


async def test_a_lull_at_once_is_explained(swarm, provider):
    provider.script = scores(A=0.5, B=0.2)
    result = await chat(swarm)
    assert (result["stop_reason"], result["answer"]) == ("lull", None)
    assert "threshold of 0.5" in result["warnings"][0]


async def test_a_blank_message_cannot_win(swarm, provider):
    provider.script = lambda call: {"score": 1, "message": " "} if call.agent == "A" else None
    assert roles(await chat(swarm, max_loops=2)) == ["User", "B"]


async def test_an_agent_that_cannot_win_is_not_asked(swarm, provider):
    await chat(swarm, max_loops=3, recency_penalty=0.5)
    assert (len(provider.of("A")), len(provider.of("B"))) == (1, 2)


@pytest.mark.parametrize("bad", [Refuse(401), {"score": "high", "message": "Me!"}])
async def test_a_failed_bid_is_reported_and_the_others_go_on(swarm, provider, bad):
    provider.script = lambda call: bad if call.agent == "A" else None
    result = await chat(swarm, max_loops=2)
    assert roles(result) == ["User", "B"]
    assert [failure["agent_name"] for failure in result["failures"]] == ["A"]


async def test_if_every_bid_fails_the_run_fails_and_keeps_what_was_said(swarm, provider):
    provider.script = lambda call: Refuse(403) if "says" in call.text else None
    result = await swarm.failed("run_groupchat", task="Discuss", agents=team("A", "B"))
    assert roles(result) == ["User", "A"]
    assert (result["stop_reason"], result["answer"]) == ("error", None)


async def test_conclude_adds_a_verdict(swarm, provider):
    result = await chat(swarm, max_loops=3, conclude=True)
    assert roles(result) == ["User", "A", "B", "Aggregator"]
    assert result["answer"] == result["messages"][-1]["content"]
    assert all(word in provider.calls[-1].text for word in ("[Anon_1]", "[Anon_2]", "dissent"))


def rejects_forced_tools(call):
    return Refuse(400, "tool_choice is not supported") if call.forced else None


def ignores_tools(call):
    return "I would rather just talk." if call.tools else None


def takes_only_prose(call):
    if call.tools or call.schema:
        return Refuse(400, "Unrecognised request argument")
    assert '"score"' in call.last
    return Say("Sure!\n```json\n{'score': 0.9, 'message': 'Hello',}\n```")


@pytest.mark.parametrize(
    ("script", "wasted"), [(rejects_forced_tools, 1), (ignores_tools, 1), (takes_only_prose, 2)]
)
async def test_bidding_falls_back_and_remembers_what_worked(swarm, provider, script, wasted):
    provider.script = script
    result = await chat(swarm, max_loops=3)
    assert roles(result) == ["User", "A", "B"]
    assert not result["failures"]
    assert result["usage"]["calls"] == len(provider.calls) == 2 * wasted + 4


async def test_a_refusal_for_another_cause_teaches_nothing(swarm, provider):
    provider.script = lambda call: Refuse(400, "Your credit balance is too low")
    await swarm.failed("run_groupchat", task="Discuss", agents=team("A", "B"))
    provider.reset()
    await chat(swarm, max_loops=2)
    assert {call.forced for call in provider.calls} == {"respond"}
