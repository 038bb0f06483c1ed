"""Keeping text from acting as a command in a CI log. Runners read both stdout and stderr."""

import re

from mcp_swarms.text import printable

# GitHub obeys `::` at the start of a line and `##[` anywhere. Azure obeys `##vso[`.
_LINE_COMMAND = re.compile(r"(?m)^([^\S\n]*)::")
_INLINE_COMMAND = re.compile(r"(##(?:vso)?)\[", re.IGNORECASE)


def log_text(text: str) -> str:
    """`printable`, with a backslash in each command. Markdown hides that outside of code."""
    return _INLINE_COMMAND.sub(r"\1\\[", _LINE_COMMAND.sub(r"\1\\::", printable(text)))


def log_json(document: str) -> str:
    """The same JSON value, written without commands."""
    return _INLINE_COMMAND.sub(r"\1\\u005b", document)
