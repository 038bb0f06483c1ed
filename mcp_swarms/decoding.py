"""Reading text in any encoding, and hints for text that was damaged by copy and paste."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from mcp_swarms.errors import ConfigurationError

_PASTED = {
    "^\\s*```": "Remove the ``` lines.",
    "[\u00a0\u200b]": "This line has a no-break or invisible space. Type it again.",
    "[“”‘’]": "Use straight quotes.",
}
# This decides only for a few words, where all scores are close. cp1252 is by far the commonest,
# and chardet takes its accents for Cyrillic letters too readily.
_BIAS: dict[str | None, float] = {"cp1252": 0.01, "cp1251": -0.04}


def decode(data: bytes, on_guess: Callable[[str], None] | None = None) -> str | None:
    """The text in `data` with Unix line ends, or None if it is binary.

    If the encoding had to be guessed, `on_guess` is called with its name.
    """
    encoding, is_guess = _detect(data)
    if encoding is None:
        return None
    text = data.decode(encoding, errors="replace")
    if "\x00" in text:
        return None
    if is_guess and on_guess:
        on_guess(encoding)
    # DOS ended files with Ctrl-Z, and `copy` still adds one.
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def guess_warning(name: object, encoding: str) -> str:
    return f"{name} is not UTF-8. It was read as {encoding}, which is a guess. Save it as UTF-8."


def read_text(path: Path) -> str:
    """Read a settings, team or plugin file, which must be Unicode. A missing file is empty."""

    def on_guess(encoding: str) -> None:
        # A wrong guess would change a path, a key or a prompt in every later run.
        if not encoding.startswith("utf"):
            raise ConfigurationError(f"{path} is not UTF-8 (maybe {encoding}). Save it as UTF-8.")
        logging.getLogger(__name__).warning(guess_warning(path, encoding))

    try:
        text = decode(path.read_bytes(), on_guess)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
    if text is None:
        raise ConfigurationError(f"{path} is not a text file. Save it as UTF-8.")
    return text


def pasting_hint(text: str, line: int) -> str:
    """How to fix what a web page or a word processor left on that line, counted from 0."""
    written = "".join(text.split("\n")[line : line + 1])
    return next((hint for signs, hint in _PASTED.items() if re.search(signs, written)), "")


def toml_problem(text: str, error: ValueError) -> str:
    """What follows a file's name, when tomllib has refused its `text`."""
    place = re.search(r"at line (\d+)", str(error))  # It has no field for that before 3.14.
    hint = pasting_hint(text, int(place[1]) - 1) if place else ""
    return f"is not valid TOML: {error}. {hint}".strip()


def _detect(data: bytes) -> tuple[str | None, bool]:
    """The encoding (None for binary data), and whether it is a guess."""
    with suppress(UnicodeDecodeError):
        if "\x00" not in data.decode():
            return "utf-8", False
    from chardet import EncodingEra, detect_all  # Slow to load, and UTF-8 does not need it.

    guesses = detect_all(
        data,
        ignore_threshold=True,
        encoding_era=EncodingEra.MODERN_WEB,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
    )
    found = max(guesses, key=lambda guess: guess["confidence"] + _BIAS.get(guess["encoding"], 0))
    return found["encoding"], found["confidence"] < 1  # A byte order mark gives 1.
