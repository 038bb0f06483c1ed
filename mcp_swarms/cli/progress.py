"""A run in a terminal: its messages as they come, who is speaking, and the cost so far."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.status import Status
from rich.text import Text

from mcp_swarms.cli.ci_logs import log_json, log_text
from mcp_swarms.core.activity import summary
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.events import Notice
from mcp_swarms.errors import SwarmError
from mcp_swarms.library.display import Display
from mcp_swarms.results.markdown import (
    data_section,
    listed_sections,
    message_section,
    spending,
    state,
    uncut_sections,
    unposted_answers,
)
from mcp_swarms.results.result import Problem, Result, result_of
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.reader import RunProgress
from mcp_swarms.runs.service import Runs
from mcp_swarms.text import printable

EXIT_CODES = {"completed": 0, "failed": 1, "stopped": 3, "cancelled": 130, "interrupted": 130}
_REFRESH_SECONDS = 0.25
_DRAFT_ROWS = 6
Launch = Callable[[], Awaitable[RunHandle]]


async def watch(runs: Runs, launch: Launch, *, as_json: bool, final: bool = False) -> int:
    """Show a run until it ends, and return the exit code."""
    out = Display()
    result = await follow(runs, launch, None if as_json or final else partial(_show, out))
    if as_json:
        print_json(result.model_copy(update={"messages": []}) if final else result)
    elif result.data is not None and (final or out.console.is_terminal):
        print_json(result.data)
    elif result.data is not None:
        out.verbatim(data_section(result.data))
    elif final and result.answer:
        out.verbatim(result.answer)
    if not (as_json or final):
        for section in unposted_answers(result) + uncut_sections(result) + listed_sections(result):
            out.verbatim(f"{section}\n")
    print_summary(result, "resume")
    codes = (section.exit_code(value) for section, value in result.sections)
    return max(codes, default=EXIT_CODES.get(result.status, 1))


async def follow(runs: Runs, launch: Launch, show: Callable[[Message], None] | None) -> Result:
    """Show a run's progress until it ends, and `show` its messages. Ctrl-C cancels it."""
    err = Display(stderr=True)
    with err.console.status("Starting") as status:
        handle = await launch()
        if err.console.is_terminal:
            runs.watch(handle)
        ticker = asyncio.create_task(_tick(runs, handle, status))
        shown: set[int] = set()
        reported: list[Problem] = []

        async def report_failures() -> Result:
            result = result_of(await runs.snapshot(handle))
            for failure in result.failures:
                if failure not in reported:
                    reported.append(failure)
                    err.line(log_text(str(failure)), "red")
            return result

        async def relay() -> None:
            async for event in runs.follow(handle, None):
                if isinstance(event, Notice):
                    if not err.console.is_terminal:
                        err.line(event.text)
                elif show and event.message.index not in shown:
                    shown.add(event.message.index)
                    status.stop()  # It shares the terminal with another stream.
                    if event.message.is_speech and not event.message.is_task:
                        await report_failures()  # Any reply may turn out to be the answer.
                    show(event.message)
                    status.start()

        try:
            await relay()
        except asyncio.CancelledError:
            await runs.cancel(handle.conversation_id)
            await relay()  # Replies that were waiting behind a slower one.
        finally:
            ticker.cancel()
    return await report_failures()


def print_json(value: object) -> None:
    # Escaped to ASCII, it is safe in a terminal and in any code page.
    Display().verbatim(log_json(json.dumps(to_jsonable_python(value), indent=2)))


async def _tick(runs: Runs, handle: RunHandle, status: Status) -> None:
    with suppress(SwarmError):  # `follow` reports it.
        while status.console.is_terminal:
            runs.watch(handle)
            status.update(_live_view(handle, await runs.progress(handle), status.console))
            await asyncio.sleep(_REFRESH_SECONDS)


def _live_view(handle: RunHandle, now: RunProgress, console: Console) -> Text:
    """Each agent's state, then the end of each reply that is not a message yet."""
    is_loading = all(agent.state == "waiting" for agent in now.activity)
    doing = now.notice if is_loading and now.notice else summary(now.activity)
    view = Text(printable(f"{handle.conversation_id} · {doing} · {spending(now.usage)}"))
    # A view that is taller than the terminal cannot be redrawn.
    room = max(console.height - 4, 2)
    drafts, width = now.drafts[: room // 2], max(console.width - 6, 10)
    for draft in drafts:
        rows = min(room // len(drafts) - 1, _DRAFT_ROWS)
        end = Text(" ".join(printable(draft.text[-width * rows :]).split()))
        state = "done" if draft.is_finished else "writing"
        view.append(printable(f"\n{draft.agent_name} ({state})"), "bold")
        for row in end.wrap(console, width)[-rows:]:
            view.append(f"\n  {row.plain}")
    return view


def _show(display: Display, message: Message) -> None:
    if display.console.is_terminal:
        display.message(message)
    else:
        display.verbatim(f"{message_section(message)}\n")


def print_summary(result: Result, resume_command: str | None) -> None:
    display = Display(stderr=True)
    for warning in result.warnings:
        display.line(log_text(warning), "yellow")
    display.line(f"{result.conversation_id} {state(result)}: {spending(result.usage)}", "bold")
    if resume_command and result.status != "completed":
        limit = result.stop_reason if result.status == "stopped" else None
        needed = f"{result.needs_usd:.2f}" if result.needs_usd else "MORE"
        higher = f" --{limit.replace('_', '-')} {needed}" if limit else ""
        display.line(f"To go on: mcp-swarms {resume_command} {result.conversation_id}{higher}")
