"""Anthropic's search, whose results must go back to it for as long as the turn lasts."""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import groupby
from typing import Any

from mcp_swarms.models.base import Reply, Request
from mcp_swarms.models.search.search import Search
from mcp_swarms.models.search.sources import objects_in, sources_in

#: The field of `Reply.echo` that holds a reply's content blocks, in their order.
BLOCKS = "search_blocks"
_CALL = "server_tool_use"
_ANSWER_NOW = "You cannot search any more. Finish your answer with what you have found."


class AnthropicSearch(Search):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._blocks: list[dict[str, Any]] = []
        self._pieces: dict[str, list[str]] = {}
        self._stop_reason = None

    def turn_on(self, arguments: dict[str, Any]) -> None:
        # Later versions of the tool also run code, and fewer models take them.
        tool = {"type": "web_search_20250305", "name": "web_search"}
        self.add_tool(arguments, tool | {"max_uses": self.request.search_limit})

    def read(self, body: dict[str, Any]) -> None:
        match body:
            case {"content": list(blocks)}:
                self._blocks, self._stop_reason = objects_in(blocks), body.get("stop_reason")
            case {"content_block": dict(block)}:
                self._blocks.append(deepcopy(block))
            case {"type": "content_block_delta", "delta": dict(delta)} if self._blocks:
                self._add(delta)
            case {"type": "content_block_stop"} if self._blocks:
                self._end_block()
            case {"delta": {"stop_reason": reason}}:
                self._stop_reason = reason
        match body:
            case {"usage": {"server_tool_use": {"web_search_requests": int(searches)}}}:
                self.searches = max(searches, 0)

    def _add(self, delta: dict[str, Any]) -> None:
        if citation := delta.get("citation"):
            block = self._blocks[-1]
            block["citations"] = [*objects_in(block.get("citations")), citation]
        for field in ("text", "thinking", "signature", "partial_json"):
            if isinstance(delta.get(field), str):
                self._pieces.setdefault(field, []).append(delta[field])

    def _end_block(self) -> None:
        block, pieces, self._pieces = self._blocks[-1], self._pieces, {}
        with suppress(ValueError):  # There is no input, or the output limit cut it off.
            block["input"] = json.loads("".join(pieces.pop("partial_json", ())))
        for field, parts in pieces.items():
            block[field] = (block.get(field) or "") + "".join(parts)

    def added_to(self, reply: Reply) -> Reply:
        for block in self._blocks:
            self.cited += sources_in(block.get("citations"))
            match block:
                case {"type": "web_search_tool_result", "content": {"error_code": str(code)}}:
                    self.errors.append(code)
                case {"type": "web_search_tool_result", "content": results}:
                    self.found += sources_in(results)
        reply = replace(super().added_to(reply), text=_text(self._blocks) or reply.text)
        if self._stop_reason == "pause_turn":  # LiteLLM reports it as a reply that was cut off.
            reply = replace(reply, paused=True, cut_off=False)
        if not (reply.paused or reply.tool_calls):
            return reply
        # LiteLLM would rebuild the blocks from its own fields, in another order.
        echo = {name: value for name, value in reply.echo.items() if name == "tool_calls"}
        blocks = [block for block in self._blocks if block.get("type") != "tool_use"]
        return replace(reply, echo=echo | {BLOCKS: blocks})


def _text(blocks: list[dict[str, Any]]) -> str:
    """A citation splits a sentence into blocks, but a search comes between paragraphs."""
    runs = groupby(blocks, key=lambda block: block.get("type") == "text")
    texts = ("".join(b.get("text") or "" for b in run) for is_text, run in runs if is_text)
    return "\n\n".join(filter(str.strip, texts))


def continued(paused: Reply, reply: Reply) -> Reply:
    """`reply`, and the paused reply that it goes on from, as one."""
    text = "\n\n".join(filter(str.strip, (paused.text, reply.text)))
    if not (reply.paused or reply.tool_calls):
        return replace(reply, text=text)
    blocks = [*paused.echo.get(BLOCKS, ()), *reply.echo.get(BLOCKS, ())]
    limit = reply.search_limit or paused.search_limit
    return replace(reply, text=text, echo=reply.echo | {BLOCKS: blocks}, search_limit=limit)


def restore_blocks(rows: list[dict[str, Any]], to_anthropic: bool, may_search: bool) -> None:
    """Put earlier searches back into the messages. Another vendor gets only their text."""
    results = {block.get("tool_use_id") for row in rows for block in row.get(BLOCKS, ())}
    is_paused = bool(rows) and BLOCKS in rows[-1]
    for row in rows:
        blocks = [
            block
            for block in row.pop(BLOCKS, ())
            # A search that is still to be run needs the tool.
            if may_search or block.get("type") != _CALL or block.get("id") in results
        ]
        if blocks and to_anthropic:
            row["content"] = deepcopy(blocks)
    if is_paused and not (to_anthropic and may_search):
        rows.append({"role": "user", "content": _ANSWER_NOW})
