"""What every vendor's search has in common."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Reply, Request, Source
from mcp_swarms.models.search.sources import usable_sources


class Search(ABC):
    """The search of one request. It reads the vendor's own JSON, as LiteLLM drops parts of it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.searches = 0
        self.cited: list[Source] = []
        self.found: list[Source] = []
        self.errors: list[str] = []

    @abstractmethod
    def turn_on(self, arguments: dict[str, Any]) -> None:
        """Add the search to LiteLLM's arguments."""

    def add_tool(self, arguments: dict[str, Any], tool: dict[str, Any]) -> None:
        arguments.setdefault("tools", []).append(tool)
        if self.request.must_answer:
            arguments["tool_choice"] = "none"

    @abstractmethod
    def read(self, body: dict[str, Any]) -> None:
        """Take in a whole response, or one event of a stream."""

    def added_to(self, reply: Reply) -> Reply:
        cited = usable_sources(self.cited)
        sources = cited or usable_sources(self.found)
        return replace(
            reply,
            sources=sources,
            uncited=bool(sources and not cited),
            searches=self.searches,
            search_errors=tuple(dict.fromkeys(self.errors)),
        )
