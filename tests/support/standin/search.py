"""Each vendor's own web search. The chat format has OpenRouter's."""

import itertools
import math
from dataclasses import dataclass, field, replace

_ids = itertools.count(1)


@dataclass
class Search:
    #: The titles of the pages that it finds, by address.
    pages: dict = field(default_factory=dict)
    #: The addresses that the answer cites. Default: all of them.
    cites: list | None = None
    #: Anthropic's error code. OpenAI reports only that the search failed.
    error: str | None = None
    #: What its pages add to the input.
    tokens: int = 0

    @property
    def cited(self):
        return [{"url": u, "title": t} for u, t in self.pages.items() if self._is_cited(u)]

    def _is_cited(self, url):
        return self.cites is None or url in self.cites


def allowed(call):
    for tool in call.body.get("tools", ()):
        match call.wire, tool:
            case "anthropic", {"type": "web_search_20250305", "name": "web_search"}:
                return tool.get("max_uses", math.inf)
            case "responses", {"type": "web_search"}:
                return call.body.get("max_tool_calls", math.inf)
            case "gemini", {"googleSearch": _}:
                return math.inf
            case "chat", {"type": "openrouter:web_search"}:
                return tool.get("parameters", {}).get("max_uses", math.inf)
    return 0


def is_paused(call):
    """Whether the request goes on from a paused turn of Anthropic's."""
    return bool(_open_searches(call)) and call.turns[-1][0] == "assistant"


def violation(call):
    if _open_searches(call) and not call.searches:
        return "A server tool is still to be run, but is not among the tools."
    if call.searches and (call.forced or call.schema):
        return "Structured output cannot be combined with a server tool."
    config = call.body.get("toolConfig", {})
    is_mixed = call.wire == "gemini" and call.searches and call.tools
    if is_mixed and not config.get("includeServerSideToolInvocations"):
        return "Built-in tools and function calling cannot be combined without that setting."
    return None


def limited(call, say):
    """`say` with only the searches that the request allows, and with their tokens."""
    most = call.searches if call.may_call else 0
    made = [search for at, search in enumerate(say.searches) if at < most]
    call.searched = sum(not search.error for search in made)
    if call.wire != "gemini":  # The model reads everything again after each search.
        totals = itertools.accumulate(search.tokens for search in made)
        call.page_tokens = sum(say.input_tokens + pages for pages in totals)
    written = say.cache_written and say.cache_written + call.page_tokens
    if call.wire == "anthropic":  # The model writes each query.
        call.output_tokens += 5 * (len(made) + say.paused)
        say = replace(say, output_tokens=call.output_tokens)
    return replace(
        say, searches=made, cache_written=written, input_tokens=say.input_tokens + call.page_tokens
    )


def added(call, say, whole):
    if call.searches:
        cited = [page for search in say.searches for page in search.cited]
        _WRITERS[call.wire](call, say, whole, cited)
    return whole


def _open_searches(call):
    if call.wire != "anthropic":
        return []
    blocks = [block for message in call.body["messages"] for block in message["content"]]
    done = {block.get("tool_use_id") for block in blocks}
    return [b["id"] for b in blocks if b["type"] == "server_tool_use" and b["id"] not in done]


def _anthropic(call, say, whole, cited):
    def use():
        block = {"type": "server_tool_use", "name": "web_search", "input": {"query": "a query"}}
        return block | {"id": f"srvtoolu_{next(_ids)}"}

    def result(use_id, search):
        content = [
            {"type": "web_search_result", "url": url, "title": title, "encrypted_content": "c2Vh"}
            for url, title in search.pages.items()
        ]
        if search.error:
            content = {"type": "web_search_tool_result_error", "error_code": search.error}
        return {"type": "web_search_tool_result", "tool_use_id": use_id, "content": content}

    searches, blocks = list(say.searches), []
    for use_id in _open_searches(call):
        blocks.append(result(use_id, searches.pop(0) if searches else Search()))
    for search in searches:
        blocks += [started := use(), result(started["id"], search)]
    kind = {"type": "web_search_result_location", "encrypted_index": "aQ==", "cited_text": "So."}
    for block in whole["content"]:
        if block["type"] == "text" and cited:
            block["citations"] = [kind | page for page in cited]
    whole["content"][say.thinking : say.thinking] = blocks
    whole["usage"]["server_tool_use"] = {"web_search_requests": call.searched}
    if say.paused:
        whole["content"].append(use())
        whole["stop_reason"] = "pause_turn"


def _responses(call, say, whole, cited):
    items = []
    for search in say.searches:
        action = {"type": "search", "query": "a query"}
        if "web_search_call.action.sources" in call.body.get("include", ()):
            action["sources"] = [{"type": "url", "url": url} for url in search.pages]
        item = {"type": "web_search_call", "id": f"ws_{next(_ids)}", "action": action}
        items.append(item | {"status": "failed" if search.error else "completed"})
    kind = {"type": "url_citation", "start_index": 0, "end_index": len(say.text)}
    for item in whole["output"]:
        if item["type"] == "message":
            item["content"][0]["annotations"] = [kind | page for page in cited]
    whole["output"][say.thinking : say.thinking] = items


def _gemini(call, say, whole, cited):
    if not say.searches:
        return
    (candidate,) = whole["candidates"]
    queries = [f"query {at}" for at in range(call.searched)]
    support = {"segment": {"endIndex": len(say.text), "text": say.text}}
    candidate["groundingMetadata"] = {
        "webSearchQueries": queries,
        "groundingChunks": [{"web": {"uri": p["url"], "title": p["title"]}} for p in cited],
        "groundingSupports": [support | {"groundingChunkIndices": list(range(len(cited)))}],
    }
    if call.tools:
        use = {"toolType": "GOOGLE_SEARCH_WEB", "id": f"search{next(_ids)}"}
        candidate["content"]["parts"][:0] = [
            {"toolCall": use | {"args": {"queries": queries}}, "thoughtSignature": "Y2FsbA=="},
            {"toolResponse": use | {"response": {}}, "thoughtSignature": "cGFnZXM="},
        ]


def _chat(call, say, whole, cited):
    span = {"start_index": 0, "end_index": len(say.text), "content": "So."}
    notes = [{"type": "url_citation", "url_citation": page | span} for page in cited]
    whole["choices"][0]["message"]["annotations"] = notes
    if "usage" in whole:
        whole["usage"]["server_tool_use"] = {"web_search_requests": call.searched}


_WRITERS = {"anthropic": _anthropic, "responses": _responses, "gemini": _gemini, "chat": _chat}
