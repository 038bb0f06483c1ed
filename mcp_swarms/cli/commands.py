"""The commands. Each imports what it needs, so that `serve` starts quickly."""

import asyncio
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms.cli.logs import log_to_stderr
from mcp_swarms.errors import InvalidInputError, SwarmError
from mcp_swarms.settings import Settings
from mcp_swarms.text import printable, scrub

FAILED, REFUSED = 1, 2
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Transport(StrEnum):
    stdio = "stdio"
    http = "http"
    sse = "sse"


@app.callback(invoke_without_command=True)
def default(context: typer.Context) -> None:
    """Several models review, debate or research something. With no command: serve on stdio."""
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
    settings = Settings.load()
    if transport is Transport.stdio:
        from mcp_swarms.server.stdio import serve_stdio

        asyncio.run(serve_stdio(settings))
    else:
        from mcp_swarms.server.http import listen, serve_http

        listener = listen(host, port)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving {url}/mcp and {url}/sse", file=sys.stderr, flush=True)
        asyncio.run(serve_http(settings, listener))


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
    from mcp_swarms.cli.install import install, show

    (show if print_only else install)(client, Settings.load().home, root or (), config)


def main() -> None:
    log_to_stderr()
    try:
        app(prog_name="mcp-swarms")
    except SwarmError as error:
        print(printable(scrub(str(error))), file=sys.stderr)
        sys.exit(REFUSED if isinstance(error, InvalidInputError) else FAILED)
