"""Any workbook's sheets as rows of text."""

import io
from collections.abc import Callable

from mcp_swarms.workspace.documents import office, other_workbooks
from mcp_swarms.workspace.documents.grid import Sheet
from mcp_swarms.workspace.documents.markdown import Notes, check_size
from mcp_swarms.workspace.documents.refusals import RefusedError, reading


def read_sheets(name: str, data: bytes, warn: Callable[[str], None]) -> list[Sheet]:
    """The sheets of an .xlsx, .xls, .xlsb or .ods file, in order, hidden and empty ones too.

    `Sheet.rows()` gives the text. Raises UnreadableError, with `name`, for any other file.
    """
    notes = Notes()
    with reading(name, "a workbook"):
        kind, file = office.unpacked(data, name)
        sheets = _sheets(kind, file, notes)
        check_size(sum(sheet.size() for sheet in sheets))
    for warning in notes.warnings:
        warn(f"{name} {warning}")
    return sheets


def _sheets(kind: office.Kind, file: io.BytesIO, notes: Notes) -> list[Sheet]:
    if kind in ("xls", "xlsb", "ods"):
        return other_workbooks.sheets(file, kind, notes)
    if kind != "xlsx":
        raise RefusedError("is not a workbook", "Put its rows in a workbook, or in a CSV file.")
    from mcp_swarms.workspace.documents import xlsx  # openpyxl is slow to import.

    return xlsx.sheets(file, notes)
