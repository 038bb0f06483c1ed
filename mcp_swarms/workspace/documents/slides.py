"""A PowerPoint presentation as Markdown."""

from collections.abc import Iterator
from typing import IO, Any

from pptx import Presentation

from mcp_swarms.workspace.documents.boxes import bullet, with_boxes
from mcp_swarms.workspace.documents.drawings import (
    RELATION,
    TRUE,
    Element,
    Part,
    graphic,
    parse,
    plain_text,
    related,
    tag,
)
from mcp_swarms.workspace.documents.equations import equation
from mcp_swarms.workspace.documents.markdown import Notes, joined, spelled, table

_PLACEHOLDER = "./*/{*}nvPr/{*}ph"
_NUMERALS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}


def blocks(file: IO[bytes], notes: Notes) -> Iterator[str]:
    deck = Presentation(file)
    authors = {
        author.get("id"): author.get("name")
        for part in related(deck.part, "commentAuthors") + related(deck.part, "authors")
        for author in parse(part.blob)
    }
    # A slide that the file lists many times is read once.
    for number, slide in enumerate({slide.part: slide for slide in deck.slides}.values(), 1):
        yield from _slide(slide, number, notes)
        for part in related(slide.part, "comments"):
            for comment in parse(part.blob).iter("{*}cm", "{*}reply"):
                notes.include("comments")
                body = comment.find("{*}txBody")
                text = comment.findtext("{*}text", "") if body is None else plain_text(body)
                yield f"[Comment by {authors.get(comment.get('authorId'), 'unknown')}: {text}]"


def _slide(slide: Any, number: int, notes: Notes) -> Iterator[str]:
    shapes = list(_shapes(slide.shapes.element))
    title = next((shape for shape in shapes if _role(shape) in ("title", "ctrTitle")), None)
    heading = f"# Slide {number}"
    if slide.element.get("show") in ("0", "false"):
        notes.include("hidden slides")
        heading += " (hidden)"
    reader = _Reader(slide.part, notes)
    words = "" if title is None else reader.text(title).replace("\n", " ").strip()
    yield joined([heading, words], ": ")
    yield from (reader.shape(shape) for shape in shapes if shape is not title)
    if slide.element.find("{*}cSld/{*}bg//{*}blip") is not None:
        yield notes.leave_out("picture", "the background")
    if slide.has_notes_slide:
        page = slide.notes_slide
        spoken = (s for s in _shapes(page.shapes.element) if _role(s) in ("body", None))
        if text := joined(map(_Reader(page.part, notes).text, spoken), "\n"):
            notes.include("speaker notes")
            yield f"Speaker notes:\n{text}"


def _shapes(group: Element) -> Iterator[Element]:
    """python-pptx's own list skips the shapes that hold an equation or a newer kind of chart."""
    for shape in group:
        if tag(shape) == "AlternateContent":
            yield from _shapes(shape[0])
        elif tag(shape) == "grpSp":
            yield from _shapes(shape)
        elif tag(shape) in ("sp", "pic", "graphicFrame", "contentPart"):
            yield shape


def _role(shape: Element) -> str | None:
    placeholder = shape.find(_PLACEHOLDER)
    return None if placeholder is None else str(placeholder.get("type", "obj"))


def _label(number: int, scheme: str) -> str:
    """A list item's number in a scheme such as `alphaLcParenR`."""
    text = spelled(number, _NUMERALS.get(scheme[:7], ""))
    if scheme.endswith("ParenBoth"):
        return f"({text})"
    return f"{text})" if "Paren" in scheme else f"{text}."


class _Reader:
    def __init__(self, part: Part, notes: Notes) -> None:
        self._part, self._notes = part, notes

    def shape(self, shape: Element) -> str:
        if (grid := shape.find(".//{*}tbl")) is not None:
            rows = grid.iterfind("{*}tr")
            return table([self._cell(cell) for cell in row.iterfind("{*}tc")] for row in rows)
        if tag(shape) != "sp":
            return graphic(shape, self._part, self._notes)
        if _role(shape) == "sldNum":
            return ""
        text = self.text(shape, bullets=_role(shape) in ("body", "obj"))
        is_filled = shape.find("{*}spPr/{*}blipFill") is not None
        return joined([text, graphic(shape, self._part, self._notes) if is_filled else ""])

    def text(self, shape: Element, bullets: bool = False) -> str:
        return joined(self._lines(shape, bullets), "\n")

    def _cell(self, cell: Element) -> str:
        if cell.get("hMerge") in TRUE:
            return "←"
        return "↑" if cell.get("vMerge") in TRUE else self.text(cell)

    def _lines(self, shape: Element, bullets: bool) -> Iterator[str]:
        counts: dict[int, int] = {}
        for paragraph in shape.iterfind("{*}txBody/{*}p"):
            if not (text := joined(map(self._run, paragraph), "").rstrip().lstrip("\n")):
                continue
            style = paragraph.find("{*}pPr")
            depth = 0 if style is None else min(int(style.get("lvl", 0)), 8)
            marks = {tag(mark): mark for mark in paragraph.iterfind("{*}pPr/*")}
            count = counts.get(depth)
            counts = {level: last for level, last in counts.items() if level < depth}
            if "buAutoNum" in marks:
                counts[depth] = count + 1 if count else int(marks["buAutoNum"].get("startAt", 1))
                label = _label(counts[depth], marks["buAutoNum"].get("type", ""))
                text = f"{label} {text.lstrip()}"
            elif "buChar" in marks:
                font = marks["buFont"].get("typeface") if "buFont" in marks else None
                text = bullet(marks["buChar"].get("char", ""), font) + text.lstrip()
            elif bullets and "buNone" not in marks:
                text = f"- {text.lstrip()}"
            yield "  " * depth + text

    def _run(self, run: Element) -> str:
        if tag(run) == "br":
            return "\n"
        if tag(run) == "m":
            return equation(run)
        text = str(run.findtext("{*}t", ""))
        if (style := run.find("{*}rPr")) is None or not text.strip():
            return text
        for font in style.iterfind("{*}latin"):
            text = with_boxes(text, font.get("typeface"))
        for font in style.iterfind("{*}sym"):  # This font is only for the letters from U+F000 up.
            text = "".join(with_boxes(c, font.get("typeface")) if c > "\uf000" else c for c in text)
        if (height := style.get("baseline", "0")[0]) != "0":
            text = f"_({text})" if height == "-" else f"^({text})"
        if style.get("strike", "noStrike") != "noStrike":
            text = f"~~{text}~~"
        for click in style.iterfind("{*}hlinkClick"):
            if (link := self._part.rels.get(click.get(f"{RELATION}id"))) and link.is_external:
                text = f"[{text}]({link.target_ref})"
        return text
