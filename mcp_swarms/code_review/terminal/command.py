"""The flags of `review`, and starting or resuming what they ask for."""

import os
from contextlib import aclosing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mcp_swarms.cli import options
from mcp_swarms.cli.conversations import print_estimate, with_runs
from mcp_swarms.cli.folder import located
from mcp_swarms.cli.progress import Launch
from mcp_swarms.cli.resuming import resumed
from mcp_swarms.code_review.entry import REVIEW
from mcp_swarms.code_review.findings import Severity
from mcp_swarms.code_review.gate import PASSED, Gate
from mcp_swarms.code_review.terminal.formats import OutputFormat
from mcp_swarms.code_review.terminal.last_review import NoReviewError, last_review_id
from mcp_swarms.code_review.terminal.outcome import judged
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.runs.arguments import StartArguments
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.roots import placed

if TYPE_CHECKING:
    from mcp_swarms.code_review.terminal.post import Poster


def review(
    diff: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIFF]", help="working (the default), staged, a commit, or main...HEAD."
        ),
    ] = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(case_sensitive=False, help="Exit 4 for a finding this bad, or worse."),
    ] = None,
    min_reviewers: Annotated[
        int | None, typer.Option(min=1, help="Exit 1 if fewer answer. Default: all.")
    ] = None,
    output: Annotated[
        OutputFormat, typer.Option("--format", case_sensitive=False, help="Of stdout.")
    ] = "text",
    model: options.ModelNames = None,
    team: options.TeamName = None,
    paths: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="As in .gitignore; ! excludes. Repeatable."),
    ] = None,
    focus: Annotated[
        str | None, typer.Option(help="What the change is for, or what to look at.")
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", help="A file, folder or glob to review whole. Repeatable."),
    ] = None,
    repository: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Default: the whole of this checkout.")
    ] = None,
    conversation: Annotated[
        str | None,
        typer.Option(
            "--continue", metavar="ID", help="Read what has changed since. `last`: this branch's."
        ),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Read unchanged files again.")] = False,
    prove: Annotated[
        bool, typer.Option("--prove", help="Run code in a sandbox, to reproduce findings.")
    ] = False,
    dismiss: Annotated[
        list[str] | None,
        typer.Option(metavar="'F1: REASON'", help="With --continue, for that review. Repeatable."),
    ] = None,
    language: Annotated[str | None, typer.Option(help="Of the findings.")] = None,
    post: Annotated[
        bool, typer.Option("--post", help="In CI, comment on the request. Exit 5 if that fails.")
    ] = False,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Finish a review, or print a finished one.")
    ] = None,
    max_cost_usd: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    max_execution_time: options.MaxTime = None,
    args: options.Args = "{}",
    dry_run: options.DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Review a change. Exits 0 passed, 4 findings, 1 not all read, 2 refused, 3 over budget."""
    # A script's unset variable must not turn into a review of `working`, which is empty in CI.
    if diff is not None and not diff.strip():
        raise InvalidInputError("DIFF is empty. Give working, staged, a commit or a range.")
    flags: dict[str, object] = {"diff": diff, "repository": repository, "paths": paths}
    flags |= {"models": model, "team": team, "files": file, "focus": focus}
    flags |= {
        "language": language,
        "dismiss": dismiss,
        "full": full or None,
        "prove": prove or None,
    }
    flags |= {"conversation_id": conversation, "dry_run": dry_run or None}
    flags |= options.limits(max_cost_usd, max_calls, max_execution_time)
    gate = Gate(fail_on, min_reviewers)
    output = "json" if as_json else output
    arguments = options.with_flags(args, flags)
    poster = _poster() if post else None
    if poster and not resume:
        arguments = poster.with_range(arguments)
    if arguments.get("diff") == "staged":
        arguments["diff"] = _range_from_pre_commit() or "staged"
    if arguments.get("conversation_id") == "last":
        arguments = _with_last_review(arguments)
    only_files = bool(arguments.get("files") and not arguments.get("diff"))
    settings, arguments = located(Settings.load(), arguments, only_files)
    start = StartArguments.read(REVIEW, arguments)
    if start.common.dry_run and (resume or output not in ("text", "markdown", "json")):
        other = "--resume" if resume else f"--format {output}"
        raise InvalidInputError(f"--dry-run does not go with {other}. Leave one out.")

    async def run(runs: Runs) -> int:
        launch: Launch
        if resume and poster:
            launch = await poster.resuming(runs, resume, arguments)
        elif resume:
            launch = partial(resumed, runs, REVIEW, resume, arguments)
        elif not (prepared := await poster.prepared(runs, start) if poster else start):
            return PASSED
        elif prepared.common.dry_run:
            print_estimate(await runs.estimate(prepared), output == "json")
            return PASSED
        else:
            launch = partial(_start, runs, prepared, gate)
        ended = await judged(runs, launch, gate, output, " --post" if poster else "")
        return await poster.post(ended, gate) if poster else ended.exit_code

    async def run_and_close(runs: Runs) -> int:
        async with aclosing(poster) if poster else nullcontext():
            return await run(runs)

    raise typer.Exit(with_runs(run_and_close, settings))


def _poster() -> "Poster":
    from mcp_swarms.code_review.terminal.post import Poster  # Only --post needs an HTTP client.

    return Poster()


def _with_last_review(arguments: dict[str, Any]) -> dict[str, Any]:
    """A branch with no review yet gets its first, so that a hook can always say `last`."""
    folder, diff = placed(str(arguments.get("repository", ".")), Path.cwd()), arguments.get("diff")
    try:
        last = with_runs(lambda runs: last_review_id(runs, folder, diff and str(diff)))
    except NoReviewError:
        if arguments.get("dismiss"):
            raise
        Display(stderr=True).line("This branch has no review yet, so all of the change is read.")
        return {name: value for name, value in arguments.items() if name != "conversation_id"}
    return arguments | {"conversation_id": last}


async def _start(runs: Runs, start: StartArguments, gate: Gate) -> RunHandle:
    if (needed := gate.min_reviewers or 1) > 1:
        count = len((await runs.preview(start)).plan.agents)
        if needed > count:
            raise InvalidInputError(
                f"--min-reviewers is {needed}, but this review has only {count}. Lower it, or "
                "name more with -m."
            )
    return await runs.start(start)


def _range_from_pre_commit() -> str | None:
    """With `--from-ref` and `--to-ref`, pre-commit checks those commits, and nothing is staged."""
    ends = [os.environ.get(f"PRE_COMMIT_{end}_REF", "") for end in ("FROM", "TO")]
    return "...".join(ends) if all(ends) else None
