"""Putting other people's text into our Markdown, so that it cannot change what is around it."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from mcp_swarms.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

#: Longer text is shown as a code block, because parsing it could take many seconds.
MAX_PARSED_CHARACTERS = 100_000
# The parser skips whatever is nested 20 deep, and other parsers do not.
_MAX_NESTING = 18
# Our own headings use levels 1 to 3.
_HIGHEST_HEADING = 4
_MAY_BE_MARKUP = re.compile(r"[<\[#]|```|~~~|^[ \t>]*[=-]+[ \t]*$", re.MULTILINE)
# Each match ends with the character to escape, except for the first kind.
_ACTIVE = re.compile(
    r"""(?P<escaped>\\.)
    | <(?!https?://[^\s<>`]*>)(?=[\w/!?])                   # HTML
    | !\[                                                   # An image
    | (?<=\])\((?!https?://|mailto:|[\w./\#-]+\))           # A link that may run a script
    | ^[ \t>*+\d.)-]*\[(?=(?:\\[\s\S]|[^\[\]\\])*\]:)       # A definition: hidden, and global
    """,
    re.VERBOSE | re.MULTILINE,
)
_MARK = "\ufdd0"  # Unicode reserves this for a program's internal use.
_INLINE = re.compile(
    r"""(?P<code>(?<!`)`[^`]+`(?!`))
    | [`<*~] | \\(?![^\W_]) | &(?=\#?\w+;) | (?<=\])\( | (?<![^\W_])_ | _(?![^\W_])
    | ^[\#>+\[-] | \#$
    """,
    re.VERBOSE,
)


def inline(text: str) -> str:
    """`text` as the one line of a heading or a list item. Only `code` in it is still markup."""
    line = _INLINE.sub(lambda found: found["code"] or f"\\{found[0]}", " ".join(text.split()))
    return re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", line)


def block(text: str) -> str:
    """`text` as the body of a section, with its lists, tables, links and code as written.

    HTML and images are shown as text, headings rank below ours, and an open fence is closed.
    Text that parsers could read in different ways is shown whole as a code block.
    """
    text = re.sub(r"\r\n?", "\n", text).strip("\n")
    if not _MAY_BE_MARKUP.search(text):
        return text
    return fenced(text) if len(text) > MAX_PARSED_CHARACTERS else _contained(text)


def fenced(text: str, language: str = "") -> str:
    runs = re.findall(r"(?m)(?:^|\r)[ \t]*(`+)", text)
    fence = "`" * max([3, *(len(run) + 1 for run in runs)])
    return f"{fence}{language}\n{text}\n{fence}"


@lru_cache(maxsize=128)  # Fitting a result to its limit writes the same messages many times.
def _contained(text: str) -> str:
    if _MARK not in text:
        changed = _with_lower_headings_and_closed_fence(_escaped(text))
        # A terminal gets the printable form.
        if all(map(_is_contained, {changed, printable(changed)})):
            return changed
    return fenced(text)


def _escaped(text: str) -> str:
    """Escape active markup, except in code."""
    places = [found.end() - 1 for found in _ACTIVE.finditer(text) if not found["escaped"]]
    if not places:
        return text
    # The parser gives no positions within a line, so each place is replaced by its number.
    marked = list(text)
    for place in places:
        marked[place] = f"{_MARK}{place}{_MARK}"
    tokens = _tokens("".join(marked), tables=True)
    code = "".join(t.content for t in tokens if t.type in ("fence", "code_block", "code_inline"))
    in_code, characters = set(map(int, code.split(_MARK)[1::2])), list(text)
    for place in set(places) - in_code:
        characters[place] = f"\\{text[place]}"
    return "".join(characters)


def _with_lower_headings_and_closed_fence(text: str) -> str:
    lines, tokens = text.split("\n"), _tokens(f"{text}\n\nend", tables=True)
    for token in tokens:
        if token.type == "heading_open" and token.map:
            last, mark = token.map[1] - 1, token.markup
            lower = "#" * min(max(len(mark) + 2, _HIGHEST_HEADING), 6)
            # An underlined heading has no lower form, so its underline becomes text.
            lines[last] = lines[last].replace(mark, lower if "#" in mark else f"\\{mark}", 1)
    if tokens[-1].type == "fence":
        lines.append(tokens[-1].markup)
    return "\n".join(lines)


def _is_contained(text: str) -> bool:
    # A table splits a code span at each |, and not every reader knows tables.
    for tables in (False, True) if "|" in text else (False,):
        tokens = _tokens(f"{text}\n\n# end", tables)
        headings = [
            t for t in tokens if t.type == "heading_open" and t.tag < f"h{_HIGHEST_HEADING}"
        ]
        if [(t.map or [0])[0] for t in headings] != [text.count("\n") + 2] or any(
            t.type in ("html_block", "html_inline", "image", "definition") or t.level > _MAX_NESTING
            for t in tokens
        ):
            return False
    return True


def _tokens(text: str, tables: bool) -> list[Token]:
    return [t for token in _parser(tables).parse(text) for t in (token, *(token.children or ()))]


@cache
def _parser(tables: bool) -> MarkdownIt:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"inline_definitions": True})
    return parser.enable("table") if tables else parser
