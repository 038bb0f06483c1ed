"""Choosing commits that were never fixed, to set beside the faulty ones."""

import math
from collections.abc import Sequence
from statistics import median_low

from mcp_swarms.code_review.history.commits import Commit, History
from mcp_swarms.code_review.history.diffs import read_diffs
from mcp_swarms.code_review.history.tracing import Cause, is_distinct, is_reviewable
from mcp_swarms.workspace.git.command import Git

_NEIGHBOURS = 40


def never_fixed(
    git: Git, history: History, causes: Sequence[Cause], known: set[str]
) -> list[Commit]:
    """For each cause, a commit of like age and size. None is among the `known`."""
    usual_wait = median_low(cause.fix.time - cause.commit.time for cause in causes)
    latest = history.commits[0].time - usual_wait
    old_enough = [
        commit
        for commit in history.commits
        if commit.time <= latest and commit.id not in known and commit.is_ordinary
    ]
    near = {cause.commit: _nearest(cause.commit, old_enough) for cause in causes}
    sizes = _sizes_if_never_fixed(git, history, {each for some in near.values() for each in some})
    chosen = []
    for cause in causes:
        free = [commit for commit in near[cause.commit] if commit in sizes] or list(sizes)
        if free:
            chosen.append(min(free, key=lambda commit: abs(math.log(sizes[commit] / cause.size))))
            del sizes[chosen[-1]]
    return chosen


def _nearest(to: Commit, commits: list[Commit]) -> list[Commit]:
    return sorted(commits, key=lambda commit: abs(commit.position - to.position))[:_NEIGHBOURS]


def _sizes_if_never_fixed(git: Git, history: History, commits: set[Commit]) -> dict[Commit, int]:
    """Lines are matched by their text, which errs towards calling a commit fixed."""
    oldest = max((commit.position for commit in commits), default=-1)
    needed = [each.id for each in history.commits[: oldest + 1] if each.may_fix or each in commits]
    named: set[str] = set()
    corrected: set[str] = set()
    restored: set[str] = set()
    sizes = {}
    for name, diff in read_diffs(git, needed):  # Newest first, so the sets hold only later fixes.
        commit = history.by_id[name]
        if commit in commits and name not in named and is_reviewable(commit, diff):
            added = {line.code for line in diff.added}
            removed = {line.code for line in diff.removed}
            if corrected.isdisjoint(added) and restored.isdisjoint(removed - added):
                sizes[commit] = diff.size
        if commit.may_fix:
            named |= history.mentioned_by(commit)
            for edit in diff.edits:
                corrected.update(line.code for line in edit.old_lines if is_distinct(line))
                restored.update(line.code for line in edit.added if is_distinct(line))
    return sizes
