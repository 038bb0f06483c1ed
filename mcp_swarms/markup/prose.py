"""Markdown as HTML. Models often write it loosely, so this keeps what a parser would drop."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from typing import TYPE_CHECKING

from markupsafe import Markup

from mcp_swarms.escaping import MAX_PARSED_CHARACTERS, fenced
from mcp_swarms.markup.addresses import names_another_address, page_of, places_in, urls_in
from mcp_swarms.markup.parser import MAX_NESTING, is_diagram, parser
from mcp_swarms.markup.tags import is_linkable, join, link, link_attributes, mark, tag
from mcp_swarms.text import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_NO_SOURCE = join([" ", mark("no source", "wary", title="No search, task, file or tool gave it.")])
_NO_LINE = join([" ", mark("no such line", "wary", title="The attached file lacks this line.")])
_ELSEWHERE = join([" ", mark("leads elsewhere", "wary", title="Its text names another address.")])
_DIFF_LINE = re.compile(
    r"[-+ ]|@@ |\\ No newline|diff --git |index \w+\.\.|(new|deleted) file mode "
)
_DIFF_HEADER = re.compile(r"@@ .*@@|diff --git ")
_DIFF_KINDS = {"+": "span.added", "-": "span.removed", "@": "span.hunk"}
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})[^`]+\1(?!`)")
_PIPE = re.compile(r"(?<!\\)\|")
_marked: ContextVar[frozenset[str]] = ContextVar("marked", default=frozenset())


@contextmanager
def marking(citations: frozenset[str]) -> Iterator[None]:
    """Within this, any view's prose marks `citations`: pages by `page_of`, and places."""
    token = _marked.set(citations)
    try:
        yield
    finally:
        _marked.reset(token)


def prose(text: str) -> Markup:
    return _cached(text, _marked.get())


def uncached_prose(text: str) -> Markup:
    return _formatted(text, _marked.get())


@lru_cache(maxsize=64)  # While a run is followed, its last message is read again and again.
def _cached(text: str, marked: frozenset[str]) -> Markup:
    return _formatted(text, marked)


def _formatted(text: str, marked: frozenset[str]) -> Markup:
    if len(text) > MAX_PARSED_CHARACTERS:
        return verbatim(text)
    tokens = parsed(text)
    if any(token.level >= MAX_NESTING - 1 for token in tokens):
        return verbatim(text)
    for token in tokens:
        _adjust_block(token, marked)
        _adjust_inline(token.children or (), marked)
    return tag("div.prose", Markup(parser().renderer.render(tokens, parser().options, {})))


def verbatim(text: str) -> Markup:
    return _code_block("", text)


def as_typed(text: str) -> Markup:
    """Text that is data, and so is never read as Markdown."""
    return verbatim(text) if is_diagram(text) else tag("p.typed", text, dir="auto")


def parsed(text: str) -> list[Token]:
    source = printable(text)
    tokens = parser().parse(source)
    for repair in (_with_whole_cells, _with_fenced_diffs):
        if (repaired := "\n".join(repair(source.split("\n"), tokens))) != source:
            source, tokens = repaired, parser().parse(repaired)
    return tokens


def link_text(tokens: Sequence[Token], start: int) -> str:
    following = (tokens[at] for at in range(start, len(tokens)))
    return "".join(t.content for t in takewhile(lambda t: t.type != "link_close", following))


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


def _adjust_block(token: Token, marked: frozenset[str]) -> None:
    if token.type in ("heading_open", "heading_close"):  # Below the page's own headings.
        token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
    if token.level == 0 and token.nesting == 1:  # One reply may mix directions.
        token.attrSet("dir", "auto")
    if token.type == "list_item_open" and token.info:  # HTML would number them anew.
        token.attrSet("value", token.info)
    if token.type == "bullet_list_open" and token.markup == "+":
        token.attrSet("class", "plus")
    if token.type in ("fence", "code_block"):
        _replace(token, _code_block(token.info.strip(), token.content))
    if token.type == "definition":
        label, url, title = (token.meta[name] for name in ("label", "url", "title"))
        note = _NO_SOURCE if page_of(url) in marked else None
        parts = [f"[{label}]: ", link(url, url), note, title and f" {title}"]
        _replace(token, tag("p.definition", *parts))


def _adjust_inline(tokens: Sequence[Token], marked: frozenset[str]) -> None:
    after_link: Markup | None = None
    for at, token in enumerate(tokens):
        if token.type == "link_open":
            before, after_link = _around_link(token, link_text(tokens, at), marked)
            opening = tag("a", **link_attributes(str(token.attrs["href"]))).removesuffix("</a>")
            _replace(token, join([before, Markup(opening)]))
        elif token.type == "link_close":
            _replace(token, join([Markup("</a>"), after_link]))
            after_link = None
        elif token.type == "code_inline":
            marks = (_NO_LINE for place in places_in(token.content) if place[0] in marked)
            _replace(token, join([tag("code", token.content, dir="ltr"), next(marks, None)]))
        elif token.type == "text":
            _replace(token, _text(token.content, marked, in_link=after_link is not None))
        elif token.type in ("em_open", "em_close"):  # The stars stay, as *test* may be a glob.
            _replace(token, Markup("*<em>" if token.nesting == 1 else "</em>*"))


def _around_link(token: Token, text: str, marked: frozenset[str]) -> tuple[str, Markup]:
    url, title = str(token.attrs["href"]), token.attrs.get("title")
    if token.markup == "autolink" and not is_linkable(text):  # As in a commit's author.
        return "<", join([">"])
    marks = [_NO_SOURCE] if page_of(url) in marked else []
    if names_another_address(text, url):
        marks.append(_ELSEWHERE)
    address = join([" ", tag("bdi.address", url)]) if marks and text != url else None
    return token.meta.get("before", ""), join([f" ({title})" if title else None, *marks, address])


def _text(text: str, marked: frozenset[str], in_link: bool) -> Markup:
    marks = {p.end(): _NO_LINE for p in places_in(text) if p[0] in marked} if marked else {}
    if marked and not in_link:
        marks |= {at + len(url): _NO_SOURCE for at, url in urls_in(text) if page_of(url) in marked}
    ends = [0, *sorted(marks), len(text)]
    html = join(part for a, b in pairwise(ends) for part in (text[a:b], marks.pop(b, None)))
    return tag("span.typed", html) if re.search(r"\n|\t|  ", text) else html


def _code_block(language: str, code: str) -> Markup:
    lines = [code]
    if language in ("diff", "patch"):
        lines = [tag(_DIFF_KINDS.get(line[0], "span"), line) for line in code.splitlines(True)]
    label = tag("span.language", language) if language else None
    # Without <code>, a newline right after <pre> would be dropped.
    if is_diagram(code):
        return tag("pre.diagram", label, tag("code", *lines), tabindex="0")
    return tag("pre", label, tag("code", *lines))


def _replace(token: Token, html: Markup) -> None:
    token.type, token.content = "html_inline", str(html)
