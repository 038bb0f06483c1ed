"""Other people's text in a comment. A host acts on more than Markdown, so more is escaped."""

import re

from mcp_swarms.text import clean, printable

# It has no width. A backslash does not stop a mention or a reference.
_JOINER = "\u2060"
_CODE_SPAN = re.compile(r"((?<!`)`[^`]+`(?!`))")
_MARKUP = re.compile(r"[\\`*_~<>\[\]&$|{#]")
# Inside @name, #1, GH-1, GitLab's !1, %1, &1, ~label and $1, and an address.
_REFERENCE = re.compile(
    r"(?<=[@#!%&~$])(?=\S)|(?<=GH-)(?=\d)|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE
)
_STARTS_BLOCK = re.compile(r"[/+=:-]|\d+[.)]")
_OUR_MARKER = re.compile(r"(?<=<!)(?=--\s*mcp-swarms)")
_QUICK_ACTION = re.compile(r"(?m)^\s*/[^\W\d]")
# What reading a file puts in place of a key, a lone CR and a byte that is not text.
_PLACEHOLDERS = ("[redacted]", "<CR>", "\ufffd")


def line(text: str) -> str:
    """`text` on one line. Only `code` in it is still markup."""
    pieces = _CODE_SPAN.split(" ".join(_shown(text).split()))
    pieces[::2] = (_MARKUP.sub(r"\\\g<0>", _REFERENCE.sub(_JOINER, each)) for each in pieces[::2])
    escaped = "".join(pieces)
    return _JOINER + escaped if _STARTS_BLOCK.match(escaped) else escaped


def paragraphs(text: str) -> str:
    """`text` with its lines. If its layout matters, it is shown as a code block."""
    if re.search(r"(?m)^(```|~~~|[ \t]+\S)", text.strip()):
        return code(text)
    return "\n".join(map(line, text.strip().splitlines()))


def code(text: str, language: str = "") -> str:
    text = _shown(text)
    block = _fenced(text, language)
    # Markdown takes this indent off again. GitLab runs only a line that starts at the margin.
    return re.sub(r"(?m)^", " ", block) if _QUICK_ACTION.search(text) else block


def suggestion(replacement: str, info: str) -> str:
    """A block that the host can apply, or "" if it could not hold exactly `replacement`."""
    is_altered = _shown(replacement) != replacement or any(p in replacement for p in _PLACEHOLDERS)
    return "" if is_altered or _QUICK_ACTION.search(replacement) else _fenced(replacement, info)


def _shown(text: str) -> str:
    return _OUR_MARKER.sub(_JOINER, printable(clean(text)))


def _fenced(text: str, info: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{info}\n{text}\n{fence}"
