"""Reading text files however an editor saved them."""

import codecs
from pathlib import Path

from mcp_swarms.errors import ConfigurationError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def decode(data: bytes) -> str | None:
    """The text in `data` with Unix line ends, or None if it is not text."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    try:
        text = data.decode(encoding or _unmarked_encoding(data))
    except UnicodeDecodeError:
        return None
    if "\x00" in text:
        return None
    # DOS ended files with Ctrl-Z, and `copy` still adds one.
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    """The text of one of the operator's files. A file that does not exist reads as empty."""
    try:
        text = decode(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
    if text is None:
        raise ConfigurationError(f"{path} is not a text file. Save it as UTF-8.")
    return text


def _unmarked_encoding(data: bytes) -> str:
    if b"\x00" in data:
        # Unmarked UTF-16 shows as a zero in every other byte.
        even, odd = data[0::2].count(0), data[1::2].count(0)
        if max(even, odd) > len(data) / 4 and min(even, odd) < len(data) / 100:
            return "utf-16-le" if odd > even else "utf-16-be"
        return "utf-8"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"
