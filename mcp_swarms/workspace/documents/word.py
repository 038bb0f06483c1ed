"""A Word document as Markdown.

python-docx opens the file. Its text properties skip tracked changes, text boxes and footnotes,
so the text is taken from its elements.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO

from docx import Document

from mcp_swarms.workspace.documents.boxes import with_boxes
from mcp_swarms.workspace.documents.drawings import (
    RELATION,
    Element,
    Part,
    graphic,
    parse,
    related,
    tag,
)
from mcp_swarms.workspace.documents.equations import equation
from mcp_swarms.workspace.documents.markdown import Notes, joined, table
from mcp_swarms.workspace.documents.refusals import RefusedError
from mcp_swarms.workspace.documents.word_styles import Styles, W, value

_MAX_COLUMNS = 64  # Word's own limit is 63.
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_POSITIONS = {"superscript": "^", "subscript": "_"}
_CHANGES = {"ins": "Inserted", "del": "Deleted", "moveTo": "Moved here", "moveFrom": "Moved away"}
_LINK_FIELD = re.compile(r'HYPERLINK\s+"([^"]+)"(?:\s+\\l\s+"([^"]+)")?')


def blocks(file: IO[bytes], notes: Notes) -> Iterator[str]:
    main = Document(file).part
    styles = Styles(main)
    body = joined(_Reader(main, styles, notes).blocks(main.element.body))
    if not re.sub(r"\[\w+ left out\]|\s", "", body):
        remedy = "If it holds pictures or scanned pages, attach them as images."
        raise RefusedError("is a Word document without text", remedy)
    yield body
    for kind in ("header", "footer"):
        texts = (_Reader(p, styles, notes).text(parse(p.blob)) for p in related(main, kind))
        yield from (f"[Page {kind}: {text}]" for text in dict.fromkeys(texts) if text)
    for kind in ("footnote", "endnote", "comment"):
        for part in related(main, f"{kind}s"):
            reader = _Reader(part, styles, notes)
            for note in parse(part.blob).iterfind(W + kind):
                if text := reader.text(note):
                    yield f"{reader.mark(kind, note)}{_author(note)}: {text}"


class _Reader:
    """Reads one part of the document. Links and charts are looked up in that part."""

    def __init__(self, part: Part, styles: Styles, notes: Notes) -> None:
        self._part, self._styles, self._notes = part, styles, notes

    def text(self, parent: Element) -> str:
        return joined(self.blocks(parent), "\n")

    def mark(self, kind: str, note: Element) -> str:
        if kind != "comment":
            return self._styles.note(kind, note)
        self._notes.include("comments")
        return f"[Comment {note.get(W + 'id')}]"

    def blocks(self, parent: Element) -> Iterator[str]:
        for element in _find(parent, "p", "tbl", "altChunk"):
            if tag(element) == "p":
                yield self._paragraph(element)
            elif tag(element) == "tbl":
                yield table(map(self._row, _find(element, "tr")))
            else:
                yield self._notes.leave_out("embedded document")

    def _paragraph(self, paragraph: Element) -> str:
        start, text = self._styles.start(paragraph), self._children(paragraph).rstrip()
        # Spaces before a plain paragraph stay, as it may be a line of code.
        text = text.lstrip() if start.strip() else text.lstrip("\n")
        return text and start + (text.replace("\n", " ") if start.startswith("#") else text)

    def _row(self, row: Element) -> list[str]:
        cells = [""] * min(int(value(row, "trPr/gridBefore") or 0), _MAX_COLUMNS)
        for cell in _find(row, "tc"):
            continues = value(cell, "tcPr/vMerge") in ("", "continue")
            span = min(int(value(cell, "tcPr/gridSpan") or 1), _MAX_COLUMNS)
            cells += ["↑" if continues else self.text(cell), *["←"] * (span - 1)]
        if cells and value(row, "trPr/del") is not None:
            cells[0] = f"[Deleted row] {cells[0]}"
        return cells

    def _children(self, parent: Element) -> str:
        return joined(map(self._inline, parent), "")

    def _inline(self, element: Element) -> str:
        match name := tag(element):
            case "t" | "delText":
                return str(element.text or "")
            case "r":
                return self._run(element)
            case _ if name.endswith("Pr"):
                return ""
            case _ if name in _CHARACTERS:
                return _CHARACTERS[name]
            case _ if name in _CHANGES:
                self._notes.include("tracked changes")
                text = self._children(element)
                return text and f"[{_CHANGES[name]}{_author(element)}: {text}]"
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return self.mark(name.removesuffix("Reference"), element)
            case "hyperlink" if link := self._part.rels.get(element.get(f"{RELATION}id")):
                anchor = f"#{element.get(W + 'anchor')}" if element.get(W + "anchor") else ""
                return f"[{self._children(element)}]({link.target_ref}{anchor})"
            case "instrText" | "fldSimple":
                link = _LINK_FIELD.search(element.get(W + "instr") or element.text or "")
                address = f"<{joined(link.groups(), '#')}> " if link else ""
                return address + self._children(element)
            case "checkBox":
                state = value(element, "checked")
                return "☒" if _is_on(value(element, "default") if state is None else state) else "☐"
            case "sym":
                letter = chr(int(element.get(W + "char", "0"), 16))
                shown = with_boxes(letter, element.get(W + "font"))
                return self._notes.leave_out("symbol") if shown == letter else shown
            case "oMath":
                return equation(element)
            case "AlternateContent":  # The same thing twice, for newer and older programs.
                return self._children(element[0])
            case "drawing" | "pict" | "object":
                return self._drawing(element)
            case _:
                return self._children(element)

    def _run(self, run: Element) -> str:
        text = self._children(run)
        if not text.strip() or run.find(W + "rPr") is None:
            return text
        setting = partial(self._styles.of_run, run)
        if run.find(W + "t") is not None:
            text = with_boxes(text, setting("rFonts", "ascii"))
            if sign := _POSITIONS.get(setting("vertAlign") or ""):
                text = f"{sign}({text})"  # Or 10 to the power of 6 would read as 106.
        if _is_on(setting("strike")) or _is_on(setting("dstrike")):
            text = f"~~{text}~~"
        if _is_on(setting("vanish")):
            self._notes.include("hidden text")
            text = f"[Hidden: {text}]"
        return text

    def _drawing(self, element: Element) -> str:
        boxes = [f"[Text box: {self.text(box)}]" for box in _find(element, "txbxContent")]
        if boxes:  # Pictures may be grouped with them.
            pictures = _find(element, "pic", "txbxContent")
            others = [picture for picture in pictures if tag(picture) == "pic"]
        else:
            others = [element]
        text = joined([*boxes, *(graphic(e, self._part, self._notes) for e in others)], " ")
        return f"\n{text}\n" if "\n" in text else text


def _find(parent: Element, *names: str) -> Iterator[Element]:
    """The outermost elements with these names. Content controls can wrap any of them."""
    for child in parent[:1] if tag(parent) == "AlternateContent" else parent:
        if tag(child) in names:
            yield child
        else:
            yield from _find(child, *names)


def _is_on(setting: str | None) -> bool:
    return setting not in (None, "0", "false", "off")


def _author(element: Element) -> str:
    author = element.get(W + "author")
    return f" by {author}" if author else ""
