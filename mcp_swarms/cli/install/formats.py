"""The two formats of clients' settings, behind one way to read and to edit them."""

import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from mcp_swarms.cli.install import jsonc


@dataclass(frozen=True)
class Format:
    name: str
    #: Raises ValueError, with the line, if the text is malformed.
    parse: Callable[[str], Any]
    #: The text with a value set at a path of keys, and nothing else changed.
    assign: Callable[[str, Sequence[str], Any], str]


def _assign_toml(text: str, keys: Sequence[str], value: Any) -> str:
    document = tomlkit.parse(text)
    table: Any = document
    rest = keys
    while rest[1:] and rest[0] in table:
        table, rest = table[rest[0]], rest[1:]
    if isinstance(value, dict) and not isinstance(table, InlineTable):
        # Beside its siblings, a new table could separate the next one from the comment above it.
        above = text.removesuffix("\n") + "\n\n" if text else ""
        return above + tomlkit.dumps(jsonc.nested(keys, value))
    table[rest[0]] = _inline(jsonc.nested(rest[1:], value))
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table


JSON = Format("JSON", jsonc.parse, jsonc.assign)
TOML = Format("TOML", tomllib.loads, _assign_toml)
