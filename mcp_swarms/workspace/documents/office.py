"""Opening an Office file, which is usually a zip archive, within a limit on its size."""

import io
import re
from typing import Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from mcp_swarms.workspace.documents import other_workbooks
from mcp_swarms.workspace.documents.markdown import Notes, joined
from mcp_swarms.workspace.documents.refusals import LOCKED, SAVE_AS, RefusedError

Kind = Literal["docx", "pptx", "xlsx", "xls", "xlsb", "ods"]

MAX_UNPACKED_BYTES = 50 * 10**6
MAX_PARTS = 20_000
_TYPES = "[Content_Types].xml"
_STANDARD = b"application/vnd.openxmlformats-officedocument.%s.main+xml"
_WORD, _SLIDES = b"wordprocessingml.document", b"presentationml.presentation"
# Templates, slide shows and files with macros differ only in this type.
_MAIN_TYPES = {
    _WORD: rb"application/vnd\.[\w.-]{0,40}(ms-word|wordprocessingml)\.\w+(\.\w+)?\.main\+xml",
    _SLIDES: rb"application/vnd\.[\w.-]{0,40}(ms-powerpoint|presentationml)[\w.]{0,40}main\+xml",
}
_WORKBOOK = re.compile(rb"(ms-excel|spreadsheetml)[\w.]{0,40}main\+xml")
_BINARY_CELLS = re.compile(r"xl/(workbook|styles|sharedstrings|\w+sheets/[^/]+)\.bin")
# Old Office files and encrypted new ones are the same container, with different streams in it.
# That of a workbook is Workbook, or Book in the oldest files.
_CONTAINER = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_STREAMS = ("encryptedpackage", "worddocument", "powerpoint document", "book")


def is_office(data: bytes) -> bool:
    """Whether it starts as an Office file does. So does any zip archive."""
    return data.startswith(b"PK\x03\x04") or bool(_streams(data))


def read(data: bytes, name: str) -> tuple[str, list[str]]:
    """The file as Markdown, and the warnings about it."""
    kind, file = unpacked(data, name)
    notes = Notes()
    if kind == "docx":
        from mcp_swarms.workspace.documents.word import blocks
    elif kind == "pptx":
        from mcp_swarms.workspace.documents.slides import blocks
    elif kind == "xlsx":
        from mcp_swarms.workspace.documents.xlsx import blocks
    else:
        sheets = other_workbooks.sheets(file, kind, notes)
        return joined(block for sheet in sheets for block in sheet.blocks(notes)), notes.warnings
    return joined(blocks(file, notes)), notes.warnings


def unpacked(data: bytes, name: str) -> tuple[Kind, io.BytesIO]:
    """The kind of file, and a copy in which only the parts with text or cells have content.

    The libraries unpack whatever they are given, so they get only this copy.
    """
    if streams := _streams(data):
        _check_old(name, streams)
        return "xls", io.BytesIO(data)
    with ZipFile(io.BytesIO(data)) as archive:
        # Some programs on Windows write the names with backslashes.
        parts = {part.filename.replace("\\", "/"): part for part in archive.infolist()}
        _check_kind(set(parts))
        needed = {path: part for path, part in parts.items() if _is_needed(path)}
        size = sum(part.file_size for part in needed.values())
        if size > MAX_UNPACKED_BYTES or len(parts) > MAX_PARTS:
            raise RefusedError(
                f"unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB and {MAX_PARTS:,} "
                "parts",
                "Save the pages, sheets or slides that matter as a file of their own.",
            )
        file, types = io.BytesIO(), b""
        with ZipFile(file, "w") as copy:
            for path, part in parts.items():
                content = _unpack(archive, part) if path in needed else b""
                if path in (_TYPES, "mimetype"):
                    content = types = _standard(content)
                if path == "_rels/.rels" and b"purl.oclc.org/ooxml" in content:
                    remedy = "Save it in the ordinary format."
                    raise RefusedError("is in the Strict Open XML format", remedy)
                copy.writestr(path, content)
    file.seek(0)
    return _kind(types), file


def _streams(data: bytes) -> list[str]:
    if not data.startswith(_CONTAINER):
        return []
    lower = data.lower()
    return [stream for stream in _STREAMS if f"{stream}\0".encode("utf-16-le") in lower]


def _check_old(name: str, streams: list[str]) -> None:
    if "encryptedpackage" in streams:
        raise RefusedError(*LOCKED)
    # A document can hold a workbook, and a workbook a document. Then the name decides.
    if streams[0] != "book" and not name.lower().endswith(".xls"):
        raise RefusedError("is in an old Office format", SAVE_AS)


def _check_kind(names: set[str]) -> None:
    if _TYPES in names or {"mimetype", "content.xml"} <= names:
        return
    if {"mimetype", "encrypted-package"} <= names:
        raise RefusedError(*LOCKED)
    if "Index/Document.iwa" in names:
        raise RefusedError("is a Pages, Numbers or Keynote file", SAVE_AS)
    raise RefusedError("is a zip archive", "Unpack it, and attach the files in it.")


def _standard(types: bytes) -> bytes:
    for standard, variants in _MAIN_TYPES.items():
        types = re.sub(variants, _STANDARD % standard, types)
    return types


def _kind(types: bytes) -> Kind:
    if _STANDARD % _WORD in types:
        return "docx"
    if _STANDARD % _SLIDES in types:
        return "pptx"
    if _WORKBOOK.search(types):
        return "xlsx"
    if b"ms-excel.sheet.binary" in types:
        return "xlsb"
    if b"opendocument.spreadsheet" in types:
        return "ods"
    if b"opendocument" in types or not types:
        raise RefusedError("is an OpenDocument file", SAVE_AS)
    raise RefusedError("is an Office file of a kind that is not read", SAVE_AS)


def _is_needed(path: str) -> bool:
    path = path.lower()
    is_xml = path.endswith((".xml", ".rels")) and not path.startswith("xl/pivotcache/")
    return is_xml or path == "mimetype" or bool(_BINARY_CELLS.fullmatch(path))


def _unpack(archive: ZipFile, part: ZipInfo) -> bytes:
    # Other methods have no bound on what they unpack, and Office does not use them.
    if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(part) as file:
        xml = file.read(part.file_size)  # The stated size may be false.
    if b"<!ENTITY" in xml.replace(b"\0", b""):  # Also in UTF-16. Entities can expand the text.
        raise ValueError("it defines XML entities")
    return xml
