"""The `fix` command and the library's `fix`, in the real sandbox."""

import json
import subprocess

import pytest

import mcp_swarms
from mcp_swarms import Agent, InvalidInputError
from tests.code_fix.test_fix_tool import CLOSE, FILES, RIGHT, TEST, doing, sh
from tests.code_review.test_prove import DOUBLE, NEW, OLD, TRY_DOUBLE, proving
from tests.support.harness import team, write
from tests.support.repositories import git

pytestmark = pytest.mark.sandbox
slow = pytest.mark.slow
AGENTS = ("--args", json.dumps({"agents": team("A", "B")}))
FIX = ("fix", "Correct it.", "--test", TEST, *AGENTS)


@pytest.fixture(autouse=True)
def checkout(project, monkeypatch):
    """The command starts below the top."""
    write(project, FILES)
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    monkeypatch.chdir(project / "tests")
    monkeypatch.delenv("MCP_SWARMS_ROOTS")


def last_id(cli):
    return json.loads(cli("list", "--json")[1])["conversations"][0]["conversation_id"]


@slow
def test_stdout_is_the_patch_and_it_can_be_applied_later(cli, provider, project):
    odd = r"right\r\n::x ##[y]\r\n\tz "
    provider.script = doing(A=[CLOSE], B=[sh(f"printf '{odd}' > answer")])
    code, patch, err = cli(*FIX)
    assert (code, (project / "answer").read_text()) == (0, "wrong\n")
    assert all(text in err for text in ("A failed ($", "B passed ($", "A: run_command $ echo"))
    assert "+right\r\n+::x ##[y]\r\n" in patch
    assert "##[" not in err
    expected = b"right\r\n::x ##[y]\r\n\tz "
    subprocess.run(["git", "apply"], cwd=project, input=patch.encode(), check=True)
    assert (project / "answer").read_bytes() == expected

    later, calls = ("fix", "--resume", last_id(cli), "--apply"), len(provider.calls)
    write(project, {"answer": "mine\n"})
    code, _, err = cli(*later)
    assert (code, (project / "answer").read_text()) == (2, "mine\n")
    assert "have changed since" in err
    write(project, FILES)
    assert cli(*later)[:2] == (0, patch)
    assert ((project / "answer").read_bytes(), len(provider.calls)) == (expected, calls)


@slow
def test_a_patch_is_not_applied_from_another_checkout(cli, provider, project, monkeypatch):
    provider.script = doing(A=[RIGHT])
    cli(*FIX)
    git(project.parent, "clone", str(project), "other")
    monkeypatch.chdir(project.parent / "other")
    code, _, err = cli("fix", "--resume", last_id(cli), "--apply")
    assert (code, f"it is for {project}" in err) == (2, True)
    assert {(f / "answer").read_text() for f in (project, project.parent / "other")} == {"wrong\n"}


@slow
def test_unfixed_exits_4_and_keeps_the_attempts(cli, provider, project):
    provider.script = doing(A=[CLOSE])
    code, out, err = cli(*FIX, "--apply")
    assert (code, out, (project / "answer").read_text()) == (4, "", "wrong\n")
    assert "Not fixed: no patch passed the test, in 2 attempts." in err
    assert "+close" in cli("show", last_id(cli))[1]


@slow
def test_attempts_that_used_their_share_go_on_with_resume(cli, provider, project):
    provider.script = doing(A=[CLOSE, CLOSE, RIGHT])
    code, out, err = cli(*FIX, "--max-calls", "2")
    assert (code, out, "ended early go on: mcp-swarms fix --resume" in err) == (4, "", True)
    code, out, _ = cli("fix", "--resume", last_id(cli), "--max-calls", "50", "--apply", "--json")
    assert (code, json.loads(out)["fix"]["winner"]) == (0, "A")
    assert (project / "answer").read_text() == "right\n"


@slow
def test_a_finding_is_of_the_last_review(cli, provider, project):
    assert "no finished review" in cli("fix", "--finding", "F1")[2]
    write(project, {"sums.sh": OLD})
    git(project, "add", ".")
    git(project, "commit", "-m", "Double")
    write(project, {"sums.sh": NEW})
    provider.script = proving([DOUBLE], {"Triples": TRY_DOUBLE})
    cli("review", "--prove", *AGENTS)
    provider.script = doing(A=[sh("sed -i 's/\\* 3/* 2/' sums.sh")])
    assert cli("fix", "--finding", "F1", "--apply", *AGENTS)[0] == 0
    assert (project / "sums.sh").read_text() == NEW.replace("* 3", "* 2")


@slow
def test_a_passing_test_and_a_dry_run_are_free(cli, provider):
    assert cli("fix", "Correct it.", "--test", "true", "--apply", *AGENTS)[:2] == (0, "")
    assert json.loads(cli(*FIX, "--dry-run", "--json")[1])["status"] == "estimated"
    assert not provider.calls


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["Correct it."], "Give `test`"),
        (["--test", TEST], "Give `task`"),
        (["--resume", "x", "--dry-run"], "Leave one out"),
    ],
)
def test_bad_input_is_refused(cli, arguments, cause):
    code, out, err = cli("fix", *arguments, *AGENTS)
    assert (code, out, cause in err) == (2, "", True)


@slow
def test_the_library_returns_the_patch_and_writes_nothing(provider, project):
    provider.script = doing(A=[CLOSE], B=[RIGHT])
    agents = [Agent(**spec) for spec in team("A", "B")]
    found = mcp_swarms.fix("Correct it.", TEST, repository=project, agents=agents)
    assert (found.verdict, found.winner, found.usage.calls) == ("fixed", "B", 4)
    assert "+right" in found.patch
    assert "+close" in found.report
    assert (project / "answer").read_text() == "wrong\n"
    with pytest.raises(InvalidInputError, match="are lists"):
        mcp_swarms.fix("Correct it.", TEST, protect="tests/")


@slow
def test_a_test_that_cannot_run_gets_remedies_that_help(cli):
    code, _, err = cli("fix", "Correct it.", "--test", "cargoo test", *AGENTS)
    assert code == 1
    assert all(text in err for text in ("cargoo", "new fix", "MCP_SWARMS_SANDBOX_FOLDERS"))
    assert "--resume" not in err
