"""Mistakes in settings that would otherwise be ignored, or read as something else."""

import os
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from pydantic import BaseModel

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings.environment import PREFIX, Assignment, variable

_OUR_PREFIX = re.compile(r"MCP[_-]?SWARMS?[_-]+")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_COMMA_IN_NUMBER = re.compile(r"\d+(\.\d+)*,\d[\d,.]*")


def whole_number_fields(*models: type[BaseModel]) -> set[str]:
    fields = (field for model in models for field in model.model_fields.items())
    return {name for name, field in fields if field.annotation in (int, int | None)}


def number_problem(text: str, is_whole: bool) -> str | None:
    """What to write in place of a number like 1,5, or of 4.000 where it would be read as 4."""
    if is_whole and _GROUPED.fullmatch(text):
        return f"write {text} with no separator, as in {re.sub('[.,]', '', text)}."
    if _COMMA_IN_NUMBER.fullmatch(text):
        return f"{text} is not a valid number. Use a point for decimals, and no other separator."
    return None


def check_names(
    settings: Collection[str], in_file: Mapping[str, Assignment], key_names: Collection[str]
) -> list[str]:
    """Refuse variables that were meant as one of `settings`. Returns warnings about the others.

    The real environment is shared with other programs (Kubernetes adds MCP_SWARMS_PORT for a
    service of that name), so there only a near miss is refused.
    """
    known, warnings = [name.upper() for name in settings], []
    for name in sorted(set(os.environ) - set(key_names)):
        upper, line = name.upper(), in_file.get(name)
        prefix = _OUR_PREFIX.match(upper)
        rest = upper[prefix.end() :].replace("-", "_") if prefix else upper
        if not variable(name) or not (prefix or (line and rest in known)):
            continue
        if upper == PREFIX + rest and rest in known:
            if variable(name) != variable(upper):
                warnings.append(f"{name} is not used, because {upper} is also set.")
            continue
        near = get_close_matches(rest, known, 1, 0.8)
        near += [setting for setting in known if setting.startswith(f"{rest}_")]
        nearest = (near or get_close_matches(rest, known, 1, 0))[0]
        problem = f"{name} is not a setting. The nearest is {PREFIX}{nearest}."
        if line:
            problem = f"{line.place}: {problem}"
        # With no prefix, a name such as DATABASE_URL may be for a plugin. A limit is for us.
        is_ours = (line or near) if prefix else rest.startswith(("MAX_", "ALLOWED_MODELS"))
        if is_ours:
            raise ConfigurationError(f"{problem} Correct it or remove it.")
        warnings.append(problem)
    return warnings
