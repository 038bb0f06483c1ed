"""A run in a terminal: its messages as they come, who is speaking, and the cost so far."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable

from pydantic_core import to_jsonable_python
from rich.status import Status
from rich.text import Text

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.events import Notice
from mcp_swarms.library.display import Display
from mcp_swarms.results.markdown import data_section, message_section, spending, state
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.text import printable, shorten

EXIT_CODES = {"completed": 0, "failed": 1, "stopped": 3, "cancelled": 130, "interrupted": 130}
_REFRESH_SECONDS = 0.25


async def watch(
    runs: Runs, launch: Callable[[], Awaitable[RunHandle]], *, as_json: bool, final: bool = False
) -> int:
    """Show a run until it ends, and return the exit code. Ctrl-C cancels it."""
    out, err = Display(), Display(stderr=True)
    with err.console.status("Starting") as status:
        handle = await launch()
        ticker = asyncio.create_task(_tick(runs, handle, status))
        shown: set[int] = set()

        async def relay() -> None:
            async for event in runs.follow(handle, None):
                if isinstance(event, Notice):
                    if not err.console.is_terminal:
                        err.line(event.text)
                elif not (as_json or final or event.message.index in shown):
                    shown.add(event.message.index)
                    status.stop()  # It shares the terminal with another stream.
                    _show(event.message, out)
                    status.start()

        try:
            await relay()
        except asyncio.CancelledError:
            await runs.cancel(handle.conversation_id)
            await relay()  # Replies that were waiting behind a slower one.
        finally:
            ticker.cancel()
    result = result_of(await runs.snapshot(handle))
    if as_json:
        print_json(result.model_copy(update={"messages": []}) if final else result)
    elif result.data is not None and (final or out.console.is_terminal):
        print_json(result.data)
    elif result.data is not None:
        out.verbatim(data_section(result.data))
    elif final and result.answer:
        out.verbatim(result.answer)
    _print_summary(result, err)
    return EXIT_CODES.get(result.status, 1)


def print_json(value: object) -> None:
    # Escaped to ASCII, it is safe in a terminal and in any code page.
    Display().verbatim(json.dumps(to_jsonable_python(value), indent=2))


async def _tick(runs: Runs, handle: RunHandle, status: Status) -> None:
    while status.console.is_terminal and (now := runs.activity(handle)):
        busy = shorten(", ".join(now.waiting_for), 60)
        doing = f"Waiting for {busy}" if busy else now.notice or "Working"
        status.update(Text(printable(f"{doing} · {spending(now.usage)}")))
        await asyncio.sleep(_REFRESH_SECONDS)


def _show(message: Message, display: Display) -> None:
    if display.console.is_terminal:
        display.message(message)
    else:
        display.verbatim(f"{message_section(message)}\n")


def _print_summary(result: Result, display: Display) -> None:
    for failure in result.failures:
        display.line(str(failure), "red")
    for warning in result.warnings:
        display.line(warning, "yellow")
    display.line(f"{result.conversation_id} {state(result)}: {spending(result.usage)}", "bold")
    if result.status != "completed":
        limit = result.stop_reason if result.status == "stopped" else None
        needed = re.search(r"needs about \$([\d.]+)", result.next_step or "")
        higher = f" --{limit.replace('_', '-')} {needed[1] if needed else 'MORE'}" if limit else ""
        display.line(f"To go on: mcp-swarms resume {result.conversation_id}{higher}")
