"""A Markdown parser that takes a mark as formatting only where that was plainly meant.

Models write globs, paths, patterns and YAML without backticks, and CommonMark would drop
characters from all of them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise, takewhile
from typing import TYPE_CHECKING

from mcp_swarms.markup.tags import is_linkable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

    BlockRule = Callable[[StateBlock, int, int, bool], bool]

#: The parser skips what is nested deeper.
MAX_NESTING = 40
# How far a rule looks ahead, so that time grows only with the length of the text.
_LOOKAHEAD = 12
_DRAWING = re.compile(r"[\u2500-\u259f]|\+[-=]{2}|[-=]{2}\+|^[ |]*[|`\\]-- \w|^ *\|( +\|)* *$")
_YAML_KEY = re.compile(r"( *)(- )?[a-z_][\w./-]*:( |$)")
_LIST_ITEM = re.compile(r"([-+*]|(0|[1-9]\d*)\.)[ \t]+(?![-+*]([ \t]|$))\S")
_QUOTE = re.compile(r"> (\*\*|[\"“]|[A-Z][a-z ']|[^\x00-\x7f])")
_NOT_QUOTED = re.compile(r">\s*[\d=>$]")
_BEFORE_EMPHASIS = re.compile(r"[\s(\x80-\U0010ffff]?")
_AFTER_EMPHASIS = re.compile(r"$|[\s\x80-\U0010ffff]|[-.,:;!?)]+(\s|$)|['-][a-z]")
_EMPHASIZED = re.compile(r"(?![/\\.,*)\]|+?=]).*(?<![/\\*(\[=])", re.DOTALL)


def is_diagram(text: str) -> bool:
    """Whether it is drawn with characters, and so must keep its columns."""
    return sum(bool(_DRAWING.search(line)) for line in text.split("\n")) > 1


@cache
def parser() -> MarkdownIt:
    from markdown_it import MarkdownIt, rules_block, rules_inline  # Not needed for `tools/list`.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return is_linkable(url)

        def normalizeLinkText(self, link: str) -> str:
            return link

    made = Parser(
        "js-default", {"html": False, "inline_definitions": True, "maxNesting": MAX_NESTING}
    )
    # Loading an image would reveal the reader to its server, so it becomes a link.
    made.disable(["image", "entity", "escape", "newline", "strikethrough", "lheading"])
    interrupts = ["paragraph", "reference", "blockquote"]
    for name, rule, is_meant, also in (
        ("fence", rules_block.fence, _is_fence, ["list"]),
        ("blockquote", rules_block.blockquote, _is_quote, ["list"]),
        ("hr", rules_block.hr, _is_rule, ["list"]),
        ("list", rules_block.list_block, _is_list, []),
        ("heading", rules_block.heading, _is_heading, []),
    ):
        made.block.ruler.at(name, _only_if(is_meant, rule), {"alt": interrupts + also})
    made.block.ruler.before("list", "laid_out", _laid_out, {"alt": ["paragraph"]})
    made.block.ruler.at("paragraph", _with_first_indent(rules_block.paragraph))
    made.inline.ruler.at("link", _with_reference_brackets(rules_inline.link))
    made.core.ruler.before("text_join", "restore_marks", _restore_marks)
    return made


def _line(state: StateBlock, number: int) -> str:
    """Without its indent. Empty outside the text."""
    if not 0 <= number < state.lineMax:
        return ""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip()


def _only_if(is_meant: Callable[[StateBlock, int], bool], rule: BlockRule) -> BlockRule:
    return lambda state, start, end, silent: (
        is_meant(state, start) and rule(state, start, end, silent)
    )


def _is_fence(state: StateBlock, at: int) -> bool:
    """Compilers underline an error with tildes."""
    line = _line(state, at)
    return line.startswith("```") or bool(re.fullmatch(r"~~~[a-z]+", line))


def _is_quote(state: StateBlock, at: int) -> bool:
    """Not `> 500 ms`, a prompt or a redirection."""
    lines = (_line(state, number) for number in range(at, at + _LOOKAHEAD))
    quoted = takewhile(lambda line: line.startswith(">"), lines)
    return bool(_QUOTE.match(_line(state, at))) and not any(map(_NOT_QUOTED.match, quoted))


def _is_rule(state: StateBlock, at: int) -> bool:
    """Not the start of a YAML document."""
    following = _line(state, at + 1)
    return _line(state, at) == "---" and (not following or following.startswith(("##", "**")))


def _is_list(state: StateBlock, at: int) -> bool:
    """Not `1)`, which HTML cannot number, or a schedule such as `* * * * *`."""
    return bool(_LIST_ITEM.match(_line(state, at)))


def _is_heading(state: StateBlock, at: int) -> bool:
    """Not a comment, or `# of rows`."""
    marks, _, title = _line(state, at).partition(" ")
    if not title or title.endswith("#"):
        return False
    return marks != "#" or not (title[0].islower() or _line(state, at + 1))


def _laid_out(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A diagram or indented YAML that has no fence becomes a code block."""

    def lines() -> Iterator[str]:
        for at in range(start, end):
            line = _line(state, at)
            if not line or line.startswith("```") or state.sCount[at] < state.blkIndent:
                return
            yield state.getLines(at, at + 1, state.blkIndent, False)

    first = _line(state, start)
    is_drawn = not (silent or first.endswith(":") or first.startswith("##"))
    is_drawn = (is_drawn and not _LIST_ITEM.match(first)) or bool(_DRAWING.search(first))
    if not is_drawn and not _YAML_KEY.match(first):
        return False
    ahead = list(islice(lines(), _LOOKAHEAD))
    if not (is_drawn and is_diagram("\n".join(ahead))) and not _is_yaml(ahead):
        return False
    if not silent:
        block = list(lines())
        state.line = start + len(block)
        token = state.push("code_block", "code", 0)
        token.content, token.map = "\n".join(block) + "\n", [start, state.line]
    return True


def _is_yaml(lines: Sequence[str]) -> bool:
    for line, following in pairwise(lines):
        if not (key := _YAML_KEY.match(line)):
            return False
        is_nested = following.startswith(f"{key[1]} ")
        if is_nested and (_YAML_KEY.match(following) or line.endswith((":", "|", ">"))):
            return True
    return False


def _with_first_indent(paragraph: BlockRule) -> BlockRule:
    def rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        paragraph(state, start, end, silent)
        text = state.tokens[-2]
        text.content = " " * (state.sCount[start] - state.blkIndent) + text.content
        return True

    return rule


def _with_reference_brackets(
    link: Callable[[StateInline, bool], bool],
) -> Callable[[StateInline, bool], bool]:
    """`rows[1]` is a link if the text also defines `[1]`."""

    def rule(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        if not link(state, silent):
            return False
        typed = state.src[start : state.pos]
        if not silent and typed.endswith("]"):
            opening = next(t for t in state.tokens[count:] if t.type == "link_open")
            opening.meta["before"] = "["
            state.pending += typed[typed.rindex("][") :] if "][" in typed else "]"
        return True

    return rule


def _restore_marks(state: StateCore) -> None:
    for block in state.tokens:
        tokens, opened = block.children or [], []
        for at, token in enumerate(tokens):
            if token.type in ("em_open", "strong_open"):
                opened.append(at)
            elif token.type in ("em_close", "strong_close"):
                start = opened.pop()
                if not _is_emphasis(tokens, start, at):
                    for mark in (tokens[start], token):
                        mark.type, mark.content, mark.nesting = "text", mark.markup, 0


def _is_emphasis(tokens: Sequence[Token], start: int, end: int) -> bool:
    """Not `__init__`, `2*3*4`, `COUNT(*)` or `**/*.log`."""

    def text(at: int) -> str:
        return tokens[at].content if 0 <= at < len(tokens) and tokens[at].type == "text" else ""

    def outside(at: int, step: int) -> str:
        """The text past the other marks of `***`. A longer run of them gives a star."""
        stars = 0
        while 0 <= at < len(tokens) and stars <= 3:
            token = tokens[at]
            if token.content or token.type.startswith("link"):
                return text(at)
            stars, at = stars + len(token.markup), at + step
        return "*" if stars > 3 else ""

    def inside(at: int, step: int) -> str:
        """The parser leaves an empty text beside each `**`. Code and links count as a letter."""
        is_empty = tokens[at].type == "text" and not tokens[at].content
        return text(at + step if is_empty else at) or "x"

    edges = inside(start + 1, 1)[0] + inside(end - 1, -1)[-1]
    return bool(
        "*" in tokens[start].markup
        and _BEFORE_EMPHASIS.fullmatch(outside(start, -1)[-1:])
        and _AFTER_EMPHASIS.match(outside(end, 1))
        and _EMPHASIZED.fullmatch(edges)
    )
