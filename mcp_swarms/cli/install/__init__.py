"""`mcp-swarms install`: adding this server to a client's settings."""

from mcp_swarms.cli.install.command import install, show

__all__ = ["install", "show"]
