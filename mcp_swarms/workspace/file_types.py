"""Converting a file's bytes to an attachment: text, the text of a PDF, or an image."""

import base64
import io
import logging
import re
from collections.abc import Callable

from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.text import clean, redaction_warnings, shorten
from mcp_swarms.workspace.roots import SECRET, UnreadableError, listed
from mcp_swarms.workspace.secrets import holds_private_key

_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
# In Base64 this is 5 MB, the most that every provider accepts.
_LARGEST_IMAGE = 3_750_000


def attachment(name: str, data: bytes, warn: Callable[[str], None]) -> Attachment:
    if kind := next((kind for kind, start in _IMAGES.items() if start.match(data)), None):
        if len(data) > _LARGEST_IMAGE:
            raise UnreadableError(name, "is an image of over 3.75 MB", "Scale it down.")
        return Attachment(name, kind, base64.b64encode(data).decode())
    if data.startswith(b"%PDF-"):
        kind, text = "application/pdf", _pdf_text(name, data, warn)
    else:
        kind, text = TEXT, _plain_text(name, data, warn)
    if holds_private_key(text):
        raise UnreadableError(name, SECRET, "It has a private key, so it is never sent to a model.")
    for warning in redaction_warnings(name, text):
        warn(warning)
    return Attachment(name, kind, clean(text))


def _plain_text(name: str, data: bytes, warn: Callable[[str], None]) -> str:
    if (text := decode(data, lambda encoding: warn(guess_warning(name, encoding)))) is None:
        raise UnreadableError(name, "is binary", "Attach text, a PDF, or a PNG, JPEG, GIF or WebP.")
    return text


def _pdf_text(name: str, data: bytes, warn: Callable[[str], None]) -> str:
    from pypdf import PdfReader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    pages: list[str] = []
    try:
        size = 0
        for page in PdfReader(io.BytesIO(data)).pages:
            pages.append(page.extract_text().strip())
            if (size := size + len(pages[-1])) > MAX_FILE_BYTES:
                raise ValueError("it holds too much text")
    except Exception as error:  # A damaged file can raise any kind of exception.
        remedy = f"It may be damaged or locked ({shorten(str(error), 100)}). Export its text."
        raise UnreadableError(name, "is a PDF that cannot be read", remedy) from None
    if not any(pages):
        raise UnreadableError(name, "is a PDF without text", "Attach its pages as images.")
    if blank := [str(number) for number, text in enumerate(pages, 1) if not text]:
        warn(f"{name} has no text on these pages, which may be scans: {listed(blank)}.")
    return "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(pages, 1))
