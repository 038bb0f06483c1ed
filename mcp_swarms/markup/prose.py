"""Markdown as HTML. Models often write it loosely, so this keeps what a parser would drop."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from markupsafe import Markup

from mcp_swarms.escaping import MAX_PARSED_CHARACTERS, fenced
from mcp_swarms.markup.tags import is_linkable, join, link, link_attributes, tag
from mcp_swarms.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# The parser skips what is nested deeper.
_MAX_NESTING = 40
_DIFF_LINE = re.compile(
    r"[-+ ]|@@ |\\ No newline|diff --git |index \w+\.\.|(new|deleted) file mode "
)
_DIFF_HEADER = re.compile(r"@@ .*@@|diff --git ")
_DIFF_KINDS = {"+": "span.added", "-": "span.removed", "@": "span.hunk"}
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})[^`]+\1(?!`)")
_PIPE = re.compile(r"(?<!\\)\|")


@lru_cache(maxsize=64)  # While a run is followed, its last message is read again and again.
def prose(text: str) -> Markup:
    return uncached_prose(text)


def uncached_prose(text: str) -> Markup:
    if len(text) > MAX_PARSED_CHARACTERS:
        return verbatim(text)
    parser, source = _parser(), printable(text)
    tokens = parser.parse(source)
    for repair in (_with_whole_cells, _with_fenced_diffs):
        if (repaired := "\n".join(repair(source.split("\n"), tokens))) != source:
            source, tokens = repaired, parser.parse(repaired)
    if any(token.level >= _MAX_NESTING - 1 for token in tokens):
        return verbatim(text)
    for token in tokens:
        _adjust_block(token)
        _adjust_inline(token.children or ())
    return tag("div.prose", Markup(parser.renderer.render(tokens, parser.options, {})))


def verbatim(text: str) -> Markup:
    return tag("pre", tag("code", text))  # A newline right after <pre> would be dropped.


def _with_whole_cells(lines: list[str], tokens: Sequence[Token]) -> list[str]:
    """A table splits code at each |, and drops the cells that its header has no column for."""
    columns = 0
    for token in tokens:
        columns = 0 if token.type == "table_open" else columns + (token.type == "th_open")
        if token.type == "tr_open" and token.map and columns:
            row = _CODE_SPAN.sub(lambda code: _PIPE.sub(r"\\|", code[0]), lines[token.map[0]])
            cells = _PIPE.split(row.rstrip())
            end = [""] if len(cells) > 1 and not cells[-1] else []
            last = columns - bool(cells[0].strip(" \t>"))
            rest = "\\|".join(cells[last : len(cells) - len(end)])
            if len(cells) > last + 1:
                row = "|".join([*cells[:last], rest, *end])
            lines[token.map[0]] = row
    return lines


def _with_fenced_diffs(lines: list[str], tokens: Sequence[Token]) -> Iterator[str]:
    """Without a fence, the + and - of a diff would both become bullets."""
    code = {n for t in tokens if t.type == "fence" and t.map for n in range(*t.map)}

    def may_be_diff(n: int) -> bool:
        if not lines[n] and 0 < n < len(lines) - 1:  # An empty line of context may lose its space.
            return bool(_DIFF_LINE.match(lines[n - 1])) and lines[n + 1][:1] == " "
        return n not in code and bool(_DIFF_LINE.match(lines[n]))

    for is_candidate, numbers in groupby(range(len(lines)), may_be_diff):
        group = [lines[n] for n in numbers]
        has_both_signs = {"+", "-"} <= {line[:1] for line in group}
        if is_candidate and (has_both_signs or any(map(_DIFF_HEADER.match, group))):
            yield fenced("\n".join(group), "diff")
        else:
            yield from group


def _adjust_block(token: Token) -> None:
    if token.type in ("heading_open", "heading_close"):  # Below the page's own headings.
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    if token.level == 0 and token.nesting == 1:  # One reply may mix directions.
        token.attrSet("dir", "auto")
    if token.type == "list_item_open" and token.info:  # HTML would number them anew.
        token.attrSet("value", token.info)
    if token.type == "bullet_list_open" and token.markup == "+":
        token.attrSet("class", "plus")
    if token.type == "fence":
        _replace(token, _code_block(token.info.strip(), token.content))
    if token.type == "definition":
        label, url, title = (token.meta[name] for name in ("label", "url", "title"))
        _replace(token, tag("p.definition", f"[{label}]: ", link(url, url), title and f" {title}"))


def _adjust_inline(tokens: Sequence[Token]) -> None:
    is_literal: list[bool] = []
    title = ""
    for at, token in enumerate(tokens):
        if token.type == "link_open":
            title = str(token.attrs.get("title", ""))
            token.attrs.update(link_attributes(str(token.attrs["href"])))
        elif token.type == "link_close" and title:
            _replace(token, join([Markup("</a>"), f" ({title})"]))
        elif token.type == "code_inline":
            token.attrSet("dir", "ltr")
        elif token.type in ("em_open", "strong_open"):  # As in __init__.py and 2*3*4.
            before = tokens[at - 1].content[-1:] if at else ""
            is_in_word = before.isascii() and before.isalnum()
            is_literal.append(token.markup == "__" or is_in_word)
            if is_literal[-1]:
                _replace(token, join([token.markup]))
        elif token.type in ("em_close", "strong_close") and is_literal.pop():
            _replace(token, join([token.markup]))


def _code_block(language: str, code: str) -> Markup:
    lines: list[str] = code.splitlines(keepends=True)
    if language in ("diff", "patch"):
        lines = [tag(_DIFF_KINDS.get(line[0], "span"), line) for line in lines]
    return tag("pre", tag("span.language", language) if language else None, tag("code", *lines))


def _replace(token: Token, html: Markup) -> None:
    token.type, token.content = "html_inline", str(html)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # Not needed before `tools/list`.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return is_linkable(url)

    options = {"html": False, "breaks": True, "inline_definitions": True}
    # Loading an image would reveal the reader to its server, so it becomes a link.
    return Parser("js-default", options | {"maxNesting": _MAX_NESTING}).disable(["image", "entity"])
