"""Converting a file's bytes to an attachment: text, the text of a document, or an image."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.text import clean, redaction_warnings, scrub, shorten
from mcp_swarms.workspace.documents import notebook
from mcp_swarms.workspace.documents.markdown import LOCKED, RefusedError
from mcp_swarms.workspace.roots import SECRET, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key

_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_MARKDOWN = "text/markdown"
_OFFICE_NAMES = (".docx", ".xlsx", ".pptx")
# Old Office files and encrypted new ones are the same container, with different streams in it.
_CONTAINER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_STREAMS = {
    "EncryptedPackage": LOCKED,
    **dict.fromkeys(
        ("WordDocument", "Workbook", "PowerPoint Document"),
        ("is in an old Office format", "Save it as .docx, .xlsx, .pptx or PDF."),
    ),
}


def attachment(name: str, data: bytes, warn: Callable[[str], None]) -> Attachment:
    if kind := image_type(data):
        from mcp_swarms.workspace.documents import images

        with _reading(name, "an image"):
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


def _text(name: str, data: bytes, warn: Callable[[str], None]) -> tuple[str, str, list[str]]:
    """The media type, the text, and the warnings that follow the file's name."""
    if data.startswith(b"%PDF-"):
        from mcp_swarms.workspace.documents import pdf

        with _reading(name, "a PDF"):
            return "application/pdf", *pdf.read(data)
    is_office = name.lower().endswith(_OFFICE_NAMES)
    if data.startswith(b"PK\x03\x04") or (is_office and not data):
        from mcp_swarms.workspace.documents import office

        with _reading(name, "an Office or zip file"):
            return _MARKDOWN, *office.read(data)
    if data.startswith(_CONTAINER):
        for stream, refusal in _STREAMS.items():
            if stream.encode("utf-16-le") in data:
                raise UnreadableError(name, *refusal)
    is_notebook = name.lower().endswith(".ipynb")
    if len(data) > MAX_FILE_BYTES and not is_notebook:
        raise UnreadableError(name, f"is over the limit of {MAX_FILE_BYTES // 10**6} MB")
    if (text := decode(data, lambda encoding: warn(guess_warning(name, encoding)))) is None:
        if is_office:
            raise _damaged(name, "an Office or zip file", "it does not start as one")
        remedy = "Attach text, PDF, .docx, .xlsx, .pptx, .ipynb, PNG, JPEG, GIF or WebP."
        raise UnreadableError(name, "is binary", remedy)
    if is_notebook:
        with _reading(name, "a notebook"):
            return _MARKDOWN, *notebook.read(text)
    return TEXT, text, []


@contextmanager
def _reading(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise UnreadableError(name, *error.args) from None
    except ImportError:  # The installation is at fault, not the file.
        raise
    except Exception as error:  # A damaged file can raise any kind of exception.
        raise _damaged(name, kind, str(error)) from None


def _damaged(name: str, kind: str, cause: str) -> UnreadableError:
    remedy = f"It may be damaged ({shorten(scrub(cause), 100)}). Open it and save a new copy."
    return UnreadableError(name, f"is {kind} that cannot be read", remedy)
