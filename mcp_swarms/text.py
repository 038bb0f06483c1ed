"""Making outside text safe to store and to show."""

import os
import re
from collections.abc import Iterator
from typing import Any

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECRET_VARIABLE = re.compile(
    r"""(API_?KEY|SECRET|PASSWORD|MCP_SWARMS_TOKENS|AWS_BEARER_TOKEN_BEDROCK
    | (SECRET|ACCESS|PRIVATE|MASTER|ADMIN|AUTH|SIGNING|ENCRYPTION)_?KEY
    | (API|AUTH|ACCESS|BEARER|REFRESH|SESSION|HF|GH|GITHUB|GITLAB)_?TOKEN)$""",
    re.IGNORECASE | re.VERBOSE,
)
# Such a variable may as well hold a column's name or a path, so its value decides.
_MAYBE_SECRET_VARIABLE = re.compile(r"(?<!PUBLIC_)(?<!^GPG_)(KEY|TOKENS?)$", re.IGNORECASE)
_WORD = re.compile(r"([A-Z]?[a-z]{1,15}([A-Z][a-z]{2,15}|At|By|I[dD]|Of|To)*|[A-Z]{1,15})?\d{0,4}")
# Providers quote keys in part, and some take them in the URL.
_KEY_SHAPED = re.compile(r"\b(sk-[\w*.-]{8,}|AIza[\w-]{20,})|(?<=[?&]key=)[^\s&'\"]+")
_REDACTED = "[redacted]"
# A shorter key is a placeholder such as "lm-studio", which can occur in normal text.
_SHORTEST_KEY = 16
_QUOTES = ('""', "''", "``", "“”", "‘’")

#: Variables that hold a key although their names do not say so.
key_variables: set[str] = set()
#: Secrets that are not a variable's whole value.
own_secrets: set[str] = set()
_last_search: tuple[object, dict[str, str]] = None, {}


def clean(text: str) -> str:
    """Replace NUL and lone surrogates, which databases and JSON reject, and credentials."""
    return _hide_keys(_UNSTORABLE.sub("\ufffd", text), _SHORTEST_KEY)


def clean_json(value: Any) -> Any:
    """`clean` every string in a JSON value."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean_json(key): clean_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item) for item in value]
    return value


def redaction_warnings(where: str, value: Any) -> list[str]:
    """What to tell the user if `clean` hides credentials in this text or JSON value."""
    keys = [(key, what) for key, what in _keys().items() if len(key) >= _SHORTEST_KEY]
    found = dict.fromkeys(what for text in strings_in(value) for key, what in keys if key in text)
    return [f"{where} holds {what}, which was replaced by {_REDACTED}." for what in found]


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
    is_quoted = len(text) > 1 and text[0] + text[-1] in _QUOTES and text[0] not in text[1:-1]
    return text[1:-1].strip() if is_quoted else text


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _hide_keys(text: str, shortest: int) -> str:
    if len(text) < shortest:
        return text
    for key in _keys():
        if len(key) >= shortest:
            text = text.replace(key, _REDACTED)
    return text


def _keys() -> dict[str, str]:
    """Each credential, and how to name it. They are searched for again only after a change."""
    global _last_search
    # The dictionary behind `os.environ` is a hundred times faster to compare than to decode.
    environment = getattr(os.environ, "_data", os.environ)
    searched, keys = _last_search
    if searched != (environment, key_variables, own_secrets):
        searched = environment.copy(), key_variables.copy(), own_secrets.copy()
        keys = dict.fromkeys(own_secrets, "one of this server's secrets")
        for name in list(os.environ):
            value = os.environ.get(name, "").strip()
            if is_credential(name, value):
                keys[value] = f"the value of {name}"
        # Longest first, since one key may be the start of another.
        keys = dict(sorted(keys.items(), key=lambda item: -len(item[0])))
        _last_search = searched, keys
    return keys


def is_credential(name: str, value: str) -> bool:
    if name in key_variables or _SECRET_VARIABLE.search(name):
        return True
    if not _MAYBE_SECRET_VARIABLE.search(name):
        return False
    is_words = all(map(_WORD.fullmatch, re.split(r"[\W_]+", value)))
    return value.startswith("sk-") or not is_words


def counted(count: int, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
