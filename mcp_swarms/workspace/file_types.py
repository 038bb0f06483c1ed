"""Converting a file's bytes to an attachment: text, the text of a document, or an image."""

import base64
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath
from threading import Lock

from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.text import clean, redaction_warnings
from mcp_swarms.workspace.documents import notebook, office
from mcp_swarms.workspace.documents.refusals import damaged, reading
from mcp_swarms.workspace.roots import SECRET, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key

#: A document's text, and the warnings about it.
_Converted = tuple[str, list[str]]

_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_MARKDOWN = "text/markdown"
_NEVER_EMPTY = (".pdf", ".docx", ".xlsx", ".xlsb", ".ods", ".pptx")
_DOCUMENT = re.compile(r"\.(pdf|(doc|xls|ppt)[xmb]?|od[tsp]|pages|numbers|ipynb)$", re.IGNORECASE)


def attachment(name: str, data: bytes, warn: Callable[[str], None]) -> Attachment:
    if kind := image_type(data):
        from mcp_swarms.workspace.documents import images

        with reading(name, "an image"):
            data, kind, warnings = images.fit(data, kind)
        content = base64.b64encode(data).decode()
    else:
        kind, text, warnings = _text(name, data, warn)
        if holds_private_key(text):
            remedy = "It has a private key, so it is never sent to a model."
            raise UnreadableError(name, SECRET, remedy)
        for warning in redaction_warnings(name, text):
            warn(warning)
        content = clean(text)
    for warning in warnings:
        warn(f"{name} {warning}")
    return Attachment(name, kind, content)


def image_type(data: bytes) -> str | None:
    """The media type, if `data` is an image that can be attached. This does not decode it."""
    return next((kind for kind, start in _IMAGES.items() if start.match(data)), None)


def is_document(name: str) -> bool:
    """Whether the name says that the file holds text for people, in a format of its own."""
    return bool(_DOCUMENT.search(name))


def _text(name: str, data: bytes, warn: Callable[[str], None]) -> tuple[str, str, list[str]]:
    """The media type, the text, and the warnings that follow the file's name."""
    suffix = PurePath(name).suffix.lower()
    if PurePath(name).name.startswith("~$") and is_document(name):
        raise UnreadableError(name, "is Office's record that a document is open")
    # Some web servers put other bytes before a PDF, and viewers accept that.
    if data.startswith(b"%PDF-") or (suffix == ".pdf" and b"%PDF-" in data[:1024]):
        from mcp_swarms.workspace.documents import pdf

        with reading(name, "a PDF"):
            return "application/pdf", *_convert(pdf.read, data)
    if office.is_office(data):
        with reading(name, "an Office or zip file"):
            return _MARKDOWN, *_convert(office.read, data, suffix)
    text = decode(data, lambda encoding: warn(guess_warning(name, encoding)))
    if not text and suffix in _NEVER_EMPTY:
        raise damaged(name, f"a {suffix} file", "it does not start as one")
    if text is None:
        remedy = "Attach text, PDF, .docx, .pptx, a workbook, .ipynb, PNG, JPEG, GIF or WebP."
        raise UnreadableError(name, "is binary", remedy)
    if suffix == ".ipynb":
        with reading(name, "a notebook"):
            return _MARKDOWN, *notebook.read(text)
    return TEXT, text, []


def _convert(read: Callable[..., _Converted], data: bytes, *more: str) -> _Converted:
    """Several agents read a long document at once and in pieces. They share one conversion."""
    with _lock(hash(data)):
        return _remembered(read, data, *more)


@lru_cache(maxsize=256)
def _lock(key: int) -> Lock:
    return Lock()


@lru_cache(maxsize=4)
def _remembered(read: Callable[..., _Converted], data: bytes, *more: str) -> _Converted:
    return read(data, *more)
