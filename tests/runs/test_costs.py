"""Knowing the cost: before a run, and afterwards."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mcp_swarms.cli.commands import app
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.patterns.social.builtin import BUILT_IN
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.threads import in_thread
from tests.support.databases import on_both
from tests.support.harness import connect, team, write

pytestmark = pytest.mark.anyio
FIXTURES = Path(__file__).parent.parent / "fixtures"
SIZES = {"debate": 3, "research_analysis_synthesis": 3}
WORKLOADS = [
    ("aggregate", {"analysis": True, "answer_schema": {"type": "object"}}),
    ("run_roundrobin", {"max_loops": 3}),
    ("run_groupchat", {"max_loops": 5, "conclude": True}),
    ("run_groupchat", {"max_loops": 3, "bidding": "score_first"}),
    *(
        pytest.param("run_social_algorithm", {"algorithm": name}, marks=pytest.mark.slow)
        for name in BUILT_IN
    ),
    ("run_social_algorithm", {"algorithm": "vote", "algorithm_args": {"stop_early": True}}),
]


def script(call):
    text = f"{call.agent} " + "thinks that this is so. " * 40
    values = {"score": 0.9, "ranking": [1, 2, 3], "accept": [], "approved": True, "agreed": []}
    values |= {"sections": ["a", "b"], "disputed": [], "unique": [], "unaddressed": []}
    if call.fields or "structure" in call.last:
        return {name: values.get(name, text) for name in call.fields}
    return text


async def command(*arguments):
    return await in_thread(CliRunner().invoke, app, list(arguments))


async def spend(*flags, owner=""):
    return json.loads((await command("--as", owner, "spend", "--json", *flags)).stdout)


@pytest.mark.parametrize(("tool", "options"), WORKLOADS, ids=lambda value: str(value)[:40])
@pytest.mark.slow
async def test_the_bill_lies_within_a_dry_runs_range(swarm, provider, tool, options):
    provider.script = script
    agents = team(*"ABCD"[: SIZES.get(options.get("algorithm"), 4)])
    call = {"task": "Weigh this. " * 300, "agents": agents, **options}
    dry = await swarm.call(tool, **call, dry_run=True)
    assert (dry["status"], provider.calls, await swarm.stored()) == ("estimated", [], [])
    estimate, usage = dry["estimate"], (await swarm.call(tool, **call))["usage"]
    assert estimate["calls_low"] <= len(provider.calls) <= estimate["calls_high"]
    assert 0 < estimate["cost_low"] <= usage["cost_usd"] <= estimate["cost_high"]
    assert estimate["cost_low"] < estimate["cost_likely"] < estimate["cost_high"]
    learned = (await swarm.call(tool, **call, dry_run=True))["estimate"]
    assert learned["cost_likely"] == pytest.approx(usage["cost_usd"], rel=0.1)


async def test_a_dry_run_names_the_files_the_unpriced_and_a_budget_that_is_too_small(
    provider, home, tmp_path, monkeypatch
):
    write(tmp_path, {"project/a.txt": "word " * 4000})
    alias = f'[models.own]\nmodel = "openai/own"\nbase_url = "{provider.url}/v1"\n'
    write(home, {"config.toml": alias})
    monkeypatch.setenv("MCP_SWARMS_ROOTS", str(tmp_path / "project"))
    async with connect() as swarm:
        call = {"task": "Go", "models": ["gpt-5.4", "own"], "files": ["a.txt"], "dry_run": True}
        raw = await swarm.raw("aggregate", **call)
        small = await swarm.call("aggregate", **call, max_cost_usd=0.01)
    estimate, text = raw.structured_content["estimate"], raw.content[0].text
    assert (estimate["files"], estimate["fits"]) == (["a.txt"], True)
    assert 4000 <= estimate["input_tokens"] <= 6000
    assert all(
        word in text for word in ("No price is known for own", "a.txt", "Assumes", "gpt-5.4")
    )
    assert not small["estimate"]["fits"]
    assert "max_cost_usd=0.01" in small["next_step"]


async def test_a_dry_run_does_not_execute_an_algorithm(swarm):
    code = "def algorithm(agents, task):\n    return 1 / 0"
    dry = await swarm.call("run_social_algorithm", task="Go", code=code, dry_run=True)
    assert dry["estimate"]["cost_high"] == 5


@on_both
async def test_spend_and_list_add_up_each_owners_runs(database, swarm):
    first = await swarm.call("aggregate", task="Go", models=["gpt-5.4", "claude-sonnet-5"])
    second = await swarm.again("run_roundrobin", first, task="More")
    total = pytest.approx(first["usage"]["cost_usd"] + second["usage"]["cost_usd"])
    assert [row["cost_usd"] for row in await swarm.stored()] == [total]
    by_model = await spend()
    assert by_model["cost_usd"] == total
    assert {row["model"]: row["calls"] for row in by_model["rows"]} == {
        "gpt-5.4": 3,
        "claude-sonnet-5": 2,
    }
    assert (await spend(owner="ann"))["rows"] == []
    assert (await spend("--since", "2999-01-01"))["rows"] == []
    assert (await command("delete", first["conversation_id"])).exit_code == 0
    by_pattern = {
        row["pattern"]: row["cost_usd"] for row in (await spend("--by", "pattern"))["rows"]
    }
    assert by_pattern["aggregate"] == pytest.approx(first["usage"]["cost_usd"])
    assert isinstance((await command("spend", "--since", "soon")).exception, InvalidInputError)


async def test_costs_of_the_first_store_format_are_carried_over(home):
    shutil.copy(FIXTURES / "store-0001.db", home / "swarms.db")
    stored = json.loads((FIXTURES / "store-0001.json").read_text("utf-8"))[current_owner.get()]
    async with connect() as swarm:
        listed = [row["cost_usd"] for row in await swarm.stored()]
    latest_runs = [result["usage"]["cost_usd"] for result in stored]
    assert listed[:-1] == pytest.approx(latest_runs[:-1])
    assert listed[-1] > latest_runs[-1] > 0  # The oldest conversation has two runs.
    assert (await spend("--since", "all"))["cost_usd"] == pytest.approx(sum(listed))
