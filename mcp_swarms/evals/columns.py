"""The names of a file's columns, and the values that a row has under them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mcp_swarms.errors import suggest
from mcp_swarms.text import shorten

HEADER_WITHIN = 30  # Lines.

#: A row's values by column, or what is wrong with the row.
Values = dict[str, Any] | str


@dataclass(frozen=True)
class Columns:
    """What a header must have."""

    required: Sequence[str]
    aliases: Mapping[str, str]

    def names(self, written: Iterable[str]) -> list[str]:
        names = [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in written]
        for alias, name in self.aliases.items():
            if name not in names:
                names = [name if each == alias else each for each in names]
        return names

    def missing(self, names: Collection[str]) -> list[str]:
        return [name for name in self.required if name not in names]

    def problem(self, names: list[str], noun: str = "column") -> str:
        if missing := self.missing(names):
            others = [shorten(name, 40) for name in names if name and name not in self.required]
            hint = f" {suggest(missing[0], others)}" if others else ""
            where = " in the header line" if noun == "column" else ""
            return f"There is no {noun} {missing[0]!r}. Add it{where}, or rename one.{hint}"
        return duplicate_problem(filter(None, names), noun)

    def filled(self, names: list[str], cells: Iterable[Any]) -> Values:
        pairs = zip(names, cells, strict=False)
        values = {name: cell for name, cell in pairs if name and not is_empty(cell)}
        if missing := self.missing(values):
            return f"{missing[0]!r} is empty. Fill it in, or remove the row."
        return values


def duplicate_problem(names: Iterable[str], noun: str) -> str:
    for name, count in Counter(names).items():
        if count > 1:
            return f"The {noun} {shorten(name, 40)!r} appears {count} times. Keep only one."
    return ""


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
