"""Checked values from CI's variables."""

import re

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import variable

COMMIT_ID = r"[0-9a-f]{40}|[0-9a-f]{64}"


def required(name: str, pattern: str = ".+") -> str:
    value = variable(name) or ""
    if not re.fullmatch(pattern, value):
        raise InvalidInputError(
            f"{name} is {'not as CI sets it' if value else 'not set'}. If this runs in a "
            "container of your own, pass CI's variables on to it unchanged."
        )
    return value
