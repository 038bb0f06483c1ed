"""The script that `other_workbooks` runs. It prints a workbook's cells as JSON.

Its arguments are the path, and the limits on memory, filled cells and characters. It imports
nothing of this package, so that it starts quickly.
"""

import datetime as dt
import json
import sys
from contextlib import suppress
from typing import Any


def main() -> None:
    memory, cells, characters = map(int, sys.argv[2:])
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS may have no such limit.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    try:
        found = _read(sys.argv[1], cells, characters)
    except BaseException as error:  # A panic in Rust is not an Exception.
        found = {"error": str(error), "is_locked": type(error).__name__ == "PasswordError"}
    sys.stdout.write(json.dumps(found))


def _read(path: str, max_cells: int, max_characters: int) -> dict[str, Any]:
    """The sheets and their size or, once that passes a limit, the size alone."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum, load_workbook

    book = load_workbook(path)
    sheets, size = [], {"cells": 0, "characters": 0}
    for index, about in enumerate(book.sheets_metadata):
        rows, merged = [], None
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet = book.get_sheet_by_index(index)
            merged = sheet.merged_cell_ranges
            # The rows start at the top of the sheet, but at its first filled column.
            first = sheet.start[1] + 1 if sheet.start else 0
            for number, values in enumerate(sheet.iter_rows() if first else (), 1):
                if row := [(n, _text(v)) for n, v in enumerate(values, first) if v != ""]:
                    rows.append((number, row))
                size["cells"] += len(row)
                size["characters"] += sum(len(text) for _, text in row)
                if size["cells"] > max_cells or size["characters"] > max_characters:
                    return size
        is_hidden = about.visible != SheetVisibleEnum.Visible
        sheets.append((about.name, is_hidden, rows, merged or []))
    return {**size, "sheets": sheets}


def _text(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            return f"{value:.15g}"
        case dt.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


if __name__ == "__main__":
    main()
