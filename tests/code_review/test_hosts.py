"""GitHub and GitLab, against their stand-ins."""

import logging
import time
from dataclasses import replace

import pytest

from mcp_swarms.code_review.hosts import client
from mcp_swarms.code_review.hosts.base import HostError, InlineComment, PullRequest, ReadOnlyError
from mcp_swarms.code_review.hosts.detect import host_from_environment
from mcp_swarms.code_review.hosts.hunks import Hunks, Line
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.clis.process import inherited
from mcp_swarms.text import clean
from mcp_swarms.workspace.git.command import Git
from tests.support.repositories import git
from tests.support.reviews import ODD_NAME

LONG = "".join(f"line {number}\n" for number in range(1, 31))


@pytest.fixture
async def connect():
    opened = []

    def connect():
        opened.append(host_from_environment())
        return opened[-1]

    yield connect
    for each in opened:
        await each.close()


def at(first, last=None, side="new", path="pay.py"):
    return InlineComment(path, first, last or first, side, f"{path} {side} {first}")


def posts(host):
    return [r for r in host.requests if r.method == "POST" and "graphql" not in r.path]


async def test_a_comment_is_posted_edited_and_resolved(host, connect):
    ours = connect()
    assert ours.request == PullRequest(
        7, host.title, host.description, "feature", host.base, host.head, False
    )
    assert not host.requests
    await ours.post("Summary")
    assert await ours.post_inline([at(3), at(2, side="removed"), at(9)]) == [at(9)]
    summary, added, _ = await ours.threads()
    await ours.edit(summary, "New summary")
    await ours.edit(added, "Fixed")
    await ours.set_resolved(added, True)
    assert [(t.comments[0].body, t.is_inline, t.is_resolved) for t in await ours.threads()] == [
        ("New summary", False, False),
        ("Fixed", True, True),
        ("pay.py removed 2", True, False),
    ]
    await ours.set_resolved(added, False)
    assert not host.inline[0].is_resolved
    host.push(start_job=False)
    assert await ours.current_head() == host.head != ours.request.head


def test_the_request_comes_from_the_variables_of_each_kind_of_job(host):
    host.title, host.description, host.is_from_fork = '"${Zoë}"', "", True
    other = {"github": {"event": "pull_request_target"}, "gitlab": {"merge_commit": "f" * 40}}
    host.start_job(**other[host.name])
    expected = PullRequest(7, '"${Zoë}"', "", "feature", host.base, host.head, True)
    assert host_from_environment().request == expected


def test_a_job_that_cannot_post_is_refused_with_the_remedy(host, monkeypatch):
    cases = {
        "github": [
            ("GITHUB_ACTIONS", "", "leave out --post"),
            ("GITHUB_EVENT_NAME", "push", "on: pull_request"),
            ("GITHUB_EVENT_PATH", __file__, "mount its file"),
            ("GITHUB_REPOSITORY", "acme/shop/../x", "GITHUB_REPOSITORY is not as CI sets it"),
            ("GITHUB_API_URL", "", "GITHUB_API_URL is not set"),
            ("GITHUB_GRAPHQL_URL", "http://github.invalid/api/graphql", "unencrypted"),
        ],
        "gitlab": [
            ("CI_MERGE_REQUEST_IID", "", "merge_request_event"),
            ("CI_COMMIT_SHA", "--output=x", "CI_COMMIT_SHA is not as CI sets it"),
            ("CI_API_V4_URL", "http://gitlab.invalid/api/v4", "unencrypted"),
        ],
    }
    for name, value, remedy in cases[host.name]:
        host.start_job()
        monkeypatch.setenv(name, value)
        with pytest.raises(InvalidInputError, match=remedy):
            host_from_environment()


async def test_each_fault_of_the_token_has_its_remedy(host, connect, monkeypatch):
    remedy = {"github": "pull-requests: write", "gitlab": "CI_JOB_TOKEN cannot post"}[host.name]
    host.is_read_only = True
    ours = connect()
    assert await ours.threads() == []
    for call in (ours.post("Summary"), ours.post_inline([at(3)])):
        with pytest.raises(ReadOnlyError, match=remedy):
            await call
    cases = {"": f"not set.*{remedy}", "an-old-token": "expired", "two\nlines": "Copy it again"}
    for token, problem in cases.items():
        monkeypatch.setenv(host.token_name, token)
        ours = connect()
        with pytest.raises(HostError, match=problem):
            await ours.threads()


async def test_a_token_may_post_but_not_resolve(host, connect):
    host.may_resolve = False
    ours = connect()
    await ours.post_inline([at(3)])
    with pytest.raises(ReadOnlyError):
        await ours.set_resolved((await ours.threads())[0], True)


async def test_the_token_goes_nowhere_else(host, connect, caplog):
    caplog.set_level(logging.DEBUG)
    ours = connect()
    host.fail(307, headers={"Location": f"{host.url}/elsewhere"})
    with pytest.raises(HostError, match="redirect"):
        await ours.current_head()
    link = {"Link": f'<{host.url}/elsewhere>; rel="next"'}
    host.fail(200, "files|versions", headers=link, body=b"[]")
    await ours.post_inline([at(3)])
    assert "/elsewhere" not in {request.path for request in host.requests}
    host.fail(400, body={"message": f"\x1b[2J\n::error::{host.token}"})
    with pytest.raises(HostError, match=r"\ufffd\[2J ::error::\[redacted\]"):
        await ours.post("Summary")
    assert host.token not in caplog.text + clean(host.token) + str(inherited(()))
    git(host.repository, "config", "alias.variables", "!env")
    variables = Git(host.repository)("variables").decode().splitlines()
    names = {line.partition("=")[0] for line in variables}
    assert names & {"PATH", host.token_name, "CI_JOB_TOKEN"} == {"PATH"}


async def test_every_page_is_read_up_to_the_ceiling(host, connect, monkeypatch):
    for number in range(101):
        host.comment("guest", f"General {number}")
        host.comment(host.account, f"Inline {number}", path="pay.py", line=3)
        host.reply(host.inline[0], "ghost", f"Reply {number}")
    host.comment(host.account, "Draft", path="pay.py", line=3, is_pending=True)
    ours = connect()
    read = [[(c.author, c.body, c.is_ours) for c in t.comments] for t in await ours.threads()]
    assert read == [
        [(note.author, note.body, note.author == host.account) for note in thread.comments]
        for thread in host.threads[:-1]
    ]
    monkeypatch.setattr(client, "MOST_PAGES", 1)
    with pytest.raises(HostError, match="more than 100 comments"):
        await ours.threads()


async def test_write_access_is_asked_once_for_each_person(host, connect):
    ours = connect()
    people = ["maintainer", "reporter", "guest", "maintainer[bot]", "x/../maintainer"]
    assert [await ours.may_write(name) for name in people] == [True, False, False, False, False]
    host.requests.clear()
    assert [name for name in people if await ours.may_write(name)] == ["maintainer"]
    assert not host.requests


async def test_only_what_fits_one_hunk_is_sent(host, connect):
    host.push({"old.txt": LONG})
    host.base = host.head
    (host.repository / "old.txt").unlink()
    (host.repository / "docs/a.md").unlink()
    changed = LONG.replace("line 2\n", "two\nmore\n").replace("line 25\n", "")
    host.push({ODD_NAME: changed, "a.png": bytes(9)} | {f"{n}.txt": "x\n" for n in range(100)})
    there = [(2, 3, "new"), (5, 5, "new"), (25, 25, "removed"), (24, 27, "new")]
    fitting = [at(*place, ODD_NAME) for place in there] + [at(1, 1, "removed", "docs/a.md")]
    outside = [at(*place, path=ODD_NAME) for place in [(15, 15), (3, 24), (5, 9)]]
    outside += [at(1, path="a.png"), at(3)]
    assert await connect().post_inline(fitting + outside) == outside
    placed = [(thread.path, thread.line, thread.side) for thread in host.inline]
    assert placed == [(comment.path, comment.last_line, comment.side) for comment in fitting]
    assert len(posts(host)) == (1 if host.name == "github" else len(fitting))
    assert not any(thread.is_pending for thread in host.threads)


def test_only_a_line_feed_ends_a_line_of_a_hunk():
    patch = "@@ -1 +1,2 @@ def a():\n--- x\n\\ No newline at end of file\n+a\x0c+b\r\n+@@ -9 +9 @@"
    lines = [Hunks(patch).last_line(place) for place in (at(1, side="removed"), at(1, 2), at(3))]
    assert lines == [Line(1, 1, None), Line(1, None, 2), None]


async def test_a_refused_comment_loses_no_other_and_repeats_none(host, connect):
    host.push({"b.py": "b = 1\n"})
    host.refused_paths = {"b.py"}
    ours = connect()
    refused = [at(1, path="b.py"), replace(at(4), body="x" * (ours.max_body + 1))]
    suggestion = replace(at(1, 3), body=f"```{ours.suggestion_info(3)}\nx\n```")
    assert await ours.post_inline([suggestion, *refused, at(3)]) == refused
    assert [(thread.first_line, thread.line) for thread in host.inline] == [(1, 3), (3, 3)]


async def test_a_pending_review_is_named_as_the_cause(github, connect):
    github.comment(github.account, "Draft", path="pay.py", line=3, is_pending=True)
    with pytest.raises(HostError, match="Submit or discard"):
        await connect().post_inline([at(3)])


async def test_a_rate_limit_is_waited_for_within_bounds(github, connect, monkeypatch):
    ours = connect()
    monkeypatch.setattr(time, "time", lambda: 1000)
    github.fail(403, headers={"Retry-After": 7})
    github.fail(403, headers={"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1020})
    github.fail(429, headers={"RateLimit-Remaining": 0, "RateLimit-Reset": 1005})
    await ours.post("Summary")
    github.fail(403, body={"message": "You have exceeded a secondary rate limit."})
    github.fail(429, headers={"Retry-After": "Thu, 01 Jan 1970 00:16:43 GMT"})
    await ours.post("Second")
    github.fail(200, body={"errors": [{"type": "RATE_LIMITED", "message": "API rate limit hit"}]})
    assert len(await ours.threads()) == 2
    github.fail(429, headers={"Retry-After": 200})
    with pytest.raises(HostError, match="rate limit is reached, for 200 s more"):
        await ours.post("Third")
    assert github.waits == [7, 20, 5, 60, 3, 60]


async def test_only_what_is_safe_to_repeat_is_repeated(host, connect):
    ours = connect()
    for status in (502, 0):
        host.fail(status, "POST", after_acting=True)
        with pytest.raises(HostError, match="may have been posted"):
            await ours.post_inline([at(3)])
        host.fail(status)
        assert await ours.current_head() == host.head
    assert len(posts(host)) == len(host.inline) == 2
    host.fail(503, times=4)
    with pytest.raises(HostError, match="status 503"):
        await ours.current_head()
    assert host.waits == [2, 2, 2, 4, 8]
    host.fail(200, body=b"<html>Sign in")
    with pytest.raises(HostError, match="not JSON"):
        await ours.current_head()


async def test_a_post_that_never_left_is_tried_again(github, connect):
    github.close()
    with pytest.raises(HostError, match=r"did not answer \(.*\)\. Run this again later"):
        await connect().post("Summary")
    assert github.waits == [2, 4, 8]


async def test_gitlabs_stand_in_records_quick_actions(gitlab, connect):
    await connect().post("Text\n/merge\n```\n/close\n```\n````\n```\n/approve\n````")
    assert gitlab.quick_actions == ["/merge", "/approve"]
