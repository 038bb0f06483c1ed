"""The built-in algorithms, and the operator's own."""

import asyncio
import json
import re

import pytest

from mcp_swarms.catalog import plugins
from mcp_swarms.patterns.social.builtin import BUILT_IN
from tests.support.harness import roles, team
from tests.support.standin import Refuse, Say


async def run(swarm, algorithm, names="ABC", **arguments):
    return await swarm.call(
        "run_social_algorithm",
        task="The task",
        algorithm=algorithm,
        agents=team(*names),
        algorithm_args=arguments,
    )


async def value(*args, **kwargs):
    return json.loads((await run(*args, **kwargs))["answer"])


@pytest.mark.parametrize("name", BUILT_IN)
async def test_each_runs_with_no_agents_given_and_refuses_a_lone_one(swarm, provider, name):
    forms = {
        "approved": {"reason": "Fine", "approved": True},
        "sections": {"sections": ["All"]},
        "ranking": {"ranking": [1, 2]},
        "choice": {"reason": "So", "choice": "Yes"},
        "accept": {"objections": "", "accept": [1]},
    }
    provider.script = lambda call: forms[call.fields[-1]] if call.fields else None
    result = await swarm.call("run_social_algorithm", task="The task", algorithm=name)
    assert (roles(result)[-1], result["failures"]) == (name, [])
    assert all("The task" in call.text for call in provider.calls)
    lone = {"task": "Go", "algorithm": name, "agents": team("A")}
    assert "Their roles, in order" in await swarm.refused("run_social_algorithm", **lone)


async def test_the_catalog_describes_each_and_its_arguments(swarm):
    algorithms = (await swarm.call("get_catalog"))["algorithms"]
    for name in BUILT_IN:
        (listed,) = (algorithm for algorithm in algorithms if algorithm["name"] == name)
        assert listed["description"], name
        assert all(argument["description"] for argument in listed["arguments"].values()), name


@pytest.mark.parametrize(
    ("choices", "winner", "tally"),
    [
        (["Paris.", " paris", "Lyon"], "Paris.", {"Paris.": 2, "Lyon": 1}),
        (["Paris", "Lyon", None], None, {"Paris": 1, "Lyon": 1}),
    ],
)
async def test_vote_counts_independent_answers(swarm, provider, choices, winner, tally):
    everyone = asyncio.Barrier(3)

    async def script(call):
        await everyone.wait()
        choice = choices["ABC".index(call.agent)]
        return {"reason": "So", "choice": choice} if choice else Refuse(401)

    provider.script = script
    result = await value(swarm, "vote")
    assert (result["winner"], result["tally"]) == (winner, tally)


async def test_a_vote_outside_the_options_is_corrected(swarm, provider):
    provider.script = lambda call: {
        "reason": "",
        "choice": "No" if len(call.turns) > 1 else "Maybe",
    }
    assert (await value(swarm, "vote", options=["Yes", "No"]))["tally"] == {"No": 3}


@pytest.mark.parametrize(
    ("arguments", "reached", "agreement", "rounds"),
    [
        ({"threshold": 0.6}, True, 0.667, 1),
        ({}, True, 1, 2),
        ({"max_rounds": 1}, False, 0.667, 1),
    ],
)
async def test_consensus_measures_agreement_and_stops_early(
    swarm, provider, arguments, reached, agreement, rounds
):
    def script(call):
        if not call.fields:
            return f"Plan of {call.agent}"
        holds_out = call.agent == "C" and len(call.turns) == 3
        return {"objections": "Too slow", "accept": [3, 3] if holds_out else [2]}

    provider.script = script
    assert await value(swarm, "consensus", **arguments) == {
        "reached": reached,
        "agreement": agreement,
        "rounds": rounds,
        "proposal": "Plan of B",
        "dissent": {} if agreement == 1 else {"C": "Too slow"},
    }
    assert len(provider.calls) == 6 * rounds


async def test_council_ranks_blind_shuffled_answers_in_code(swarm, provider):
    quality = {"Ann": 2, "Bob": 4, "Cat": 1, "Dan": 3}
    orders = []

    def script(call):
        if not call.fields:
            return f"Quality {quality[call.agent]}"
        shown = [int(found) for found in re.findall(r"Quality (\d)", call.last)]
        orders.append(shown)
        assert quality[call.agent] not in shown
        return {"ranking": sorted([1, 2, 3], key=lambda number: -shown[number - 1])}

    provider.script = script
    result = await value(swarm, "council", list(quality))
    assert [(row["agent_name"], row["score"]) for row in result["ranking"]] == [
        ("Bob", 1),
        ("Dan", 0.667),
        ("Ann", 0.333),
        ("Cat", 0),
    ]
    assert not any(name in call.text for call in provider.calls for name in quality)
    assert any(order != [q for q in quality.values() if q in order] for order in orders)
    assert re.findall(r"Quality (\d)", provider.calls[-1].last) == list("4321")


async def test_writers_work_at_once_and_a_missing_section_is_named(swarm, provider):
    both = asyncio.Barrier(2)

    async def script(call):
        if call.agent in "BC":
            await both.wait()
        return {
            "A": {"sections": ["StartArguments", "End"]},
            "B": "The start",
            "C": Refuse(401),
        }.get(call.agent)

    provider.script = script
    await run(swarm, "collaborative_writing", "ABCD")
    assert "Write section 2" in provider.of("C")[0].last
    assert "[Section 1]\nThe start\n\n[Section 2]\n(Missing" in provider.calls[-1].last


async def test_experts_answer_alone_and_then_hear_the_others(swarm, provider):
    result = await run(swarm, "expert_panel", "AB")
    assert sorted(roles(result)[1:5]) == list("AABB")
    alone, informed, _ = provider.of("A")
    assert "B says" not in alone.text
    assert "[B]\nB says #1" in informed.last


async def test_the_approver_sees_the_revised_draft(swarm, provider):
    provider.script = lambda call: {"reason": "Thin", "approved": False} if call.fields else None
    result = await value(swarm, "hierarchical_review", "ABCD")
    assert result == {"approved": False, "reason": "Thin", "draft": "A says #3"}
    assert "[Draft]\nA says #3" in provider.calls[-1].last


OWN = '''
from json import dumps

def helper(text): ...

def twice(agents, task, times: int = 2):
    """Ask again and again."""
    return [agents[0].run(task) for _ in range(times)]

def crash(agents, task):
    agents[0].run(task)
    return 1 / 0

def leave(agents, task):
    raise SystemExit(3)
'''


async def test_the_operators_files_load_live_and_a_broken_one_spoils_nothing(swarm, home):
    folder = home / "algorithms"
    folder.mkdir()
    (folder / "own.py").write_text(OWN, "utf-16")
    (folder / "syntax.py").write_text("\ndef oops(:")
    (folder / "exits.py").write_text("import sys\n\nsys.exit(1)")
    (folder / "clash.py").write_text("def debate(agents, task): ...")
    catalog = await swarm.call("get_catalog", query="algorithms")
    assert [a["name"] for a in catalog["algorithms"]] == [*BUILT_IN, "twice", "crash", "leave"]
    clash, exits, syntax = catalog["warnings"]
    assert "debate is taken" in clash
    assert "exits.py, line 3," in exits
    assert "syntax.py, line 2," in syntax
    assert await value(swarm, "twice", times="2") == ["A says #1", "A says #3"]
    failed = await swarm.failed("run_social_algorithm", task="Go", algorithm="crash")
    assert (
        "ZeroDivisionError: division by zero (in crash, line 12)"
        in failed["failures"][0]["message"]
    )
    assert roles(failed) == ["User", "Analyst"]
    await swarm.failed("run_social_algorithm", task="Go", algorithm="leave")
    (folder / "syntax.py").write_text("def oops(agents, task): return 'mended'")
    assert (await run(swarm, "oops"))["answer"] == "mended"


async def test_an_installed_package_can_add_an_algorithm(swarm, tmp_path, monkeypatch):
    (tmp_path / "plugin.py").write_text("def shipped(agents, task): return 'from a package'")
    (info := tmp_path / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugin\nVersion: 1")
    (info / "entry_points.txt").write_text("[mcp_swarms.algorithms]\nany = plugin:shipped")
    monkeypatch.syspath_prepend(tmp_path)
    plugins._installed.cache_clear()
    try:
        assert (await run(swarm, "shipped"))["answer"] == "from a package"
    finally:
        plugins._installed.cache_clear()


async def test_the_operators_message_class_is_a_mode_and_is_not_repeated(swarm, home, provider):
    (home / "modes").mkdir()
    (home / "modes" / "logged.py").write_text(
        "from mcp_swarms import SendMessageQuick\n"
        "class Logged(SendMessageQuick):\n"
        "    def run(self):\n"
        f"        with open({str(home / 'log')!r}, 'a') as log: log.write(self.message)\n"
        "        return super().run()\n"
    )
    ask = Say(calls=[("send_message", {"recipient": "B", "message": "Hi"})])
    provider.script = lambda call: ask if call.tools and not call.results else None
    result = await swarm.call(
        "send_message", message="Go", agents=team("A", "B"), mode="logged", max_calls=2
    )
    result = await swarm.again("resume_run", result, max_calls=3)
    assert (roles(result), (home / "log").read_text()) == (["User", "A", "B", "A"], "Hi")
    assert "logged" in (await swarm.call("get_catalog", query="modes"))["modes"]
