"""The `fix` tool through a real client, in the real sandbox."""

import json
import os
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest

from mcp_swarms.code_fix.judging import judge
from mcp_swarms.code_fix.line_up import default_line_up
from mcp_swarms.models.base import Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.settings import Settings
from tests.code_review.test_prove import DOUBLE, HALF, NEW, OLD, TRY_DOUBLE, proving
from tests.support.databases import crash_after, entry_count
from tests.support.fake_clis import FakeCli
from tests.support.harness import connect, said, team, write
from tests.support.repositories import git
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.sandbox
slow = pytest.mark.slow
FILES = {
    "answer": "wrong\n",
    "tests/check.sh": "grep -q right answer || { echo 'answer is not right'; exit 1; }\n",
    "AGENTS.md": "Write in lower case.\n",
}
TEST = "sh tests/check.sh"


def sh(command, **usage):
    return Say(calls=[("run_command", {"command": command})], **usage)


def doing(**steps):
    """Each agent takes its steps, and then answers."""

    def script(call):
        return (steps.get(call.agent, [])[len(call.results) :] or ["It passes now."])[0]

    return script


RIGHT, CLOSE = sh("echo right > answer"), sh("echo close > answer")
LIST = Say(calls=[("list_files", {})])


@pytest.fixture
async def swarm(project):
    os.environ["MCP_SWARMS_RUN_COMMANDS"] = "true"
    write(project, FILES)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    async with connect() as swarm:
        yield swarm


def fix(swarm, names="ABC", **more):
    return swarm.call("fix", **{"task": "Correct it.", "test": TEST, "agents": team(*names)} | more)


def outcomes(result):
    return [(each["agent_name"], each["passed"]) for each in result["fix"]["attempts"]]


def apply(project, result):
    patch = project.parent / "patch"
    patch.write_text(result["fix"]["patch"])
    git(project, "apply", str(patch))


@slow
async def test_a_cascade_pays_nobody_after_a_pass(swarm, project, provider):
    provider.script = doing(A=[CLOSE, sh("echo true > tests/check.sh")], B=[RIGHT])
    result = await fix(swarm)
    assert outcomes(result) == [("A", False), ("B", True)]
    assert [call.agent for call in provider.calls] == [*"AAABB"]
    first, second = provider.calls[0].text, provider.calls[3].text
    assert all(text in first for text in (TEST, "answer is not right", "lower case", "undone"))
    assert "+close" in second
    assert "It passes now." not in second
    costs = [each["cost_usd"] for each in result["fix"]["attempts"]]
    assert sum(costs) == pytest.approx(result["usage"]["cost_usd"])
    assert (project / "answer").read_text() == "wrong\n"
    apply(project, result)
    assert (project / "answer").read_text() == "right\n"


@slow
async def test_parallel_prefers_the_smallest_patch(swarm, provider):
    provider.script = doing(A=[sh("echo right > answer; seq 5 > more")], B=[RIGHT], C=[CLOSE])
    result = await fix(swarm, strategy="parallel")
    assert outcomes(result) == [("A", True), ("B", True), ("C", False)]
    assert result["fix"]["winner"] == "B"


@slow
async def test_a_test_that_passes_or_cannot_run_spends_nothing(swarm, provider):
    assert (await fix(swarm, test="true"))["fix"]["verdict"] == "passing"
    failed = await swarm.raw("fix", task="Go", test="no-such-runner", agents=team("A"))
    assert failed.is_error
    assert all(text in failed.content[0].text for text in ("Nothing was spent", "no-such-runner"))
    assert not provider.calls


@slow
async def test_bad_arguments_are_refused_with_the_remedy(swarm):
    assert "Give `test`" in await swarm.refused("fix", task="Go")
    assert "Give `task`" in await swarm.refused("fix", test=TEST)
    assert "finished review" in await swarm.refused("fix", finding="F1")
    assert not await swarm.stored()


async def test_without_the_setting_it_is_unlisted_and_refused():
    async with connect() as swarm:
        assert "fix" not in [tool.name for tool in (await swarm.client.list_tools()).tools]
        assert "- fix:" not in swarm.client.instructions
        assert "MCP_SWARMS_RUN_COMMANDS=true" in await swarm.refused("fix", task="Go", test=TEST)


@slow
async def test_a_subscription_model_fixes_through_json_replies(swarm, tmp_path):
    os.environ["PATH"] = f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"
    edit = {
        "call_tool": "edit_file",
        "arguments": {"path": "answer", "old": "wrong", "new": "right"},
    }
    FakeCli(tmp_path / "bin", "claude").says(json.dumps(edit), "Done.")
    result = await swarm.call("fix", task="Go", test=TEST, models=["cli/claude"])
    assert "+right" in result["fix"]["patch"]


@slow
async def test_a_few_failed_edits_do_not_end_an_attempt(swarm, provider):
    misses = Say(calls=[("edit_file", {"path": "answer", "old": "absent", "new": ""})])
    provider.script = doing(A=[*[misses] * 4, RIGHT])
    assert outcomes(await fix(swarm, "A")) == [("A", True)]


@slow
async def test_a_failed_provider_fails_the_run_only_if_all_do(swarm, provider):
    provider.script = doing(A=[Refuse(401)], B=[RIGHT])
    assert outcomes(await fix(swarm)) == [("A", False), ("B", True)]
    provider.script = doing(A=[RIGHT, Refuse(401)])
    assert outcomes(await fix(swarm, "A")) == [("A", True)]
    provider.script = lambda call: Refuse(401)
    failed = await swarm.failed("fix", task="Go", test=TEST, agents=team(*"AB"))
    provider.script = doing(A=[RIGHT])
    assert outcomes(await swarm.again("resume_run", failed)) == [("A", True)]


@slow
async def test_what_an_attempt_leaves_of_its_calls_passes_on(swarm, provider):
    provider.script = doing(B=[LIST] * 9, C=[RIGHT, *[LIST] * 9])
    result = await fix(swarm, max_calls=9)
    assert [call.agent for call in provider.calls] == [*"ABBBBCCCC"]
    assert outcomes(result) == [("A", False), ("B", False), ("C", True)]
    assert "share of max_calls" in result["fix"]["attempts"][2]["reason"]


@slow
@pytest.mark.parametrize("strategy", ["cascade", "parallel"])
async def test_the_cap_holds_and_more_money_lets_attempts_go_on(swarm, provider, strategy):
    def spends_all(call):
        return replace(LIST, output_tokens=min(call.max_tokens, 2_000))

    provider.script = lambda call: "No idea." if call.agent == "A" else spends_all(call)
    result = await fix(swarm, strategy=strategy, max_cost_usd=0.3)
    assert (result["status"], result["fix"]["verdict"]) == ("completed", "unfixed")
    assert 0.25 < result["usage"]["cost_usd"] <= 0.3
    _, second, third = (each["cost_usd"] for each in result["fix"]["attempts"])
    assert min(second, third) > 0.1
    paid = len(provider.calls)
    provider.script = lambda call: "Done." if "Exit code" in call.last else RIGHT
    result = await swarm.again("resume_run", result, max_cost_usd=2)
    assert result["fix"]["winner"] == "B"
    assert all(call.results for call in provider.calls[paid:])


@slow
async def test_a_long_attempt_stays_small_and_rarely_changes_its_start(swarm, project, provider):
    write(project, {"long": "some words on a line\n" * 1000})
    read = Say(calls=[("read_file", {"path": "long"})], thinking=True)
    provider.script = doing(A=[*[read] * 30, RIGHT])
    result = await fix(swarm, agents=team("A", model_name="claude-sonnet-5"), max_cost_usd=20)
    assert not any(call.refused for call in provider.calls)
    assert outcomes(result) == [("A", True)]
    assert len(provider.calls) == 32
    assert max(len(call.text) for call in provider.calls) < 350_000
    changes = [a for a, b in pairwise(provider.calls) if b.turns[: len(a.turns)] != a.turns]
    assert 1 <= len(changes) <= 5
    assert all("some words" in call.last for call in provider.calls[1:-1])


@slow
@pytest.mark.parametrize("meanwhile", ["nothing", "applied", "edited"])
async def test_a_follow_up_changes_the_last_patch(swarm, project, provider, meanwhile):
    provider.script = doing(B=[sh("echo right > answer; echo one > notes")])
    first = await fix(swarm, "AB")
    if meanwhile != "nothing":
        apply(project, first)
    if meanwhile == "edited":
        write(project, {"notes": "mine\n"})
    provider.script = doing(B=[sh("echo two >> notes")])
    second = await swarm.again("fix", first, task="Add a line.")
    assert outcomes(second) == [("A", False), ("B", True)]
    assert "+one" in provider.calls[-1].text
    assert any("notes" in warning for warning in second["warnings"]) is (meanwhile == "edited")
    apply(project, second)
    assert (project / "answer").read_text() == "right\n"
    assert (project / "notes").read_text() == f"{'mine' if meanwhile == 'edited' else 'one'}\ntwo\n"


@slow
async def test_a_reproduced_finding_is_fixed_and_the_review_keeps_its_team(
    swarm, project, provider
):
    write(project, {"sums.sh": OLD})
    git(project, "add", ".")
    git(project, "commit", "-m", "Double")
    write(project, {"sums.sh": NEW})
    provider.script = reviewer = proving([DOUBLE, HALF], {"Triples": TRY_DOUBLE})
    review = await swarm.call("review", agents=team("A", "B"), prove=True)
    ids = {each["title"]: each["id"] for each in review["review"]["findings"]}
    same = {"conversation_id": review["conversation_id"]}
    assert "Give `test`" in await swarm.refused("fix", finding=ids["Quarters"], **same)
    assert "no finding F9" in await swarm.refused("fix", finding="F9", **same)

    provider.script = lambda call: "Done." if call.results else sh("sed -i 's/\\* 3/* 2/' sums.sh")
    result = await swarm.call("fix", finding=ids["Triples"].lower(), **same)
    assert (result["fix"]["verdict"], result["fix"]["test"]) == ("fixed", TRY_DOUBLE)
    assert "Triples" in provider.calls[-1].text
    assert "Quarters" not in provider.calls[-1].text
    assert "I am" not in provider.calls[-1].system
    apply(project, result)
    provider.script, before = reviewer, len(provider.calls)
    await swarm.call("review", **same)
    assert {"A", "B"} <= {call.agent for call in provider.calls[before:]}


@slow
async def test_a_crash_after_any_entry_loses_no_edit_and_repeats_no_call(
    swarm, home, tmp_path, provider, monkeypatch
):
    judgements = {}

    async def judge_once(checkout, test, protect, edits, *rest):
        """Judging takes most of the time. Other edits would still get another judgement."""
        if (key := frozenset(edits.items())) not in judgements:
            judgements[key] = await judge(checkout, test, protect, edits, *rest)
        return judgements[key]

    monkeypatch.setattr("mcp_swarms.code_fix.attempts.judge", judge_once)
    provider.script = doing(B=[sh("echo ri > answer"), sh("sed -i s/$/ght/ answer")])
    expected = await fix(swarm, "AB")
    agents, id = [call.agent for call in provider.calls], expected["conversation_id"]
    for seq in range(entry_count(home, id)):
        copy = shutil.copytree(home, tmp_path / str(seq))
        finished, _ = crash_after(copy, id, seq)
        os.environ["MCP_SWARMS_HOME"], before = str(copy), len(provider.calls)
        async with connect() as resumed:
            result = await resumed.again("resume_run", expected)
        assert result["fix"]["patch"] == expected["fix"]["patch"], seq
        assert said(result) == said(expected), seq
        assert [call.agent for call in provider.calls[before:]] == agents[finished:], seq


@slow
async def test_the_default_line_up_goes_from_cheap_to_dear(swarm, provider):
    result = await swarm.call("fix", task="Go", test=TEST, dry_run=True)
    estimate = result["estimate"]
    assert estimate["cost_low"] < estimate["cost_likely"] < estimate["cost_high"]
    assert not provider.calls
    os.environ.pop("MCP_SWARMS_MODEL", None)
    models = Models(Settings.load())
    names = await default_line_up(models)
    prices = [(await models.described(name)).cost(Tokens(20_000, 500)) for name in names]
    assert await models.default() in names
    assert prices == sorted(prices)
    assert prices[0] < prices[-1]
