"""`mcp-swarms review`: its exit codes and its formats."""

import json
import os
import re
import subprocess
from urllib.parse import unquote

import pytest

from tests.support.harness import COMMAND, until, write
from tests.support.rendering import sections
from tests.support.repositories import git
from tests.support.reviews import NASTY, NEW, ODD_NAME, PAIR, finding, listed, reviewing
from tests.support.standin import Refuse

pytestmark = pytest.mark.usefixtures("repository")

FORMATS = ("text", "markdown", "json", "sarif", "github", "gitlab")


def id_in(summary):
    return re.search(r"(?m)^([0-9a-f]{12}) ", summary)[1]


def sarif_run(out):
    (run,) = json.loads(out)["runs"]
    return run


def annotations(out):
    """(level, properties, message) for each command, read as GitHub's runner reads them."""
    found = re.findall(r"(?m)^\s*::(\S+) (.*?)::(.*)$", out)
    return [
        (
            level,
            {k: unquote(v) for k, v in (p.split("=", 1) for p in given.split(","))},
            unquote(text),
        )
        for level, given, text in found
    ]


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ((), 0),
        (("--fail-on", "critical"), 0),
        (("--fail-on", "high"), 4),
        (("--fail-on", "LOW"), 4),
    ],
)
def test_a_finding_fails_at_or_above_the_given_severity(cli, flags, code):
    ended, out, err = cli("review", *PAIR, *flags)
    assert (ended, err.splitlines()[-1][:6]) == (code, "Failed" if code else "Passed")
    assert out.endswith("1 finding: 1 high. Reviewed 1 file (the uncommitted changes).\n")
    assert out.startswith(
        "F1 high pay.py:3: Divides by zero\n  |     total = amount / user.count\n"
    )


@pytest.mark.slow
def test_too_few_reviewers_fail_whichever_command_ran_them(cli, provider):
    provider.script = reviewing({"B": Refuse(401)})
    code, out, err = cli("review", *PAIR)
    assert (code, "Only 1 of 2 reviewers" in out, "B: " in err) == (1, True, True)
    assert cli("review", *PAIR, "--min-reviewers", "1")[0] == 0
    assert cli("review", *PAIR, "--min-reviewers", "2")[0] == 1
    assert cli("run", "review", "Look", *PAIR)[0] == 1


@pytest.mark.parametrize("output", FORMATS)
@pytest.mark.slow
def test_unread_code_fails_until_it_is_left_out_on_purpose(cli, repository, provider, output):
    provider.script = reviewing({})
    write(repository, {"nul.js": bytes(range(256))})
    code, out, _ = cli("review", *PAIR, "--min-reviewers", "1", "--format", output)
    assert (code, "nul.js" in out) == (1, True)
    if output == "sarif":
        assert not sarif_run(out)["invocations"][0]["executionSuccessful"]
    assert cli("review", *PAIR, "--paths", "!nul.js", "--format", output)[0] == 0


def test_a_change_with_nothing_but_unread_code_fails(cli, repository, provider):
    write(repository, {"pay.py": bytes(range(256))})
    assert (cli("review", *PAIR)[0], provider.calls) == (1, [])


@pytest.mark.parametrize("output", FORMATS[1:])
@pytest.mark.slow
def test_a_failed_run_does_not_look_like_a_clean_one(cli, provider, output):
    provider.script = lambda call: Refuse(401)
    code, out, _ = cli("review", *PAIR, "--min-reviewers", "1", "--format", output)
    assert (code, "Every reviewer failed" in out) == (1, True)
    assert output != "sarif" or "results" not in sarif_run(out)


@pytest.mark.parametrize("flags", [("staged",), ("--paths", "docs/")])
def test_an_empty_change_passes_for_free(cli, provider, flags):
    code, out, _ = cli("review", *flags, *PAIR, "--min-reviewers", "2", "--format", "sarif")
    assert (code, sarif_run(out)["results"], provider.calls) == (0, [], [])


def test_bad_input_is_refused_before_spending(cli, repository, provider):
    for flags, cause in {
        ("nope...HEAD",): "'nope' is no commit",
        ("",): "DIFF is empty",
        ("--paths", "dcos/"): "no changed file matches dcos/",
        ("--min-reviewers", "3"): "has only 2",
        ("--max-cost-usd", "0"): "max_cost_usd",
        ("--fail-on", "worst"): "critical",
        ("--dry-run", "--format", "sarif"): "Leave one out",
        ("--repository", "absent"): "absent",
        ("--resume", "0"): "`mcp-swarms list`",
        ("-f", "absent.py"): "absent.py",
    }.items():
        code, out, err = cli("review", *PAIR, *flags)
        assert (code, out, cause in err) == (2, "", True), err
    assert provider.calls == []


@pytest.mark.slow
def test_a_review_over_its_budget_spends_nothing_and_resumes_as_the_same_gate(cli, provider):
    code, out, err = cli("review", *PAIR, "--fail-on", "high", "--max-cost-usd", "0.001")
    assert (code, out, provider.calls) == (3, "", [])
    assert "1 file in 1 part, for 2 reviewers" in err
    assert cli(*re.search("To go on: mcp-swarms (.*)", err)[1].split())[0] == 4


@pytest.mark.slow
async def test_a_killed_review_resumes_without_paying_twice(swarm, provider):
    script = provider.script
    provider.script = lambda call: provider.held() if listed(call) else script(call)
    with subprocess.Popen([*COMMAND, "review", *PAIR]) as process:
        try:
            await until(lambda: len(provider.calls) == 3)
        finally:
            process.kill()
    provider.script = script
    (killed,) = await swarm.stored()
    resumed = await swarm.again("resume_run", killed)
    assert (resumed["review"]["findings"][0]["check"], len(provider.calls)) == ("confirmed", 4)


@pytest.mark.slow
def test_a_finished_review_is_printed_again_for_free(cli, provider):
    this = id_in(cli("review", *PAIR)[2])
    code, out, _ = cli("review", "--resume", this, "--fail-on", "low", "--format", "github")
    assert (code, len(annotations(out)), len(provider.calls)) == (4, 1, 3)
    cli("run", "send_message", "Why?", "--continue", this)
    assert cli("review", "--resume", this)[0] == 2


def test_a_dry_run_prints_the_price_and_stores_nothing(cli, provider):
    code, out, _ = cli("review", "--dry-run", "--team", "red_team", "-m", "gpt-5.4")
    assert (code, "Files: pay.py" in out, "Likely $" in out, provider.calls) == (0, True, True, [])
    assert json.loads(cli("review", "--dry-run", "--json")[1])["status"] == "estimated"
    assert cli("list")[1] == ""


@pytest.mark.slow
def test_reviewing_again_passes_once_the_finding_is_fixed(cli, repository, provider):
    again = ("review", "--fail-on", "high", "--continue", id_in(cli("review", *PAIR)[2]))
    provider.script = reviewing({})
    code, out, _ = cli(*again)
    assert (code, "confirmed · open" in out) == (4, True)
    write(repository, {"pay.py": NEW.replace(" / user.count", "")})
    provider.script = reviewing({}, {"Divides by zero": "fixed"})
    code, out, _ = cli(*again, "--format", "sarif")
    assert (code, sarif_run(out)["results"]) == (0, [])


def test_any_folder_of_a_checkout_reviews_all_of_it(cli, repository, provider, monkeypatch):
    monkeypatch.chdir(repository / "docs")
    _, out, _ = cli("review", "working", "-f", "a.md", "--focus", "Rounding", *PAIR, "--json")
    assert json.loads(out)["review"]["coverage"]["reviewed"] == ["pay.py", "docs/a.md"]
    assert "Rounding" in provider.calls[0].last


@pytest.mark.slow
def test_places_start_at_the_top_when_one_folder_is_reviewed(cli, repository, provider):
    write(repository, {"docs/pay.py": NEW})
    _, out, err = cli("review", "--repository", "docs", *PAIR, "--format", "github")
    assert annotations(out)[0][1]["file"] == "docs/pay.py"
    assert "Changed files outside it: 1" in err


def test_a_checkout_outside_the_roots_is_refused_and_no_other_is_reviewed(cli, tmp_path):
    (other := tmp_path / "other").mkdir()
    git(other, "init")
    os.environ["MCP_SWARMS_ROOTS"] = str(other)
    code, _, err = cli("review", *PAIR)
    assert (code, "MCP_SWARMS_ROOTS" in err) == (2, True)


def test_under_pre_commit_a_range_takes_the_place_of_staged(cli, repository):
    git(repository, "commit", "-am", "Divide")
    os.environ.update(PRE_COMMIT_FROM_REF="HEAD~1", PRE_COMMIT_TO_REF="HEAD")
    assert cli("review", "staged", "--fail-on", "high", *PAIR)[0] == 4


def test_a_terminal_gets_colours_and_the_same_findings(cli):
    os.environ.update(TTY_COMPATIBLE="1", TERM="xterm", NO_COLOR="")
    code, out, _ = cli("review", *PAIR, "--fail-on", "high")
    assert (code, "\x1b[1;31mF1 high pay.py:3: Divides by zero" in out) == (4, True)


@pytest.mark.slow
def test_json_is_not_cut(cli, provider):
    provider.script = reviewing({"A": [finding(f"{n}", detail="Long. " * 200) for n in range(30)]})
    review = json.loads(cli("review", *PAIR, "--format", "json")[1])["review"]
    assert [len(found["detail"]) for found in review["findings"]] == [1200] * 30


@pytest.mark.slow
def test_sarif_and_annotations_point_at_the_new_file(cli, repository, provider):
    write(repository, {ODD_NAME: "\n\nodd = 1\n"})
    reports = [
        finding("No check", "check(user)", severity="critical"),
        finding("Odd: a, b", "odd = 1", file=ODD_NAME, severity="low"),
    ]
    provider.script = reviewing({"A": reports})
    removed, odd = annotations(cli("review", *PAIR, "--format", "github")[1])
    assert removed[:2] == (
        "error",
        {"file": "pay.py", "line": "3", "title": "F1 critical: No check"},
    )
    assert "Removed from line 2:\n    check(user)" in removed[2]
    assert odd[:2] == ("notice", {"file": ODD_NAME, "line": "3", "title": "F2 low: Odd: a, b"})
    results = sarif_run(cli("review", *PAIR, "--format", "sarif")[1])["results"]
    places = [result["locations"][0]["physicalLocation"] for result in results]
    assert [(p["artifactLocation"]["uri"], p["region"]["startLine"]) for p in places] == [
        ("pay.py", 3),
        ("a%20b/%C3%A9%2C%22q%22%20%2541%23%3F.py", 3),
    ]
    assert [result["level"] for result in results] == ["error", "note"]


@pytest.mark.parametrize("output", FORMATS)
def test_what_a_model_or_the_code_says_stays_text(cli, repository, provider, output):
    name, code = "x\n::error::y ##[error]\x1b[2J.py", "::error::code\n```\n\x1b[2J ##[group]"
    write(repository, {name: code, f"{name}.js": bytes(range(256))})
    reports = [finding(NASTY, code, file=name, detail=NASTY, fix=NASTY), finding(NASTY, NASTY)]
    provider.script = reviewing({"A": reports, "B": Refuse(400, NASTY)})
    _, out, err = cli("review", *PAIR, "--format", output)
    assert not re.search("[\x1b\x07\x9b\r]", out + err)
    logged = [line.strip() for line in f"{out}\n{err}".splitlines()]
    if output == "github":
        titles = [properties["title"][:7] for _, properties, _ in annotations(out)]
        # The finding without a place, then a reviewer, the count and the file.
        assert titles == ["F1 high", "Finding", *["Incompl"] * 3]
        assert "100%0A" in annotations(out)[0][2]
        logged = logged[len(titles) :]
    assert [line for line in logged if re.search(r"^::|##(vso)?\[", line)] == []
    if output == "markdown":
        assert [title[:7] for title in sections(out)] == ["F1 · hi", "Unread", "Not pla"]
    if output == "json":
        assert json.loads(out)["review"]["findings"][0]["detail"] == NASTY
    if output == "sarif":
        assert r"{{0}} \[a\](https://b)" in sarif_run(out)["results"][0]["message"]["text"]
