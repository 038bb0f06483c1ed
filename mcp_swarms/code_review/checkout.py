"""Where a review takes place: its checkout, its branch, and the team's settings there."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcp_swarms.code_review.change_reader import is_uncommitted, one_commit_alone, reviewed_folder
from mcp_swarms.code_review.project_file import ProjectFile, read_project_file
from mcp_swarms.core.attachments import Revision
from mcp_swarms.workspace.git.branches import branch_of, own_commits
from mcp_swarms.workspace.git.command import Git, GitError, checkout_of
from mcp_swarms.workspace.git.revisions import compare, git_in
from mcp_swarms.workspace.roots import Roots


@dataclass(frozen=True)
class Checkout:
    #: Outside a repository, the reviewed folder.
    top: Path
    project: ProjectFile
    branch: str

    @classmethod
    def read(cls, roots: Roots, repository: str, diff: str | None) -> "Checkout":
        """This blocks."""
        folder = reviewed_folder(roots, repository)
        top, before = checkout_of(folder) or folder, None
        if diff and not is_uncommitted(diff):  # So that a branch cannot dismiss its own findings.
            with git_in(folder) as git:
                before = Revision(folder=str(top), tree=compare(git, one_commit_alone(diff)).before)
        prefix = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"
        return cls(top, read_project_file(top, prefix, before), branch_in(top, diff))

    def own_commits(self) -> str:
        with git_in(self.top) as git:
            return own_commits(git)


def branch_in(folder: Path, diff: str | None) -> str:
    with suppress(GitError):  # Whole files are reviewed without git.
        if checkout_of(folder):
            return branch_of(Git(folder), diff)
    return ""
