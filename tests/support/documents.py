"""Building Office files, and reading them as an attachment is read."""

import io
import zipfile

import openpyxl
import pytest

from mcp_swarms.workspace.file_types import attachment
from mcp_swarms.workspace.roots import UnreadableError

SHEET = "xl/worksheets/sheet1.xml"


def read(data, name="a"):
    warnings = []
    return attachment(name, data, warnings.append).content, warnings


def refusal(data, name="a"):
    with pytest.raises(UnreadableError) as caught:
        read(data, name)
    return str(caught.value)


def saved(document, *arguments, **options):
    document.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {part: archive.read(part) for part in archive.namelist()}


def edited(data, name, old, new):
    """An Office file with a change to one part, which is added if it is missing."""
    parts = parts_of(data)
    text = parts.get(name, b"").decode()
    assert old in text
    return zipped(parts | {name: text.replace(old, new, 1)})


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book
