"""Reviewing again, dismissing, resuming an incomplete review, and merges."""

import json
import re
import subprocess
import sys

import pytest

import mcp_swarms as swarms
from mcp_swarms.code_review.memory import fingerprint
from mcp_swarms.workspace.git.change import ChangedFile, Edit
from tests.support.harness import team, write
from tests.support.repositories import git
from tests.support.reviews import NEW, OLD, PAIR, finding, listed, reviewing
from tests.support.standin import Refuse

pytestmark = pytest.mark.usefixtures("repository")
slow = pytest.mark.slow

AB = team("A", "B")
DISMISSAL = """[[dismissed]]
file = "pay.py"
title = "Divides by zero"
quote = "    total = amount / user.count"
reason = "Never zero."
"""


def brief(result, *names):
    return [tuple(found[name] for name in names) for found in result["review"]["findings"]]


def commit(folder, files):
    write(folder, files)
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Change")


def test_a_fingerprint_ignores_line_numbers_but_not_the_place_of_an_edit():
    def of(text, at):
        edit = Edit(old_start=at, removed=[], new_start=at, added=1)
        return fingerprint(ChangedFile(path="a", status="modified", text=text, edits=[edit]))

    same = of("open\ncheck\nuse\nclose\n", 2)
    assert of("# A title.\nopen\ncheck\nuse\nclose\n", 3) == same
    assert of("open\nuse\ncheck\nclose\n", 3) != same


@slow
async def test_one_file_of_twenty_costs_a_fifth_at_most_after_a_rebase(repository, swarm, provider):
    def module(n, step):
        body = (f"def f{n}_{k}(x):\n    return x {step} {k}\n" for k in range(12))
        return "import a\nimport b\n" + "".join(body)

    commit(repository, {f"m{n}.py": module(n, "+") for n in range(20)})
    git(repository, "checkout", "-b", "pr")
    commit(repository, {f"m{n}.py": module(n, "/") for n in range(20)})
    found = [finding(f"Zero {n}", "return x / 0", file=f"m{n}.py", line=4) for n in range(5)]
    provider.script = reviewing({"A": found})
    first = await swarm.call("review", diff="main...HEAD", agents=AB)
    git(repository, "checkout", "main")
    commit(repository, {f"m{n}.py": "# Licence.\n" + module(n, "+") for n in range(20)})
    git(repository, "checkout", "pr")
    git(repository, "rebase", "main")
    commit(repository, {"m0.py": "# Licence.\n" + module(0, "*")})

    estimate = (await swarm.again("review", first, dry_run=True))["estimate"]
    provider.reset()
    provider.script = reviewing({}, {"Zero 0": "fixed"})
    second = await swarm.again("review", first)
    assert second["review"]["coverage"]["reviewed"] == estimate["files"] == ["m0.py"]
    assert [shown["title"] for call in provider.calls for shown in listed(call)] == ["Zero 0"]
    assert brief(second, "state", "line", "check")[:4] == [("open", 5, "confirmed")] * 4
    assert brief(second, "title", "state")[4] == ("Zero 0", "fixed")
    assert second["usage"]["cost_usd"] <= first["usage"]["cost_usd"] / 5


@slow
async def test_an_unchanged_change_is_free_until_the_review_is_another(swarm, provider):
    first = await swarm.call("review", agents=AB)
    assert (await swarm.again("review", first, dry_run=True))["estimate"]["cost_high"] == 0
    same = await swarm.again("review", first)
    assert (same["usage"]["calls"], brief(same, "id", "state")) == (0, [("F1", "open")])
    for other in ({"full": True}, {"focus": "Money"}, {"language": "Tamil"}, {"agents": AB[:1]}):
        again = await swarm.again("review", first, **other)
        assert again["review"]["coverage"]["reviewed"] == ["pay.py"], other
    assert (await swarm.again("review", first))["usage"]["calls"] == 0


@slow
def test_with_no_change_no_key_or_client_is_needed(cli, monkeypatch):
    assert "no review yet" in cli("review", "--continue", "last", "-m", "gpt-5.4")[2]
    monkeypatch.delenv("OPENAI_API_KEY")
    command = [sys.executable, "-X", "importtime", "-m", "mcp_swarms", "review"]
    done = subprocess.run(
        [*command, "--continue", "last", "-m", "gpt-5.4"], capture_output=True, text=True
    )
    assert (done.returncode, "Unchanged since the last review: 1" in done.stdout) == (0, True)
    assert not re.search(r"\| +(litellm|openai)\b", done.stderr)


@slow
async def test_a_finding_in_a_caller_is_settled_once_anything_changes(repository, swarm, provider):
    commit(repository, {"pay.py": OLD, "shop.py": "from pay import pay\n"})
    write(repository, {"pay.py": OLD.replace("pay", "bill")})
    provider.script = reviewing({"A": [finding("Gone", "from pay import pay", file="shop.py")]})
    first = await swarm.call("review", agents=AB)
    assert (await swarm.again("review", first))["usage"]["calls"] == 0
    write(repository, {"pay.py": OLD.replace("pay", "bill") + "pay = bill\n"})
    provider.script = reviewing({}, {"Gone": "fixed"})
    assert brief(await swarm.again("review", first), "state") == [("fixed",)]


@slow
async def test_another_branch_fixes_nothing(repository, swarm, provider):
    git(repository, "checkout", "-b", "pr")
    commit(repository, {})
    first = await swarm.call("review", diff="main...HEAD", agents=AB)
    git(repository, "checkout", "-b", "other", "main")
    commit(repository, {"other.py": "x = 1\n"})
    provider.script = reviewing({}, {"Divides by zero": "fixed"})
    for _ in range(2):
        again = await swarm.again("review", first)
        assert (brief(again, "state"), "another branch" in again["warnings"][0]) == (
            [("open",)],
            True,
        )
    assert (await swarm.stored())[0]["title"] == "Review of pr: main...HEAD"


@slow
async def test_a_resume_asks_only_the_missing_reviewer_and_keeps_the_ids(swarm, provider):
    provider.script = reviewing({"A": [finding(severity="low")], "B": Refuse(401)})
    first = await swarm.call("review", agents=AB)
    assert "resume_run" in first["next_step"]
    provider.reset()
    provider.script = reviewing({"B": [finding("Unused", "import db")]})
    done = await swarm.again("resume_run", first)
    assert brief(done, "id", "title", "check", "state") == [
        ("F2", "Unused", "confirmed", "new"),
        ("F1", "Divides by zero", "confirmed", "new"),
    ]
    assert (provider.of("A"), done["failures"], done["next_step"]) == ([], [], None)
    assert "2 findings" in done["answer"]
    assert "has completed" in await swarm.refused(
        "resume_run", conversation_id=first["conversation_id"]
    )
    assert (await swarm.again("review", first))["usage"]["calls"] == 0


@slow
def test_a_resume_asks_only_the_missing_checker(cli, provider):
    script = provider.script
    provider.script = lambda call: Refuse(400) if listed(call) else script(call)
    again = re.search("who is missing: mcp-swarms (.*)", cli("review", *PAIR)[2])[1]
    provider.reset()
    provider.script = script
    assert ("confirmed · new" in cli(*again.split())[1], len(provider.calls)) == (True, 1)


async def test_an_incomplete_review_does_not_pass_by_being_repeated(swarm, provider):
    provider.script = reviewing({"B": Refuse(401)})
    first = await swarm.call("review", agents=AB)
    assert (await swarm.again("review", first))["review"]["verdict"] == "incomplete"


@slow
async def test_a_dismissal_calls_no_model_and_holds(repository, swarm, provider):
    first = await swarm.call("review", agents=AB)
    call = {"dismiss": ["F1: Never zero."], "request_id": "once"}
    for _ in range(2):
        done = await swarm.again("review", first, **call)
        assert (done["review"]["verdict"], done["usage"]["calls"]) == ("clean", 0)
    write(repository, {"pay.py": "# Pay.\n" + NEW})
    unread = await swarm.again("review", first, dismiss=["F1: Really."])
    assert (unread["review"]["verdict"], unread["usage"]["calls"]) == ("incomplete", 0)
    review = (await swarm.again("review", first))["review"]
    assert (review["verdict"], review["coverage"]["reviewed"]) == ("clean", ["pay.py"])
    assert [(f["id"], f["line"], f["reason"]) for f in review["dismissed"]] == [
        ("F1", 4, "Really.")
    ]


@slow
def test_a_branch_cannot_dismiss_its_own_findings(cli, repository, provider):
    settings = '[review]\nfail_on = "high"\npaths = ["!skip.py"]\n'
    commit(repository, {"pay.py": OLD, ".mcp-swarms.toml": settings})
    git(repository, "checkout", "-b", "pr")
    write(repository, {"pay.py": NEW, "skip.py": "x = 1\n"})
    again = ("review", *PAIR, "--continue", "last")
    assert cli(*again)[0] == 4
    assert cli(*again, "--fail-on", "critical")[0] == 0
    write(repository, {".mcp-swarms.toml": settings + DISMISSAL})
    assert (cli(*again)[0], len(provider.calls)) == (0, 3)
    commit(repository, {})
    assert cli(*again, "main...HEAD")[0] == 4
    assert not any("skip.py" in call.text for call in provider.calls)


@slow
def test_only_the_resolution_of_a_merge_is_reviewed(cli, repository, tmp_path):
    def reviewed(*diff):
        estimate = json.loads(cli("review", *diff, *PAIR, "--dry-run", "--json")[1])["estimate"]
        return estimate["files"]

    git(repository, "checkout", "-b", "pr")
    commit(repository, {})
    assert "ask for main...HEAD" in cli("review", *PAIR)[1]
    git(repository, "checkout", "main")
    commit(repository, {"pay.py": OLD.replace("= amount", "= 2"), "theirs.py": "x = 1\n"})
    git(repository, "checkout", "pr")
    subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@t", "merge", "main"])
    write(repository, {"pay.py": NEW + "# Merged.\n"})
    git(repository, "add", ".")
    write(repository, {".git/info/attributes": "* merge=own\n"})
    git(repository, "config", "merge.own.driver", f"touch {tmp_path / 'ran'}")
    assert reviewed() == reviewed("staged") == ["pay.py"]
    commit(repository, {})
    assert (reviewed("HEAD"), (tmp_path / "ran").exists()) == (["pay.py"], False)


def test_the_library_remembers_through_json(repository, provider):
    provider.script = reviewing({"gpt-5.4": [finding()]})
    options = {"repository": repository, "models": ["gpt-5.4"]}
    first = swarms.review(**options)
    earlier = type(first).model_validate_json(first.model_dump_json())
    second = swarms.review(**options, earlier=earlier)
    assert (second.usage.calls, second.verdict, second.next_id) == (0, "findings", 2)


def test_a_review_that_left_no_memory_is_read_again_in_full(repository, provider):
    provider.script = reviewing({"gpt-5.4": [finding()]})
    options = {"repository": repository, "models": ["gpt-5.4"]}
    earlier = swarms.review(**options).model_copy(update={"memory": None})
    again = swarms.review(**options, earlier=earlier)
    assert (again.coverage.reviewed, [f.state for f in again.findings]) == (["pay.py"], ["open"])
