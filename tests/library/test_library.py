"""Agents, chats and the helper functions."""

import ast
import asyncio
import inspect
import json
import os
import subprocess
import sys

import pytest
import yaml

import mcp_swarms as swarms
from mcp_swarms import Agent, GroupChat, RoundRobinSwarm, ScriptedModel
from tests.support.harness import team
from tests.support.standin import Refuse


def agents(*names, **options):
    return [Agent(**spec) for spec in team(*names, **options)]


def scripted(name, *lines):
    return Agent(agent_name=name, model=ScriptedModel(lines))


def test_importing_changes_nothing_and_loads_nothing_heavy():
    code = (
        "import os, sys, threading; before = dict(os.environ); import mcp_swarms;"
        "assert dict(os.environ) == before and threading.active_count() == 1;"
        "assert not {'litellm', 'sqlalchemy', 'mcp', 'rich', 'yaml'} & sys.modules.keys()"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


async def test_an_agent_remembers_its_turns_but_not_a_failed_one(provider, home):
    (agent,) = agents("A", max_loops=1, persistent_memory=False)
    assert agent.run("One") == "A says #1"  # Even inside a running loop, as in a notebook.
    provider.script = lambda call: Refuse(401) if "Two" in call.last else None
    with pytest.raises(swarms.AgentError, match="OPENAI_API_KEY"):
        agent.run("Two")
    assert await agent.arun("Three") == "A says #3"
    assert "Two" not in provider.calls[-1].text
    assert not list(home.iterdir())


def test_talk_to_and_structured_answers():
    listener = scripted("B", "Heard", {"value": "many"}, {"value": 3})
    assert scripted("A").talk_to(listener, "Hello") == "Heard"
    assert listener.model.requests[0].turns[0].text == "[A]\nHello"
    assert listener.run("Count", answer_schema={"type": "integer"}) == 3
    assert "breaks the schema" in listener.model.requests[-1].turns[-1].text


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: Agent(max_loops=3), "max_loops"),
        (lambda: Agent(persistent_memory=True), "persistent_memory"),
        (lambda: Agent(system_promt="x"), "Did you mean 'system_prompt'?"),
        (lambda: Agent(agent_name="System"), "reserved"),
        (lambda: Agent().run(" "), "blank"),
        (lambda: Agent(model_name="xai/grok").run("Go"), "XAI_API_KEY"),
        (lambda: GroupChat(agents=agents("A")), "at least 2"),
        (lambda: GroupChat(agents=agents("A", "A")), "Duplicate"),
        (lambda: GroupChat(agents=agents("A", "B"), output_type="xml"), "output_type"),
        (lambda: RoundRobinSwarm(agents=[]), "empty"),
        (lambda: RoundRobinSwarm(agents=["A"]), "instance of Agent"),
        (lambda: RoundRobinSwarm(agents=agents("A")).run_batch(["Go", ""]), "blank"),
        (lambda: swarms.aggregate(agents("A")), "task"),
        (lambda: swarms.aggregate(None, "Go"), "workers"),
        (lambda: swarms.aggregate(["A"], "Go"), "workers"),
        (lambda: swarms.aggregate(agents("A"), "Go", type="xml"), "type"),
        (lambda: swarms.run_agent(None, "Go"), "agent"),
        (lambda: swarms.run_agent(Agent(), None), "task"),
        (lambda: swarms.find_agent_by_name([], "A"), "empty"),
        (lambda: swarms.find_agent_by_name(agents("A"), " "), "blank"),
        (lambda: swarms.find_agent_by_name(agents("Ann"), "Anna"), "Did you mean 'Ann'?"),
    ],
)
def test_mistakes_are_value_errors_that_cost_nothing(provider, build, words):
    with pytest.raises(ValueError, match=words) as caught:
        build()
    assert isinstance(caught.value, swarms.InvalidInputError)
    assert not provider.calls


ROWS = [
    {"index": 0, "role": "User", "content": "Gö", "metadata": {}},
    {"index": 1, "role": "A", "content": "Done", "metadata": {"loop": 0}},
]


@pytest.mark.parametrize(
    ("kinds", "read", "expected"),
    [
        ("list", list, [{"role": "User", "content": "Gö"}, {"role": "A", "content": "Done"}]),
        ("dict dictionary", list, ROWS),
        ("dict-all-except-first", list, ROWS[1:]),
        ("str string all", str, "User: Gö\n\nA: Done"),
        ("str-all-except-first", str, "A: Done"),
        ("final last", str, "Done"),
        ("json", json.loads, ROWS),
        ("yaml", yaml.safe_load, ROWS),
    ],
)
def test_output_types(kinds, read, expected):
    for kind in kinds.split():
        swarm = RoundRobinSwarm(agents=[scripted("A", "Done")], output_type=kind)
        assert read(swarm.run("Gö")) == expected


async def test_runs_share_agents_without_changing_them(provider):
    members = agents("A", "B")
    before = [agent.model_dump() for agent in members]
    chat = GroupChat(agents=members, max_loops=2, idle_timeout=5)
    assert await asyncio.gather(chat.arun("One"), chat.arun("Two")) == ["A: A says #1"] * 2
    assert [agent.model_dump() for agent in members] == before
    assert members[0].run("Three") == "A says #1"
    assert chat.usage.calls == 2


def test_without_auto_equip_bids_use_no_tool_and_verbose_prints_panels(provider, capsys):
    GroupChat(agents=agents("A", "B"), max_loops=2, auto_equip=False, verbose=True).run("Go")
    assert [(call.tools, call.fields) for call in provider.calls] == [
        ({}, ["score", "message"])
    ] * 2
    assert "─ A (bid 0.9) ─" in capsys.readouterr().out


def test_round_robin_callback_and_batch():
    loops = []
    swarm = RoundRobinSwarm(
        agents=[scripted("A", *"wxyz")], max_loops=2, callback=lambda *given: loops.append(given)
    )
    assert swarm.run_batch(["One", "Two"]) == ["x", "z"]
    assert loops == [(0, "w"), (1, "x"), (0, "y"), (1, "z")]
    assert "One" not in swarm.agents[0].model.requests[-1].turns[0].text


def test_an_error_carries_what_was_said():
    swarm = RoundRobinSwarm(agents=[scripted("A", "Once", "Twice")], max_loops=3, max_calls=1)
    with pytest.raises(swarms.BudgetExceededError, match="max_calls=1") as stopped:
        swarm.run("Go")
    swarm.max_calls = 9
    with pytest.raises(RuntimeError, match="no more lines") as failed:
        swarm.run("Go")
    assert [row["content"] for row in stopped.value.messages] == ["Go", "Once"]
    assert [row["content"] for row in failed.value.messages] == ["Go", "Twice"]
    assert swarm.failures[0]["agent_name"] == "A"


def test_aggregate_has_no_task_row_and_prefers_claude_if_it_has_a_key(provider, caplog):
    provider.script = lambda call: Refuse(401) if call.agent == "B" else None
    rows = swarms.aggregate(agents("A", "B", "C"), "Go", type="dict")
    assert [row["role"] for row in rows] == ["A", "C", "Aggregator"]
    assert "B failed" in caplog.text
    assert provider.calls[-1].model == "claude-sonnet-5"
    assert "3,000 words" in provider.calls[-1].last
    del os.environ["ANTHROPIC_API_KEY"]
    assert swarms.aggregate([Agent()], "Go").startswith("Worker: ")
    assert provider.calls[-1].model == "gpt-5.4"


def test_a_scripted_aggregate_reaches_no_provider(provider):
    assert swarms.aggregate([scripted("A", "Mine", "All")], "Go", "final") == "All"
    assert not provider.calls


async def test_run_agent_and_the_lookups():
    ann, bob = members = [scripted("Ann", "Hi", "Ho"), scripted("Bob")]
    assert (swarms.run_agent(ann, "Go"), await swarms.arun_agent(ann, "Go")) == ("Hi", "Ho")
    with pytest.raises(RuntimeError, match="Bob failed"):
        swarms.run_agent(bob, "Go")
    with pytest.raises(TypeError):
        swarms.run_agent("Ann", "Go")
    with pytest.raises(TypeError):
        swarms.find_agent_by_name(members, 1)
    assert swarms.find_agent_by_name([print, *members], "Bob") is bob
    assert swarms.find_agent_by_id(members, bob.id) is bob
    assert swarms.find_agent_by_id(members, "nobody") is None
    assert swarms.return_all_agent_names(members) == ["Ann", "Bob"]


@pytest.mark.parametrize("name", swarms.__all__)
def test_every_export_has_its_own_docstring(name):
    # Read from the source, since a dataclass without a docstring generates one.
    definition = ast.parse(inspect.getsource(getattr(swarms, name))).body[0]
    assert ast.get_docstring(definition)
