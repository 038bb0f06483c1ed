"""Reviewing a change from Python."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.teams import Teams, assign_models, one_per_model
from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.pattern import CodeReview, review_files
from mcp_swarms.core.agent import Agent
from mcp_swarms.core.runner import shared_models
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.models.base import Usage
from mcp_swarms.threads import in_thread, wait_for
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.git.reader import read_change
from mcp_swarms.workspace.roots import Roots

logger = logging.getLogger("mcp_swarms")


class ReviewResult(Review):
    """A review's `verdict`, `findings`, `dropped` and `coverage`, with its report and its cost."""

    #: In Markdown.
    report: str
    usage: Usage
    failures: list[dict[str, Any]]
    #: The number of the next new finding, if this is passed as `earlier`.
    next_id: int


def review(diff: str | None = None, **options: Any) -> ReviewResult:
    """Have several models review a change, and return their verified findings.

        found = review("main...HEAD", models=["gpt-5.4", "claude-sonnet-5"], max_cost_usd=2)
        for finding in found.findings:
            print(finding.file, finding.line, finding.title)

    `options` are those of `areview`. With neither `diff` nor `files`, it reviews the working tree.
    """
    return wait_for(areview(diff, **options))


async def areview(
    diff: str | None = None,
    *,
    repository: str | Path = ".",
    files: Sequence[str | Path] = (),
    paths: Sequence[str] = (),
    focus: str = "",
    agents: Sequence[Agent] = (),
    models: Sequence[str] = (),
    team: str | None = None,
    earlier: ReviewResult | None = None,
    **limits: Any,
) -> ReviewResult:
    """The async version of `review`. With `earlier`, findings are marked new, open or fixed."""
    if agents and (models or team):
        raise InvalidInputError("Give `agents`, or else `models` and `team`.")
    if any(isinstance(given, str | Path) for given in (files, paths, models)):
        raise InvalidInputError("`files`, `paths` and `models` are lists, even of one item.")
    roots = Roots([Path(repository).expanduser()])
    unfixed = earlier.unfixed if earlier else []
    what = diff, ".", list(map(str, files)), paths, list(dict.fromkeys(f.file for f in unfixed))
    change = await in_thread(read_change, roots, *what, logger.warning)
    tools = FileTools(roots, change.revision).tools
    replaced = {"files", *(tool.__name__ for tool in tools)}
    reviewers = [
        agent.model_copy(
            update={
                "tools": [
                    *(t for t in agent.tools if getattr(t, "__name__", t) not in replaced),
                    *tools,
                ]
            }
        )
        for agent in agents or await _reviewers(models, team)
    ]
    swarm, first_id = Swarm(agents=reviewers, **limits), earlier.next_id if earlier else 1
    pattern = CodeReview(focus=focus, earlier=unfixed, first_id=first_id)
    attached = await in_thread(review_files, change)
    result = (await swarm._execute(pattern, focus or "Review this change.", files=attached)).result
    assert result.review
    return ReviewResult(
        **dict(result.review),
        report=result.answer or "",
        usage=swarm.usage,
        failures=swarm.failures,
        next_id=max([first_id, *(int(finding.id[1:]) + 1 for finding in result.review.findings)]),
    )


async def _reviewers(models: Sequence[str], team: str | None) -> list[Agent]:
    registry = shared_models()
    if models and not team:
        specs = one_per_model(models)
    else:
        teams, name = await in_thread(Teams.read, registry.settings.home), team or "code_review"
        specs = (
            assign_models(teams.named(name).agents, models)
            if models
            else await teams.line_up(name, registry)
        )
    return [Agent(**dict(spec)) for spec in specs]
