"""The viewer: an MCP App that follows a run, and the same view as a file to share.

All HTML is made here, in Python. The app's script only talks to its host and puts the parts in
place, and the shared file has no script at all.
"""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from string import Template

from mcp_swarms.results.result import Result
from mcp_swarms.server.viewer.markup import join
from mcp_swarms.server.viewer.parts import Parts

# If escaping ever fails, this policy still stops injected markup from running or loading anything.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def standalone_page(title: str, result: Result) -> str:
    """A conversation as one HTML file, which has no script and loads nothing."""
    parts = Parts(title, result)
    messages = join(map(parts.message, result.messages))
    return _page(**parts.slots(), messages=messages, mode="file", policy=_POLICY, script="")


@cache
def app_page() -> str:
    """The MCP App. It is empty until its host sends it a tool call."""
    script = _source("host.js") + _source("app.js")
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return _page(
        **dict.fromkeys(("status", "spent", "cast", "outcome", "messages"), ""),
        title="MCP Swarms",
        mode="app",
        policy=f"{_POLICY}; script-src 'sha256-{digest}'",
        script=f'<script type="module">{script}</script>',
    )


def _page(**slots: str) -> str:
    return Template(_source("page.html")).substitute(slots, style=_source("page.css"))


def _source(name: str) -> str:
    return files("mcp_swarms.server.viewer").joinpath(name).read_text(encoding="utf-8")
