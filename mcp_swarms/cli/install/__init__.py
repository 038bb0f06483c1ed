"""`mcp-swarms install`: adding this server to a client's settings."""

from mcp_swarms.cli.install.command import install, print_entry

__all__ = ["install", "print_entry"]
