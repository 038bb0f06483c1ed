"""A dry run's likely price: its words, and what it learns from earlier runs."""

import pytest

from mcp_swarms.core.budget import Limits
from mcp_swarms.results.estimate import job_summary, summary
from mcp_swarms.runs.owner import current_owner
from tests.support.databases import on_both
from tests.support.harness import connect, team, write

pytestmark = pytest.mark.anyio
SMALL = {"task": "Why?", "agents": team("A", "B"), "max_loops": 1}
LARGE = {"task": "Weigh this and that. " * 3000, "agents": team(*"ABC"), "max_loops": 3}


@pytest.fixture(autouse=True)
def short_replies(provider):
    provider.script, provider.meters = lambda call: "That is so, I think. " * 20, True


async def estimate(swarm, tool="run_roundrobin", **changes):
    return (await swarm.call(tool, **SMALL | changes, dry_run=True))["estimate"]


@pytest.mark.parametrize(
    ("usd", "limit", "unpriced", "words"),
    [
        (0.123, 5, [], "Likely $0.12. It stops at your limit of $5."),
        (0.0007, 0.005, [], "Likely under $0.01. It stops at your limit of $0.005."),
        (1200, 0.5, [], "Likely $1,200.00. It would stop unfinished at your limit of $0.50."),
        (1, 10, ["a"], "Likely $1.00, plus 1 model with no known price. It stops at your limit "),
        (None, 5, ["a"], "The price is not known. It stops at your limit of 500 calls."),
    ],
)
def test_the_summary_names_one_price_and_the_limit(usd, limit, unpriced, words):
    assert summary(usd, Limits(max_cost_usd=limit), unpriced).startswith(words)


@pytest.mark.parametrize(("usd", "limit"), [(None, "500 calls"), (6, "500 calls"), (20, "$5")])
def test_the_summary_names_the_limit_that_comes_first(usd, limit):
    assert summary(usd, Limits(), [], 1000).endswith(f"unfinished at your limit of {limit}.")


@pytest.mark.parametrize(
    ("usd", "spent", "unpriced", "words"),
    [
        (2, 0, [], "Likely $2.00. It stops at your limit of $5."),
        (2, 4, [], "Likely $2.00 more. It would stop unfinished at your limit of $5."),
        (0, 6, [], "Likely $0.00 more. It stops at your limit of $5."),
        (0, 0, ["a"], "The price is not known, so no limit in dollars can stop it."),
    ],
)
def test_a_jobs_summary_counts_what_it_has_spent(usd, spent, unpriced, words):
    assert job_summary(usd, spent, 5, unpriced) == words


async def test_the_text_and_the_next_step_lead_with_the_price(swarm):
    call = {"task": "Go", "team": "design_debate", "models": ["gpt-5.4"], "dry_run": True}
    raw = await swarm.raw("aggregate", **call)
    result, text = raw.structured_content, raw.content[0].text
    lead = f"Likely ${result['estimate']['cost_likely']:.2f}. It stops at your limit of $5."
    assert text.startswith(lead)
    assert result["next_step"].startswith(lead)
    assert (text.count(lead), "first guess" in text, "about 0" in text) == (1, True, False)
    assert f"- Calls: {result['estimate']['calls_high']}\n" in text


async def test_small_runs_price_a_large_one(swarm):
    # Small runs cannot show a cache, so one is assumed. The stand-in has only Anthropic's.
    agents = team(*"ABC", model_name="claude-sonnet-5")
    large = LARGE | {"agents": agents}
    for _ in range(6):
        await swarm.call("run_roundrobin", **SMALL | {"agents": agents[:2]})
    found = await estimate(swarm, **large)
    billed = (await swarm.call("run_roundrobin", **large))["usage"]["cost_usd"]
    assert "5 similar runs of yours" in found["basis"]
    assert 1 / 1.5 < found["cost_likely"] / billed < 1.5


async def test_a_large_run_shows_that_a_provider_has_no_cache(swarm):
    usage = (await swarm.call("run_roundrobin", **LARGE))["usage"]
    assert usage["cached_tokens"] == 0
    found = await estimate(swarm, **LARGE)
    assert found["cost_likely"] == pytest.approx(usage["cost_usd"], rel=0.1)


async def test_large_runs_price_a_small_one(swarm):
    await swarm.call("run_roundrobin", **SMALL | {"task": LARGE["task"]})
    found = await estimate(swarm)
    billed = (await swarm.call("run_roundrobin", **SMALL))["usage"]["cost_usd"]
    assert 1 / 1.5 < found["cost_likely"] / billed < 1.5


async def test_a_model_that_writes_at_length_raises_the_high_end_too(swarm, provider):
    provider.script = lambda call: "word " * 8000
    before = await estimate(swarm, max_cost_usd=0.2)
    billed = (await swarm.call("run_roundrobin", **SMALL))["usage"]["cost_usd"]
    after = await estimate(swarm, max_cost_usd=0.2)
    assert (before["fits"], after["fits"]) == (True, False)
    assert after["cost_high"] == after["cost_likely"] == pytest.approx(billed, rel=0.1)


@on_both
async def test_only_the_owners_completed_runs_of_that_kind_count(database, provider):
    async with connect() as swarm:
        done = await swarm.call("run_roundrobin", **SMALL)
        assert (await swarm.call("run_roundrobin", **SMALL, max_calls=1))["status"] == "stopped"
        assert "1 similar run of yours" in (await estimate(swarm))["basis"]
        other_model = team("C", model_name="claude-sonnet-5")
        mixed = await estimate(swarm, agents=[*team("A"), *other_model])
        assert "For claude-sonnet-5 it is a first guess" in mixed["basis"]
        for unlike in (
            await estimate(swarm, "run_groupchat"),
            await estimate(swarm, agents=other_model),
            await estimate(swarm, tools=["web"]),
            await estimate(swarm, agents=team("A", reasoning_effort="high")),
        ):
            assert unlike["basis"].startswith("This is a first guess")
    token = current_owner.set("ann")
    try:
        async with connect() as swarm:
            assert await swarm.stored() == []
            assert (await estimate(swarm))["basis"].startswith("This is a first guess")
    finally:
        current_owner.reset(token)
    assert done["status"] == "completed"


async def test_one_algorithm_does_not_price_another(swarm):
    call = {"task": "Why?", "agents": team("A", "B")}
    await swarm.call("run_social_algorithm", **call, algorithm="pipeline")
    for name, is_learned in {"pipeline": True, "vote": False}.items():
        dry = await swarm.call("run_social_algorithm", **call, algorithm=name, dry_run=True)
        assert ("similar run" in dry["estimate"]["basis"]) == is_learned


async def test_earlier_runs_are_priced_at_todays_prices(provider, home):
    likely = []
    for price in (10, 20):
        alias = f'[models.own]\nmodel = "openai/own"\nbase_url = "{provider.url}/v1"\n'
        write(home, {"config.toml": f"{alias}input_price = {price}\noutput_price = {price}\n"})
        async with connect() as swarm:
            call = SMALL | {"agents": team("A", "B", model_name="own")}
            if not likely:
                await swarm.call("run_roundrobin", **call)
            likely.append((await estimate(swarm, **call))["cost_likely"])
    assert likely[1] == pytest.approx(2 * likely[0])


async def test_a_store_that_cannot_be_read_leaves_the_first_guess_and_a_warning(home):
    write(home, {"swarms.db": "This is not a database. " * 100})
    async with connect() as swarm:
        dry = await swarm.call("run_roundrobin", **SMALL, dry_run=True)
    assert dry["estimate"]["cost_likely"] > 0
    assert "earlier runs could not be read" in dry["warnings"][0]
