"""The text of a PDF, by page.

pypdf reads it, as PDFium puts Arabic letters out of order. But only PDFium has the tables for
Chinese, Japanese and Korean fonts that do not list their own characters.
"""

import io
import logging
import re
from collections import defaultdict
from contextlib import closing
from threading import Lock
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import FileNotDecryptedError

from mcp_swarms.workspace.documents.markdown import Notes, joined
from mcp_swarms.workspace.documents.pdf_forms import entry, filled_in
from mcp_swarms.workspace.documents.refusals import LOCKED, RefusedError
from mcp_swarms.workspace.roots import listed

_ASIAN_CHARACTER_SETS = {"Korea1", "Japan1", "GB1", "CNS1"}
_PDFIUM = Lock()  # It is not thread-safe, even for different documents.
# What a wrong table of characters gives. Bullets, which fonts put from U+F000 up, are not counted.
_NOT_A_CHARACTER = re.compile("[\ue000-\uefff\ufffd]")
_BLANK = "has no text on these pages, which may be scans"
_DAMAGED = "has pages that cannot be read, which are left out"
_GARBLED = "has a font that does not name its characters, so text may be wrong on these pages"


def read(data: bytes) -> tuple[str, list[str]]:
    """The text, and the warnings about it."""
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    reader = PdfReader(io.BytesIO(data))
    try:
        pages = list(reader.pages)
    except FileNotDecryptedError:
        raise RefusedError(*LOCKED) from None
    with closing(_Document(data)) as document:
        text = joined(document.page(page, number) for number, page in enumerate(pages, 1))
    if not document.has_text:
        remedy = "It may be a scan. Run OCR on it, or attach its pages as images."
        raise document.error or RefusedError("is a PDF without text", remedy)
    if entry(entry(reader.root_object, "/AcroForm"), "/XFA") and not document.has_fields:
        document.notes.warn("is an XFA form, whose values are not read. Print it to a new PDF.")
    faults = [f"{fault}: {listed(numbers)}." for fault, numbers in document.faults.items()]
    return text, faults + document.notes.warnings


class _Document:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._pdfium: Any = None
        self.notes = Notes()
        #: The numbers of the pages that have each fault.
        self.faults: dict[str, list[str]] = defaultdict(list)
        self.error: Exception | None = None
        self.has_text = self.has_fields = False

    def page(self, page: PageObject, number: int) -> str:
        try:
            text, fields = self._text(page, number), filled_in(page, self.notes)
        except (RefusedError, ImportError):
            raise
        except Exception as error:  # A damaged page can raise any kind of exception.
            self.error = error
            self.faults[_DAMAGED].append(str(number))
            return f"[Page {number}]\n[This page cannot be read]"
        if not text:
            self.faults[_BLANK].append(str(number))
        self.has_text |= bool(text or fields)
        self.has_fields |= bool(fields)
        return f"[Page {number}]\n" + joined([text, fields], "\n")

    def _text(self, page: PageObject, number: int) -> str:
        unlisted: set[str] = set()

        def note_font(text: str, _matrix: Any, _place: Any, font: Any, _size: Any) -> None:
            if text.strip() and entry(font, "/DescendantFonts") and "/ToUnicode" not in font:
                about = entry(font["/DescendantFonts"][0].get_object(), "/CIDSystemInfo")
                unlisted.add(str(entry(about, "/Ordering")))

        text = page.extract_text(visitor_text=note_font)
        if unlisted & _ASIAN_CHARACTER_SETS:
            text = self._with_pdfium(number)
        if unlisted - _ASIAN_CHARACTER_SETS or _NOT_A_CHARACTER.search(text):
            self.faults[_GARBLED].append(str(number))
        return text.strip()

    def _with_pdfium(self, number: int) -> str:
        from pypdfium2 import PdfDocument

        with _PDFIUM:
            if self._pdfium is None:
                self._pdfium = PdfDocument(self._data)
            with closing(self._pdfium[number - 1]) as page, closing(page.get_textpage()) as found:
                text: str = found.get_text_range()
        # U+FFFE stands for a hyphen at the end of a line.
        return text.replace("\r\n", "\n").replace("\ufffe", "-\n")

    def close(self) -> None:
        """The garbage collector would close it outside the lock."""
        if self._pdfium is not None:
            with _PDFIUM:
                self._pdfium.close()
