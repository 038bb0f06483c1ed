"""The clients that can be set up: where each keeps its servers, and what it needs."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_swarms.cli.install.formats import JSON, TOML, Format
from mcp_swarms.errors import InvalidInputError, suggest
from mcp_swarms.settings import variable


@dataclass(frozen=True)
class Client:
    title: str
    #: Its settings file on a platform, which is named as in `sys.platform`.
    locate: Callable[[str], Path]
    #: The key that its servers are listed under.
    section: str = "mcpServers"
    format: Format = JSON
    #: What our entry gets, unless the user has chosen otherwise.
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.locate(sys.platform)


def _folder(name: str, default: str = "") -> Path:
    """The folder that a variable names, or else `default` in the user's home."""
    given = variable(name)
    return Path(given).expanduser() if given else Path.home() / default


def _app_data(platform: str) -> Path:
    """Where Electron apps keep their settings."""
    if platform == "win32":
        return _folder("APPDATA", "AppData/Roaming")
    if platform == "darwin":
        return Path.home() / "Library/Application Support"
    return _folder("XDG_CONFIG_HOME", ".config")


def _claude_desktop(platform: str) -> Path:
    name = "Claude/claude_desktop_config.json"
    usual = _app_data(platform) / name
    if platform != "win32":
        return usual
    # An MSIX package has a private copy of AppData, whose files hide those in the real one.
    packages = sorted(_folder("LOCALAPPDATA", "AppData/Local").glob("Packages/Claude_*"))
    candidates = [*(package / "LocalCache/Roaming" / name for package in packages), usual]
    return next(filter(Path.exists, candidates), candidates[0])


CLIENTS = {
    "claude-desktop": Client("Claude Desktop", _claude_desktop),
    "claude-code": Client(
        "Claude Code",
        lambda _: _folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        defaults={"type": "stdio"},
    ),
    "cursor": Client(
        "Cursor",
        lambda _: Path.home() / ".cursor/mcp.json",
        # Some versions give up on a call after 30 seconds.
        defaults={"type": "stdio", "env": {"MCP_SWARMS_WAIT_SECONDS": "25"}},
    ),
    "vscode": Client(
        "VS Code",
        lambda platform: _app_data(platform) / "Code/User/mcp.json",
        section="servers",
        defaults={"type": "stdio"},
    ),
    "codex": Client(
        "Codex",
        lambda _: _folder("CODEX_HOME", ".codex") / "config.toml",
        section="mcp_servers",
        format=TOML,
        # Codex gives other servers one second, then silently starts its turn without their tools.
        defaults={"required": True, "startup_timeout_sec": 60},
    ),
}


def client_named(name: str) -> Client:
    if name not in CLIENTS:
        raise InvalidInputError(f"Unknown client {name!r}. {suggest(name, CLIENTS)}")
    return CLIENTS[name]
