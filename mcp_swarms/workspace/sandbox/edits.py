"""Files that differ from a version of a checkout, and their form in the journal."""

import base64
import hashlib
import os
import zlib
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from mcp_swarms.errors import InvalidInputError

#: These two hold for all the edits in one copy.
MAX_EDITED_FILES = 5_000
MAX_EDITED_BYTES = 20 * 10**6


class File(NamedTuple):
    #: For a link, its target.
    data: bytes
    kind: Literal["file", "executable", "link"] = "file"

    @property
    def digest(self) -> str:
        return f"{self.kind} {hashlib.sha256(self.data).hexdigest()}"


#: By path from the checkout's top, with forward slashes. None is a deleted file.
Edits = dict[str, File | None]


class EditsError(InvalidInputError):
    """What a command left in a copy cannot be kept. The message is only the cause."""


def size_of(edits: Edits) -> int:
    return sum(len(file.data) for file in edits.values() if file)


def pack(edits: Edits) -> dict[str, list[str] | None]:
    """As JSON. Neither a name nor a file need be UTF-8."""
    return {
        name_for_json(path): file and [file.kind, _encoded(file.data)]
        for path, file in edits.items()
    }


def unpack(packed: dict[str, list[str] | None]) -> Edits:
    return {
        name_from_json(path): File(_decoded(file[1]), file[0]) if file else None  # type: ignore[arg-type]
        for path, file in packed.items()
    }


def name_for_json(path: str) -> str:
    return quote(os.fsencode(path))


def name_from_json(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))


def _encoded(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data)).decode()


def _decoded(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
