"""A short group chat, run as any MCP client would run it."""

import asyncio
import os
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.status import Status
from rich.text import Text

from mcp_swarms.core.activity import PROGRESS_CHARACTERS, summary
from mcp_swarms.core.conversation import Message, as_text
from mcp_swarms.library.display import Display
from mcp_swarms.models.vendors import default_models
from mcp_swarms.results.markdown import spending, state
from mcp_swarms.results.result import Result
from mcp_swarms.settings import Settings
from mcp_swarms.text import printable, shorten

if TYPE_CHECKING:
    from mcp import Client

TINY_MODEL = "local/HuggingFaceTB/SmolLM2-360M-Instruct"
TASK = "Should a small team write tests before the code?"
PERSONAS = {
    "Optimist": "says yes, and names a benefit",
    "Skeptic": "says no, and names a drawback",
    "Engineer": "gives a practical tip",
}


def demo(task: Annotated[str | None, typer.Argument(help="What to discuss.")] = None) -> None:
    """Watch a short group chat, run through a real MCP client."""
    raise typer.Exit(asyncio.run(_chat(Settings.load(), task)))


async def _chat(settings: Settings, task: str | None) -> int:
    from mcp import Client, StdioServerParameters  # Slow to load, and no other command needs it.

    display = Display()
    model = settings.model or next(iter(default_models()), TINY_MODEL)
    display.line(f"Model: {model}", "bold")
    if model == TINY_MODEL:
        display.line(
            "This model is tiny (a 0.7 GB download, run on your CPU): it shows how runs work, not "
            "good answers. For those, set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY.",
            "yellow",
        )
    server = StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "mcp_swarms"], env=dict(os.environ)
    )
    async with Client(server) as client:
        started = await client.call_tool("run_groupchat", _arguments(task or TASK, model))
        if started.structured_content is None:
            texts = (part.text for part in started.content if part.type == "text")
            display.line("\n".join(texts), "red")
            return 2
        result = Result(**started.structured_content)
        with display.console.status("Starting") as status:
            result = await _watch(client, result, display, status)
        for problem in (*result.failures, *result.warnings):
            display.line(str(problem), "yellow")
        display.line(f"{state(result)}: {spending(result.usage)}", "bold")
        display.line(f"\nRead back from {result.uri}\n", "bold")
        display.line(await _read(client, result.uri))
    return 0 if result.status == "completed" else 1


def _arguments(task: str, model: str) -> dict[str, Any]:
    tuning = {"max_tokens": 90, "temperature": 0.7} if model == TINY_MODEL else {}
    return {
        "task": task,
        "agents": [
            {
                "agent_name": name,
                "description": persona,
                "system_prompt": f"You are the {name}, who {persona}. Be brief.",
                "model_name": model,
                **tuning,
            }
            for name, persona in PERSONAS.items()
        ],
        "max_loops": 4,
        # Any bid will do, but nobody speaks twice in a row.
        "threshold": 0,
        "recency_penalty": 1,
        "wait_seconds": 0,
    }


async def _watch(client: "Client", result: Result, display: Display, status: Status) -> Result:
    """Show each message as it is posted, until the run ends."""
    shown, notice = 0, ""
    heard: list[str] = []

    async def on_progress(progress: float, total: float | None, message: str | None) -> None:
        heard.append(message or "")

    while True:
        result = Result.model_validate_json(await _read(client, f"{result.uri}/json"))
        for row in result.messages[shown:]:
            display.message(row)
        shown = len(result.messages)
        if result.status != "running":
            return result
        if (latest := _notice(result, heard)) not in ("", notice):
            notice = latest
            if not display.console.is_terminal:
                display.line(notice)
        heard.clear()
        busy = "The agents are bidding" if result.usage.calls or not notice else notice
        status.update(Text(printable(busy)))
        wait = {"conversation_id": result.conversation_id, "wait_seconds": 0.5}
        await client.call_tool("get_conversation", wait, progress_callback=on_progress)


def _notice(result: Result, progress: list[str]) -> str:
    """Until the first call, progress that is not the task or the activity is about loading."""
    if result.usage.calls:
        return ""
    task = as_text([Message(**dict(result.messages[0]))])
    known = {shorten(text, PROGRESS_CHARACTERS) for text in (task, summary(result.activity or []))}
    return next((text for text in reversed(progress) if text not in known), "")


async def _read(client: "Client", uri: str) -> str:
    content = (await client.read_resource(uri)).contents[0]
    assert hasattr(content, "text")
    return content.text
