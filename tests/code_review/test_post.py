"""`mcp-swarms review --post`. Each job has an empty store, as on a fresh runner."""

import itertools
import json
import re

import pytest

from tests.support.harness import team
from tests.support.reviews import NEW, PAIR, finding, listed, reviewing
from tests.support.standin import Refuse, Say

pytestmark = pytest.mark.slow

FIXED = NEW.replace("user.count", "max(user.count, 1)")
REWORDED = reviewing(
    {"A": [finding("An empty group crashes")]},
    duplicates={"An empty group crashes": "Divides by zero"},
)


@pytest.fixture
def job(cli, provider, monkeypatch, tmp_path):
    numbers = itertools.count()

    def job(*flags, agents=PAIR):
        if "--resume" not in flags:
            monkeypatch.setenv("MCP_SWARMS_HOME", str(tmp_path / f"runner{next(numbers)}"))
        provider.calls.clear()
        return cli("review", "--post", *agents, *flags)

    return job


def summary(host):
    (only,) = [t for t in host.general if t.comments[0].author == host.account]
    return only


def writes(host):
    return [
        request
        for request in host.requests
        if request.method != "GET"
        and not request.body.get("query", "").lstrip().startswith("query")
    ]


def id_in(log):
    return re.search(r"--resume\s+([0-9a-f]{12})", log)[1]


def test_a_finding_is_posted_once_and_closed_when_it_is_fixed(host, job, provider):
    provider.script = reviewing({"A": [finding(replacement="amount / max(user.count, 1)")]})
    code, out, _ = job("--fail-on", "high")
    (thread,) = host.inline
    assert (code, "Divides by zero" in out, thread.path, thread.line) == (4, True, "pay.py", 3)
    assert re.search(
        r"```suggestion\S*\n    total = amount / max\(user.count, 1\)\n```", thread.body
    )
    assert "1 finding: 1 high." in summary(host).body
    assert "> Share the bill\n> \n> By head count." in provider.calls[0].text

    host.description = "Another description."
    host.start_job()
    host.requests.clear()
    assert (job("--fail-on", "high")[0], provider.calls, writes(host)) == (4, [], [])

    provider.script = reviewing({}, {"Divides by zero": "fixed"})
    host.push({"pay.py": FIXED})
    assert (job("--fail-on", "high")[0], host.inline, thread.is_resolved) == (0, [thread], True)
    assert "**Fixed.**" in thread.body
    assert "### Fixed\n\n- F1: Divides by zero" in summary(host).body
    host.requests.clear()
    assert (job()[0], provider.calls, writes(host)) == (0, [], [])


def test_only_the_file_that_a_push_changed_is_read(github, job, provider):
    job()
    provider.script = reviewing({})
    github.push({"other.py": "x = 1\n"})
    job()
    assert provider.calls
    assert not any("user.count" in call.text for call in provider.calls)
    assert (len(github.inline), "F1 · high" in summary(github).body) == (1, True)


@pytest.mark.parametrize("trouble", ["damaged", "deleted", "force-pushed", "crashed"])
def test_a_reworded_finding_is_not_repeated(github, job, provider, trouble):
    if trouble == "crashed":
        github.fail(403, "POST .*/issues/")
    job()
    if trouble == "damaged":
        summary(github).comments[0].body = summary(github).body[:-40]
    elif trouble == "deleted":
        github.threads.remove(summary(github))
    elif trouble == "force-pushed":
        github.push({"pay.py": f"import os\n{NEW}"}, force=True)
    provider.script = REWORDED
    assert (job()[0], len(github.inline)) == (0, 1)
    assert {"id": "F1", "title": "Divides by zero"}.items() <= listed(provider.calls[-1])[0].items()
    assert "1 finding" in summary(github).body


def test_a_finding_outside_the_diff_is_in_the_summary_and_keeps_its_id(github, job, provider):
    provider.script = reviewing({"A": [finding("Wrong words", "Words.", file="docs/a.md")]})
    job()
    assert (github.inline, "#### F1 · Wrong words" in summary(github).body) == ([], True)
    summary(github).comments[0].body = summary(github).body[:-40]
    provider.script = reviewing({"A": [finding()]})
    job()
    assert "F2 · high" in github.inline[0].body


def test_a_record_counts_only_in_our_own_comment(github, job, provider):
    job()
    body = summary(github).body
    github.threads.clear()
    copies = [github.comment("guest", body), github.comment(github.account, f"Title:\n{body}")]
    before = [copy.body for copy in copies]
    job()
    assert provider.calls
    assert ([copy.body for copy in copies], len(github.general)) == (before, 3)


@pytest.mark.parametrize("is_reply", [True, False])
def test_only_someone_with_write_access_dismisses(host, job, provider, is_reply):
    job()

    def dismiss(author):
        if is_reply:
            host.reply(host.inline[0], author, "/dismiss Never empty.")
        else:
            host.comment(author, "/dismiss f1: Never empty.\r\n")
        return job("--fail-on", "high")[0], provider.calls

    assert dismiss("guest") == (4, [])
    assert dismiss("maintainer") == (0, [])
    assert ("**Dismissed.** Never empty." in host.inline[0].body, len(host.inline)) == (True, 1)
    host.threads.remove(summary(host))
    assert (job("--fail-on", "high")[0], len(host.inline)) == (0, 1)


def test_a_review_that_was_not_posted_is_posted_later_for_nothing(github, job, provider):
    provider.script = reviewing({"A": [finding()], "B": Refuse(401)})
    github.is_read_only = True
    code, out, err = job("--fail-on", "high")
    assert (code, "Divides by zero" in out, github.threads) == (5, True, [])
    github.is_read_only = False
    for _ in range(2):
        assert (job("--fail-on", "high", "--resume", id_in(err))[0], provider.calls) == (4, [])
        assert len(github.threads) == 2


def test_nothing_stale_is_posted(github, job):
    github.push({"other.py": "x = 1\n"}, start_job=False)
    code, _, err = job("--fail-on", "high")
    assert (code, "moved on" in err, github.threads) == (4, True, [])


def test_a_resumed_review_does_not_replace_a_later_one(github, job, cli, monkeypatch, tmp_path):
    github.is_read_only = True
    stale = id_in(job()[2])
    github.is_read_only = False
    job()
    github.requests.clear()
    monkeypatch.setenv("MCP_SWARMS_HOME", str(tmp_path / "runner0"))
    assert ("another review" in job("--resume", stale)[2], writes(github)) == (True, [])


def test_a_token_that_cannot_resolve_still_marks(github, job, provider):
    job()
    github.may_resolve, provider.script = False, reviewing({}, {"Divides by zero": "fixed"})
    github.push({"pay.py": FIXED})
    assert (job()[0], "**Fixed.**" in github.inline[0].body) == (0, True)


def test_a_review_that_fails_says_so_and_keeps_the_record(github, job, provider):
    job()
    provider.script = reviewing({"A": Refuse(401), "B": Refuse(401)})
    github.push({"other.py": "x = 1\n"})
    assert (job()[0], "was not reviewed" in summary(github).body) == (1, True)
    provider.script = reviewing({})
    job()
    assert not any("user.count" in call.text for call in provider.calls)
    assert (len(github.inline), "1 finding" in summary(github).body) == (1, True)


def test_a_suggestion_is_offered_only_for_exactly_those_lines(github, job, provider):
    provider.script = reviewing({"A": [finding(replacement="amount")]})
    github.push({"pay.py": NEW.replace("\n", "\r\n").encode()})
    job()
    body = github.inline[0].body
    assert ("```suggestion" in body, "Replace it with" in body) == (False, True)


def test_a_missing_token_or_commit_is_refused_before_anything_is_spent(host, job, provider):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(host.token_name)
        code, _, err = job()
    assert (code, host.token_name in err, provider.calls) == (2, True, [])
    host.base = "1" * 40
    host.start_job()
    code, _, err = job()
    assert (code, f"git fetch origin {host.base}" in err, provider.calls) == (2, True, [])


@pytest.mark.parametrize(("is_from_fork", "code"), [(True, 0), (False, 2)])
def test_only_a_fork_is_skipped_for_want_of_a_key(github, job, monkeypatch, is_from_fork, code):
    github.is_from_fork = is_from_fork
    github.start_job()
    monkeypatch.delenv("MISTRAL_API_KEY", raising=False)
    ended, _, err = job(agents=("-m", "mistral/mistral-large-latest"))
    assert (ended, "Skipped" in err, github.threads) == (code, is_from_fork, [])


def test_a_forks_code_is_not_run(github, job, provider):
    github.is_from_fork = True
    github.start_job()
    code, _, err = job("--prove")
    assert (code, "--prove is turned off" in err, len(github.inline)) == (0, True, 1)
    assert not any("run_command" in call.tools for call in provider.calls)
    agents = [agent | {"tools": ["run"]} for agent in team("A")]
    assert (job(agents=("--args", json.dumps({"agents": agents})))[0], provider.calls) == (2, [])


@pytest.mark.sandbox
def test_a_stored_script_runs_again_only_with_prove(github, job, provider):
    def script(call):
        if "check_findings" not in call.tools:
            return reviewing({"A": [finding()]})(call)
        check = {"id": "F1", "reason": "I ran it.", "verdict": "confirmed", "proof": proof}
        return Say(calls=[("check_findings", {"checks": [check]})])

    def output(*flags):
        github.push({"pay.py": f"{NEW}# push {len(github.heads)}\n"})
        return json.loads(job("--json", *flags)[1])["review"]["findings"][0]["proof"]["output"]

    provider.script = script
    proof = "python3 -c \"t = open('pay.py').read(); print(t[-7:]); exit('count' in t)\""
    assert [output("--prove"), output(), output("--prove")] == ["push 1", "push 1", "push 3"]
    assert proof in github.inline[0].body
