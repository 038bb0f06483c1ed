"""Opening an Office file, which is a zip archive of XML parts, within a limit on its size."""

import io
import re
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from mcp_swarms.workspace.documents.markdown import SAVE_AS, Notes, RefusedError, joined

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


def read(data: bytes) -> tuple[str, list[str]]:
    """The file as Markdown, and the warnings about it."""
    with ZipFile(io.BytesIO(data)) as archive:
        _check_kind(archive)
        file, types = _text_parts(archive)
    notes = Notes()
    if _STANDARD % _WORD in types:
        from mcp_swarms.workspace.documents.word import blocks
    elif _STANDARD % _SLIDES in types:
        from mcp_swarms.workspace.documents.slides import blocks
    elif _WORKBOOK.search(types):
        from mcp_swarms.workspace.documents.sheets import blocks
    else:
        raise RefusedError("is an Office file of a kind that is not read", SAVE_AS)
    return joined(blocks(file, notes)), notes.warnings


def _check_kind(archive: ZipFile) -> None:
    names = set(archive.namelist())
    if _TYPES in names:
        return
    if {"mimetype", "content.xml"} <= names:
        raise RefusedError("is an OpenDocument file", SAVE_AS)
    if "Index/Document.iwa" in names:
        raise RefusedError("is a Pages, Numbers or Keynote file", SAVE_AS)
    raise RefusedError("is a zip archive", "Unpack it, and attach the files in it.")


def _text_parts(archive: ZipFile) -> tuple[io.BytesIO, bytes]:
    """A copy in which only the XML parts have content, and its list of content types.

    The libraries unpack whatever they are given, so they get only this copy.
    """
    parts = {part.filename: part for part in archive.infolist()}
    size = sum(part.file_size for part in parts.values() if _is_text(part))
    if size > MAX_UNPACKED_BYTES or len(parts) > MAX_PARTS:
        raise RefusedError(
            f"unpacks to over the limit of {MAX_UNPACKED_BYTES // 10**6} MB and {MAX_PARTS:,} "
            "parts",
            "Save the pages, sheets or slides that matter as a file of their own.",
        )
    types = _unpack(archive, parts.pop(_TYPES))
    for standard, variants in _MAIN_TYPES.items():
        types = re.sub(variants, _STANDARD % standard, types)
    file = io.BytesIO()
    with ZipFile(file, "w") as copy:
        copy.writestr(_TYPES, types)
        for name, part in parts.items():
            copy.writestr(name, _unpack(archive, part) if _is_text(part) else b"")
    return file, types


def _is_text(part: ZipInfo) -> bool:
    name = part.filename.lower()
    return name.endswith((".xml", ".rels")) and not name.startswith("xl/pivotcache/")


def _unpack(archive: ZipFile, part: ZipInfo) -> bytes:
    # Other methods have no bound on what they unpack, and Office does not use them.
    if part.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise ValueError("unknown compression")
    with archive.open(part) as file:
        xml = file.read(part.file_size)  # The stated size may be false.
    if b"<!ENTITY" in xml.replace(b"\0", b""):  # Also in UTF-16. Entities can expand the text.
        raise ValueError("it defines XML entities")
    if part.filename == "_rels/.rels" and b"purl.oclc.org/ooxml" in xml:
        raise RefusedError("is in the Strict Open XML format", "Save it in the ordinary format.")
    return xml
