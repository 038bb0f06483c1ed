"""Building HTML. Every string is escaped, unless it is already `Markup`."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

from mcp_swarms.text import printable

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Parsing takes seconds for a megabyte, so longer text is shown unformatted.
_MAX_MARKDOWN_LENGTH = 100_000
_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)


def join(parts: Iterable[str | None]) -> Markup:
    return Markup().join(p if isinstance(p, Markup) else printable(p) for p in parts if p)


def tag(selector: str, *children: str | None, **attributes: str) -> Markup:
    """An element, named as in CSS: `tag("p.note", "Hello", aria_label="Greeting")`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    pairs = "".join(f' {key.replace("_", "-")}="{escape(v)}"' for key, v in attributes.items())
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def markdown(text: str) -> Markup:
    if len(text) > _MAX_MARKDOWN_LENGTH:
        return tag("pre", text)
    parser = _parser()
    tokens = parser.parse(printable(text))
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):  # Below the page's own headings.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        for link in (child for child in token.children or () if child.type == "link_open"):
            # The tooltip is the real address, whatever the link's text or title claims.
            link.attrs.update(title=link.attrs["href"], target="_blank", rel="noopener noreferrer")
    return tag("div.prose", Markup(parser.renderer.render(tokens, parser.options, {})), dir="auto")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Not needed before `tools/list`.

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return bool(_LINK.match(url))

    # Loading an image would reveal the reader to its server, so it becomes a link.
    return Parser("js-default", {"html": False, "breaks": True}).disable("image")
