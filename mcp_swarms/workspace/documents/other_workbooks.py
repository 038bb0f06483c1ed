"""An .xls, .xlsb or .ods workbook, read by calamine.

calamine fills in every cell between the first and the last, which can take 3 GB for a file of a
few kilobytes, and it ends its process if memory runs out. So it runs in a process of its own.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.workspace.documents import grid
from mcp_swarms.workspace.documents.grid import Sheet, letters
from mcp_swarms.workspace.documents.markdown import Notes, check_size
from mcp_swarms.workspace.documents.refusals import LOCKED, RefusedError

MAX_MEMORY = 10**9
MAX_SECONDS = 60
_SCRIPT = Path(__file__).with_name("calamine_process.py")
_LOSSES = (
    "gives only its values: 25% reads as 0.25, an error as an empty cell, hidden rows are not "
    "marked, and comments, links and drawings are left out. Save it as .xlsx to keep those."
)


def sheets(file: IO[bytes], suffix: str, notes: Notes) -> list[Sheet]:
    with TemporaryDirectory() as folder:
        # Only with the suffix does calamine say why it cannot read a file.
        path = Path(folder, f"workbook.{suffix}")
        path.write_bytes(file.read())
        found = _run(path)
    if found.get("is_locked"):
        raise RefusedError(*LOCKED)
    if "error" in found:
        raise ValueError(found["error"])
    if found["cells"] > grid.MAX_CELLS:
        remedy = "Save the rows that matter as a new workbook, or as CSV."
        raise RefusedError(f"is over the limit of {grid.MAX_CELLS:,} filled cells", remedy)
    check_size(found["characters"])
    notes.warn(_LOSSES)
    return [_sheet(*sheet) for sheet in found["sheets"]]


def _run(path: Path) -> Any:
    limits = map(str, (MAX_MEMORY, grid.MAX_CELLS, MAX_FILE_BYTES))
    command = [sys.executable, "-P", str(_SCRIPT), str(path), *limits]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=MAX_SECONDS, check=True
        )
    except subprocess.SubprocessError:
        remedy = "It may be damaged, or have a stray cell far from the others. Save it as .xlsx."
        raise RefusedError("is a workbook that takes too much memory or time", remedy) from None
    return json.loads(done.stdout)


def _sheet(name: str, is_hidden: bool, rows: list[Any], merged: list[Any]) -> Sheet:
    cells = {n: {at: re.sub(r"\r\n?", "\n", text) for at, text in row} for n, row in rows}
    corners = ((f"{letters(column + 1)}{row + 1}" for row, column in ends) for ends in merged)
    return Sheet(name, is_hidden, cells, [":".join(ends) for ends in corners])
