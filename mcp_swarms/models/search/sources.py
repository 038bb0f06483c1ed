"""The pages behind a reply. Their addresses and titles come from the web, and are untrusted."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from mcp_swarms.models.base import Source
from mcp_swarms.text import clean, printable, shorten

MAX_SOURCES = 50
MAX_URL_CHARACTERS = 2_000
MAX_TITLE_CHARACTERS = 200


def usable_sources(given: Iterable[Source]) -> tuple[Source, ...]:
    """The first `MAX_SOURCES` web addresses, once each. A missing title becomes the host."""
    found: dict[str, Source] = {}
    for source in given:
        if len(found) == MAX_SOURCES:
            break
        if (host := _host(source.url)) and source.url not in found:
            title = shorten(printable(clean(source.title)), MAX_TITLE_CHARACTERS)
            found[source.url] = Source(source.url, title or host[:MAX_TITLE_CHARACTERS])
    return tuple(found.values())


def sources_in(items: object, url_field: str = "url") -> list[Source]:
    """The sources in a provider's JSON list. Items of any other form are skipped."""
    return [
        Source(item[url_field], title if isinstance(title := item.get("title"), str) else "")
        for item in objects_in(items)
        if isinstance(item.get(url_field), str)
    ]


def objects_in(items: object) -> list[dict[str, Any]]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _host(url: str) -> str | None:
    """None for an address that is unsafe to show. To repair one would be to make one up."""
    if len(url) > MAX_URL_CHARACTERS or not url.isprintable() or clean(url) != url:
        return None
    if any(character in url for character in ' <>"\\'):
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    # A user name can make an address look like another site's.
    return parts.hostname if parts.scheme in ("http", "https") and "@" not in parts.netloc else None
