"""The text of a PDF, by page."""

import io
import logging

from pypdf import PdfReader
from pypdf.errors import FileNotDecryptedError

from mcp_swarms.workspace.documents.markdown import check_size
from mcp_swarms.workspace.documents.refusals import LOCKED, RefusedError
from mcp_swarms.workspace.roots import listed


def read(data: bytes) -> tuple[str, list[str]]:
    """The text, and the warnings about it."""
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pages: list[str] = []
    size = 0
    try:
        for page in PdfReader(io.BytesIO(data)).pages:
            pages.append(page.extract_text().strip())
            size += len(pages[-1])
            check_size(size)
    except FileNotDecryptedError:
        raise RefusedError(*LOCKED) from None
    if not any(pages):
        remedy = "It may be a scan. Run OCR on it, or attach its pages as images."
        raise RefusedError("is a PDF without text", remedy)
    blank = [str(number) for number, text in enumerate(pages, 1) if not text]
    warning = f"has no text on these pages, which may be scans: {listed(blank)}."
    text = "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1))
    return text, [warning] if blank else []
