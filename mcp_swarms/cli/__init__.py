"""The `mcp-swarms` command."""

from mcp_swarms.cli.commands import main

__all__ = ["main"]
