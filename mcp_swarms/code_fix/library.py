"""Fixing code from Python."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.code_fix.entry import DEFAULT_SECONDS, FIX, FixOptions
from mcp_swarms.code_fix.pattern import Strategy
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.code_fix.section import FIX_SECTION
from mcp_swarms.core.agent import Agent
from mcp_swarms.core.runner import shared_models
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.planned import with_file_tools
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.models.base import Usage
from mcp_swarms.runs.arguments import CommonArguments, StartArguments
from mcp_swarms.runs.planner import Planner
from mcp_swarms.store.records import History
from mcp_swarms.threads import in_thread, wait_for
from mcp_swarms.validation import validate
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.toolbox import CommandTools

logger = logging.getLogger("mcp_swarms")


class FixResult(Fix):
    """A fix's `verdict`, `patch`, `winner` and `attempts`, with its report and its cost."""

    #: In Markdown, without the winning patch.
    report: str
    usage: Usage
    failures: list[dict[str, Any]]


def fix(task: str, test: str, **options: Any) -> FixResult:
    """Have models try to make a test pass, each in a sandboxed copy. No file of yours is written.

        found = fix("Totals ignore discounts", test="pytest tests/test_cart.py", max_cost_usd=2)
        print(found.verdict, found.patch)

    `options` are those of `afix`.
    """
    return wait_for(afix(task, test, **options))


async def afix(
    task: str,
    test: str,
    *,
    repository: str | Path = ".",
    strategy: Strategy = "cascade",
    protect: Sequence[str] = (),
    files: Sequence[str | Path] = (),
    agents: Sequence[Agent] = (),
    models: Sequence[str] = (),
    team: str | None = None,
    **limits: Any,
) -> FixResult:
    """The async version of `fix`."""
    if any(isinstance(given, str | Path) for given in (files, protect, models)):
        raise InvalidInputError("`files`, `protect` and `models` are lists, even of one.")
    who = {"agents": list(agents) or None, "models": list(models) or None, "team": team}
    how = {"task": task, "test": test, "strategy": strategy, "protect": list(protect)}
    options = validate(FixOptions, how).model_dump()
    start = StartArguments(FIX, task, validate(CommonArguments, who), options)
    planner = Planner(shared_models(), Plugins(shared_models().settings.home))
    roots, history = Roots([Path(repository).expanduser()]), History()
    attached = await in_thread(FIX.read_files, roots, {"files": list(map(str, files))}, history)
    for warning in attached.warnings:
        logger.warning("%s", warning)
    plan = await planner.plan(start, history, attached)
    tools = FileTools(roots)
    limits = {"max_execution_time": DEFAULT_SECONDS} | limits
    swarm = Swarm(agents=[with_file_tools(agent, tools) for agent in plan.agents], **limits)
    toolbox = CommandTools.for_library(shared_models().settings, roots.first)
    pattern = await planner.pattern(plan)
    result = (await swarm._execute(pattern, task, files=attached.files, toolbox=toolbox)).result
    return FixResult(
        **dict(Fix.model_validate(result.sections[FIX_SECTION.name])),
        report=result.answer or "",
        usage=swarm.usage,
        failures=swarm.failures,
    )
