"""Making HTML. Every string is escaped unless this module made it, so text stays text."""

import re
from collections.abc import Iterable
from functools import cache
from html import escape
from typing import TYPE_CHECKING

from mcp_swarms.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Parsing takes seconds for a megabyte, which nobody reads for its formatting.
_LONGEST_MARKDOWN = 100_000
_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


class Html(str):
    """Markup that is safe to put in the page."""


def join(parts: Iterable[str | None]) -> Html:
    shown = filter(None, parts)
    return Html("".join(p if isinstance(p, Html) else escape(printable(p)) for p in shown))


def tag(selector: str, *children: str | None, **attributes: str) -> Html:
    """An element, named as in CSS: `tag("p.note", "Hello", aria_label="Greeting")`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    pairs = "".join(f' {key.replace("_", "-")}="{escape(v)}"' for key, v in attributes.items())
    return Html(f"<{name}{pairs}>{join(children)}</{name}>")


def markdown(text: str) -> Html:
    if len(text) > _LONGEST_MARKDOWN:
        return tag("pre", text)
    parser = _parser()
    tokens = parser.parse(printable(text))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # Below the page's own headings.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        for link in (child for child in token.children or () if child.type == "link_open"):
            # The tooltip is the real address, whatever the link's text or title claims.
            link.attrs.update(title=link.attrs["href"], target="_blank", rel="noopener noreferrer")
    return tag("div.prose", Html(parser.renderer.render(tokens, parser.options, {})), dir="auto")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Not needed before `tools/list`.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINK.match(url))

    # An image would tell its host who is reading, so it becomes a link.
    return Parser("js-default", {"html": False, "breaks": True}).disable("image")
