"""`serve`, which is also what runs when no command is named. It must import nothing heavy."""

import asyncio
import sys
from functools import partial
from importlib.metadata import version
from typing import Annotated, Literal

import typer

from mcp_swarms import gc_tuning
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.settings import Settings

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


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
        Literal["stdio", "http", "sse"],
        typer.Option(help="http and sse are one server, with /mcp and /sse."),
    ] = "stdio",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
) -> None:
    """Serve MCP."""
    settings = Settings.load().with_roots(folders or [])
    if transport == "stdio":
        with gc_tuning.frozen_gc():
            from mcp_swarms.server.app import serve_stdio

        asyncio.run(serve_stdio(settings))
    else:
        from mcp_swarms.server.http import serve_http

        asyncio.run(serve_http(settings, host, port, partial(print, file=sys.stderr, flush=True)))
