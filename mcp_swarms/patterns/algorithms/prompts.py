"""Putting a prompt together from an instruction and what others wrote."""

from collections.abc import Mapping

from mcp_swarms.core.view import labelled

TEXT = {"type": "string"}


def prompt(task: str, material: Mapping[str, str], instruction: str) -> str:
    """The instruction comes last, where a long prompt does not bury it."""
    parts = [labelled(label, text) for label, text in {"Task": task, **material}.items()]
    return "\n\n".join([*parts, instruction])
