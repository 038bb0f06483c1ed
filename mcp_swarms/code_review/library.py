"""Reviewing a change from Python."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.entry import Options
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.code_review.entry import REVIEW, ReviewOptions
from mcp_swarms.code_review.findings import Review
from mcp_swarms.code_review.memory import MEMORY, Memory
from mcp_swarms.core.agent import Agent
from mcp_swarms.core.runner import shared_models
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.planned import with_file_tools
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.models.base import Usage
from mcp_swarms.runs.arguments import CommonArguments, StartArguments
from mcp_swarms.runs.planner import Planner
from mcp_swarms.store.records import History, Outcome
from mcp_swarms.threads import in_thread, wait_for
from mcp_swarms.validation import validate
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.toolbox import CommandTools

logger = logging.getLogger("mcp_swarms")


class ReviewResult(Review):
    """A review's `verdict`, `findings`, `dropped` and `coverage`, with its report and its cost."""

    #: In Markdown.
    report: str
    usage: Usage
    failures: list[dict[str, Any]]
    #: The number of the next new finding, if this is passed as `earlier`.
    next_id: int
    #: What the next review needs, if this is passed as `earlier`.
    memory: Memory | None = None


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
    language: str = "",
    dismiss: Sequence[str] = (),
    full: bool = False,
    prove: bool = False,
    **limits: Any,
) -> ReviewResult:
    """The async version of `review`. With `earlier`, it reads only what has changed since."""
    if any(isinstance(given, str | Path) for given in (files, paths, models, dismiss)):
        raise InvalidInputError("`files`, `paths`, `models` and `dismiss` are lists, even of one.")
    who = {"agents": list(agents) or None, "models": list(models) or None, "team": team}
    what = {"diff": diff, "repository": ".", "files": list(map(str, files)), "paths": list(paths)}
    task, common = focus or REVIEW.default_task, validate(CommonArguments, who)
    how = {"language": language, "dismiss": list(dismiss), "full": full, "prove": prove}
    validate(ReviewOptions, how)
    options: Options = {**what, **how, "focus": focus}
    if earlier:
        memory = Memory(findings=earlier.unfixed, next_id=earlier.next_id)
        options["memory"] = earlier.memory or memory
    start = StartArguments(REVIEW, task, common, options)
    history = History(outcomes=[Outcome.model_validate({"review": earlier})])
    planner = Planner(shared_models(), Plugins(shared_models().settings.home))
    roots = Roots([Path(repository).expanduser()])
    attached = await in_thread(REVIEW.read_files, roots, start.options, history)
    for warning in attached.warnings:
        logger.warning("%s", warning)
    plan = await planner.plan(start, history, attached)
    tools = FileTools(roots, attached.revision)
    swarm = Swarm(agents=[with_file_tools(agent, tools) for agent in plan.agents], **limits)
    toolbox = CommandTools.for_library(shared_models().settings, roots.first, attached.revision)
    pattern = await planner.pattern(plan)
    result = (await swarm._execute(pattern, task, files=attached.files, toolbox=toolbox)).result
    found = Review.model_validate(result.sections["review"])
    memory = Memory.model_validate(result.sections[MEMORY])
    return ReviewResult(
        **dict(found),
        report=result.answer or "",
        usage=swarm.usage,
        failures=swarm.failures,
        next_id=memory.next_id,
        memory=memory,
    )
