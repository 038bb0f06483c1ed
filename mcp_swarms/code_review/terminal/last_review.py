"""Finding the current branch's last review in the store."""

from pathlib import Path

from mcp_swarms.code_review.checkout import branch_in
from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.runs.service import Runs
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.command import checkout_of
from mcp_swarms.workspace.git.versions import shown


class NoReviewError(InvalidInputError):
    """The branch has not been reviewed yet."""


async def last_review_id(runs: Runs, folder: Path, diff: str | None = None) -> str:
    """The conversation with the last review of the current branch, or the one `diff` names."""
    top = checkout_of(folder := folder.resolve())
    branch = await in_thread(branch_in, folder, diff)
    wanted = {"checkout": shown(str(top or folder)), "branch": branch}
    # A hook's reviews of `staged` must not replace the branch's, with its findings and dismissals.
    for options in (wanted | {"diff": diff}, wanted) if diff else (wanted,):
        if found := await runs.last_completed(REVIEW.name, options):
            return found
    raise NoReviewError(
        f"{f'The branch {branch}' if branch else 'This checkout'} has no finished review yet. Run "
        "`mcp-swarms review`, or find a review's id with `mcp-swarms list`."
    )
