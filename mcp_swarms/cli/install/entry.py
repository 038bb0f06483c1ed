"""Our entry in a client's list of servers, and how it is merged with what the user has there."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mcp_swarms.cli.install.clients import Client
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import variable

NAME = "mcp-swarms"
HOME, ROOTS = "MCP_SWARMS_HOME", "MCP_SWARMS_ROOTS"
Table = dict[str, Any]


def entry_for(client: Client, home: Path, roots: Sequence[Path], old: Table) -> Table:
    """The entry to have. Whatever the user added to the `old` one stays."""
    if "url" in old:
        raise ConfigurationError(f"its {NAME} entry points at a URL, and would be lost")
    command, *args = _launch_command()
    given = old.get("args")
    if isinstance(given, list) and "serve" in given:
        args += given[given.index("serve") + 1 :]
    # Clients pass on little of the shell's environment, so the home folder is spelled out.
    env = {HOME: str(home)} | client.defaults.get("env", {}) | table_at(old, "env")
    if variable(HOME):
        env[HOME] = str(home)
    if roots:
        env[ROOTS] = os.pathsep.join(map(str, roots))
    launch = {"command": command, "args": args}
    return launch | client.defaults | old | launch | {"env": env}


def table_at(settings: Any, *keys: str) -> Table:
    """The table that `keys` lead to. One that is missing, or null, is empty."""
    if not isinstance(settings, dict):
        raise ConfigurationError("it does not hold named settings")
    for key in keys:
        settings = {} if settings.get(key) is None else settings[key]
        if not isinstance(settings, dict):
            raise ConfigurationError(f"its `{key}` does not hold named entries")
    return settings


def edits(old: Any, new: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[Sequence[str], Any]]:
    """The smallest assignments that bring `new` into `old`, so that comments between them stay."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from edits(old.get(key), value, (*keys, key))
    elif repr(old) != repr(new):  # A NaN is not equal to itself.
        yield keys, new


def _launch_command() -> list[str]:
    """Starts this copy of the server, from any folder and with any PATH."""
    # uvx runs us from its cache, which may be emptied. Starting through uv reinstalls us.
    if (uv := variable("UV")) and _in_a_cache() and (source := _source()):
        package = "mcp-swarms[local]" if find_spec("mistralrs") else "mcp-swarms"
        return [uv, "tool", "run", "--from", f"{package} @ {source}", "mcp-swarms", "serve"]
    # The path is not resolved, as the link is what selects the virtual environment. -P keeps
    # modules in the client's working directory from being imported in place of ours.
    return [sys.executable, "-P", "-m", "mcp_swarms", "serve"]


def _in_a_cache() -> bool:
    return any((folder / "CACHEDIR.TAG").exists() for folder in Path(sys.prefix).parents)


def _source() -> str | None:
    """The URL that this copy was installed from, pinned to its commit if it has one."""
    origin = json.loads(distribution("mcp-swarms").read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    url: str | None = origin.get("url")
    return url
