"""The `mcp-swarms` command."""

from mcp_swarms.cli.start import main

__all__ = ["main"]
