"""The web pages that agents cited, as HTML."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from markupsafe import Markup

from mcp_swarms.core.sources import CitedSource
from mcp_swarms.markup.names import Names
from mcp_swarms.markup.tags import bullets, folded, join, link, section, tag
from mcp_swarms.text import counted


def of_run(pages: Sequence[CitedSource], names: Names) -> Markup | None:
    """With who cited each."""
    lines = (
        join([_page(page.url, page.title), " ", tag("span.who", names.several(page.agents))])
        for page in pages
    )
    return section("sources", "Sources", bullets("ol.pages", lines))


def of_message(pages: Sequence[Mapping[str, str]]) -> Markup | None:
    lines = (_page(page["url"], page["title"]) for page in pages)
    return folded(counted(len(pages), "source"), bullets("ol.pages", lines))


def _page(url: str, title: str) -> Markup:
    """A page chooses its own title, so its host is shown too."""
    host = urlsplit(url).hostname or url
    label = tag("span.host", host) if title and title != host else None
    return join([tag("bdi", link(url, title or host)), " ", label])
