"""Reading the rows of `compare` and `batch` from a workbook."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from mcp_swarms.evals.columns import HEADER_WITHIN, Columns, Values, is_empty
from mcp_swarms.text import counted, shorten
from mcp_swarms.workspace.documents.grid import Sheet, letters
from mcp_swarms.workspace.documents.sheets import read_sheets

_NOT_A_VALUE = re.compile(r"=\S.*|#(N/A|NAME\?|[A-Z/0]+!)|\[In-cell object left out\]", re.DOTALL)


def workbook_records(
    name: str, data: bytes, columns: Columns, warn: Callable[[str], None]
) -> Iterator[tuple[str, Values]]:
    """The place and the values of each row, from every visible sheet that has the columns."""
    tables = []
    for sheet in read_sheets(name, data, warn):
        table = _Table(name, sheet, columns, warn)
        if table.header and sheet.is_hidden:
            warn(f"{table.place}: Skipped, as it is hidden.")
        elif table.header:
            tables.append(table)
    # If no sheet has the columns, the user learns what each one lacks.
    chosen = [table for table in tables if not table.missing] or tables
    for table in tables:
        if table not in chosen:
            warn(f"{table.place}: Skipped, as it has no column {table.missing[0]!r}.")
        elif len(chosen) > 1 and not table.missing:
            warn(f"{table.place}: Its rows are used, as one of {len(chosen)} such sheets.")
    for table in chosen:
        yield from table.records()


class _Table:
    """One sheet, and the header that was found in it."""

    def __init__(
        self, name: str, sheet: Sheet, columns: Columns, warn: Callable[[str], None]
    ) -> None:
        self.place = f"{name}, sheet {sheet.name!r}"
        self._sheet, self._columns, self._warn = sheet, columns, warn
        first = islice(self._rows(), HEADER_WITHIN)
        self._start, self.header = min(first, key=self._rank, default=(0, []))
        self._names = columns.names(self.header)
        self.missing = columns.missing(self._names)

    def records(self) -> Iterator[tuple[str, Values]]:
        if problem := self._columns.problem(self._names):
            yield f"{self.place}, row {self._start}", problem
            return
        for number, cells in self._rows():
            place = f"{self.place}, row {number}"
            if number < self._start:
                title = shorten(" ".join(filter(None, cells)), 40)
                self._warn(f"{place}: Skipped {title!r}, which is above the header.")
            elif number > self._start and cells == self.header:
                self._warn(f"{place}: Skipped a copy of the header.")
            elif number > self._start:
                yield place, self._columns.filled(self._names, cells)
        for doubt in self._doubts():
            self._warn(f"{self.place}: {doubt}")

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return (row for row in self._sheet.rows() if not all(map(is_empty, row[1])))

    def _rank(self, row: tuple[int, list[str]]) -> tuple[int, bool]:
        """The header lacks the fewest columns. A cell alone in its row may be a title."""
        names = self._columns.names(row[1])
        return len(self._columns.missing(names)), sum(map(bool, names)) == 1

    def _doubts(self) -> Iterator[str]:
        """Where the rows may differ from what the user sees in the sheet."""
        sheet = self._sheet
        below = {number: row for number, row in sheet.cells.items() if number > self._start}
        used = {column for row in below.values() for column in row if not is_empty(row[column])}
        for column, name in zip(sheet.columns, self._names, strict=True):
            if not name and column in used:
                yield f"Column {letters(column)} has no name, so it is ignored."
        if hidden := sheet.hidden_rows & below.keys():
            yield f"The rows that are used include {counted(len(hidden), 'hidden row')}."
        if merged := [span for span in sheet.merged if _last_row(span) > self._start]:
            yield f"Merged cells, such as {merged[0]}, give their value only to the first of them."
        for number, row in below.items():
            for column, text in row.items():
                if _NOT_A_VALUE.fullmatch(text):
                    yield (
                        f"{letters(column)}{number} is read as the text {shorten(text, 40)!r}. If "
                        "it is a formula, calculate it in a spreadsheet program and save the file."
                    )
                    return


def _last_row(span: str) -> int:
    return int(re.findall(r"\d+", span)[-1])
