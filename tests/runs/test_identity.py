"""A repeated call or job is recognised, whichever version stored it."""

import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import create_model

from mcp_swarms import abatch
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.runs.arguments import CommonArguments, StartArguments, arguments_of
from mcp_swarms.runs.identity import request_digests, row_digests
from mcp_swarms.store.records import Plan
from tests.fixtures.make_calls import CALLS, GO, do_jobs, fill_project, make_requests
from tests.support.harness import connect

FIXTURES = Path(__file__).parents[1] / "fixtures"


def restore(home, commit):
    shutil.copyfile(FIXTURES / f"calls-{commit}.db", home / "swarms.db")
    with closing(sqlite3.connect(home / "swarms.db")) as db, db:
        db.execute("UPDATE requests SET created_at = ?", [time.time()])  # A request_id expires.


def extended(model):
    return create_model(model.__name__, __base__=model, added=(int, 7))


@pytest.fixture
def add_option(monkeypatch):
    def add():
        for name, entry in PATTERNS.items():
            old, new = entry.options, extended(entry.options)
            monkeypatch.setattr(f"{old.__module__}.{old.__name__}", new)
            monkeypatch.setitem(PATTERNS, name, replace(entry, options=new))
        arguments_of.cache_clear()

    yield add
    arguments_of.cache_clear()


@pytest.mark.parametrize("is_added", [False, True], ids=["as it is", "with a new option"])
@pytest.mark.parametrize("commit", CALLS)
async def test_what_a_release_stored_is_not_paid_again(
    home, project, provider, add_option, commit, is_added
):
    restore(home, commit)
    fill_project(project)
    if is_added:
        add_option()
    await make_requests(CALLS[commit])
    if commit != "ea04330":
        await do_jobs()
    assert not provider.calls


async def test_a_new_option_changes_only_the_calls_that_use_it(home, provider, add_option):
    calls = {"once": ("run_roundrobin", GO)}
    await make_requests(calls)
    await abatch("run_roundrobin", [GO])
    paid = len(provider.calls)
    add_option()
    await make_requests(calls)
    await abatch("run_roundrobin", [GO | {"added": 7}])
    assert len(provider.calls) == paid
    await assert_is_another_call(provider, "once", added=8)


@pytest.mark.parametrize("change", [{"shuffle": False}, {"seed": 0}, {"added": 8}])
async def test_a_changed_option_is_not_the_call_of_a_release(home, provider, add_option, change):
    restore(home, "fb11646")
    add_option()
    await assert_is_another_call(provider, "robin", **change)


async def assert_is_another_call(provider, request_id, **change):
    async with connect() as swarm:
        refusal = await swarm.refused("run_roundrobin", request_id=request_id, **GO, **change)
    assert "used for a different call" in refusal
    paid = len(provider.calls)
    await abatch("run_roundrobin", [GO | change])
    assert len(provider.calls) == paid + len(GO["agents"])


def test_a_new_common_argument_or_agent_field_changes_no_identity():
    start = StartArguments.read(PATTERNS["aggregate"], GO)

    def digests(common_model, agent_model):
        agents = [agent_model(**agent) for agent in GO["agents"]]
        fields = {"agents": (list[agent_model], [])}
        common = create_model("Common", __base__=common_model, **fields)(agents=agents)
        plan = create_model("Plan", __base__=Plan, **fields).model_construct(
            pattern="aggregate", options=start.options, agents=agents
        )
        return request_digests(replace(start, common=common), []), row_digests(start, plan, [])

    before = digests(CommonArguments, AgentSpec)
    assert digests(extended(CommonArguments), extended(AgentSpec)) == before
