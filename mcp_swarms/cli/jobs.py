"""A job in a terminal: its forecast, its progress and its end. And `batch`, the plainest job."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from mcp_swarms.catalog.patterns import pattern_named
from mcp_swarms.cli import options
from mcp_swarms.cli.conversations import with_working_directory
from mcp_swarms.cli.progress import EXIT_CODES
from mcp_swarms.evals.batch import batch_rows, run_batch
from mcp_swarms.evals.job import GRACE_SECONDS, Job, JobOptions, OnProgress, Progress, open_job
from mcp_swarms.library.display import Display
from mcp_swarms.results.estimate import job_summary
from mcp_swarms.settings import Settings
from mcp_swarms.text import counted
from mcp_swarms.validation import validate

T = TypeVar("T")
_LOG_EVERY_SECONDS = 5
JobBudget = Annotated[float | None, typer.Option(help="For the whole job. Default 5.")]
Concurrency = Annotated[int | None, typer.Option(help="Runs at once. Default 8.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Forget these rows' results, and pay again.")]


def batch(
    pattern: options.PatternName,
    rows: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV, JSON Lines or a workbook, with `task`.")
    ],
    model: options.ModelNames = None,
    team: options.TeamName = None,
    file: options.Files = None,
    diff: options.Diff = None,
    args: options.Args = "{}",
    max_cost_usd: JobBudget = None,
    concurrency: Concurrency = None,
    fresh: Fresh = False,
    dry_run: options.DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """One run for each row, printed as JSON Lines. Repeat the command to go on after a stop."""
    entry, aside = pattern_named(pattern), Display(stderr=True)
    flags = {"models": model, "team": team or None, "files": file, "diff": diff or None}
    for_the_job = {"max_cost_usd": max_cost_usd, "dry_run": dry_run or None}
    arguments = options.with_flags(args, flags | for_the_job)
    budget, dry_run = arguments.pop("max_cost_usd", None), arguments.pop("dry_run", False)
    tasks = batch_rows(entry, rows, aside.line)

    async def work(job: Job) -> None:
        async with aclosing(run_batch(job, entry, tasks, arguments)) as lines:
            async for line in lines:
                print(json.dumps(line), flush=True)

    _, progress = run_job(
        work,
        aside,
        job_options(budget, concurrency, fresh),
        on_dry_run=print_forecast if dry_run else None,
    )
    raise typer.Exit(exit_code(progress))


def job_options(budget: float | None, concurrency: int | None, fresh: bool) -> JobOptions:
    flags = {"max_cost_usd": budget, "concurrency": concurrency, "fresh": fresh}
    return validate(JobOptions, {name: value for name, value in flags.items() if value is not None})


def run_job(
    work: Callable[[Job], Awaitable[T]],
    aside: Display,
    given: JobOptions,
    settings: Settings | None = None,
    on_dry_run: OnProgress | None = None,
) -> tuple[T, Progress]:
    """With `on_dry_run`, the rows are only checked, and the command ends once it has shown that."""
    settings = settings or with_working_directory(Settings.load())

    async def in_job() -> tuple[T, Progress]:
        with _progress_display(aside) as show:
            observer = _end_with_forecast if on_dry_run else show
            async with open_job(settings, given, observer) as job:
                return await work(job), job.progress

    try:
        value, progress = asyncio.run(in_job())
    except _DryRunEnd as end:
        if on_dry_run:
            on_dry_run(end.progress)
        raise SystemExit(0) from None
    except KeyboardInterrupt:
        aside.line("Interrupted. The same command goes on from here, and pays only for the rest.")
        raise SystemExit(EXIT_CODES["interrupted"]) from None
    aside.line(_state(progress), "bold")
    if progress.is_out_of_money:
        aside.line(
            f"The budget of ${progress.max_cost_usd:g} has no room for more. To go on, repeat the "
            "command with a higher --max-cost-usd.",
            "yellow",
        )
    elif progress.failed:
        aside.line("To try the failed runs again, repeat the command.", "yellow")
    return value, progress


def print_forecast(progress: Progress) -> None:
    Display().line(f"{_forecast(progress)} Nothing was spent.")


@dataclass
class _DryRunEnd(Exception):
    """Stops a job once its rows are checked."""

    progress: Progress


def _end_with_forecast(progress: Progress) -> None:
    raise _DryRunEnd(progress)


def exit_code(progress: Progress) -> int:
    return EXIT_CODES["stopped"] if progress.is_out_of_money else int(progress.failed > 0)


@contextmanager
def _progress_display(aside: Display) -> Iterator[Callable[[Progress], None]]:
    logged_at: float | None = None
    status = Spinner("dots", "Checking the rows")

    def show(progress: Progress) -> None:
        nonlocal logged_at
        now = time.monotonic()
        if logged_at is None:
            aside.line(_forecast(progress))
            logged_at = now
        elif progress.is_draining:
            aside.line(
                f"Waiting up to {GRACE_SECONDS} s for the calls in flight. Ctrl-C stops now."
            )
        elif not aside.console.is_terminal and now - logged_at > _LOG_EVERY_SECONDS:
            aside.line(_state(progress))
            logged_at = now
        status.update(text=Text(_state(progress)))

    # Rich would otherwise send our stdout to its own console, which is stderr.
    with Live(status, console=aside.console, transient=True, redirect_stdout=sys.stdout.isatty()):
        yield show


def _forecast(progress: Progress) -> str:
    unpriced = sorted(progress.unpriced)
    parts = [job_summary(progress.likely_usd, progress.cost_usd, progress.max_cost_usd, unpriced)]
    done = f", with {progress.done:,} done already" if progress.done else ""
    parts.append(f"{counted(progress.total, 'run')}{done}.")
    if unpriced:
        parts.append(f"No price is known for {', '.join(unpriced)}.")
    if progress.likely_usd:
        parts.append(progress.basis)
    return " ".join(parts)


def _state(progress: Progress) -> str:
    failed = f", {progress.failed:,} failed" if progress.failed else ""
    return f"{progress.done:,} of {progress.total:,} runs{failed}, ${progress.cost_usd:.4f}"
