"""The `dismiss` command, which overrules a finding for the whole team."""

from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms.cli.conversations import with_runs
from mcp_swarms.code_review.dismissals import dismissal_of
from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.project_file import add_dismissed
from mcp_swarms.code_review.section import REVIEW_SECTION
from mcp_swarms.code_review.terminal.last_review import last_review_id
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.workspace.git.command import checkout_of
from mcp_swarms.workspace.git.versions import shown


def dismiss(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="Its id, such as F1.")],
    reason: Annotated[str, typer.Option(help="Why. Later reviewers are told.")],
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: this branch's last review.")
    ] = None,
) -> None:
    """Dismiss a review's finding, in .mcp-swarms.toml. It comes back if its code changes."""
    here = Path.cwd().resolve()
    top = checkout_of(here) or here
    review = with_runs(lambda runs: _review(runs, conversation, top))
    dismissed = dismissal_of(review, finding, reason)
    path = add_dismissed(top, review.path_prefix, dismissed)
    display = Display()
    display.line(f"Dismissed {dismissed.id} {dismissed.file}:{dismissed.line}: {dismissed.title}")
    display.line(
        f"Commit {path.name} to share this. A review of a commit or a range follows it once it "
        "is in the base branch."
    )


async def _review(runs: Runs, conversation_id: str | None, top: Path) -> Review:
    """The conversation's last one. Questions to a reviewer may have followed it."""
    latest = await runs.latest(conversation_id or await last_review_id(runs, top))
    for number in range(latest.number, 0, -1):
        run = (await runs.snapshot(RunHandle(latest.conversation_id, number), most=0)).run
        if review := REVIEW_SECTION.of(run.outcome):
            checkout = run.plan.options.get("checkout")
            if checkout and checkout != shown(str(top)):
                raise InvalidInputError(f"That review is of {checkout}. Run this command there.")
            return review
    raise InvalidInputError(
        f"{latest.conversation_id} has no finished review. Find one with `mcp-swarms list`."
    )
