"""`compare` in a terminal: on a file of questions, or on a repository's history."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeVar

import typer
from pydantic import BaseModel
from rich.table import Table
from rich.text import Text

from mcp_swarms.cli import jobs, options
from mcp_swarms.cli.conversations import with_working_directory
from mcp_swarms.cli.progress import print_json
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.evals.compare import distinct_models, question_rows, run_comparison
from mcp_swarms.evals.comparison import Comparison, main_rows, points_of, team_path
from mcp_swarms.evals.job import Job, Progress
from mcp_swarms.evals.page import chart_page
from mcp_swarms.library.display import Display
from mcp_swarms.settings import Settings
from mcp_swarms.text import printable

Found = TypeVar("Found", bound=BaseModel)


class Subject(Protocol[Found]):
    """What models are compared on, and how the result is shown."""

    settings: Settings

    async def measure(self, job: Job, models: Sequence[str]) -> Found: ...

    def print_dry_run(self, progress: Progress, as_json: bool) -> None: ...

    def print_result(self, found: Found) -> None: ...

    def page(self, found: Found) -> str: ...

    def is_complete(self, found: Found) -> bool: ...

    def save(self, found: Found, team: str) -> str:
        """Save the recommended line-up, and say how to use it."""


#: From the number after --history, whether to start afresh, and where to write warnings.
FromHistory = Callable[[int, bool, Display], Subject[Any]]


def command(from_history: FromHistory) -> Callable[..., None]:
    def compare(
        questions: Annotated[
            Path | None,
            typer.Argument(
                metavar="[FILE]", help="CSV, JSON Lines or a workbook, with question and answer."
            ),
        ] = None,
        model: options.ModelNames = None,
        history: Annotated[
            int | None,
            typer.Option(metavar="N", help="In place of FILE: N past faults of this repository."),
        ] = None,
        run: Annotated[
            list[str] | None,
            typer.Option(metavar="PATTERN[:TEAM]", help="Also pay for and score these whole runs."),
        ] = None,
        save: Annotated[
            str | None, typer.Option(metavar="TEAM", help="Save the recommended line-up as a team.")
        ] = None,
        as_json: options.AsJson = False,
        html: Annotated[
            Path | None, typer.Option(metavar="PAGE", help="Write a chart here.")
        ] = None,
        max_cost_usd: jobs.JobBudget = None,
        concurrency: jobs.Concurrency = None,
        fresh: jobs.Fresh = False,
        dry_run: options.DryRun = False,
    ) -> None:
        """Score models and line-ups on known answers or past faults, and recommend one."""
        aside, given = Display(stderr=True), jobs.job_options(max_cost_usd, concurrency, fresh)
        if save:
            team_path(save)
        if html and (html.is_dir() or not html.parent.is_dir()):
            raise InvalidInputError(f"--html cannot be written at {html}. Name a file in a folder.")
        subject: Subject[Any]
        if questions and history is None:
            subject = _Questions(questions, run or [], aside)
        elif history is not None and not (questions or run):
            distinct_models(model or [])  # Before the search, which can take a minute.
            subject = from_history(history, fresh, aside)
        else:
            raise InvalidInputError(
                "Give either a FILE of questions or --history N. --run goes only with a FILE."
            )
        found, progress = jobs.run_job(
            lambda job: subject.measure(job, distinct_models(model or [])),
            aside,
            given,
            subject.settings,
            (lambda progress: subject.print_dry_run(progress, as_json)) if dry_run else None,
        )
        if as_json:
            print_json(found)
        else:
            subject.print_result(found)
        if html:
            _write_page(subject.page(found), html)
        is_complete = subject.is_complete(found)
        if save and is_complete:
            aside.line(subject.save(found, save))
        elif save:
            aside.line("No team was saved, as the comparison is not complete.", "yellow")
        # A failed call is part of what is measured, unless it leaves nothing to recommend.
        if not is_complete:
            raise typer.Exit(jobs.exit_code(progress) or 1)

    return compare


def _write_page(text: str, page: Path) -> None:
    try:
        page.write_text(text, "utf-8")
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write {page}: {error.strerror}. Repeat the command with another --html. "
            "The answers are stored, so that is free."
        ) from None


class _Questions:
    def __init__(self, file: Path, runs: Sequence[str], aside: Display) -> None:
        self._rows, self._runs = question_rows(file, aside.line), runs
        self.settings = with_working_directory(Settings.load())

    async def measure(self, job: Job, models: Sequence[str]) -> Comparison:
        return await run_comparison(job, self._rows, models, self._runs)

    def print_dry_run(self, progress: Progress, as_json: bool) -> None:
        jobs.print_forecast(progress)

    def print_result(self, found: Comparison) -> None:
        _print_table(found, Display())

    def page(self, found: Comparison) -> str:
        title = f"Accuracy and cost on {found.questions:,} questions"
        return chart_page(title, found.notes, points_of(found))

    def is_complete(self, found: Comparison) -> bool:
        return bool(found.recommended) and not found.unasked

    def save(self, found: Comparison, team: str) -> str:
        return f'Saved {found.save(team)}. Call run_social_algorithm(task, team="{team}").'


def _print_table(found: Comparison, display: Display) -> None:
    table = Table("Line-up", "Accuracy", "95% interval", "$ per 1,000", "Failed", box=None)
    for column in table.columns[1:]:
        column.justify, column.no_wrap = "right", True
    shown = main_rows(found)
    for row in shown:
        share = (
            ["", ""]
            if row.accuracy is None
            else [f"{row.accuracy:.1%}", f"{row.low:.1%} – {row.high:.1%}"]
        )
        cost = "unknown" if row.cost_per_1000 is None else f"{row.cost_per_1000:.3f}"
        table.add_row(Text(printable(str(row))), *share, cost, str(row.failures or ""))
    display.console.print(table)
    if more := len(found.rows) - len(shown):
        display.line(
            f"{more} more line-ups cost more for no more accuracy. --json and --html have all."
        )
    for note in found.notes:
        display.line(f"\n{note}")
