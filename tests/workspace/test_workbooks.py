import datetime as dt
import struct
import sys

import pytest
import xlwt

from mcp_swarms.workspace.documents import grid, office, other_workbooks
from mcp_swarms.workspace.documents.sheets import read_sheets
from mcp_swarms.workspace.roots import UnreadableError
from tests.support.documents import SHEET, edited, parts_of, read, refusal, saved, workbook, zipped

DAY = dt.datetime(2024, 3, 5, 14, 30)
SHOWN = [
    (0.256, "0.0%", "25.6%"),
    (1234.5, '"$"#,##0.00', "$1,234.50"),
    (1234.5, r"#,##0.00\ [$€-407]", "1,234.50 €"),
    (1234.5, "[$-409]#,##0.00", "1,234.50"),
    (-1234, "#,##0;[Red](#,##0)", "(1,234)"),
    (-1234.5, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', "$(1,234.50)"),
    (2.675, "0.00", "2.68"),
    (42, "00000", "00042"),
    ("007", "General", "007"),
    (0.1 + 0.2, "General", "0.3"),
    (4006381333931, "General", "4006381333931"),
    (5, ";;;", "5"),
    (DAY, "mm-dd-yy", "2024-03-05"),
    (DAY, "DD.MM.YYYY", "05.03.2024"),
    (DAY, "[$-409]mmm d, yyyy h:mm AM/PM", "Mar 5, 2024 2:30 PM"),
    (DAY, '[$-411]ggge"年"m"月"', "2024年3月"),
    (dt.time(9, 5, 1, 500_000), "hh:mm:ss.0", "09:05:01.5"),
    (dt.datetime(2024, 3, 5, 23, 59, 45), "d/m/yy h:mm", "5/3/24 23:59"),
    (dt.time(9, 45), "h AM/PM", "9 AM"),
    ("a_x000D_b", "General", "a<br>b"),
    (dt.timedelta(hours=36), "[h]:mm", "36:00"),
    (-0.25, "[h]:mm", "-6:00"),
    (-359, "dd.mm.yyyy", "1899-01-05"),
    (1e20, "yyyy", "1e+20"),
    (0, "yyyy-mm-dd", "0"),
    (59, "d mmmm yyyy", "28 February 1900"),
    (DAY, "dddd, d-mmm-yy", "Tuesday, 5-Mar-24"),
    (DAY, r"yyyy-mm-dd\Thh:mm:ss;@", "2024-03-05T14:30:00"),
    (dt.time(0, 7, 9), "mm:ss", "07:09"),
    (dt.time(0, 7), "h:mm AM/PM", "12:07 AM"),
    (dt.timedelta(minutes=90, seconds=5), "[mm]:ss", "90:05"),
    (1.005, "0.00", "1.01"),
    (999.995, "#,##0.00", "1,000.00"),
    (2.5, "0", "3"),
    (1.5, "0.0##", "1.5"),
    (25.6, r"0.0\%", "25.6%"),
    (-0.256, "0%", "-26%"),
    (-1234.5, '"$"#,##0.00', "-$1,234.50"),
    (0, '#,##0;(#,##0);"-"', "-"),
    (1, '"Yes";;"No"', "Yes"),
    (1234567, '0.0,,"M"', "1.2M"),
    (1234567, '#,##0,"K"', "1,235K"),
    (5, '0 "days"', "5 days"),
    (5, 'General" kg"', "5 kg"),
    (5, "@", "5"),
    (1, r"\1\.0#", "1.01"),
    (0, r'_(* #,##0.00_);_(* \(#,##0.00\);_(* "-"??_);_(@_)', "-"),
    (12345678, "000-00-0000", "012-34-5678"),
    (5551234567, r"\(000\)\ 000\-0000", "(555) 123-4567"),
    # The colour is lost, so the sign must be there.
    (-5, "0.0;[Red]0.0", "-5.0"),
    (-5, "0;", "-5"),
    # What is not understood gives the plain number.
    (1.25, "# ?/?", "1.25"),
    (1.25, "# ?/16", "1.25"),
    (1.2, "# ?/10", "1.2"),
    (12345, "0.00E+00", "12345"),
    (1500, '[>=1000]0,"K";0', "1500"),
    (1e40, "0.00", "1e+40"),
]


def formatted(cases):
    book = workbook(*([value] for value, *_ in cases))
    for row, (_, code, *_) in enumerate(cases, 1):
        book.active.cell(row, 1).number_format = code
    return book


def column(data):
    return [line[:-2].split(" | ")[1] for line in read(data)[0].split("\n")[4:]]


def test_numbers_and_dates_read_as_the_sheet_shows_them():
    assert column(saved(formatted(SHOWN))) == [shown for *_, shown in SHOWN]
    from_a_mac = formatted([(DAY, "yyyy-mm-dd")])
    from_a_mac.epoch = dt.datetime(1904, 1, 1)
    assert column(saved(from_a_mac)) == ["2024-03-05"]


def test_a_line_break_that_libreoffice_stores_stays_in_its_cell():
    assert column(edited(saved(workbook(["ab"])), SHEET, ">ab<", ">a&#13;b<")) == ["a<br>b"]


def test_a_formula_is_shown_only_if_it_has_no_stored_value():
    cells = [
        '<c><f t="shared" si="0" ref="A1:A2">B1+1</f><v>3</v></c>',
        '<c r="A2"><f t="shared" si="0"/></c>',
        '<c><f t="array" ref="A3">SUM(B:B)</f><v/></c>',
        "<c><f>1-1</f><v>0</v></c>",
        '<c t="str"><f>""</f><v/></c>',
    ]
    rows = "".join(f"<row>{cell}</row>" for cell in cells).replace("<c>", '<c r="A1">', 1)
    data = edited(saved(workbook()), SHEET, "</sheetData>", f"{rows}</sheetData>")
    assert column(data) == ["3", "=B2+1", "=SUM(B:B)", "=1-1"]
    calculated = edited(data, "xl/workbook.xml", 'fullCalcOnLoad="1"', "")
    assert column(calculated) == ["3", "=B2+1", "=SUM(B:B)", "0"]


def test_a_picture_in_a_cell_is_not_read_as_an_error():
    data = edited(saved(workbook(["#VALUE!"])), SHEET, 't="e"', 't="e" vm="1"')
    assert column(data) == ["[In-cell object left out]"]


def test_a_stray_cell_adds_one_row_and_one_column():
    book = workbook(["a"])
    book.active["XFD1048576"] = "z"
    merged = '</sheetData><mergeCells><mergeCell ref="A2:XFD1048575"/></mergeCells>'
    data = edited(saved(book), SHEET, "</sheetData>", merged)
    assert "| Row | A | XFD |\n|---|---|---|\n| 1 | a |  |\n| 1048576 |  | z |" in read(data)[0]


def test_a_date_that_is_stored_as_text_follows_its_format():
    book = formatted([(DAY, "d mmm yyyy"), (DAY, "General")])
    book.iso_dates = True
    assert column(saved(book)) == ["5 Mar 2024", "2024-03-05 14:30:00"]


def test_styles_are_found_at_any_path():
    data = saved(formatted([(DAY, "d mmm yyyy")]))
    parts = parts_of(edited(data, "xl/_rels/workbook.xml.rels", "styles.xml", "/looks.xml"))
    parts["looks.xml"] = parts.pop("xl/styles.xml")
    assert column(zipped(parts)) == ["5 Mar 2024"]


#: By row and column, from 0.
CELLS = {(1, 1): "Question", (1, 3): "Answer", (3, 1): "Łódź?", (3, 3): 4.5, (4, 3): 12}


def xlsx(cells):
    book = workbook()
    book.active.title = "Plan"
    for (row, at), value in cells.items():
        book.active.cell(row + 1, at + 1, value)
    return saved(book)


def xls(cells):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Plan")
    for (row, at), value in cells.items():
        sheet.write(row, at, value)
    return saved(book)


def xlsb(cells):
    def record(kind, body=b""):
        number = bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])
        return number + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(row, at, value):
        kind, body = (6, text(value)) if isinstance(value, str) else (5, struct.pack("<d", value))
        place = struct.pack("<II", at, 0)
        return record(0, struct.pack("<I", row) + bytes(21)) + record(kind, place + body)

    rows = b"".join(cell(*place, value) for place, value in cells.items())
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    relation = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'.format
    listed = record(156, bytes(8) + text("r") + text("Plan"))
    return zipped(
        {
            "[Content_Types].xml": '<a type="application/vnd.ms-excel.sheet.binary.x.main"/>',
            "_rels/.rels": relation(f"{kind}officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": relation(f"{kind}worksheet", "worksheets/a.bin"),
            "xl/workbook.bin": listed + record(144) + record(132),
            "xl/worksheets/a.bin": record(148, bytes(16)) + record(145) + rows + record(146),
        }
    )


def ods(cells, manifest=""):
    def gap(kind, count, inside=""):
        name = f"table:table-{'row' if kind == 'rows' else 'cell'}"
        return f'<{name} table:number-{kind}-repeated="{count}">{inside}</{name}>' if count else ""

    rows, last_row = "", -1
    for row in sorted({row for row, _ in cells}):
        rows += gap("rows", row - last_row - 1, "<table:table-cell/>") + "<table:table-row>"
        last_row, last = row, -1
        for at in sorted(at for n, at in cells if n == row):
            value = cells[row, at]
            kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
            rows += f"{gap('columns', at - last - 1)}<table:table-cell office:value-type={kind}>"
            rows += f"<text:p>{value}</text:p></table:table-cell>"
            last = at
        rows += "</table:table-row>"
    rows += gap("rows", 1000, gap("columns", 16_384))  # LibreOffice writes the empty rest too.
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:file-entry>{manifest}</manifest:file-entry>",
            "content.xml": f'<table:table table:name="Plan">{rows}</table:table>',
        }
    )


@pytest.mark.parametrize("make", [xlsx, xls, xlsb, ods])
def test_each_format_gives_the_same_cells(make):
    text, warnings = read(make(CELLS))
    assert text == (
        "# Sheet: Plan\n\n| Row | B | D |\n|---|---|---|\n"
        "| 2 | Question | Answer |\n| 4 | Łódź? | 4.5 |\n| 5 |  | 12 |"
    )
    assert ["25% reads as 0.25" in text for text in warnings] == ([] if make is xlsx else [True])
    (sheet,) = read_sheets("a", make(CELLS), (again := []).append)
    rows = {2: ["Question", "Answer"], 4: ["Łódź?", "4.5"], 5: ["", "12"]}
    assert (sheet.name, dict(sheet.rows()), again) == ("Plan", rows, warnings)


@pytest.mark.parametrize("make", [xlsx, xlsb, ods])
def test_zip_names_may_have_backslashes(make):
    parts = {name.replace("/", "\\"): part for name, part in parts_of(make(CELLS)).items()}
    assert read(zipped(parts)) == read(make(CELLS))


def test_an_old_workbook_keeps_dates_merged_cells_and_hidden_sheets():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Plan")
    values = [(DAY.date(), "dd.mm.yy"), (DAY, "m/d/yy h:mm"), (1.5, "[h]:mm"), (True, "General")]
    for at, (value, code) in enumerate(values):
        sheet.write(0, at, value, xlwt.easyxf(num_format_str=code))
    sheet.merge(1, 2, 0, 27)
    book.add_sheet("Pay").visibility = 1
    text, warnings = read(saved(book))
    assert text.endswith(
        "| 1 | 2024-03-05 | 2024-03-05 14:30:00 | 36:00:00 | TRUE |\n\nMerged cells: A2:AB3\n\n"
        "# Sheet: Pay (hidden)\n\n[No filled cells]"
    )
    assert "a has hidden sheets, which the models can read." in warnings


def test_a_workbook_inside_an_old_document_is_not_taken_for_the_document():
    data = xls(CELLS) + "WordDocument\0".encode("utf-16-le").ljust(512, b"\0")
    assert "old Office format" in refusal(data, "a.doc")
    assert "Question" in read(data, "a.XLS")[0]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory.")
@pytest.mark.parametrize("make", [xlsb, ods])
@pytest.mark.slow
def test_a_stray_cell_that_would_fill_the_memory_is_refused(make):
    assert "stray cell" in refusal(make({(0, 0): "a", (1_000_000, 90): "z"}))


def test_other_formats_keep_the_limits(monkeypatch):
    for module, limit, size, cause in (
        (office, "MAX_UNPACKED_BYTES", 500, "unpacks to over"),
        (grid, "MAX_CELLS", 4, "limit of 4 filled cells"),
        (other_workbooks, "MAX_SECONDS", 0, "too much memory or time"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, size)
            assert cause in refusal(xlsb(CELLS | {(9, 9): "more"}))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ods(CELLS, "<manifest:encryption-data/>"), "is encrypted"),
        (lambda: xls(CELLS)[:8] + bytes(100) + xls(CELLS)[108:], "cannot be read"),
        (lambda: zipped({"a.csv": ""}), "is a zip archive"),
        (lambda: xlsx({(n, n): "x" for n in range(5_000)}), "MB of text"),
    ],
)
def test_sheets_that_cannot_be_read_are_refused_by_name(make, cause):
    with pytest.raises(UnreadableError, match=f"^questions .*{cause}"):
        read_sheets("questions", make(), print)
