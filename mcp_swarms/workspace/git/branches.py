"""Which branch a diff belongs to, and where that branch left the main one."""

import re

from mcp_swarms.workspace.git.command import Git
from mcp_swarms.workspace.git.revisions import resolved
from mcp_swarms.workspace.git.versions import shown

_BRANCH = re.compile(r"refs/(?:heads|remotes/[^/]+)/(.+)")
_MAIN_BRANCHES = ("origin/HEAD", "main", "master", "origin/main", "origin/master")


def branch_of(git: Git, diff: str | None = None) -> str:
    """The branch that `diff` ends at or else the current one, without its remote. It may be ""."""
    end = re.split(r"\.\.\.?", diff or "")[-1].removesuffix("^!")
    names = [git.line("symbolic-ref", "--quiet", "HEAD", may_fail=True)]
    if end not in ("working", "staged") and resolved(git, end):
        names.insert(0, git.line("rev-parse", "--symbolic-full-name", end, may_fail=True))
    return next((shown(found[1]) for name in names if (found := _BRANCH.fullmatch(name))), "")


def own_commits(git: Git) -> str:
    """A range such as main...HEAD, or "" if the main branch has all of this branch's commits."""
    main = next((name for name in _MAIN_BRANCHES if resolved(git, name)), None)
    if not main or not git.line("rev-list", "-1", f"{main}..HEAD", "--", may_fail=True):
        return ""
    return shown(f"{git.line('rev-parse', '--abbrev-ref', main, may_fail=True) or main}...HEAD")
