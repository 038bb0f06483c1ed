"""Building HTML. Every string is escaped, unless it is already `Markup`."""

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from mcp_swarms.text import printable

_LINKABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)


def join(parts: Iterable[str | None]) -> Markup:
    return Markup().join(p if isinstance(p, Markup) else printable(p) for p in parts if p)


def tag(selector: str, *children: str | None, **attributes: str) -> Markup:
    """An element, named as in CSS: `tag("p.note", "Hello", aria_label="Greeting")`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    pairs = "".join(f' {key.replace("_", "-")}="{escape(v)}"' for key, v in attributes.items())
    return Markup(f"<{name}{pairs}>{join(children)}</{name}>")


def is_linkable(url: str) -> bool:
    return bool(_LINKABLE.match(url))


def link_attributes(url: str) -> dict[str, str]:
    """The tooltip is the real address, whatever the link's text claims."""
    return {"href": url, "title": url, "target": "_blank", "rel": "noopener noreferrer"}


def link(url: str, text: str) -> Markup:
    return tag("a", text, **link_attributes(url)) if is_linkable(url) else join([text])


def mark(text: str, kind: str = "plain", **attributes: str) -> Markup:
    return tag(f"span.mark.{kind}", text, **attributes)


def bullets(selector: str, items: Iterable[str], **attributes: str) -> Markup | None:
    """A list, or None if it would be empty."""
    lines = [tag("li", item) for item in items]
    return tag(selector, *lines, **attributes) if lines else None


def section(kind: str, title: str, *body: str | None) -> Markup | None:
    return tag(f"section.{kind}", tag("h2", title), *body) if any(body) else None


def folded(summary: str, body: str | None, is_open: bool = False) -> Markup | None:
    attributes = {"open": ""} if is_open else {}
    return tag("details", tag("summary", summary), body, **attributes) if body else None


def more(number: int) -> Markup | None:
    return tag("li.more", f"and {number} more") if number > 0 else None
