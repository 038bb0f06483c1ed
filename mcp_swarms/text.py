"""Making outside text safe to store and to show."""

import os
import re
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECRET_VARIABLE = re.compile(r"(KEY|TOKENS?|SECRET|PASSWORD)$", re.IGNORECASE)
# Providers quote keys in part, and some take them in the URL.
_KEY_SHAPED = re.compile(r"\b(sk-[\w*.-]{8,}|AIza[\w-]{20,})|(?<=[?&]key=)[^\s&'\"]+")
_REDACTED = "[redacted]"
_QUOTES = ('""', "''", "``", "“”", "‘’")

#: Variables that hold a key although their names do not say so.
key_variables: set[str] = set()
#: Secrets that are not a variable's whole value.
own_secrets: set[str] = set()
_last_search: tuple[object, list[str]] = None, []


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases and JSON reject, and our own keys."""
    # A short key is a placeholder such as "lm-studio", which can occur in normal text.
    return _hide_keys(_UNSTORABLE.sub("\ufffd", text), shortest=16)


def clean_json(value: Any) -> Any:
    """`clean` every string in a JSON value."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean_json(key): clean_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    return value


def scrub(message: str) -> str:
    """`clean` an error or a log line, and hide whatever else in it looks like a key."""
    return _KEY_SHAPED.sub(_REDACTED, _hide_keys(clean(message), shortest=7))


def printable(text: str) -> str:
    """`text` without terminal escape codes and marks that change the text direction."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def shorten(text: str, length: int) -> str:
    """`text` on one line of at most `length` characters."""
    line = " ".join(text.lstrip()[: length * 8].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def unquoted(text: str) -> str:
    """`text` without the quotes and spaces that copying may have put around it."""
    text = text.strip().strip("\u202a\u202c")  # Windows adds these to a copied path.
    is_quoted = text[:1] + text[1:][-1:] in _QUOTES and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def _hide_keys(text: str, shortest: int) -> str:
    if len(text) < shortest:
        return text
    for key in (*_keys(), *own_secrets):
        if len(key) >= shortest:
            text = text.replace(key, _REDACTED)
    return text


def _keys() -> list[str]:
    """The keys in the environment, which is searched again only when it has changed."""
    global _last_search
    # The dictionary behind `os.environ` is a hundred times faster to compare than to decode.
    environment = getattr(os.environ, "_data", os.environ)
    searched, keys = _last_search
    if searched != (environment, key_variables):
        searched = environment.copy(), key_variables.copy()
        names = [n for n in list(os.environ) if n in key_variables or _SECRET_VARIABLE.search(n)]
        keys = [os.environ.get(name, "").strip() for name in names]
        _last_search = searched, keys
    return keys
