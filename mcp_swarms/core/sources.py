"""The web pages that providers returned as citations, merged over a run's messages."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from pydantic import BaseModel

from mcp_swarms.core.agent_spec import AGGREGATOR
from mcp_swarms.core.conversation import PublicMessage


class CitedSource(BaseModel):
    url: str
    title: str
    agents: list[str]


def merged_sources(messages: Iterable[PublicMessage]) -> list[CitedSource]:
    """Each page once, with who cited it. Those that more agents cited come first."""
    pages: dict[tuple[object, ...], CitedSource] = {}
    for message in messages:
        if message.role == AGGREGATOR:  # It only repeats the others' sources.
            continue
        for given in message.meta.get("sources", ()):
            page = pages.setdefault(_identity(given["url"]), CitedSource(**given, agents=[]))
            page.title = page.title or given["title"]
            if message.role not in page.agents:
                page.agents.append(message.role)
    return sorted(pages.values(), key=lambda page: -len(page.agents))


def _identity(url: str) -> tuple[object, ...]:
    parts = urlsplit(url)
    # OpenAI adds `utm_source` to every address.
    query = [pair for pair in parts.query.split("&") if pair and not pair.startswith("utm_")]
    route = parts.fragment if parts.fragment[:1] in ("/", "!") else ""
    return parts.netloc.lower(), parts.path.rstrip("/"), route, *query
