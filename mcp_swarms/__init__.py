"""Several models review, debate or research something."""

from mcp_swarms.models.scripted import ScriptedModel

__all__ = ["ScriptedModel"]
