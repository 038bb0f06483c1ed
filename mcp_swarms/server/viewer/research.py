"""A panel's analysis and its sources as HTML."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from markupsafe import Markup

from mcp_swarms.core.analysis import Analysis, Claim, Dispute
from mcp_swarms.core.sources import CitedSource
from mcp_swarms.server.viewer.markup import bullets, count, folded, join, link, section, tag
from mcp_swarms.server.viewer.names import Names


def analysis(found: Analysis, names: Names) -> Markup | None:
    def held(claim: Claim) -> Markup:
        return join([tag("bdi", claim.claim), " ", tag("span.who", names.several(claim.agents))])

    def disputed(dispute: Dispute) -> Markup:
        return join([tag("bdi", dispute.question), bullets("ul", map(held, dispute.positions))])

    groups = (
        ("agreed", "Agreed", map(held, found.agreed)),
        ("disputed", "Disputed", map(disputed, found.disputed)),
        ("unique", "Found by only one", map(held, found.unique)),
        ("unaddressed", "Not addressed", (tag("bdi", text) for text in found.unaddressed)),
    )
    parts = (
        tag(f"div.{kind}", tag("h3", title), body)
        for kind, title, items in groups
        if (body := bullets("ul", items))
    )
    return section("analysis", "Analysis", *parts)


def sources(pages: Sequence[CitedSource], names: Names) -> Markup | None:
    """A run's, with who cited each."""
    lines = (
        join([_page(page.url, page.title), " ", tag("span.who", names.several(page.agents))])
        for page in pages
    )
    return section("sources", "Sources", bullets("ol.pages", lines))


def cited(pages: Sequence[Mapping[str, str]]) -> Markup | None:
    """One message's."""
    lines = (_page(page["url"], page["title"]) for page in pages)
    return folded(count(len(pages), "source"), bullets("ol.pages", lines))


def _page(url: str, title: str) -> Markup:
    """A page chooses its own title, so its host is shown too."""
    host = urlsplit(url).hostname or url
    label = tag("span.host", host) if title and title != host else None
    return join([tag("bdi", link(url, title or host)), " ", label])
