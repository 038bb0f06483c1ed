"""`mcp-swarms compare --history`, on a real repository."""

import json
import subprocess

import pytest

from mcp_swarms.code_review.history.reviews import ROLE
from tests.support.harness import COMMAND, until, write
from tests.support.repositories import git
from tests.support.reviews import finding, reviewing
from tests.support.standin import Refuse, Say

CHEAP, DEAR = "gpt-4o-mini", "gpt-5.4"
COMPARE = ("compare", "--history", "1", "-m", CHEAP, "-m", DEAR)
PAY = "def pay(user, amount):\n    check(user)\n    total = {}\n    return charge(total)\n"


def commit(project, message, files, date):
    write(project, files)
    git(project, "add", "-A")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
            patch.setenv(name, f"{date}T12:00:00Z")
        git(project, "commit", "-m", message)


def answering(by_model):
    def script(call):
        findings = by_model.get(call.model, []) if "Share the bill" in call.text else []
        return reviewing({call.agent: findings})(call)

    return script


@pytest.fixture(autouse=True)
def history(project, provider, monkeypatch):
    """One fault, which only the dear model finds, and one commit that was never fixed."""
    git(project, "init", "-b", "main")
    start = {"pay.py": PAY.format("amount"), "ship.py": "days = 1\n", "tax.py": "rate = 1\n"}
    commit(project, "Start", start, "2024-01-01")
    commit(project, "Share the bill", {"pay.py": PAY.format("amount / user.count")}, "2024-02-01")
    commit(project, "Ship slowly", {"ship.py": "days = slow(2)\n"}, "2024-02-02")
    fixed = {"pay.py": PAY.format("amount / max(user.count, 1)  # LATER")}
    commit(project, "Fix a crash with no users, LATER", fixed, "2024-03-01")
    commit(project, "Explain, LATER", {"LATER.md": "LATER\n"}, "2025-03-01")
    monkeypatch.chdir(project)
    provider.script = answering({DEAR: [finding()]})


def reviews_by(provider, model):
    return sum(call.model == model and "report_findings" in call.tools for call in provider.calls)


@pytest.mark.slow
def test_it_scores_and_saves_a_team_that_review_takes(cli, provider, project, tmp_path):
    code, out, _ = cli(*COMPARE, "--dry-run")
    assert (code, provider.calls) == (0, [])
    assert all(text in out for text in ("Share the bill", "Fixed by", "Ship slowly", "Likely"))

    page = tmp_path / "page.html"
    code, out, _ = cli(*COMPARE, "--json", "--save", "mine", "--html", str(page))
    found = json.loads(out)
    assert (code, [bool(case["fixed_by"]) for case in found["cases"]]) == (0, [True, False])
    caught = {tuple(row["models"]): row["caught"] for row in found["rows"]}
    assert caught == {(CHEAP,): 0, (DEAR,): 1, (CHEAP, DEAR): 1}
    assert found["recommended"]["models"] == [DEAR]
    assert all(text in page.read_text() for text in ("Divides by zero", "max(user.count, 1)"))
    assert all(ROLE in call.system for call in provider.calls if "report_findings" in call.tools)

    provider.calls.clear()
    git(project, "switch", "-c", "other")
    assert (cli(*COMPARE)[0], provider.calls) == (0, [])
    assert cli("review", found["cases"][0]["commit"], "--team", "mine", "--fail-on", "high")[0] == 4
    assert {call.model for call in provider.calls} == {DEAR}


@pytest.mark.slow
def test_nothing_later_can_be_seen(cli, provider, project, tmp_path, monkeypatch):
    dismissal = 'file="pay.py"\ntitle="LATER"\nquote="amount / user.count"\nreason="LATER"'
    settings = f'[review]\nlanguage="LATER"\npaths=["!pay.py"]\n[[dismissed]]\n{dismissal}'
    later = {".mcp-swarms.toml": settings, "AGENTS.md": "LATER", ".gitignore": "tax.py\nbuild/"}
    commit(
        project,
        "Add rules, LATER",
        later | {".gitattributes": "* linguist-generated"},
        "2025-03-02",
    )
    write(project, {"build/a.py": "LATER", "new.py": "LATER", "tax.py": "LATER"})
    write(other := tmp_path / "other", {"pay.py": "LATER"})
    (tmp_path / "link").symlink_to(project)
    monkeypatch.setenv("MCP_SWARMS_ROOTS", str(tmp_path))
    names = ["pay.py", "tax.py", "new.py", "build/a.py", ".git/COMMIT_EDITMSG", "AGENTS.md"]
    names += [str(project / "pay.py"), str(other / "pay.py"), "../other/pay.py", "../link/pay.py"]
    looks = [("read_file", {"path": name}) for name in names]
    for folder in (".", "build", "..", str(other), "../{my project,other}/**"):
        looks += [("list_files", {"path": folder}), ("search_files", {"text": "a", "path": folder})]

    def script(call):
        done = sum(role == "tool" for role, _ in call.turns)
        if "report_findings" in call.tools and looks[done:]:
            return Say(calls=looks[done : done + 5])
        return answering({DEAR: [finding()]})(call)

    provider.script = script
    code, out, _ = cli("compare", "--history", "1", "-m", DEAR, "--json")
    assert (code, json.loads(out)["rows"][0]["caught"]) == (0, 1)
    assert max(sum(role == "tool" for role, _ in c.turns) for c in provider.calls) == len(looks)
    sent = json.dumps([call.body for call in provider.calls])
    assert "rate = 1" in sent  # Although today's .gitignore names its file.
    assert "LATER" not in sent


@pytest.mark.slow
def test_failed_reviews_and_checks_are_shown_and_tried_again(cli, provider):
    working = provider.script
    provider.script = lambda call: (
        Refuse(400, "No.")
        if call.model == CHEAP or "check_findings" in call.tools
        else working(call)
    )
    code, out, _ = cli(*COMPARE, "--save", "mine")
    assert (code, "2 of 2 failed" in out, "1 of 2 failed" in out) == (1, True, True)
    provider.script, paid = working, reviews_by(provider, DEAR)
    code, out, _ = cli(*COMPARE, "--json")
    assert (code, {row["failures"] for row in json.loads(out)["rows"]}) == (0, {0})
    assert reviews_by(provider, DEAR) == paid


@pytest.mark.slow
def test_a_small_budget_recommends_nothing_and_a_larger_one_goes_on(cli, provider):
    code, out, _ = cli(*COMPARE, "--json", "--concurrency", "1", "--max-cost-usd", "0.02")
    found = json.loads(out)
    assert (code, found["unasked"], found["recommended"]) == (3, 2, None)
    assert found["advice"][0] == "Nothing is recommended, as no fault was reviewed."
    assert 0 < found["cost_usd"] <= 0.02
    assert (cli(*COMPARE)[0], reviews_by(provider, CHEAP), reviews_by(provider, DEAR)) == (0, 2, 2)


@pytest.mark.slow
async def test_it_resumes_after_a_kill_and_a_newer_fix(provider, project):
    working, words = provider.script, [*COMMAND, *COMPARE, "--json", "--concurrency", "1"]
    provider.script = lambda call: (
        provider.held(working(call)) if "slow(2)" in call.text else working(call)
    )
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            await until(lambda: any("slow(2)" in call.text for call in provider.calls))
        finally:
            process.kill()
    commit(project, "Raise the tax", {"tax.py": "rate = high(2)\n"}, "2025-04-01")
    commit(project, "Fix a crash in the tax", {"tax.py": "rate = low(2)\n"}, "2025-04-02")
    provider.script = working
    provider.calls.clear()
    done = subprocess.run(words, capture_output=True, check=True)
    assert json.loads(done.stdout)["cases"][0]["subject"] == "Share the bill"
    assert ["slow(2)" in call.text for call in provider.calls] == [True, True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-m", DEAR), "either a FILE"),
        (("a.csv", "--history", "1", "-m", DEAR), "either a FILE"),
        (("--history", "1"), "Name 1 to 12 models"),
        (("--history", "0", "-m", DEAR), "1 to 200"),
    ],
)
def test_wrong_flags_are_refused(cli, words, message):
    code, _, err = cli("compare", *words)
    assert (code, message in err) == (2, True)
