"""The command that starts this copy of the server, from any folder and with any PATH."""

import json
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

from mcp_swarms.settings import variable


def launch_command() -> list[str]:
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
