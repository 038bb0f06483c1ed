"""Editing JSON with comments, so that all but the changed value stays as it was written.

Comments and trailing commas are blanked out with spaces. The standard parser then reads what is
left, and its offsets hold for the original too.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")
_TOKEN = re.compile(r"[^\s,:]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    key_start: int
    start: int
    end: int


def parse(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def assign(text: str, keys: Sequence[str], value: Any) -> str:
    """`text` with `value` at `keys`. Objects that are missing on the way are made."""
    if not _plain(text).strip():
        text = f"{text.rstrip()}\n{{}}\n".lstrip()
    plain = _plain(text)
    indented = re.search(r'^([ \t]+)"', plain, re.MULTILINE)
    step = indented[1] if indented else "  "
    start = end = plain.index("{")
    for depth, key in enumerate(keys):
        members = list(_members(plain, start))
        # Of two equal keys, parsers take the later.
        found = next((member for member in reversed(members) if member.key == key), None)
        if found is None:
            written = _dump(nested(keys[depth + 1 :], value), step)
            return _append(text, start, members, f"{json.dumps(key)}: {written}", step)
        start, end = found.start, found.end
    written = _dump(value, step).replace("\n", "\n" + _margin(text, start))
    return text[:start] + written + text[end:]


def nested(keys: Sequence[str], value: Any) -> Any:
    return {keys[0]: nested(keys[1:], value)} if keys else value


def _append(text: str, opening: int, members: list[_Member], member: str, step: str) -> str:
    """Add `member` to the object at `opening`, after all else in it, comments included."""
    bare, outer = _blank(_COMMENT, text), _margin(text, opening)
    last = members[-1].end if members else opening + 1
    closing = bare.index("}", last)
    on_own_lines = members and "\n" in text[opening : members[-1].key_start]
    margin = _margin(text, members[-1].key_start) if on_own_lines else outer + step
    comma = "," if members and "," not in bare[last:closing] else ""
    added = f"\n{member}".replace("\n", "\n" + margin)
    return f"{text[:last]}{comma}{text[last:closing].rstrip()}{added}\n{outer}{text[closing:]}"


def _members(plain: str, opening: int) -> Iterator[_Member]:
    at = _next_token(plain, opening + 1)
    while plain[at] != "}":
        key, after_key = _DECODER.raw_decode(plain, at)
        start = _next_token(plain, after_key)
        end = _DECODER.raw_decode(plain, start)[1]
        yield _Member(key, at, start, end)
        at = _next_token(plain, end)


def _next_token(plain: str, at: int) -> int:
    return next(_TOKEN.finditer(plain, at)).start()


def _plain(text: str) -> str:
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """`text` with spaces for what `pattern` finds outside strings."""
    return pattern.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _dump(value: Any, step: str) -> str:
    # A command's arguments read best on one line.
    return json.dumps(value, indent=step if isinstance(value, dict) else None, ensure_ascii=False)
