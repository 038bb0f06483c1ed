"""The `fix` command: starting or resuming a fix, printing its patch, and applying it."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms.catalog.agent_tools import roots_of
from mcp_swarms.cli import options
from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.conversations import print_estimate, with_runs
from mcp_swarms.cli.folder import located
from mcp_swarms.cli.progress import EXIT_CODES, follow, print_json, print_summary
from mcp_swarms.cli.resuming import resumed
from mcp_swarms.code_fix import report
from mcp_swarms.code_fix.apply import apply_fix
from mcp_swarms.code_fix.entry import FIX
from mcp_swarms.code_fix.pattern import Strategy
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.code_fix.section import FIX_SECTION
from mcp_swarms.code_review.terminal.last_review import last_review_id
from mcp_swarms.core.agent_spec import SYSTEM
from mcp_swarms.core.conversation import Message
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.results.result import Result
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import StoredRun
from mcp_swarms.text import shorten
from mcp_swarms.workspace.git.command import checkout_of
from mcp_swarms.workspace.roots import listed

_STEP_CHARACTERS = 160


def fix(
    task: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="What is wrong, or what is wanted.")
    ] = None,
    test: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Fails now, and must pass. Runs at the top."),
    ] = None,
    strategy: Annotated[
        Strategy | None,
        typer.Option(case_sensitive=False, help="In turn (the default), or all at once."),
    ] = None,
    protect: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="Kept unchanged. Default: the tests. Repeatable."),
    ] = None,
    finding: Annotated[
        str | None,
        typer.Option(metavar="F1", help="A reproduced finding of this branch's last review."),
    ] = None,
    model: options.ModelNames = None,
    team: options.TeamName = None,
    file: options.Files = None,
    repository: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Default: this checkout.")
    ] = None,
    conversation: Annotated[
        str | None,
        typer.Option("--continue", metavar="ID", help="A fix to change, or the finding's review."),
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Finish a fix, or print a finished one.")
    ] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the patch to your files.")] = False,
    max_cost_usd: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    max_execution_time: Annotated[
        float | None, typer.Option(help="In seconds. Default 7200.")
    ] = None,
    args: options.Args = "{}",
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Print a patch that passes a test. Exits 4 unfixed, 1 failed, 2 refused, 3 over budget."""
    flags: dict[str, object] = {"task": task, "test": test, "strategy": strategy}
    flags |= {"protect": protect, "finding": finding, "repository": repository}
    flags |= {"models": model, "team": team, "files": file}
    flags |= {"conversation_id": conversation, "dry_run": dry_run or None}
    flags |= options.limits(max_cost_usd, max_calls, max_execution_time)
    settings, arguments = located(Settings.load(), options.with_flags(args, flags))
    here = roots_of(settings).first
    if (
        not resume
        and arguments.get("finding")
        and arguments.get("conversation_id", "last") == "last"
    ):
        arguments["conversation_id"] = with_runs(lambda runs: last_review_id(runs, here), settings)
    start = StartArguments.read(FIX, arguments)
    if start.common.dry_run:
        if resume:
            raise InvalidInputError("--dry-run does not go with --resume. Leave one out.")
        print_estimate(with_runs(lambda runs: runs.estimate(start), settings), as_json)
        return

    async def run(runs: Runs) -> tuple[Result, StoredRun]:
        launch = (
            partial(resumed, runs, FIX, resume, arguments) if resume else partial(runs.start, start)
        )
        result = await follow(runs, launch, _print_step)
        return result, (await runs.snapshot(await runs.latest(result.conversation_id), most=0)).run

    result, stored = with_runs(run, settings)
    found = FIX_SECTION.of(result)
    if as_json:
        print_json(result)
    elif found:
        Display().exact(found.patch)
    has_nothing_to_keep = result.status == "failed" and not result.usage.calls
    print_summary(result, None if has_nothing_to_keep else "fix --resume")
    if not found:
        raise typer.Exit(EXIT_CODES.get(result.status) or 1)
    _print_outcome(found)
    again = f"mcp-swarms fix --resume {result.conversation_id}"
    if found.patch and apply:
        _apply(found, here, Path(stored.plan.repository or here), f"{again} --apply")
    elif found.patch:
        _say(f"{report.CAUTION} To apply it: {again} --apply")
    elif found.attempts:
        _say(f"To read the attempts: mcp-swarms show {result.conversation_id}")
    if stored.outcome.resume_options is not None:
        _say(f"To let the attempts that ended early go on: {again}")
        _say("If a limit ended them, raise it with --max-cost-usd or --max-calls.")
    raise typer.Exit(FIX_SECTION.exit_code(found))


def _print_step(message: Message) -> None:
    if tool := message.meta.get("tool"):
        _say(shorten(f"{message.role}: {tool} {message.content}", _STEP_CHARACTERS), "dim")
    elif message.role == SYSTEM:
        _say(shorten(message.content, _STEP_CHARACTERS), "dim")


def _print_outcome(found: Fix) -> None:
    for attempt in found.attempts:
        _say(report.summary(attempt))
    _say(report.headline(found), "bold red" if found.verdict == "unfixed" else "bold green")


def _apply(found: Fix, here: Path, fixed: Path, command: str) -> None:
    top = checkout_of(fixed) or fixed
    if top != (checkout_of(here) or here):
        raise InvalidInputError(
            f"The patch was not applied: it is for {top}. There, run: {command}"
        )
    _say(f"Applied to {listed(apply_fix(top, found))}.")


def _say(text: str, style: str = "") -> None:
    Display(stderr=True).line(log_text(text), style)
