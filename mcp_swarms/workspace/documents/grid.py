"""The filled cells of a sheet, whatever format it was saved in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from string import ascii_uppercase

from mcp_swarms.workspace.documents.markdown import Notes, check_size, table

MAX_CELLS = 600_000


@dataclass(frozen=True)
class Sheet:
    name: str
    is_hidden: bool
    #: The text of each filled cell, by its row's number and then its column's. Both start at 1.
    cells: dict[int, dict[int, str]]
    #: Ranges such as "A1:C1".
    merged: list[str] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)

    @property
    def columns(self) -> list[int]:
        """The numbers of those that hold something."""
        return sorted({column for row in self.cells.values() for column in row})

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each filled row's number, and its text in each of `columns`."""
        columns = self.columns
        for number in sorted(self.cells):
            row = self.cells[number]
            yield number, [row.get(column, "") for column in columns]

    def size(self) -> int:
        """The characters of its rows, with one separator for each cell."""
        text = sum(len(cell) for row in self.cells.values() for cell in row.values())
        return text + len(self.cells) * len(self.columns)

    def blocks(self, notes: Notes) -> Iterator[str]:
        """The sheet as Markdown."""
        if self.is_hidden:
            notes.include("hidden sheets")
        if self.hidden_rows or self.hidden_columns:
            notes.include("hidden rows or columns")
        check_size(self.size())
        yield f"# Sheet: {_label(self.name, self.is_hidden)}"
        yield table(self._table()) if self.cells else "[No filled cells]"
        if self.merged:
            yield f"Merged cells: {', '.join(self.merged)}"

    def _table(self) -> Iterator[list[str]]:
        yield ["Row", *(_label(letters(n), n in self.hidden_columns) for n in self.columns)]
        for number, row in self.rows():
            yield [_label(str(number), number in self.hidden_rows), *row]


def letters(column: int) -> str:
    """A for 1, and AA for 27."""
    before, last = divmod(column - 1, 26)
    return (letters(before) if before > 0 else "") + ascii_uppercase[last]


def _label(label: str, is_hidden: bool) -> str:
    return f"{label} (hidden)" if is_hidden else label
