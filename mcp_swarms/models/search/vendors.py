"""The search of OpenAI, Gemini and OpenRouter, and the class for each `Profile.search`."""

from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Reply, Request
from mcp_swarms.models.http.responses_format import ITEMS, without_nulls
from mcp_swarms.models.search.anthropic import AnthropicSearch
from mcp_swarms.models.search.search import Search
from mcp_swarms.models.search.sources import objects_in, sources_in

_FOUND_PAGES = "web_search_call.action.sources"
_RESULTS_PER_SEARCH, _CHARACTERS_PER_RESULT = 5, 4_000


class OpenAISearch(Search):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._items: list[dict[str, Any]] = []

    def turn_on(self, arguments: dict[str, Any]) -> None:
        # Only the Responses API has the tool.
        model = arguments["model"].removeprefix("openai/").removeprefix("responses/")
        arguments["model"] = f"openai/responses/{model}"
        self.add_tool(arguments, {"type": "web_search"})
        body = arguments.setdefault("extra_body", {})
        body["max_tool_calls"] = self.request.search_limit
        body["include"] = list(dict.fromkeys([*body.get("include", ()), _FOUND_PAGES]))

    def read(self, body: dict[str, Any]) -> None:
        is_last_event = body.get("type") in ("response.completed", "response.incomplete")
        response = body["response"] if is_last_event else body
        for item in objects_in(response.get("output")):
            self._items.append(without_nulls(item))
            for part in objects_in(item.get("content")):
                self.cited += sources_in(part.get("annotations"))
            if item.get("type") == "web_search_call":
                action = item.get("action") or {}
                self.found += sources_in(action.get("sources"))
                if action.get("type") not in ("open_page", "find_in_page"):
                    self.searches += 1
                if item.get("status") == "failed":
                    self.errors.append("no reason given")

    def added_to(self, reply: Reply) -> Reply:
        if reply.tool_calls:  # LiteLLM would send back the reasoning without its searches.
            reply = replace(reply, echo=reply.echo | {ITEMS: self._items})
        return super().added_to(reply)


class GeminiSearch(Search):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._queries: set[str] = set()

    def turn_on(self, arguments: dict[str, Any]) -> None:
        self.add_tool(arguments, {"googleSearch": {}})
        if self.request.tools:  # Or LiteLLM may drop the search.
            arguments["include_server_side_tool_invocations"] = True

    def read(self, body: dict[str, Any]) -> None:
        for candidate in objects_in(body.get("candidates"))[:1]:
            grounding = candidate.get("groundingMetadata") or {}
            chunks = objects_in(grounding.get("groundingChunks"))
            self.cited += sources_in([chunk.get("web") for chunk in chunks], "uri")
            self._count(grounding.get("webSearchQueries") or [])
            for part in objects_in((candidate.get("content") or {}).get("parts")):
                match part:  # A reply that ends in a function call may have no grounding.
                    case {"toolCall": {"args": {"queries": list(queries)}}}:
                        self._count(queries)

    def _count(self, queries: list[Any]) -> None:
        self._queries.update(map(str, filter(None, queries)))
        self.searches = len(self._queries)


class OpenRouterSearch(Search):
    def turn_on(self, arguments: dict[str, Any]) -> None:
        limits = {
            "engine": "exa",  # A model's native search would ignore these limits.
            "max_uses": self.request.search_limit,
            "max_results": _RESULTS_PER_SEARCH,
            "max_total_results": _RESULTS_PER_SEARCH * self.request.search_limit,
            "max_characters": _CHARACTERS_PER_RESULT,
        }
        self.add_tool(arguments, {"type": "openrouter:web_search", "parameters": limits})

    def read(self, body: dict[str, Any]) -> None:
        for choice in objects_in(body.get("choices"))[:1]:
            message = choice.get("message") or choice.get("delta") or {}
            notes = objects_in(message.get("annotations"))
            self.cited += sources_in([note.get("url_citation") for note in notes])
        match body.get("usage"):
            case {"server_tool_use": {"web_search_requests": int(searches)}} | {
                "server_tool_use_details": {"web_search_requests": int(searches)}
            }:
                self.searches = max(searches, 0)


SEARCHES: dict[str, type[Search]] = {
    "anthropic": AnthropicSearch,
    "openai": OpenAISearch,
    "gemini": GeminiSearch,
    "openrouter": OpenRouterSearch,
}
