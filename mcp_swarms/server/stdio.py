"""Serving on stdin and stdout."""

import sys

from mcp.server.stdio import stdio_server

from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings


async def serve_stdio(settings: Settings) -> None:
    server = SwarmServer(Runs(settings))
    async with stdio_server() as (reader, writer):
        # The SDK points the descriptor at stderr, but only until it exits, when a buffered
        # `print` would still reach the client.
        sys.stdout = sys.stderr
        try:
            await server.run(reader, writer, server.create_initialization_options())
        finally:
            await server.close()
