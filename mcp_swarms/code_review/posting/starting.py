"""What a review takes from its request, before anything is spent."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from mcp_swarms.code_review.hosts.base import Host, PullRequest
from mcp_swarms.code_review.posting.discussion import Discussion
from mcp_swarms.code_review.posting.records import SummaryRecord
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.store.records import Plan
from mcp_swarms.text import clean
from mcp_swarms.workspace.git.revisions import git_in, resolved

MAX_DESCRIPTION = 8_000


class Basis(BaseModel):
    """The request as it was when the review began. It is stored, for `--resume`."""

    head: str
    #: The conversations that had posted there.
    review_ids: list[str] = []
    #: The summary's, without its memory.
    record: SummaryRecord = SummaryRecord(review_id="")

    @classmethod
    def of(cls, plan: Plan) -> "Basis":
        """A review that began without `--post` knows only its commit."""
        commit = plan.revision.tree if plan.revision else None
        return cls.model_validate(plan.options.get("posting") or {"head": commit or ""})


def range_of(request: PullRequest, folder: Path) -> str:
    with git_in(folder) as git:
        missing = [end for end in (request.base, request.head) if not resolved(git, end)]
    if missing:
        raise InvalidInputError(
            f"This clone lacks commits of the request. Run `git fetch origin {' '.join(missing)}`, "
            "and clone with all history: `fetch-depth: 0` in actions/checkout, or `GIT_DEPTH: 0` "
            "on GitLab."
        )
    return f"{request.base}...{request.head}"


async def continued(
    start: StartArguments, host: Host, warn: Callable[[str], None]
) -> StartArguments:
    """`start`, going on from what the request's comments hold."""
    request, discussion = host.request, Discussion(await host.threads())
    basis = Basis(head=request.head, review_ids=sorted(discussion.review_ids))
    if discussion.record:
        basis.record = discussion.record.model_copy(update={"memory": None})
    options = {
        "memory": (await discussion.memory(host, warn)).model_dump(),
        "posting": basis.model_dump(),
        "request_text": _material(request),
        "runs_stored_proofs": False,
    }
    return replace(start, options=start.options | options)


def check_runs_no_code(plan: Plan) -> None:
    if plan.options.get("prove") or any("run" in agent.tools for agent in plan.agents):
        raise InvalidInputError(
            "This review would run a fork's code where there are secrets. Start one without "
            '--prove, with reviewers that do not have the tool "run".'
        )


def _material(request: PullRequest) -> str:
    """Each line is marked as quoted, so that none can pass for another part of the prompt."""
    text = clean(f"{request.title}\n\n{request.description}".strip())
    lines = [f"> {line}" for line in text[:MAX_DESCRIPTION].splitlines()]
    if len(text) > MAX_DESCRIPTION:
        lines.append("[The rest is left out.]")
    return "\n".join(lines)
