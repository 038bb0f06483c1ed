"""The tools that a caller can give an agent by name."""

from collections.abc import Sequence
from typing import Any

from mcp_swarms.catalog.mcp_servers import Connection
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.tools import RUN, WEB, Tool, function_tool, require_web
from mcp_swarms.errors import InvalidInputError, suggest
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.choice import require_commands
from mcp_swarms.workspace.sandbox.toolbox import CommandTools

FILES = "files"


def roots_of(settings: Settings) -> Roots:
    return Roots(settings.readable, private=settings.home)


def tool_names(settings: Settings) -> list[str]:
    offered = {FILES: settings.readable, WEB: settings.web_search}
    offered[RUN] = bool(settings.readable) and settings.may_run_commands
    own = [name for name, on in offered.items() if on]
    return list(dict.fromkeys([*own, *settings.mcp_servers]))


class NamedTools(CommandTools):
    """Each run has its own connections, so that runs share no state in an MCP server."""

    def __init__(
        self, settings: Settings, revision: Revision | None = None, repository: str | None = None
    ) -> None:
        super().__init__(settings, roots_of(settings), revision, repository)
        self._files: list[Tool] = []
        self._connections: dict[str, Connection] = {}

    def check(self, agents: Sequence[AgentSpec]) -> None:
        servers = self._settings.mcp_servers
        for name in {name for agent in agents for name in agent.tools} - servers.keys():
            if name == WEB:
                require_web(self._settings)
            elif name == FILES:
                roots_of(self._settings).require()
            elif name == RUN:
                require_commands(self._settings)
            else:
                raise InvalidInputError(
                    f"Unknown tool {name[:80]!r}. {suggest(name, [FILES, WEB, RUN, *servers])} The "
                    "operator adds MCP servers in config.toml."
                )

    def searches(self, agent: AgentSpec) -> bool:
        # The operator's MCP server of that name comes first.
        return WEB in agent.tools and WEB not in self._settings.mcp_servers

    def runs_commands(self, agent: AgentSpec) -> bool:
        return RUN in agent.tools and RUN not in self._settings.mcp_servers

    def is_files(self, given: Any) -> bool:
        return given == FILES and FILES not in self._settings.mcp_servers

    async def named(self, name: str) -> list[Tool]:
        settings = self._settings
        if name not in settings.mcp_servers:
            if not self._files:
                tools = FileTools(roots_of(settings), self._revision).tools
                self._files = list(map(function_tool, tools))
            return self._files
        if name not in self._connections:
            server = settings.mcp_servers[name]
            self._connections[name] = Connection(name, server, settings.call_timeout_seconds)
        return await self._connections[name].tools()

    async def close(self) -> None:
        await super().close()
        for connection in self._connections.values():
            await connection.close()
