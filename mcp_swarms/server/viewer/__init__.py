"""The viewer: an MCP App that follows a run, and the same view as a file to share.

All HTML is made here, in Python. The app's script only talks to its host and puts the parts in
place, and the shared file has no script at all.
"""

from mcp_swarms.server.viewer.page import standalone_page

__all__ = ["standalone_page"]
