import base64
import datetime as dt
import io
import json
import random
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import docx
import pptx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image as SheetImage
from openpyxl.workbook.defined_name import DefinedName
from PIL import Image
from pptx.chart.data import BubbleChartData, CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pypdf import PdfWriter

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.attach import attach
from mcp_swarms.workspace.documents import grid as sheet_grid
from mcp_swarms.workspace.documents import images, markdown, office
from mcp_swarms.workspace.file_types import attachment
from mcp_swarms.workspace.roots import Roots
from tests.support.documents import SHEET, edited, read, refusal, saved, workbook, zipped
from tests.support.files import PNG, PRIVATE_KEY, ask, pdf
from tests.support.harness import team, write
from tests.support.standin import Say

BOX = (0, 0, 10**6, 10**6)
OLD_OFFICE = bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504)


def with_part(data, owner, kind, path, xml):
    """An Office file in which the part `owner` refers to a new part, by the id `kind`."""
    folder, _, name = owner.rpartition("/")
    base = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relation = f'<Relationship Id="{kind}" Type="{base}/{kind}" Target="/{path}"/><Relationship '
    data = edited(data, f"{folder}/_rels/{name}.rels", "<Relationship ", relation)
    return edited(data, path, "", xml)


def word(*paragraphs):
    """A document of paragraphs that are given as XML."""
    document = docx.Document()
    spaces = f'{nsdecls("w", "m", "r", "dgm")} xmlns:mc="urn:mc"'
    for inner in paragraphs:
        document.element.body[-1].addprevious(parse_xml(f"<w:p {spaces}>{inner}</w:p>"))
    return saved(document)


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def report():
    document = docx.Document()
    document.add_heading("Plan", 1)
    document.add_heading("Costs", 2)
    claim = document.add_paragraph("Rents rose.")
    document.add_comment(claim.runs, "Source?", author="Ann")
    document.add_paragraph("Lease", "List Bullet")
    for step in ("Sign", "Move"):
        document.add_paragraph(step, "List Number")
    grid = document.add_table(3, 2)
    grid.cell(0, 0).merge(grid.cell(0, 1)).text = "Sites"
    grid.cell(1, 0).merge(grid.cell(2, 0)).text = "Łódź"
    grid.cell(1, 1).text, grid.cell(2, 1).text = "a|b", "two\nlines"
    document.add_picture(io.BytesIO(PNG))._inline.docPr.set("descr", "A map")
    document.sections[0].header.paragraphs[0].text = "Draft"
    return saved(document)


def budget():
    book = workbook(["Costs"], [], ["Rent", 5, "=B3*2"], ["Old", True, "#N/A"])
    sheet = book.active
    sheet.title = "Plan"
    sheet.merge_cells("A1:C1")
    sheet.oddHeader.center.text = "R&&D &P"
    sheet["B3"].comment = Comment("Per month", "Ann")
    sheet["A3"].hyperlink = "https://example.invalid/rent"
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["B"].hidden = True
    sheet.add_image(SheetImage(io.BytesIO(PNG)))
    book.create_sheet("Pay").sheet_state = "hidden"
    book["Pay"]["B2"] = 9
    book.create_chartsheet("Trend").add_chart(chart := BarChart())
    chart.title = "Rents"
    book.defined_names["rent"] = DefinedName("rent", attr_text="Plan!$B$3")
    return saved(book)


def deck():
    slides = pptx.Presentation()
    first = slides.slides.add_slide(slides.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "Plan", "Grow\nSlowly"
    first.placeholders[1].text_frame.paragraphs[1].level = 1
    first.notes_slide.notes_text_frame.text = "Pause here."
    box = first.shapes.add_group_shape().shapes.add_group_shape().shapes.add_textbox(*BOX)
    box.text = "Grouped"
    box.text_frame.paragraphs[0].runs[0].hyperlink.address = "https://example.invalid/"
    second = slides.slides.add_slide(slides.slide_layouts[6])
    second.element.set("show", "0")
    grid = second.shapes.add_table(2, 2, *BOX).table
    grid.cell(0, 0).merge(grid.cell(0, 1))
    grid.cell(0, 0).text, grid.cell(1, 0).text, grid.cell(1, 1).text = "Sites", "Oslo", "4"
    values = CategoryChartData()
    values.categories = ["Q1", "Q2"]
    values.add_series("Sales", (3, 4.5))
    second.shapes.add_chart(XL_CHART_TYPE.COLUMN_CLUSTERED, *BOX, values)
    second.shapes.add_picture(io.BytesIO(PNG), 0, 0)
    return saved(slides)


def notebook():
    plot = "iVBOR" * 30_000
    outputs = [
        {"output_type": "stream", "name": "stderr", "text": ["10%\r", "50%"]},
        {"output_type": "stream", "name": "stderr", "text": "\r100%\n"},
        {"output_type": "execute_result", "data": {"text/plain": "42", "text/html": "<b>42</b>"}},
        {"output_type": "display_data", "data": {"image/png": plot}},
        {"output_type": "display_data", "data": {"text/plain": "<Map>", "text/html": "<div/>"}},
        {"output_type": "error", "ename": "E", "evalue": "no", "traceback": ["\x1b[0;31mE: no"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Tides\n", f"![](data:image/png;base64,{plot})"]},
        {"cell_type": "code", "source": "f('```')", "execution_count": 7, "outputs": outputs},
    ]
    about = {"language_info": {"name": "python"}}
    return json.dumps({"nbformat": 4, "metadata": about, "cells": cells}).encode()


def test_a_word_document_keeps_its_structure():
    text, warnings = read(report())
    assert text.split("\n\n") == [
        *("# Plan", "## Costs", "Rents rose.[Comment 0]", "- Lease", "1. Sign", "2. Move"),
        "| Sites | ← |\n|---|---|\n| Łódź | a\\|b |\n| ↑ | two<br>lines |",
        *("[Picture left out: A map]", "[Page header: Draft]", "[Comment 0] by Ann: Source?"),
    ]
    assert warnings == [
        "a was read without 1 picture.",
        "a has comments, which the models can read.",
    ]


TEXT_BOX = f"<w:pict><w:txbxContent><w:p>{run('Aside')}</w:p></w:txbxContent></w:pict>"
INDENT, COURIER = '<w:pPr><w:ind w:left="1440"/></w:pPr>', '<w:rFonts w:ascii="Courier New"/>'
PARAGRAPHS = {
    "[Deleted by Bo: 30][Inserted by Bo: 60] days": (
        '<w:del w:author="Bo"><w:r><w:delText>30</w:delText></w:r></w:del>'
        f'<w:ins w:author="Bo">{run("60")}</w:ins>{run(" days")}'
    ),
    "[Text box: Aside]": (
        f"<w:r><mc:AlternateContent><mc:Choice>{TEXT_BOX}</mc:Choice>"
        f"<mc:Fallback>{TEXT_BOX}</mc:Fallback></mc:AlternateContent></w:r>"
    ),
    "10^(6)": run("10") + run("6", '<w:vertAlign w:val="superscript"/>'),
    "CO_(2)": run("CO") + run("2", '<w:vertAlign w:val="subscript"/>'),
    "☑ Paid ☐ Sent": (
        '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>'
        + run(" Paid ")
        + run("o", '<w:rFonts w:ascii="Wingdings"/>')
        + run(" Sent")
    ),
    "    return a": run("    return a"),
    "        return b": f"{INDENT}{run('return b', COURIER)}",
    "A quotation": INDENT + run("A quotation"),
    "~~no~~yes": run("no", "<w:strike/>") + run("yes", '<w:strike w:val="0"/>'),
    "[Hidden: x]": run("x", "<w:vanish/>"),
    "Filled in": f"<w:sdt><w:sdtContent>{run('Filled in')}</w:sdtContent></w:sdt>",
    "<https://a.invalid> A": (
        f'<w:r><w:instrText> HYPERLINK "https://a.invalid" </w:instrText></w:r>{run("A")}'
    ),
    "[Equation, simplified: (1)/(2)]": (
        "<m:oMath><m:f><m:num><m:r><m:t>1</m:t></m:r></m:num>"
        "<m:den><m:r><m:t>2</m:t></m:r></m:den></m:f></m:oMath>"
    ),
    "[Equation, simplified: ∑_(i) |x|√[3](y)]": (
        '<m:oMath><m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr><m:sub><m:t>i</m:t></m:sub>'
        '<m:sup/><m:e><m:d><m:dPr><m:begChr m:val="|"/><m:endChr m:val="|"/></m:dPr>'
        "<m:e><m:t>x</m:t></m:e></m:d></m:e></m:nary>"
        "<m:rad><m:deg><m:t>3</m:t></m:deg><m:e><m:t>y</m:t></m:e></m:rad></m:oMath>"
    ),
    "<https://a.invalid#b> A": (
        f"""<w:fldSimple w:instr='HYPERLINK "https://a.invalid" \\l "b"'>{run("A")}</w:fldSimple>"""
    ),
    "☒": '<w:r><w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox></w:r>',
}


def test_text_outside_plain_runs_is_kept():
    text, warnings = read(word(*PARAGRAPHS.values()))
    assert text.split("\n\n") == list(PARAGRAPHS)
    assert warnings == ["a has tracked changes, hidden text, which the models can read."]


@pytest.mark.parametrize(
    ("character", "font", "start"),
    [("☒", "Arial", "- ☒ "), ("\uf0a8", "Wingdings", "- ☐ "), ("o", "Courier New", "- ")],
)
def test_a_bullet_that_is_a_box_is_kept(character, font, start):
    document = docx.Document()
    document.add_paragraph("Sign", "List Bullet")
    for level in document.part.numbering_part.element.iter(qn("w:lvl")):
        if (fonts := level.find(f".//{qn('w:rFonts')}")) is not None:
            level.find(qn("w:lvlText")).set(qn("w:val"), character)
            fonts.set(qn("w:ascii"), font)
    assert read(saved(document)) == (f"{start}Sign", [])


def test_a_character_style_can_hide_text():
    document = docx.Document()
    document.styles.add_style("Note", WD_STYLE_TYPE.CHARACTER).font.hidden = True
    paragraph = document.add_heading("Two\nlines")
    paragraph.add_run("a", "Note")
    paragraph.add_run("b", "Note").font.hidden = False
    text, warnings = read(saved(document))
    assert text == "# Two lines[Hidden: a]b"
    assert warnings == ["a has hidden text, which the models can read."]


def test_footnotes_links_and_diagrams_come_from_their_own_parts():
    mark = '<w:r><w:footnoteReference w:id="2"/></w:r>'
    link = f'<w:hyperlink r:id="link">{run("Law")}</w:hyperlink>'
    data = word(link + mark, '<w:r><w:drawing><dgm:relIds r:dm="diagramData"/></w:drawing></w:r>')
    note = f'<w:footnote w:id="2"><w:p>{run("Page 4")}</w:p></w:footnote>'
    for kind, xml in (
        ("footnotes", f"<w:footnotes {nsdecls('w')}>{note}</w:footnotes>"),
        ("diagramData", "<data><p><t>Buy</t></p><p><t>Sell</t></p></data>"),
    ):
        data = with_part(data, "word/document.xml", kind, f"word/{kind}.xml", xml)
    target = '<Relationship Id="link" Type="x" Target="https://a.invalid" TargetMode="External"/>'
    data = edited(data, "word/_rels/document.xml.rels", "</Rel", f"{target}</Rel")
    assert read(data)[0].split("\n\n") == [
        *("[Law](https://a.invalid)[^1]", "[Diagram, text only: Buy; Sell]", "[^1]: Page 4")
    ]


def test_clauses_have_the_numbers_that_word_shows():
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for n, (style, text) in enumerate(
            [("decimal", "%1."), ("lowerLetter", "%1(%2)"), ("upperRoman", "%3)")]
        )
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    lists = f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="90"/>{extra}</w:num>'
        for n, extra in ((90, ""), (91, restart))
    )
    item = '<w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="{}"/></w:numPr></w:pPr>' + run("x")
    places = [(0, 90), (1, 90), (1, 90), (2, 90), (0, 90), (1, 90), (0, 91), (0, 91)]
    data = word(*(item.format(*place) for place in places))
    text, _ = read(edited(data, "word/numbering.xml", "</w:numbering>", f"{lists}</w:numbering>"))
    assert text.split()[::2] == ["1.", "1(a)", "1(b)", "I)", "2.", "2(a)", "7.", "8."]


def test_a_workbook_keeps_its_sheets_and_what_is_around_the_cells():
    text, warnings = read(budget())
    assert text.split("\n\n") == [
        "# Sheet: Plan",
        "| Row | A | B (hidden) | C |\n|---|---|---|---|\n| 1 | Costs |  |  |\n"
        "| 3 | Rent | 5 | =B3*2 |\n| 4 (hidden) | Old | TRUE | #N/A |",
        *(
            "Merged cells: A1:C1",
            "[Page header: R&D]",
            "Links:\n- A3: https://example.invalid/rent",
        ),
        *("[Picture left out: Picture]", "Comments:\n- B3: Per month"),
        *("# Sheet: Pay (hidden)", "| Row | B |\n|---|---|\n| 2 | 9 |"),
        *("# Sheet: Trend", "[No filled cells]", "[Chart left out: Rents]"),
        *("# Named ranges", "- rent: Plan!$B$3"),
    ]
    assert warnings == [
        "a was read without 1 picture, 1 chart.",
        "a has hidden rows or columns, comments, hidden sheets, which the models can read.",
    ]


def test_a_presentation_keeps_its_slides_and_notes():
    comments = '<cmLst><cm authorId="0"><text>Too bold</text></cm></cmLst>'
    data = with_part(deck(), "ppt/slides/slide1.xml", "comments", "ppt/c.xml", comments)
    authors = '<list><author id="0" name="Ann"/></list>'
    data = with_part(data, "ppt/presentation.xml", "commentAuthors", "ppt/a.xml", authors)
    text, warnings = read(data)
    assert text.split("\n\n") == [
        *("# Slide 1: Plan", "- Grow\n  - Slowly", "[Grouped](https://example.invalid/)"),
        *("Speaker notes:\nPause here.", "[Comment by Ann: Too bold]", "# Slide 2 (hidden)"),
        "| Sites | ← |\n|---|---|\n| Oslo | 4 |",
        "[Chart]\n| Series | Category | Value |\n|---|---|---|\n"
        "| Sales | Q1 | 3 |\n| Sales | Q2 | 4.5 |",
        "[Picture left out: image.png]",
    ]
    assert warnings[1] == "a has speaker notes, comments, hidden slides, which the models can read."


def test_a_slide_keeps_its_list_numbers_and_equations():
    item = '<a:p><a:pPr><a:buAutoNum type="{}" startAt="4"/></a:pPr><a:r><a:t>x</a:t></a:r></a:p>'
    items = "".join(map(item.format, ["alphaLcParenR", "romanUcPeriod", "arabicParenBoth"]))
    power = f"<m xmlns='urn:a14'><m:oMath {nsdecls('m')}><m:t>e</m:t><m:sup><m:t>x</m:t></m:sup>"
    added = f"</a:p>{items}<a:p>{power}</m:oMath></m></a:p>"
    data = edited(deck(), "ppt/slides/slide1.xml", "Grow</a:t></a:r></a:p>", f"</a:t></a:r>{added}")
    assert "d) x\nV. x\n(6) x\n- [Equation, simplified: e^(x)]\n" in read(data)[0]


def test_a_slide_keeps_boxes_subscripts_and_indents():
    slides = pptx.Presentation()
    frame = slides.slides.add_slide(slides.slide_layouts[6]).shapes.add_textbox(*BOX).text_frame
    frame.text = "CO\n    pass\nPaid"
    formula, _, item = frame.paragraphs
    low = formula.add_run()
    low.text = "2"
    low.font._element.set("baseline", "-25000")
    for mark in ('buFont typeface="Wingdings"', 'buChar char="þ"'):
        item._p.get_or_add_pPr().append(parse_xml(f"<a:{mark} {nsdecls('a')}/>"))
    assert read(saved(slides)) == ("# Slide 1\n\nCO_(2)\n    pass\n- ☑ Paid", [])


def charted(kind, values):
    """The rows of the chart's table, without its header."""
    slides = pptx.Presentation()
    slides.slides.add_slide(slides.slide_layouts[6]).shapes.add_chart(kind, *BOX, values)
    text, warnings = read(saved(slides))
    assert not warnings
    return text.split("---|\n")[1].split("\n")


def test_a_chart_shows_dates_and_numbers_in_their_formats():
    values = CategoryChartData(number_format="0%")
    values.categories = [dt.date(2024, 3, 5), dt.date(2024, 3, 6), dt.date(2024, 3, 7)]
    values.add_series("Share", (0.25, None, 0.5))
    rows = ["| Share | 2024-03-05 | 25% |", "| Share | 2024-03-07 | 50% |"]
    assert charted(XL_CHART_TYPE.LINE, values) == rows


def test_a_chart_keeps_its_nested_categories():
    values = CategoryChartData()
    for year in ("2023", "2024"):
        outer = values.add_category(year)
        for half in ("H1", "H2"):
            outer.add_sub_category(half)
    values.add_series("Sales", (1, 2, None, 4))
    rows = ["| Sales | 2023 / H1 | 1 |", "| Sales | 2023 / H2 | 2 |", "| Sales | 2024 / H2 | 4 |"]
    assert charted(XL_CHART_TYPE.COLUMN_CLUSTERED, values) == rows


def test_a_chart_keeps_the_sizes_of_its_bubbles():
    values = BubbleChartData()
    values.add_series("Shops").add_data_point(1.5, 2, 30)
    assert charted(XL_CHART_TYPE.BUBBLE, values) == ["| Shops | 1.5 | 2 | 30 |"]


def test_a_pdf_may_start_after_other_bytes():
    assert read(f"\r\n{pdf('Tides')}".encode(), "a.pdf")[0] == "[Page 1]\nTides"


def test_a_notebook_is_its_cells_without_the_base64():
    text, warnings = read(notebook(), "A.IPYNB")
    assert text == (
        "[Cell 1: markdown]\n# Tides\n![]([Picture left out])\n\n"
        "[Cell 2: code, run as In [7]]\n````python\nf('```')\n````\n"
        "Output (stderr):\n```\n100%\n```\nOutput:\n```\n42\n```\n[Picture left out]\n"
        "Output:\n```\n<Map>\n```\n[Rich output left out: text/html]\nError:\n```\nE: no\n```"
    )
    assert warnings == ["A.IPYNB was read without 2 pictures, 1 rich output."]


@pytest.mark.parametrize(
    ("make", "usual", "other"),
    [
        (report, "wordprocessingml.document", "ms-word.document.macroEnabled"),
        (report, "wordprocessingml.document", "ms-word.template.macroEnabledTemplate"),
        (deck, "presentationml.presentation", "ms-powerpoint.slideshow.macroEnabled"),
        (budget, "spreadsheetml.sheet", "ms-excel.sheet.macroEnabled"),
    ],
)
def test_templates_and_files_with_macros_are_read(make, usual, other):
    old = f"openxmlformats-officedocument.{usual}.main"
    assert read(edited(data := make(), "[Content_Types].xml", old, f"{other}.main")) == read(data)


def test_what_cannot_be_read_is_refused_with_a_remedy():
    locked = PdfWriter()
    locked.add_blank_page(9, 9)
    locked.encrypt("secret")
    locked.write(locked_pdf := io.BytesIO())
    scan = docx.Document()
    scan.add_picture(io.BytesIO(PNG))
    book, entity = saved(workbook(["a"])), '<!DOCTYPE a [<!ENTITY b "c">]><worksheet'
    strict = "purl.oclc.org/ooxml/officeDocument"
    cases = [
        ("a.pdf", pdf("").encode(), "Run OCR"),
        ("a.pdf", locked_pdf.getvalue(), "without the password"),
        ("a.xlsx", OLD_OFFICE + "EncryptedPackage\0".encode("utf-16-le"), "without the password"),
        ("a.doc", OLD_OFFICE + "WordDocument\0".encode("utf-16-le"), "Save it as .docx"),
        ("a.xls", OLD_OFFICE + "Workbook\0".encode("utf-16-le"), "save a new copy"),
        ("a.ppt", OLD_OFFICE + "PowerPoint Document\0".encode("utf-16-le"), "old Office format"),
        ("a.odt", zipped({"mimetype": "", "content.xml": ""}), "OpenDocument file. Save it as"),
        ("b/~$a.xlsx", " Ann".encode("utf-16-le"), "a document is open"),
        ("a.zip", zipped({"a.txt": ""}), "Unpack it"),
        ("a.vsdx", zipped({"[Content_Types].xml": "<a/>"}), "kind that is not read"),
        ("a.docx", saved(scan), "attach them as images"),
        ("a.docx", word(run(PRIVATE_KEY)), "may hold secrets"),
        ("a.pdf", bytes(100), "save a new copy"),
        ("a.docx", b"", "save a new copy"),
        ("a.docx", bytes(100), "save a new copy"),
        ("a.xlsx", book[:-100], "save a new copy"),
        ("a.xlsx", edited(book, SHEET, "</row>", ""), "save a new copy"),
        ("a.xlsx", edited(book, SHEET, "<worksheet", entity), "XML entities"),
        ("a.xlsx", edited(book, "_rels/.rels", "schemas.openxmlformats.org/o", strict), "Strict"),
        ("a.ipynb", notebook()[:-9], "notebook that cannot be read"),
        ("a.ipynb", b'{"worksheets": []}', "older than version 4"),
        ("a.png", PNG[:45], "image that cannot be read"),
    ]
    for name, data, remedy in cases:
        assert remedy in refusal(data, name), remedy


def test_each_limit_refuses(monkeypatch):
    book = saved(workbook(*[["x" * 1000] * 3] * 3))
    for module, limit, size, cause in (
        (office, "MAX_UNPACKED_BYTES", 1000, "unpacks to over"),
        (office, "MAX_PARTS", 3, "unpacks to over"),
        (sheet_grid, "MAX_CELLS", 8, "It has 9."),
        (markdown, "MAX_FILE_BYTES", 8000, "MB of text"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, size)
            assert cause in refusal(book)


def test_readers_at_the_same_time_share_one_conversion(monkeypatch):
    monkeypatch.setattr(office, "read", convert := Mock(wraps=office.read))
    with ThreadPoolExecutor(4) as threads:
        texts = [text for text, _ in threads.map(read, [report()] * 4)]
    assert (texts[1:], convert.call_count) == (texts[:1] * 3, 1)


def test_pictures_do_not_count_as_unpacked_size(monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 10**6)
    assert "Slide 1" in read(edited(deck(), "ppt/media/big.png", "", "x" * 10**6))[0]


def sent(data):
    content, warnings = read(data)
    return Image.open(io.BytesIO(base64.b64decode(content))), warnings


def test_a_photo_is_turned_upright_and_scaled_down():
    photo = Image.new("RGB", (4000, 400), "blue")
    photo.paste("red", (0, 0, 2000, 400))
    photo.getexif()[0x0112] = 6  # Turn it clockwise.
    image, warnings = sent(saved(photo, "JPEG", exif=photo.getexif()))
    assert (image.format, image.size, dict(image.getexif())) == ("JPEG", (200, 2000), {})
    assert image.getpixel((100, 100))[0] > 200
    assert warnings == ["a was scaled down from 4000×400 to 2000×200."]
    image, warnings = sent(saved(photo.resize((40, 4)), "JPEG", exif=photo.getexif()))
    assert (image.size, warnings) == ((4, 40), [])


@pytest.mark.parametrize(
    ("mode", "colour", "kind", "expected"),
    [
        ("RGBA", (9, 9, 9, 0), "PNG", 0),
        ("I;16", 128 * 257, "PNG", 128),
        ("CMYK", (0, 0, 0, 255), "JPEG", 0),
        ("L", 77, "GIF", 77),
    ],
)
def test_scaling_keeps_the_colours(mode, colour, kind, expected):
    image, _ = sent(saved(Image.new(mode, (3000, 3), colour), kind))
    assert (image.width, image.getpixel((9, 0))[-1]) == (2000, expected)


def test_an_image_of_too_many_bytes_becomes_a_jpeg(monkeypatch):
    monkeypatch.setattr(images, "MAX_BYTES", 20_000)
    noise = Image.frombytes("RGBA", (100, 100), random.Random(0).randbytes(40_000))
    file = attachment("a", saved(noise, "PNG"), print)
    assert (file.media_type, file.size < 20_000) == ("image/jpeg", True)


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_a_pixel_bomb_is_refused_from_its_header(side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    bomb = PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]
    assert "over 80 million pixels. Scale it down." in refusal(bomb)


async def use_tools(swarm, provider, *calls):
    """What an agent gets for these calls of its file tools, and the user's warnings."""
    provider.script = lambda call: None if call.results else Say(calls=list(calls))
    result = await ask(swarm, tools=["files"])
    return provider.calls[-1].results, result["warnings"]


@pytest.mark.slow
async def test_files_and_the_file_tools_read_the_same_kinds(project, swarm, provider):
    files = {"a.docx": report(), "b.xlsx": budget(), "c.pptx": deck(), "d.ipynb": notebook()}
    write(project, files := files | {"e.pdf": pdf("Ebb")})
    lines = dict(zip(files, ("## Costs", "=B3*2", "Pause here.", "# Tides", "Ebb"), strict=True))
    assert "a.docx was read without 1 picture." in (await ask(swarm, "."))["warnings"]
    calls = [("read_file", {"path": name}) for name in files]
    calls += [("search_files", {"text": line}) for line in lines.values()]
    results, _ = await use_tools(swarm, provider, *calls)
    for n, (name, line) in enumerate(lines.items()):
        assert line in provider.calls[0].text
        assert line in results[n]
        assert f"\n{name}:" in results[n + len(files)]


async def test_an_unreadable_document_is_never_passed_over_in_silence(project, swarm, provider):
    files = {"a.odt": zipped({"mimetype": "", "content.xml": ""}), "scan.pdf": pdf("")}
    write(project, files | {"b.txt": "Rents", "c.bin": bytes(9)})
    for name, remedy in (("scan.pdf", "Run OCR"), ("scan.pdf:1-2", "Run OCR"), ("a.odt", "Save")):
        options = {"message": "Read", "agents": team("A"), "files": [name]}
        assert remedy in await swarm.refused("send_message", **options)
    assert not provider.calls
    assert "Left out (each is an OpenDocument file): a.odt." in (await ask(swarm, "."))["warnings"]
    searches = [("search_files", {"text": "Rents", "path": path}) for path in ("scan.pdf", ".")]
    (named, in_folder), warnings = await use_tools(swarm, provider, *searches)
    assert "Run OCR" in named
    assert in_folder.endswith("b.txt:1: Rents")
    assert warnings == [
        "a.odt was not searched: it is an OpenDocument file.",
        "scan.pdf was not searched: it is a PDF without text.",
    ]


def test_an_image_that_is_left_out_is_not_reported_as_scaled(project):
    write(project, {"a.txt": "a", "wide.png": saved(Image.new("L", (3000, 3)), "PNG")})
    (warning,) = attach(Roots([project]), ["."]).warnings
    assert warning == "Left out (each is an image that was not named): wide.png."


def test_the_limit_on_a_call_counts_the_text_and_not_the_file(project, monkeypatch):
    monkeypatch.setattr("mcp_swarms.workspace.attach.MAX_FILE_BYTES", 10_000)
    write(project, {"short.docx": report(), "long.xlsx": saved(workbook(["x" * 11_000]))})
    assert (project / "long.xlsx").stat().st_size < 10_000 < (project / "short.docx").stat().st_size
    assert attach(Roots([project]), ["short.docx"]).files
    with pytest.raises(InvalidInputError, match="over the limit"):
        attach(Roots([project]), ["long.xlsx"])


@pytest.mark.slow
def test_start_up_imports_no_document_library():
    code = "import sys, mcp_swarms.cli, mcp_swarms.server.tools, mcp_swarms.workspace.attach\n"
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}print(*sys.modules)"], text=True
    )
    libraries = {"PIL", "docx", "lxml", "openpyxl", "pptx", "pypdf", "python_calamine"}
    assert not libraries & set(loaded.split())
