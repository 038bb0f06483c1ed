"""Stand-ins for GitHub and GitLab on loopback. `standin.py` has what tests use of either."""

import os
import re

import pytest

from mcp_swarms.code_review.hosts import client
from tests.support.hosts.github import GitHub
from tests.support.hosts.gitlab import GitLab


def _serve(kind, repository, monkeypatch):
    for name in filter(re.compile("(GITHUB|GITLAB|CI)_").match, list(os.environ)):
        monkeypatch.delenv(name)
    standin = kind(repository, monkeypatch)

    async def sleep(seconds):
        standin.waits.append(seconds)

    monkeypatch.setattr(client, "sleep", sleep)
    yield standin
    standin.close()


@pytest.fixture
def github(repository, monkeypatch):
    """`repository`, with its change committed on a branch, in a pull request's workflow."""
    yield from _serve(GitHub, repository, monkeypatch)


@pytest.fixture
def gitlab(repository, monkeypatch):
    """`repository`, with its change committed on a branch, in a merge request's pipeline."""
    yield from _serve(GitLab, repository, monkeypatch)


@pytest.fixture(params=[GitHub, GitLab], ids=["github", "gitlab"])
def host(request, repository, monkeypatch):
    """Each of the two in turn."""
    yield from _serve(request.param, repository, monkeypatch)
