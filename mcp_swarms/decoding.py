"""Reading text files however an editor saved them."""

import codecs
import locale
import re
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
WESTERN = "cp1252"
_LATIN = [WESTERN, "cp1250", "cp1254", "cp1257"]
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "gbk", "cp949", "cp950"]
_PASTED = {
    "^\\s*```": "Remove the ``` lines.",
    "[\u00a0\u200b]": "This line has a no-break or invisible space. Type it again.",
    "[“”‘’]": "Use straight quotes.",
}
_UNTYPED = re.compile("[\x01-\x07\x0e-\x19\x1c-\x1f\ufffd]")


def decode(data: bytes) -> str | None:
    """The text in `data` with Unix line ends, or None if it is not text."""
    if not (encoding := _unicode_form(data) or code_page(data)):
        return None
    text = data.decode(encoding, errors="replace")
    if "\x00" in text or len(_UNTYPED.findall(text[:10_000])) > 2 + len(text[:10_000]) / 30:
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


def pasting_hint(text: str, line: int) -> str:
    """What a web page or a word processor may have left on that line, counted from 0."""
    written = "".join(text.split("\n")[line : line + 1])
    return next((hint for signs, hint in _PASTED.items() if re.search(signs, written)), "")


def code_page(data: bytes) -> str | None:
    """The likeliest Windows code page of `data`, or None if it is Unicode or binary."""
    if _unicode_form(data) or b"\x00" in data:
        return None
    from charset_normalizer import from_bytes

    # In source code, the many plain lines would drown the few that tell.
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:50_000]
    in_words = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", sample)))
    is_latin = in_words < len(re.findall(rb"[\x80-\xff]", sample)) / 2
    matches = from_bytes(sample, cp_isolation=_LATIN if is_latin else _OTHER_SCRIPTS)
    if (best := matches.best()) is None or (is_latin and not best.coherence):
        return WESTERN
    # A few accents fit many pages. Then this machine's own, or the commonest, is the better bet.
    for usual in (locale.getencoding(), WESTERN):
        for match in matches:
            if usual in match.could_be_from_charset and match.coherence > best.coherence - 0.05:
                return usual
    return best.encoding


def _unicode_form(data: bytes) -> str | None:
    if marked := next((name for mark, name in _MARKS if data.startswith(mark)), None):
        return marked
    if b"\x00" in data:
        # Unmarked UTF-16 shows as a zero in every other byte.
        even, odd = data[0::2].count(0), data[1::2].count(0)
        if max(even, odd) > len(data) / 4 and min(even, odd) < len(data) / 100:
            form = "utf-16-le" if odd > even else "utf-16-be"
            return None if _UNTYPED.search(data.decode(form, errors="replace")) else form
        return None
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    # One stray byte does not make a code page of a file that is otherwise UTF-8.
    intact = len(text) - len(text.encode("ascii", "ignore")) - damaged if damaged else 0
    return "utf-8" if intact >= 3 * damaged else None
