"""`run`, `resume`, `list`, `show`, `cancel` and `delete`: the server's runs, from a terminal."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from mcp_swarms.catalog.agent_tools import roots_of
from mcp_swarms.catalog.patterns import pattern_named
from mcp_swarms.cli.ci_logs import log_text
from mcp_swarms.cli.progress import print_json, watch
from mcp_swarms.cli.stdin import piped_text
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.library.display import Display
from mcp_swarms.results.index import Listed
from mcp_swarms.results.markdown import dollars, estimate_lines, line_up, transcript
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments, read
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings

T = TypeVar("T")


def run(
    pattern: str, task: str | None, args: str, flags: dict[str, Any], as_json: bool = False
) -> int:
    entry = pattern_named(pattern)
    arguments = with_flags(args, flags)
    given = arguments.get(entry.task_name) if task is None else task
    if given in (None, "-"):
        given = piped_text()
    elif isinstance(given, str) and (material := piped_text(optional=True)).strip():
        given = f"{given}\n\n{material}"
    start = StartArguments.read(entry, arguments | {entry.task_name: given})
    if start.is_interjection:
        with_runs(lambda runs: runs.interject(start))
        Display(stderr=True).line("Accepted. The run's next turn will see it.")
        return 0
    if start.common.dry_run:
        return print_estimate(with_runs(lambda runs: runs.estimate(start)), as_json)
    final = start.common.output_type == "final"
    return with_runs(
        lambda runs: watch(runs, lambda: runs.start(start), as_json=as_json, final=final)
    )


def print_estimate(result: Result, as_json: bool) -> int:
    if as_json:
        print_json(result)
        return 0
    assert result.estimate
    for line in (f"Agents: {line_up(result)}", *estimate_lines(result.estimate)):
        Display().line(log_text(line))
    for warning in result.warnings:
        Display(stderr=True).line(log_text(warning), "yellow")
    return 0


def resume(arguments: dict[str, Any], as_json: bool) -> int:
    asked = read(ResumeArguments, arguments)
    return with_runs(lambda runs: watch(runs, lambda: runs.resume(asked), as_json=as_json))


def print_list(query: str, most: int, as_json: bool) -> None:
    async def newest(runs: Runs) -> list[Listed]:
        page = await runs.index(query)
        found = page.conversations
        while page.next_cursor and len(found) < most:
            page = await runs.index(query, page.next_cursor)
            found += page.conversations
        return found[:most]

    found, display = with_runs(newest), Display()
    if as_json:
        print_json({"conversations": found})
        return
    for c in found:
        about = f"{c.updated_at}  {c.status:11}  {c.pattern:20}  {dollars(c.cost_usd):>12}"
        display.line(f"{c.conversation_id}  {about}  {c.title}")
    if not found:
        Display(stderr=True).line("No conversations were found.")


def show(conversation_id: str, as_json: bool, html: bool) -> None:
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


def cancel(conversation_id: str) -> None:
    async def end(runs: Runs) -> Result:
        return result_of(await runs.snapshot(await runs.cancel(conversation_id)))

    Display(stderr=True).line(f"{conversation_id} is {with_runs(end).status}.")


def delete(conversation_id: str) -> None:
    with_runs(lambda runs: runs.delete(conversation_id))
    Display(stderr=True).line(f"Deleted {conversation_id}, with its files and its journal.")


def with_runs(work: Callable[[Runs], Awaitable[T]], settings: Settings | None = None) -> T:
    async def opened() -> T:
        runs = Runs(settings or with_working_directory(Settings.load()))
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


def with_flags(args: str, flags: dict[str, Any]) -> dict[str, Any]:
    """The arguments in `--args`, and over them the flags that were given."""
    return parsed_args(args) | {name: v for name, v in flags.items() if v not in (None, [])}


def parsed_args(args: str) -> dict[str, Any]:
    try:
        arguments = json.loads(args)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"--args is not JSON: {error}. Check your shell's quotes."
        ) from None
    if not isinstance(arguments, dict):
        raise InvalidInputError('--args must be a JSON object, such as {"max_loops": 2}.')
    return arguments
