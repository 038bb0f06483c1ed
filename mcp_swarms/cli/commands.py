"""The commands. Each imports what it needs, so that `serve` starts quickly."""

import asyncio
import io
import re
import sys
from contextlib import suppress
from enum import StrEnum
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms import gc_tuning
from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.logs import log_to_stderr
from mcp_swarms.cli.telemetry import export_telemetry
from mcp_swarms.errors import (
    ConversationNotFoundError,
    InvalidInputError,
    LimitReachedError,
    RunActiveError,
    SwarmError,
)
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.settings import Settings
from mcp_swarms.text import scrub

FAILED, REFUSED = 1, 2
# Error messages name MCP tools. In a terminal, name the matching command instead.
_COMMAND_FOR = {
    "get_conversation": "`mcp-swarms show`",
    "list_conversations": "`mcp-swarms list`",
    "cancel_run": "`mcp-swarms cancel`",
}
# Only these errors name tools, and they do so after anything that they quote from the user.
_NAMING_TOOLS = (ConversationNotFoundError, LimitReachedError, RunActiveError)
_TOOL_NAME = re.compile(rf"""\b({"|".join(_COMMAND_FOR)})\b(?=[^'"]*$)""")
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
Id = Annotated[str, typer.Argument(metavar="ID", help="A conversation's id, as `list` shows it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with nothing cut.")]
PatternName = Annotated[
    str, typer.Argument(help="aggregate, groupchat, roundrobin, social_algorithm, send_message.")
]
ModelNames = Annotated[list[str] | None, typer.Option("--model", "-m", help="Repeatable.")]
TeamName = Annotated[str | None, typer.Option(help="A built-in or saved team.")]
Files = Annotated[
    list[str] | None, typer.Option("--file", "-f", help="A file, folder or glob. Repeatable.")
]
Diff = Annotated[str | None, typer.Option(help="working, staged or a range.")]
Args = Annotated[str, typer.Option(help="Any of the tool's arguments, as JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only estimate the cost, for free.")]
Continued = Annotated[
    str | None, typer.Option("--continue", metavar="ID", help="A conversation to continue.")
]
MaxCost = Annotated[float | None, typer.Option(help="The run's budget. Default 5.")]
MaxCalls = Annotated[int | None, typer.Option(help="The most model calls. Default 500.")]
MaxTime = Annotated[float | None, typer.Option(help="In seconds. Default 1800.")]
JobBudget = Annotated[float | None, typer.Option(help="For the whole job. Default 5.")]
Concurrency = Annotated[int | None, typer.Option(help="Runs at once. Default 8.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Forget these rows' results, and pay again.")]


class Transport(StrEnum):
    stdio = "stdio"
    http = "http"
    sse = "sse"


class Grouping(StrEnum):
    model = "model"
    day = "day"
    pattern = "pattern"


class Severity(StrEnum):
    critical = "critical"
    high = "high"
    medium = "medium"
    low = "low"


class Format(StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"
    sarif = "sarif"
    github = "github"


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    owner: Annotated[
        str,
        typer.Option("--as", metavar="NAME", help="Work on a signed-in caller's conversations."),
    ] = "",
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Several models review, debate or research something. With no command: serve on stdio."""
    if show_version:
        print(version("mcp-swarms"))
        raise typer.Exit
    current_owner.set(owner)
    if context.invoked_subcommand is None:
        serve()


@app.command()
def serve(
    folders: Annotated[list[str] | None, typer.Argument(help="Folders that may be read.")] = None,
    transport: Annotated[
        Transport, typer.Option(help="http and sse are one server, with /mcp and /sse.")
    ] = Transport.stdio,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Serve MCP."""
    settings = Settings.load().with_roots(folders or [])
    if transport is Transport.stdio:
        with gc_tuning.frozen_gc():
            from mcp_swarms.server.stdio import serve_stdio

        asyncio.run(serve_stdio(settings))
    else:
        from mcp_swarms.server.http import serve_http

        asyncio.run(serve_http(settings, host, port, partial(print, file=sys.stderr, flush=True)))


@app.command()
def run(
    pattern: PatternName,
    task: Annotated[str | None, typer.Argument(help="Left out, or -: read from stdin.")] = None,
    model: ModelNames = None,
    team: TeamName = None,
    file: Files = None,
    diff: Diff = None,
    conversation: Continued = None,
    max_cost_usd: MaxCost = None,
    max_calls: MaxCalls = None,
    max_execution_time: MaxTime = None,
    args: Args = "{}",
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Run a pattern to its end. Exits 0 completed, 1 failed, 2 refused, 3 stopped by its budget."""
    from mcp_swarms.cli import conversations

    flags: dict[str, object] = {"models": model, "team": team, "files": file, "diff": diff}
    flags |= {"conversation_id": conversation, "dry_run": dry_run or None}
    flags |= _limits(max_cost_usd, max_calls, max_execution_time)
    raise typer.Exit(conversations.run(pattern, task, args, flags, as_json))


@app.command()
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
        Format, typer.Option("--format", case_sensitive=False, help="Of stdout.")
    ] = Format.text,
    model: ModelNames = None,
    team: TeamName = None,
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
        typer.Option("--continue", metavar="ID", help="Review again, and settle its findings."),
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Finish a review, or print a finished one.")
    ] = None,
    max_cost_usd: MaxCost = None,
    max_calls: MaxCalls = None,
    max_execution_time: MaxTime = None,
    args: Args = "{}",
    dry_run: DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Review a change. Exits 0 passed, 4 findings, 1 not all read, 2 refused, 3 over budget."""
    from mcp_swarms.code_review.terminal import command
    from mcp_swarms.code_review.terminal.gate import Gate

    flags: dict[str, object] = {"diff": diff, "repository": repository, "paths": paths}
    flags |= {"models": model, "team": team, "files": file, "focus": focus}
    flags |= {"conversation_id": conversation, "dry_run": dry_run or None}
    flags |= _limits(max_cost_usd, max_calls, max_execution_time)
    gate = Gate(fail_on.value if fail_on else None, min_reviewers)
    raise typer.Exit(command.review(args, flags, resume, gate, "json" if as_json else output.value))


@app.command()
def batch(
    pattern: PatternName,
    rows: Annotated[Path, typer.Argument(metavar="FILE", help="CSV or JSON Lines, with `task`.")],
    model: ModelNames = None,
    team: TeamName = None,
    file: Files = None,
    diff: Diff = None,
    args: Args = "{}",
    max_cost_usd: JobBudget = None,
    concurrency: Concurrency = None,
    fresh: Fresh = False,
    dry_run: DryRun = False,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """One run for each row, printed as JSON Lines. Repeat the command to go on after a stop."""
    from mcp_swarms.cli import jobs

    flags = {"models": model, "team": team, "files": file, "diff": diff}
    options = {"max_cost_usd": max_cost_usd, "concurrency": concurrency, "fresh": fresh}
    options["dry_run"] = dry_run
    raise typer.Exit(jobs.batch(pattern, rows, args, flags, options))


@app.command()
def compare(
    questions: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or JSON Lines, with question and answer.")
    ],
    model: ModelNames = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN[:TEAM]", help="Also pay for and score these whole runs."),
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="TEAM", help="Save the recommended line-up as a team.")
    ] = None,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="PAGE", help="Write a chart here.")] = None,
    max_cost_usd: JobBudget = None,
    concurrency: Concurrency = None,
    fresh: Fresh = False,
    dry_run: DryRun = False,
) -> None:
    """Score models, votes and cascades on questions with known answers, and recommend one."""
    from mcp_swarms.cli import jobs

    options = {"max_cost_usd": max_cost_usd, "concurrency": concurrency, "fresh": fresh}
    options["dry_run"] = dry_run
    raise typer.Exit(jobs.compare(questions, model or [], run or [], save, as_json, html, options))


@app.command()
def resume(
    conversation_id: Id,
    max_cost_usd: Annotated[float | None, typer.Option(help="A new total.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="A new total.")] = None,
    max_execution_time: Annotated[float | None, typer.Option(help="A new total.")] = None,
    as_json: AsJson = False,
) -> None:
    """Continue a run that did not complete. Finished calls are not paid for again."""
    from mcp_swarms.cli import conversations

    limits = _limits(max_cost_usd, max_calls, max_execution_time)
    raise typer.Exit(conversations.resume({"conversation_id": conversation_id} | limits, as_json))


@app.command("list")
def list_conversations(
    query: Annotated[str, typer.Argument(help="Words in the title or text.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="How many at most.")] = 25,
    as_json: AsJson = False,
) -> None:
    """List conversations, newest first."""
    from mcp_swarms.cli import conversations

    conversations.print_list(query, limit, as_json)


@app.command()
def show(
    conversation_id: Id,
    as_json: AsJson = False,
    html: Annotated[bool, typer.Option("--html", help="Print one page, to share.")] = False,
) -> None:
    """Print a whole conversation as Markdown."""
    from mcp_swarms.cli import conversations

    conversations.show(conversation_id, as_json, html)


@app.command()
def interject(
    conversation_id: Id, message: Annotated[str, typer.Argument(help="What to say.")]
) -> None:
    """Speak into an active group chat, round robin or aggregate, in whichever process it runs."""
    from mcp_swarms.cli import conversations

    flags = {"conversation_id": conversation_id, "interject": True}
    raise typer.Exit(conversations.run("send_message", None, "{}", flags | {"message": message}))


@app.command()
def spend(
    since: Annotated[str, typer.Option(help="Like 7d, 4w or 2026-01-31, or all.")] = "7d",
    by: Annotated[Grouping, typer.Option()] = Grouping.model,
    as_json: AsJson = False,
) -> None:
    """Show what your runs have cost."""
    from mcp_swarms.cli.spend import print_spending

    print_spending(since, by.value, as_json)


@app.command()
def cancel(conversation_id: Id) -> None:
    """Stop a run, in whichever process it is running. It can be resumed."""
    from mcp_swarms.cli import conversations

    conversations.cancel(conversation_id)


@app.command()
def delete(conversation_id: Id) -> None:
    """Delete a conversation, with its files and its journal."""
    from mcp_swarms.cli import conversations

    conversations.delete(conversation_id)


@app.command()
def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Test each model with paid calls, for under a cent.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help="With --live: only this model. Repeatable."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With --live: do not ask.")] = False,
) -> None:
    """Check the keys, models, store, roots and teams. Exits 1 if something needs fixing."""
    if live:
        from mcp_swarms.cli.doctor.live import run_live_checks

        raise typer.Exit(asyncio.run(run_live_checks(model or [], yes)))
    if model:
        raise InvalidInputError("--model chooses what --live tests. Add --live.")
    from mcp_swarms.cli.doctor.checks import run_checks

    raise typer.Exit(asyncio.run(run_checks()))


@app.command()
def demo(task: Annotated[str | None, typer.Argument(help="What to discuss.")] = None) -> None:
    """Watch a short group chat, run through a real MCP client."""
    from mcp_swarms.cli.demo import run_demo

    raise typer.Exit(asyncio.run(run_demo(Settings.load(), task)))


@app.command()
def install(
    client: Annotated[
        str, typer.Argument(help="claude-desktop, claude-code, cursor, vscode or codex.")
    ],
    root: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="A folder whose files agents may be given. Repeat it for more.",
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="The file to edit, if not the client's usual one.")
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Show the entry, and change nothing.")
    ] = False,
) -> None:
    """Add this server to a client's settings."""
    from mcp_swarms.cli.install import install, print_entry

    (print_entry if print_only else install)(client, Settings.load().home, root or (), config)


@app.command()
def worker(
    max_runs: Annotated[int, typer.Option(min=1, help="How many runs to execute at once.")] = 500,
    grace: Annotated[
        float, typer.Option(min=0, help="Seconds that calls in flight get after SIGTERM.")
    ] = 20,
) -> None:
    """Execute a cluster's runs, as Temporal assigns them."""
    from mcp_swarms.cli import cluster

    asyncio.run(cluster.work(Settings.load(), max_runs, grace))


@app.command()
def move_store(
    file: Annotated[
        Path | None, typer.Argument(help="A swarms.db. Default: the home folder's.")
    ] = None,
    owner: Annotated[
        str, typer.Option(metavar="NAME", help="The owner for conversations that have none.")
    ] = "",
) -> None:
    """Copy a SQLite store into the empty PostgreSQL database at MCP_SWARMS_DATABASE_URL."""
    from mcp_swarms.cli import cluster

    cluster.copy_to_postgres(Settings.load(), file, owner)


def _limits(usd: float | None, calls: int | None, seconds: float | None) -> dict[str, object]:
    return {"max_cost_usd": usd, "max_calls": calls, "max_execution_time": seconds}


def main() -> None:
    gc_tuning.claim()
    settings = None
    with suppress(SwarmError):  # The command reports it, and --help needs no settings.
        settings = Settings.load()
    log_to_stderr(settings)
    export_telemetry()
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows a pipe has a code page.
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        app(prog_name="mcp-swarms")
    except SwarmError as error:
        message = str(error)
        if isinstance(error, _NAMING_TOOLS):
            message = _TOOL_NAME.sub(lambda tool: _COMMAND_FOR[tool[0]], message)
        print(log_text(scrub(message)), file=sys.stderr)
        sys.exit(REFUSED if isinstance(error, InvalidInputError) else FAILED)
