"""The time and memory to attach a sheet of 50,000 rows: `python -m benchmarks.large_sheet`."""

import datetime as dt
import random
import resource
import tempfile
import time
from pathlib import Path

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from mcp_swarms.workspace.attach import attach_own

ROWS = 50_000
FORMATS = ["General"] * 5 + ["yyyy-mm-dd", "0.0%"] + ['"$"#,##0.00'] * 3


def write(path: Path) -> None:
    book, draw = Workbook(write_only=True), random.Random(0)
    sheet = book.create_sheet("Orders")
    for n in range(ROWS):
        day = dt.date(2024, 1, 1) + dt.timedelta(n % 900)
        values = [n, f"Customer {n}", "North", f"SKU-{n % 500}", n % 99, day, draw.random()]
        values += [round(draw.uniform(1, 9999), 2) for _ in range(3)]
        cells = [WriteOnlyCell(sheet, value) for value in values]
        for cell, code in zip(cells, FORMATS, strict=True):
            cell.number_format = code
        sheet.append(cells)
    book.save(path)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "orders.xlsx"))
        start = time.process_time()
        (file,) = attach_own([path]).files
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux gives KiB.
    print(f"{file.size / 10**6:.1f} MB of text, {seconds:.1f} s of CPU, {peak / 10**6:.0f} MB peak")


if __name__ == "__main__":
    main()
