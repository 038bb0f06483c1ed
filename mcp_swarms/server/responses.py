"""Tool results. Clients show their model the text or the structure, so each must be complete."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mcp_types as types
from mcp import MCPError
from pydantic import BaseModel

from mcp_swarms.catalog.listing import Listing, ModelInfo, TeamInfo
from mcp_swarms.errors import InvalidInputError, SwarmError
from mcp_swarms.escaping import inline
from mcp_swarms.results.index import Index
from mcp_swarms.results.markdown import dollars, result_text
from mcp_swarms.results.result import Result
from mcp_swarms.results.size_limit import MAX_CHARACTERS, both_forms
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.server.viewer.feed import result_meta
from mcp_swarms.sizes import json_size


def error_response(reason: str) -> types.CallToolResult:
    text = types.TextContent(text=reason.encode()[:MAX_CHARACTERS].decode(errors="ignore"))
    return types.CallToolResult(content=[text], is_error=True)


def run_response(result: Result, is_error: bool = False) -> types.CallToolResult:
    if result.status == "running":
        result.messages = result.messages[-1:]
    return _response(*both_forms(result), is_error)


def launch_response(handle: RunHandle, result: Result, final: bool) -> types.CallToolResult:
    """The response to the call that started or resumed the run: an error if the run failed."""
    if final:
        result.messages = []
    response = run_response(result, is_error=result.status == "failed")
    response.meta = result_meta(handle)
    return response


def page_response(page: Result) -> types.CallToolResult:
    return _response(page, result_text(page))


def index_response(index: Index) -> types.CallToolResult:
    lines = [
        f"- `{c.conversation_id}` {inline(c.title)} "
        f"({c.pattern}, {c.status}, {c.updated_at}, {dollars(c.cost_usd)})"
        for c in index.conversations
    ]
    if index.next_cursor:
        lines.append(f'\nThere are more: pass cursor="{index.next_cursor}".')
    return _response(index, "\n".join(lines) or "No conversations were found.")


def catalog_response(listing: Listing) -> types.CallToolResult:
    lists = [field for _, field in listing if isinstance(field, list)]
    left_out = 0
    while json_size(listing.model_dump()) > MAX_CHARACTERS - 100:
        max(lists, key=lambda items: len(repr(items))).pop()
        left_out += 1
    if left_out:
        listing.warnings.append(f"{left_out} entries are left out. Narrow `query` to see them.")
    sections = {
        "Models": [
            f"`{model.name}`: {_price_and_window(model)}"
            + ("; through OpenRouter" if model.name in listing.through_openrouter else "")
            for model in listing.models
        ],
        "Teams": [f"`{t.name}` ({_members(t)}): {t.description}" for t in listing.teams],
        "Algorithms": [
            f"`{a.name}`: {a.description} Roles: {a.roles}."
            + (f" Arguments: {json.dumps(a.arguments, ensure_ascii=False)}" if a.arguments else "")
            for a in listing.algorithms
        ],
        "Message modes": listing.modes,
        "Tools for agents": listing.tools,
        "Warnings": listing.warnings,
    }
    blocks = [f"Default model: {listing.default_model or 'none'}"]
    for title, items in sections.items():
        if items:
            blocks.append(f"## {title}\n\n" + "\n".join(f"- {item}" for item in items))
    return _response(listing, "\n\n".join(blocks))


def _members(team: TeamInfo) -> str:
    pairs = [f"{agent} on {model}" for agent, model in zip(team.agents, team.models, strict=False)]
    return ", ".join(pairs or team.agents)


def _price_and_window(model: ModelInfo) -> str:
    price = "price unknown"
    if model.input_usd_per_million is not None:
        price = f"${model.input_usd_per_million:g} in, ${model.output_usd_per_million:g} out"
        price += " per million tokens"
    return price + (f"; window {model.context_window:,}" if model.context_window else "")


def _response(value: BaseModel, text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=value.model_dump(mode="json"),
        is_error=is_error,
    )


@contextmanager
def as_protocol_errors(data: Any = None) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise MCPError(types.INVALID_PARAMS, str(error), data) from None
    except SwarmError as error:
        raise MCPError(types.INTERNAL_ERROR, str(error), data) from None
