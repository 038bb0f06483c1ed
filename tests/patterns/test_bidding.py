import asyncio
import json
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_swarms import Agent, GroupChat, ScriptedModel
from mcp_swarms.core.calls.usage_estimates import UsageEstimates
from mcp_swarms.models.base import Reply, Tokens
from tests.support.harness import roles, said, team, until
from tests.support.standin import Refuse, Say

WIRES = {"chat": "gpt-5.4", "responses": "openai/responses/gpt-5.4", "anthropic": "claude-sonnet-5"}
LONG = "word " * 200
tenths = st.integers(0, 10).map(lambda n: Fraction(n, 10))
offers = st.fixed_dictionaries(
    {
        "score": tenths,
        "message": st.sampled_from(["", " \n\u00a0", "Yes", '\n "score": 1, no']),
        "reversed": st.booleans(),
        "pauses": st.lists(st.integers(0, 40), min_size=4, max_size=4),
        "piece": st.integers(1, 12),
    }
)


def streamer(offer):
    """A model that sends its bid in pieces, in an order that `pauses` decides."""

    async def script(request):
        if not request.tools:
            return "Written afresh"
        fields = [("score", float(offer["score"])), ("message", offer["message"])]
        text = json.dumps(dict(fields[::-1] if offer["reversed"] else fields))
        for step, end in enumerate(range(0, len(text), offer["piece"])):
            for _ in range(offer["pauses"][step % 4]):
                await asyncio.sleep(0)
            if request.listener:
                request.listener(text[:end])
        return Reply(text)

    model = ScriptedModel(script)
    model.traits = replace(model.traits, streams=True)
    return model


@given(st.lists(offers, min_size=2, max_size=5), tenths, tenths)
@pytest.mark.slow
def test_the_race_picks_whom_the_plain_rule_picks(offers, threshold, penalty):
    expected, last = [], None
    for _ in range(2):
        best, winner = threshold, None
        for at, offer in enumerate(offers):
            if offer["message"].strip() and offer["score"] - penalty * (at == last) > best:
                best, winner = offer["score"] - penalty * (at == last), at
        if (last := winner) is None:
            break
        expected.append({"role": f"A{winner}", "content": offers[winner]["message"].strip()})
    chat = GroupChat(
        agents=[Agent(agent_name=f"A{at}", model=streamer(o)) for at, o in enumerate(offers)],
        threshold=float(threshold),
        recency_penalty=float(penalty),
        max_loops=3,
        output_type="list",
    )
    assert chat.run("Discuss")[1:] == expected


def bid(score, pace=None, message=LONG):
    return Say(calls=[("respond", {"score": score, "message": message})], pace=pace)


async def stalls(sent):
    """Gets as far as the start of the message, and no further."""
    if len(sent) > 40:
        await asyncio.Event().wait()


async def chat(swarm, model="gpt-5.4", **options):
    agents = team("A", "B", "C", model_name=model)
    return await swarm.call("run_groupchat", task="x", agents=agents, max_loops=2, **options)


@pytest.mark.parametrize("wire", WIRES)
async def test_losers_are_hung_up_on_while_the_leader_still_writes(swarm, provider, wire):
    async def after_the_hang_ups(sent):
        if len(sent) > 40:
            await until(lambda: sum(call.hung_up for call in provider.calls) == 2)

    bids = {"A": bid(0.7, stalls), "B": bid(0.9, after_the_hang_ups), "C": bid(0.2, stalls)}
    provider.script = lambda call: bids[call.agent]
    result = await chat(swarm, WIRES[wire])
    assert said(result)[1] == ("B", LONG.strip())
    assert result["messages"][1]["metadata"]["bids"] == {"A": 0.7, "B": 0.9, "C": 0.2}
    usage = result["usage_by_agent"]
    assert [usage[name]["estimated"] for name in "ABC"] == [True, False, True]
    assert usage["A"]["cost_usd"] > 0
    assert (result["usage"]["calls"], result["failures"]) == (3, [])


@pytest.mark.parametrize("wire", WIRES)
async def test_if_the_leader_breaks_for_good_the_next_best_writes(swarm, provider, wire):
    async def ends_early(sent):
        if len(sent) > 40:
            await until(lambda: sum(call.hung_up for call in provider.calls) == 2)
            return True
        return None

    def script(call):
        if call.agent == "B":
            return bid(0.9, ends_early) if len(provider.of("B")) == 1 else Refuse(403)
        return bid({"A": 0.6, "C": 0.7}[call.agent], stalls) if call.forced else "Afresh"

    provider.script = script
    result = await chat(swarm, WIRES[wire])
    assert said(result)[1] == ("C", "Afresh")
    assert result["messages"][1]["metadata"]["score"] == 0.7
    assert [failure["agent_name"] for failure in result["failures"]] == ["B"]


async def test_a_resume_does_not_ask_again_those_that_were_hung_up_on(swarm, provider):
    provider.script = lambda call: bid({"A": 0.9, "B": 0.7, "C": 0.1}[call.agent], stalls)
    running = await chat(swarm, wait_seconds=0)
    await until(lambda: sum(call.hung_up for call in provider.calls) == 2)
    await swarm.again("cancel_run", running)
    provider.script = lambda call: bid(0.9)
    assert roles(await swarm.again("resume_run", running)) == ["User", "A"]
    assert sorted(call.agent for call in provider.calls) == ["A", "A", "B", "C"]


async def test_score_first_has_only_the_winner_write(swarm, provider):
    scores = {"A": 0.6, "B": 0.8, "C": 0.8}
    provider.script = lambda call: {"score": scores[call.agent]} if call.forced else "Mine"
    result = await chat(swarm, bidding="score_first")
    assert said(result)[1] == ("B", "Mine")
    assert [call.fields for call in provider.calls] == [["score"]] * 3 + [[]]
    assert not result["usage"]["estimated"]
    assert not any(call.body.get("stream") for call in provider.calls)


async def test_when_every_winner_fails_to_write_it_is_no_lull(swarm, provider):
    provider.script = lambda call: None if call.forced else Refuse(403)
    options = {"task": "x", "agents": team("A", "B"), "bidding": "score_first", "max_loops": 2}
    failed = await swarm.failed("run_groupchat", **options)
    provider.script = lambda call: None
    assert roles(await swarm.again("resume_run", failed)) == ["User", "A"]


@pytest.mark.parametrize("refuses", [True, False])
async def test_a_server_that_cannot_stream_is_asked_plainly(swarm, provider, refuses):
    def script(call):
        if not call.body.get("stream"):
            return None
        if refuses:
            return Refuse(400, "Verify your organisation to stream.")
        return Say(calls=[(call.forced, {"score": 0.9, "message": "Mine"})], ignores_stream=True)

    provider.script = script
    result = await chat(swarm)
    assert (roles(result), result["failures"]) == (["User", "A"], [])
    assert refuses or len(provider.calls) == 3  # A reply that came all at once is kept.
    provider.calls.clear()
    await chat(swarm, bidding="race")
    assert len(provider.calls) == 3
    await chat(swarm)
    assert [call.forced for call in provider.calls[3:]] == ["bid"] * 3 + [None]


def test_a_cut_stream_counts_as_cached_only_where_the_provider_has_shown_a_cache():
    estimates = UsageEstimates()
    assert estimates.guess("m", "A", 9000, 10, 0.5) == Tokens(9000, 60)
    estimates.note_request("A", 9000)
    estimates.learn("m", 9000, Tokens(6000, 1))
    assert estimates.guess("m", "A", 12000, 10, 0) == Tokens(8000, 10)
    estimates.note_request("A", 12000)
    estimates.learn("m", 12000, Tokens(8000, 1, cached=6000))
    assert estimates.guess("m", "A", 15000, 10, 0) == Tokens(10000, 10, cached=8000)
    assert estimates.guess("m", "C", 15000, 10, 0) == Tokens(10000, 10)


def up_to_the_last_mark(call):
    blocks = [block for message in call.body["messages"] for block in message["content"]]
    marked = [at for at, block in enumerate(blocks) if block.pop("cache_control", None)]
    assert len(marked) <= 4
    return blocks, marked[-1] + 1


@pytest.mark.parametrize("tool", ["run_groupchat", "run_roundrobin"])
async def test_claude_is_asked_to_cache_all_but_the_closing_instruction(swarm, provider, tool):
    agents = team("A", "B", model_name="claude-sonnet-5") + team("C")
    options = {"task": "x", "agents": agents, "max_loops": 3}
    await swarm.again(tool, await swarm.call(tool, **options), **options)
    assert "cache_control" not in str(provider.of("C"))
    cached = []
    for turn, (blocks, count) in enumerate(map(up_to_the_last_mark, provider.of("B")), 1):
        assert blocks[: len(cached)] == cached
        if tool == "run_roundrobin" and turn % 3 == 0:  # Nothing would read a last turn's.
            assert count == len(cached)
        else:
            assert count == len(blocks) - 1 > len(cached)
        cached = blocks[:count]


async def test_by_default_each_agent_bids_in_the_way_that_costs_less_at_its_vendor(swarm, provider):
    models = {"A": "gpt-5.4", "B": "claude-sonnet-5", "C": "gemini/gemini-3.8-flash"}

    def script(call):
        if call.agent == "C":
            return {"score": 0.9} if call.forced else "Mine"
        return bid(0.7, stalls)

    provider.script = script
    agents = [team(name, model_name=model)[0] for name, model in models.items()]
    result = await swarm.call("run_groupchat", task="x", agents=agents, max_loops=2)
    assert said(result)[1] == ("C", "Mine")
    assert [call.fields for call in provider.of("C")] == [["score"], []]
    assert not result["usage_by_agent"]["C"]["estimated"]
    await until(lambda: all(call.hung_up for name in "AB" for call in provider.of(name)))
    assert all(len(call.streamed) < 100 for call in provider.calls)


async def test_a_stream_that_is_billed_in_full_anyway_is_not_closed(swarm, provider):
    provider.script = lambda call: bid({"A": 0.9, "B": 0.7, "C": 0.1}[call.agent])
    usage = (await chat(swarm, "gemini/gemini-3.8-flash", bidding="race"))["usage"]
    assert not usage["estimated"]
    assert usage["output_tokens"] == sum(call.output_tokens for call in provider.calls)


@pytest.mark.slow
async def test_auto_stops_racing_before_closed_streams_use_up_the_budget(swarm, provider):
    def script(call):
        if "message" in call.fields:
            return bid(0.9 if call.agent == "A" else 0.1, None if call.agent == "A" else stalls)
        return {"score": 0.9} if call.forced else "Mine"

    provider.script = script
    agents = team("A", "B", "C", max_tokens=1000)
    options = {"recency_penalty": 0, "max_loops": 10, "max_cost_usd": 0.15}
    result = await swarm.call("run_groupchat", task="x", agents=agents, **options)
    assert (result["status"], len(result["messages"])) == ("completed", 10)
    assert [call.forced for call in provider.of("B")][:: len(provider.of("B")) - 1] == [
        "respond",
        "bid",
    ]
