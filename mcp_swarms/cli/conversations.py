"""The commands that start, resume, read and end the server's runs, from a terminal."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from mcp_swarms.catalog.agent_tools import roots_of
from mcp_swarms.catalog.patterns import pattern_named
from mcp_swarms.cli import options
from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.progress import print_json, watch
from mcp_swarms.cli.stdin import piped_text
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.results.estimate import details
from mcp_swarms.results.index import Listed
from mcp_swarms.results.markdown import dollars, line_up, transcript
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments, read
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings

T = TypeVar("T")
Id = Annotated[str, typer.Argument(metavar="ID", help="A conversation's id, as `list` shows it.")]
_NEW_TOTAL = typer.Option(help="A new total.")


def run(
    pattern: options.PatternName,
    task: Annotated[str | None, typer.Argument(help="Left out, or -: read from stdin.")] = None,
    model: options.ModelNames = None,
    team: options.TeamName = None,
    file: options.Files = None,
    diff: options.Diff = None,
    conversation: Annotated[
        str | None, typer.Option("--continue", metavar="ID", help="A conversation to continue.")
    ] = None,
    max_cost_usd: options.MaxCost = None,
    max_calls: options.MaxCalls = None,
    max_execution_time: options.MaxTime = None,
    args: options.Args = "{}",
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Run a pattern to its end. Exits 0 completed, 1 failed, 2 refused, 3 stopped by its budget."""
    flags: dict[str, object] = {"models": model, "team": team, "files": file, "diff": diff}
    flags |= {"conversation_id": conversation, "dry_run": dry_run or None}
    flags |= options.limits(max_cost_usd, max_calls, max_execution_time)
    entry, arguments = pattern_named(pattern), options.with_flags(args, flags)
    given = arguments.get(entry.task_name) if task is None else task
    if given in (None, "-"):
        given = piped_text()
    elif isinstance(given, str) and (material := piped_text(optional=True)).strip():
        given = f"{given}\n\n{material}"
    start = StartArguments.read(entry, arguments | {entry.task_name: given})
    if start.is_interjection:
        with_runs(lambda runs: runs.interject(start))
        Display(stderr=True).line("Accepted. The run's next turn will see it.")
    elif start.common.dry_run:
        print_estimate(with_runs(lambda runs: runs.estimate(start)), as_json)
    else:
        shown = partial(watch, as_json=as_json, final=start.common.output_type == "final")
        raise typer.Exit(with_runs(lambda runs: shown(runs, lambda: runs.start(start))))


def interject(
    conversation_id: Id, message: Annotated[str, typer.Argument(help="What to say.")]
) -> None:
    """Speak into an active group chat, round robin or aggregate, in whichever process it runs."""
    arguments = {"interject": True, "message": message}
    run("send_message", conversation=conversation_id, args=json.dumps(arguments))


def print_estimate(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    estimate = result.estimate
    assert estimate
    Display().line(estimate.summary, "bold")
    lines = [estimate.basis, f"Agents: {line_up(result)}", *details(estimate)]
    if not estimate.fits:
        lines.append("A long run would stop early. --max-cost-usd and --max-calls set the limits.")
    for line in filter(None, lines):
        Display().line(log_text(line))
    for warning in result.warnings:
        Display(stderr=True).line(log_text(warning), "yellow")


def resume(
    conversation_id: Id,
    max_cost_usd: Annotated[float | None, _NEW_TOTAL] = None,
    max_calls: Annotated[int | None, _NEW_TOTAL] = None,
    max_execution_time: Annotated[float | None, _NEW_TOTAL] = None,
    as_json: options.AsJson = False,
) -> None:
    """Continue a run that did not complete. Finished calls are not paid for again."""
    limits = options.limits(max_cost_usd, max_calls, max_execution_time)
    asked = read(ResumeArguments, {"conversation_id": conversation_id} | limits)
    code = with_runs(lambda runs: watch(runs, lambda: runs.resume(asked), as_json=as_json))
    raise typer.Exit(code)


def print_list(
    query: Annotated[str, typer.Argument(help="Words in the title or text.")] = "",
    limit: Annotated[int, typer.Option(min=1, help="How many at most.")] = 25,
    as_json: options.AsJson = False,
) -> None:
    """List conversations, newest first."""

    async def newest(runs: Runs) -> list[Listed]:
        page = await runs.index(query)
        found = page.conversations
        while page.next_cursor and len(found) < limit:
            page = await runs.index(query, page.next_cursor)
            found += page.conversations
        return found[:limit]

    found, display = with_runs(newest), Display()
    if as_json:
        print_json({"conversations": found})
        return
    for c in found:
        about = f"{c.updated_at}  {c.status:11}  {c.pattern:20}  {dollars(c.cost_usd):>12}"
        display.line(f"{c.conversation_id}  {about}  {c.title}")
    if not found:
        Display(stderr=True).line("No conversations were found.")


def show(
    conversation_id: Id,
    as_json: options.AsJson = False,
    html: Annotated[bool, typer.Option("--html", help="Print one page, to share.")] = False,
) -> None:
    """Print a whole conversation as Markdown."""

    async def latest(runs: Runs) -> Result:
        return result_of(await runs.snapshot(await runs.latest(conversation_id), start=0))

    if as_json:
        print_json(with_runs(latest))
        return
    title, results = with_runs(lambda runs: runs.whole(conversation_id))
    if html:
        from mcp_swarms.server.viewer import standalone_page

        Display().verbatim(standalone_page(title, *results))
    else:
        Display().verbatim(transcript(title, *results).removesuffix("\n"))


def cancel(conversation_id: Id) -> None:
    """Stop a run, in whichever process it is running. It can be resumed."""

    async def end(runs: Runs) -> Result:
        return result_of(await runs.snapshot(await runs.cancel(conversation_id)))

    Display(stderr=True).line(f"{conversation_id} is {with_runs(end).status}.")


def delete(conversation_id: Id) -> None:
    """Delete a conversation, with its files and its journal."""
    with_runs(lambda runs: runs.delete(conversation_id))
    Display(stderr=True).line(f"Deleted {conversation_id}, with its files and its journal.")


def with_runs(work: Callable[[Runs], Awaitable[T]], settings: Settings | None = None) -> T:
    async def opened() -> T:
        # In a terminal, asking for commands is consent to them.
        runs = Runs((settings or with_working_directory(Settings.load())).with_commands())
        try:
            return await work(runs)
        finally:
            await runs.close()

    return asyncio.run(opened())


def with_working_directory(settings: Settings) -> Settings:
    """In a terminal, paths and diffs start at the working directory, if that may be read."""
    with suppress(InvalidInputError, OSError):
        return settings.with_roots([str(roots_of(settings).allow(Path.cwd()))])
    return settings
