"""Which host's CI this is."""

from mcp_swarms.code_review.hosts.base import Host
from mcp_swarms.code_review.hosts.github import GitHub
from mcp_swarms.code_review.hosts.gitlab import GitLab
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import variable


def host_from_environment() -> Host:
    """It sends nothing, and needs no token until a coroutine of the host is called."""
    if variable("GITHUB_ACTIONS"):
        return GitHub()
    if variable("GITLAB_CI"):
        return GitLab()
    raise InvalidInputError(
        "There is no pull or merge request to post on. Run this in GitHub Actions on a "
        "pull_request event, or in a merge request pipeline of GitLab CI. Elsewhere, leave out "
        "--post."
    )
