"""The cap, checked against the stand-in's own bill and not against what the run reports."""

import asyncio
import base64
import os
import random
import re
from dataclasses import replace

import pytest

from mcp_swarms import Agent, BudgetExceededError, RoundRobinSwarm, ScriptedModel, aggregate
from mcp_swarms.core.calls.input_size import most_tokens
from mcp_swarms.core.calls.structured_output import output_spec_of
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Reply, Tokens
from tests.support.cases import each_once
from tests.support.harness import connect, roles, team, until, write
from tests.support.model_calls import ROUTES, ask_each, write_routes
from tests.support.standin import Drip, Drop, Generated, Refuse, Say, billing
from tests.support.standin.streams import PIECE

# These tests cancel at random moments. If LiteLLM is then building a request, it drops a coroutine.
pytestmark = pytest.mark.filterwarnings("ignore:coroutine '.*acompletion.*' was never awaited")

GPT, CLAUDE, GEMINI = MODELS = ["gpt-5.4", "claude-sonnet-5", "gemini/gemini-3.8-flash"]
LINES = {
    "code": "    total = sum(item.price * item.count for item in order.items)  # before tax\n",
    "digits": "1,7,3,9,0,4,2,8,6,5,1,7,3,9,0,4,2,8,6,5,1,7,3,9,0,4,2,8,6,5,1,7,3,9,0,4,2,8,6,5\n",
    "amharic": "ሰላም ለዓለም እንዴት ነዎት ዛሬ ጥሩ ቀን ነው\n",
    "symbols": "𓀀𓁹🧬🪢 ꧁꧂ ﷺ ㍿\n",
    "base64": base64.b64encode(random.Random(0).randbytes(60)).decode() + "\n",
}


def text(kind, size):
    return LINES[kind] * (size // len(LINES[kind].encode()))


def needed(result):
    return float(re.search(r"needs about \$([\d.]+) ", result["next_step"])[1])


def agents_on(*models):
    return [team(name, model_name=model)[0] for name, model in zip("ABCDE", models, strict=False)]


@pytest.fixture(autouse=True)
def meters(provider):
    provider.meters = True


@pytest.mark.parametrize("kind", LINES)
@pytest.mark.parametrize("wire", ["chat", "anthropic"])
def test_no_text_is_more_tokens_than_the_bound(kind, wire):
    assert billing.tokens(LINES[kind], wire) <= most_tokens(LINES[kind])


@pytest.mark.parametrize("kind", ["digits", pytest.param("amharic", marks=pytest.mark.slow)])
@pytest.mark.slow
async def test_dense_text_stops_before_it_spends_and_names_a_sum_that_is_enough(
    project, swarm, provider, kind
):
    write(project, {"data.csv": text(kind, 480_000)})
    result = await swarm.call("aggregate", task="Go", agents=team(*"ABCDE"), files=["data.csv"])
    assert (result["status"], result["stop_reason"]) == ("stopped", "max_cost_usd")
    assert provider.calls == []
    cap = needed(result)
    result = await swarm.again("resume_run", result, max_cost_usd=cap)
    assert roles(result) == ["User", *"ABCDE", "Aggregator"]
    assert cap * 0.6 < provider.bill <= cap
    assert result["usage"]["cost_usd"] == pytest.approx(provider.bill)


@pytest.mark.parametrize(
    ("models", "counts_tokens"), each_once([MODELS, [GPT] * 3, [CLAUDE] * 3], [True, False])
)
@pytest.mark.slow
async def test_a_review_of_100_000_tokens_runs_at_once_on_the_default_budget(
    project, swarm, provider, models, counts_tokens
):
    everyone = asyncio.Barrier(3)

    async def once_begun(so_far):
        if len(so_far) == PIECE:
            await everyone.wait()

    async def together(call):
        if call.body.get("stream"):  # The others wait for its start, to read its cached prefix.
            return Say("x" * 2 * PIECE, pace=once_begun)
        if call.agent != "Aggregator":
            await everyone.wait()
        return None

    provider.script, provider.counts_tokens = together, counts_tokens
    write(project, {"change.py": text("code", 380_000)})
    result = await swarm.call(
        "aggregate", task="Go", agents=agents_on(*models), files=["change.py"]
    )
    assert (result["status"], result["warnings"]) == ("completed", [])
    assert min(map(billing.input_tokens, provider.calls)) > 100_000


async def test_what_a_provider_has_reported_makes_room_for_the_next_call(project, swarm, provider):
    provider.counts_tokens = False
    write(project, {"change.py": text("code", 380_000)})
    options = {"agents": agents_on(*[CLAUDE] * 3), "files": ["change.py"], "max_cost_usd": 1.6}
    result = await swarm.call("aggregate", task="Go", **options)
    assert roles(result) == ["User", "A", "B", "C", "Aggregator"]  # Each has a bound of $1.2.


@pytest.mark.parametrize("model", MODELS)
async def test_calls_that_time_out_count_at_what_they_may_cost(provider, model):
    os.environ["MCP_SWARMS_CALL_TIMEOUT_SECONDS"] = "0.2"
    provider.script = lambda call: Drip
    async with connect() as swarm:
        result = await swarm.call("send_message", message="Go", models=[model], max_cost_usd=0.1)
    assert result["stop_reason"] == "max_cost_usd"
    assert 0.08 < provider.bill <= 0.1
    assert provider.bill <= result["usage"]["cost_usd"] <= provider.bill * 1.03
    assert "may bill the whole reply" in result["warnings"][0]


async def test_cancelling_and_resuming_is_no_way_round_the_cap(swarm, provider):
    provider.script = lambda call: Drip
    result = await swarm.call("send_message", message="Go", max_cost_usd=0.6, wait_seconds=0)
    for count in (1, 2, 3):
        await until(lambda count=count: len(provider.calls) == count)
        await swarm.again("cancel_run", result)
        await swarm.again("resume_run", result, wait_seconds=0)
    assert (await swarm.again("get_conversation", result))["stop_reason"] == "max_cost_usd"
    assert 0.55 < provider.bill <= 0.6


@pytest.mark.parametrize("model", [GPT, CLAUDE])
async def test_a_stream_whose_connection_broke_counts_at_its_output_limit(swarm, provider, model):
    provider.script = lambda call: Drop
    options = {"agents": agents_on(model), "quorum": 1, "max_cost_usd": 0.4}
    result = (await swarm.raw("aggregate", task="Go", **options)).structured_content
    assert provider.calls[0].body["stream"]
    assert 0.3 < provider.bill <= 0.4
    assert provider.bill <= result["usage"]["cost_usd"] <= provider.bill * 1.03
    assert "may bill the whole reply" in result["warnings"][0]


@pytest.mark.parametrize("model", [GPT, CLAUDE])
async def test_a_cancelled_stream_counts_at_its_output_limit(swarm, provider, model):
    """The provider may have finished a reply that we had not yet read."""
    provider.script = lambda call: provider.held()
    options = {"agents": agents_on(model), "quorum": 1, "max_cost_usd": 0.3, "wait_seconds": 0}
    result = await swarm.call("aggregate", task="Go", **options)
    await until(lambda: provider.calls)
    cancelled = await swarm.again("cancel_run", result)
    assert cancelled["usage"]["cost_usd"] >= billing.cost(replace(provider.calls[0], hung_up=False))
    await swarm.again("resume_run", result, wait_seconds=0)
    await until(lambda: len(provider.calls) == 2)
    await swarm.again("cancel_run", result)
    assert all(call.body["stream"] for call in provider.calls)
    assert sum(billing.cost(replace(call, hung_up=False)) for call in provider.calls) <= 0.3


def test_a_reply_that_the_provider_rejected_counts_at_its_output_limit():
    def reject(request):
        raise ProviderError("Bad tool call.", 400, kind="bad_generation")

    model = ScriptedModel(reject, usd_per_million_tokens=10)
    with pytest.raises(BudgetExceededError):
        RoundRobinSwarm(agents=[Agent(model=model)], max_cost_usd=0.3).run("Go")
    assert sum(request.max_tokens for request in model.requests) * 10 / 1e6 <= 0.3


async def test_a_discussion_that_runs_out_of_money_still_gets_its_verdict(swarm, provider):
    def script(call):
        return {"score": 0.9} if call.forced else Say("A point.", output_tokens=1_500)

    provider.script = script
    options = {"bidding": "score_first", "conclude": True, "max_cost_usd": 0.2}
    result = await swarm.call("run_groupchat", task="Go", agents=team("A", "B"), **options)
    assert (result["status"], result["stop_reason"]) == ("completed", "max_cost_usd")
    assert 4 < len(result["messages"]) < 20
    assert roles(result)[-1] == "Aggregator"
    assert provider.bill <= 0.2


def test_the_library_names_the_sum_too():
    model = ScriptedModel([], usd_per_million_tokens=10)
    with pytest.raises(BudgetExceededError, match=r"to about \d+\.\d\d"):
        aggregate([Agent(model=model)] * 3, "word " * 100_000, max_cost_usd=1)
    assert model.requests == []


def test_a_providers_own_bill_counts_where_no_price_is_known():
    class Unpriced(ScriptedModel):
        def cost(self, tokens):
            return None

    model = Unpriced(lambda request: Reply("Hi", tokens=Tokens(9, 1), cost_usd=0.3))
    with pytest.raises(BudgetExceededError):
        RoundRobinSwarm(agents=[Agent(model=model)], max_loops=9, max_cost_usd=1).run("Go")
    assert len(model.requests) == 3


CALLS = [
    ("aggregate", {}),
    ("aggregate", {"answer_schema": {"type": "string"}}),
    ("run_groupchat", {"max_loops": 5, "conclude": True}),
    ("run_groupchat", {"max_loops": 5, "bidding": "race"}),
    ("run_roundrobin", {"max_loops": 3}),
    ("run_social_algorithm", {"algorithm": "expert_panel"}),
    ("send_message", {}),
]


def awkward(dice):
    def script(call):
        if dice.random() < 0.2:
            return dice.choice([Refuse(429), Refuse(500), Drop, Drip, ""])
        if dice.random() < 0.3 and (call.forced or not call.tools):
            return Generated.at_random(dice, call)
        words = text(dice.choice(list(LINES)), dice.choice([200, 3_000]))
        if call.forced:
            known = {"score": dice.choice([0.6, 0.9]), "message": words[:100], "value": "Done"}
            return {name: known[name] for name in call.fields}
        if call.tools and not call.results and call.may_call:
            return Say(calls=[("send_message", {"recipient": "B", "message": words})])
        return Say(words, output_tokens=dice.choice([None, call.max_tokens]))

    return script


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 42))]
)
async def test_the_bill_never_exceeds_the_cap(project, provider, seed):
    dice = random.Random(seed)
    os.environ["MCP_SWARMS_CALL_TIMEOUT_SECONDS"] = "0.5"
    provider.script, provider.counts_tokens = awkward(dice), dice.random() < 0.5
    write(project, {"data": text(dice.choice(list(LINES)), dice.choice([100, 20_000, 90_000]))})
    tool, options = CALLS[seed % len(CALLS)]
    cap = dice.choice([0.05, 0.3, 1])
    options = options | {
        "message" if tool == "send_message" else "task": "Go",
        "agents": agents_on(*dice.choices(MODELS, k=3)),
        "files": ["data"],
        "max_cost_usd": cap,
    }
    async with connect() as swarm:
        result = (await swarm.raw(tool, wait_seconds=0, **options)).structured_content
        this = {"conversation_id": result["conversation_id"]}
        for _ in range(4):
            if dice.random() < 0.4:
                await asyncio.sleep(dice.random() / 5)
                await swarm.call("cancel_run", **this)
            result = await swarm.call("get_conversation", **this)
            await until(lambda: not provider.in_flight)
            assert provider.bill <= cap
            if tool != "run_groupchat":  # A bid that we close is shown at an estimate.
                assert provider.bill <= result["usage"]["cost_usd"] + 1e-9
            if result["status"] == "completed":
                break
            if result["status"] == "stopped":
                cap = needed(result) if not provider.calls else cap + 0.2
            await swarm.raw("resume_run", max_cost_usd=cap, wait_seconds=0, **this)
        await swarm.call("get_conversation", **this)
    assert 0 < provider.bill <= cap


# Raise it for a longer search.
SEEDS = int(os.environ.get("CAP_TEST_SEEDS", 2 * len(ROUTES)))
VALUE = output_spec_of({"type": "object", "properties": {"value": {"type": "string"}}})


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_any_reply_counts_for_what_it_cost_and_a_whole_one_is_kept(home, provider, seed):
    def script(call):
        if dice.random() < 0.1:
            return dice.choice([Refuse(429), Refuse(500), Refuse(529), Drop])
        return Generated.at_random(dice, call)

    dice, provider.script = random.Random(seed), script
    write_routes(home, provider)
    streamed, route = divmod(seed % (2 * len(ROUTES)), len(ROUTES))
    cap = dice.choice([0.03, 0.2, 1])
    questions = [
        {"streamed": bool(streamed), "output": dice.choice([None, VALUE])} for _ in range(8)
    ]
    answers, ledger = await ask_each(list(ROUTES)[route], questions, cap, max_tokens=1_200)
    assert 0 < provider.bill <= ledger.usage.cost_usd + 1e-9 <= cap + 2e-9
    for name, answer in answers.items():
        calls = provider.of(name)
        assert not [call.plan for call in calls[:-1] if call.sent_whole]
        assert (answer is not None) == any(call.sent_whole for call in calls), calls[-1].plan
        if answer and not calls[-1].forced:
            assert answer.text == "".join(t for kind, t in calls[-1].plan.steps if kind == "text")
