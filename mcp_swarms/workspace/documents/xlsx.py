"""An .xlsx workbook: its cells as they are shown, and what is around them."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from typing import IO, Any
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_REVERSE
from openpyxl.utils.datetime import to_excel
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser

from mcp_swarms.workspace.documents import grid
from mcp_swarms.workspace.documents.drawings import (
    RELATION,
    TRUE,
    Element,
    chart_titles,
    parse,
    plain_text,
    tag,
)
from mcp_swarms.workspace.documents.grid import Sheet
from mcp_swarms.workspace.documents.markdown import Notes, joined
from mcp_swarms.workspace.documents.number_formats import Show, formatter, general
from mcp_swarms.workspace.documents.refusals import RefusedError

_CELL_END = re.compile(rb"</(?:\w{1,20}:)?c>")
# Excel shows these in the reader's regional order, which the file does not record.
_REGIONAL = {
    **dict.fromkeys([14, *range(27, 32), 36, *range(50, 59)], "yyyy-mm-dd"),
    **dict.fromkeys(range(32, 36), "h:mm:ss"),
    22: "yyyy-mm-dd hh:mm",
}
# openpyxl's copies of these formats lack their separators.
_CORRECTED = {44: r'"$"#,##0.00;"$"\(#,##0.00\);"$"-', 47: "mm:ss.0"}


def sheets(file: IO[bytes], notes: Notes) -> list[Sheet]:
    book = _Workbook(file, notes)
    return [book.sheet(about, relation.target)[0] for about, relation in book.sheets]


def blocks(file: IO[bytes], notes: Notes) -> Iterator[str]:
    book = _Workbook(file, notes)
    for about, relation in book.sheets:
        sheet, parser = book.sheet(about, relation.target)
        yield from sheet.blocks(notes)
        yield from book.around(relation.target, parser)
    names = (name for name in book.names if not name.hidden and not name.name.startswith("_xl"))
    yield _section("# Named ranges\n", [f"{name.name}: {name.value}" for name in names])


class _Workbook:
    """`load_workbook` fills in every empty cell of a range, so its steps are taken one by one."""

    def __init__(self, file: IO[bytes], notes: Notes) -> None:
        # They are about styles and extensions that it could not save again.
        warnings.filterwarnings("ignore", module="openpyxl")
        self._notes = notes
        self._reader = reader = ExcelReader(file, read_only=True, keep_links=False)
        self._archive: ZipFile = reader.archive
        reader.read_manifest()
        reader.read_workbook()
        self.sheets = list({r.target: (s, r) for s, r in reader.parser.find_sheets()}.values())
        self.names = getattr(reader.parser.defined_names, "definedName", ())
        cells = sum(len(_CELL_END.findall(self._archive.read(r.target))) for _, r in self.sheets)
        if cells > grid.MAX_CELLS:
            remedy = f"It has {cells:,}. Save the rows that matter as a new workbook, or as CSV."
            raise RefusedError(f"is over the limit of {grid.MAX_CELLS:,} filled cells", remedy)
        reader.read_strings()
        self._formats = dict(enumerate(self._cell_formats()))
        settings = self._xml(reader.parser.workbook_part_name).find("{*}calcPr")
        self._is_uncalculated = settings is not None and settings.get("fullCalcOnLoad") in TRUE

    def sheet(self, about: Any, path: str) -> tuple[Sheet, "_Parser"]:
        with self._archive.open(path) as source:
            parser = _Parser(
                source, self._reader.shared_strings, self._is_uncalculated, self._notes
            )
            cells = {n: row for n, found in parser.parse() if (row := self._row(found))}
        merged = [cell.ref for cell in getattr(parser.merged_cells, "mergeCell", ())]
        sheet = Sheet(about.name, about.state in ("hidden", "veryHidden"), cells, merged)
        rows = parser.row_dimensions
        sheet.hidden_rows.update(n for n in cells if rows.get(str(n), {}).get("hidden") in TRUE)
        spans = [span for span in parser.column_dimensions.values() if span.get("hidden") in TRUE]
        hidden = [range(int(span["min"]), int(span["max"]) + 1) for span in spans]
        sheet.hidden_columns.update(n for n in sheet.columns if any(n in span for span in hidden))
        return sheet, parser

    def around(self, path: str, parser: "_Parser") -> Iterator[str]:
        """What a sheet has besides its cells."""
        yield from _margins(getattr(parser, "HeaderFooter", None))
        relations = self._relations(path)
        targets = {relation.id: relation.target for relation in relations}
        links = parser.hyperlinks.hyperlink
        addresses = (joined([targets.get(link.id, ""), link.location], "#") for link in links)
        yield _section("Links:", (f"{a.ref}: {b}" for a, b in zip(links, addresses, strict=True)))
        for kind, target in dict.fromkeys((r.Type.split("/")[-1], r.target) for r in relations):
            if kind == "comments":
                self._notes.include("comments")
                yield _section("Comments:", map(_comment, self._xml(target).iter("{*}comment")))
            elif kind == "drawing":
                yield from self._drawings(target)
            elif kind in ("oleObject", "package"):
                yield self._notes.leave_out("embedded object")

    def _cell_formats(self) -> Iterator[Show]:
        """One for each style. openpyxl looks for the styles only at their usual path."""
        relations = self._relations(self._reader.parser.workbook_part_name)
        paths = [*(r.target for r in relations if r.Type.endswith("/styles")), "xl/styles.xml"]
        if not (path := next((p for p in paths if p in self._reader.valid_files), None)):
            return
        styles = self._xml(path)
        codes = BUILTIN_FORMATS | _REGIONAL | _CORRECTED
        for own in styles.iterfind("{*}numFmts/{*}numFmt"):
            # Programs also write out the default date format, under a number of their own.
            code = own.get("formatCode", "")
            codes[int(own.get("numFmtId"))] = _REGIONAL.get(BUILTIN_FORMATS_REVERSE.get(code), code)
        for style in styles.iterfind("{*}cellXfs/{*}xf"):
            code = codes.get(int(style.get("numFmtId", 0)), "General")
            yield formatter(code, self._reader.wb.epoch.year == 1904)

    def _xml(self, path: str) -> Element:
        return parse(self._archive.read(path))

    def _relations(self, path: str) -> Any:
        has_any = get_rels_path(path) in self._reader.valid_files
        return get_dependents(self._archive, get_rels_path(path)) if has_any else []

    def _row(self, cells: list[dict[str, Any]]) -> dict[int, str]:
        row = {}
        for cell in cells:
            if (value := cell["value"]) is None or value == "":
                continue
            if isinstance(value, str):
                row[cell["column"]] = re.sub(r"\r\n?", "\n", unescape(value))
            elif isinstance(value, bool):
                row[cell["column"]] = str(value).upper()
            else:
                row[cell["column"]] = self._shown(value, cell["style_id"])
        return row

    def _shown(self, value: Any, style: int) -> str:
        show = self._formats.get(style, general)
        if isinstance(value, int | float):
            return show(value)
        # Some programs store a date as text. Without a format it must not become a number.
        days = to_excel(value, self._reader.wb.epoch)
        return str(value) if show(days) == general(days) else show(days)

    def _drawings(self, path: str) -> Iterator[str]:
        targets = {relation.id: relation.target for relation in self._relations(path)}
        titles = cache(lambda key: chart_titles(self._xml(targets[key])))
        for shape in self._xml(path).iter("{*}sp", "{*}pic", "{*}graphicFrame"):
            if tag(shape) == "sp":
                if text := plain_text(shape):
                    yield f"[Text box: {text}]"
            elif tag(shape) == "pic":
                yield self._notes.leave_out("picture", shape.find(".//{*}cNvPr").get("descr"))
            elif (chart := shape.find(".//{*}chart")) is not None:  # Its values are in the cells.
                yield self._notes.leave_out("chart", titles(chart.get(f"{RELATION}id")))
            else:
                yield self._notes.leave_out("drawing")


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """Gives a formula's stored value, or the formula if it has none."""

    def __init__(
        self, source: IO[bytes], strings: list[str], is_uncalculated: bool, notes: Notes
    ) -> None:
        super().__init__(source, strings, data_only=True)
        self._is_uncalculated, self._notes = is_uncalculated, notes

    def parse_cell(self, element: Element) -> Any:
        cell = super().parse_cell(element)
        if cell["value"] == "#VALUE!" and element.get("vm"):  # What older programs are to show.
            cell["value"] = self._notes.leave_out("in-cell object")
        if (formula := element.find(FORMULA_TAG)) is None:
            return cell
        stored = element.findtext(VALUE_TAG)
        is_missing = stored is None or (stored == "" and element.get("t") != "str")
        # Some libraries store 0, and ask Excel to calculate when it opens the file.
        is_missing = is_missing or (stored == "0" and self._is_uncalculated)
        if is_missing or (formula.text and formula.get("t") == "shared"):  # Later cells copy it.
            written = self.parse_formula(element)
            if is_missing:
                is_text = isinstance(written, str)
                cell["value"] = written if is_text else getattr(written, "text", "=TABLE()")
        return cell


def _margins(printed: Any) -> Iterator[str]:
    for kind in ("Header", "Footer") if printed else ():
        item = getattr(printed, f"odd{kind}")
        text = joined((side.text for side in (item.left, item.center, item.right)), " ")
        if text := re.sub(r"&(&)|&[A-Z]", r"\1", text).strip():  # Codes such as a page number.
            yield f"[Page {kind.lower()}: {text}]"


def _comment(comment: Element) -> str:
    return f"{comment.get('ref')}: {''.join(text.text or '' for text in comment.iter('{*}t'))}"


def _section(title: str, items: Iterable[str]) -> str:
    text = joined((f"- {item}" for item in items), "\n")
    return f"{title}\n{text}" if text else ""
