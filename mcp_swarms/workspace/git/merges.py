"""What a person did in a merge, apart from what the merged branches brought."""

from collections.abc import Callable
from dataclasses import replace

from mcp_swarms.workspace.git.revisions import GitDiff, resolved


def resolution_of(diff: GitDiff, which: str, warn: Callable[[str], None]) -> GitDiff:
    """For a merge, the diff from git's own merge of the parents. Any other diff stays as it is."""
    git, parents = diff.git, _parents(diff, which)
    if len(parents) < 2:
        return diff
    # A conflict is a failure too, but it gives a tree, whose files have conflict markers.
    merge = ("merge-tree", "--write-tree", "--allow-unrelated-histories", "--no-messages")
    if not (tree := git.line(*merge, *parents, may_fail=True).partition("\n")[0]):
        warn(
            "All that this merge brings in is included. To tell its resolution apart takes git "
            "2.38 or newer, two parents, and a repository that can be written to."
        )
        return diff
    if which.endswith("^!"):
        name = which.removesuffix("^!")
        warn(f"{name} is a merge. For the commits that it brings in, ask for {name}^..{name}.")
    return replace(diff, before=tree, description=f"the merge's resolution in {diff.description}")


def _parents(diff: GitDiff, which: str) -> list[str]:
    git = diff.git
    if which.endswith("^!"):
        return git.line("rev-parse", f"{diff.after}^@").split()
    if which in ("working", "staged") and resolved(git, "MERGE_HEAD"):
        listing = git.folder / git.line("rev-parse", "--git-path", "MERGE_HEAD")
        names = listing.read_text("ascii", "replace").split() if listing.is_file() else []
        return [diff.before, *(resolved(git, name) for name in names)]
    return []
