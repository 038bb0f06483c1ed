"""Puts a flawed reply into the form that an API's client accepts, so that it is not paid twice."""

import json
from typing import Any

from mcp_swarms.models.http.usage_reports import whole_number

Json = dict[str, Any]


def repair_usage(event: Json) -> bool:
    """Give `event` the counts that a client needs, as integers. Returns whether it has any."""
    match event:
        case {"response": dict(whole)} | {"type": "message_start", "message": dict(whole)}:
            return repair_usage(whole)
        case {"type": "message" | "message_delta"}:
            name, needed = "usage", ["output_tokens"]
            if event["type"] == "message":
                needed.append("input_tokens")
        case {"object": "response"}:
            name, needed = "usage", ["input_tokens", "output_tokens", "total_tokens"]
        case {"candidates": _}:
            name, needed = "usageMetadata", ["promptTokenCount", "totalTokenCount"]
        case {"usage": usage, "choices": _} if usage is not None:
            name, needed = "usage", ["prompt_tokens", "completion_tokens", "total_tokens"]
        case _:
            return False
    given = event.get(name)
    event[name] = dict.fromkeys(needed, 0) | _integers(given if isinstance(given, dict) else {})
    return True


def _integers(usage: Json) -> Json:
    repaired = dict(usage)
    for name, value in usage.items():
        if isinstance(value, dict):
            repaired[name] = _integers(value)
        elif name.endswith(("_tokens", "TokenCount")):
            repaired[name] = whole_number(value)
    return repaired


def as_events(body: Json) -> list[Json]:
    """A whole body, from a server that was asked for a stream, as the events of one."""
    match body:
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            if calls := message.get("tool_calls"):
                message["tool_calls"] = [call | {"index": at} for at, call in enumerate(calls)]
            ending: Json = {
                "index": 0,
                "delta": {},
                "finish_reason": choice.get("finish_reason") or "stop",
            }
            chunk = body | {"object": "chat.completion.chunk"}
            said = {"choices": [{"index": 0, "delta": message}], "usage": None}
            return [chunk | said, chunk | {"choices": [ending]}]
        case {"type": "message", "content": list(blocks)}:
            return [
                {"type": "message_start", "message": body | {"content": [], "stop_reason": None}},
                *(event for at, block in enumerate(blocks) for event in _block_events(at, block)),
                {
                    "type": "message_delta",
                    "delta": body | {"content": []},
                    "usage": body.get("usage"),
                },
                {"type": "message_stop"},
            ]
        case {"object": "response", "output": list(items)}:
            events = [event for at, item in enumerate(items) for event in _item_events(at, item)]
            return [*events, {"type": f"response.{body.get('status')}", "response": body}]
        case {"candidates": _} | {"error": _}:
            return [body]
    return []


def _block_events(index: int, block: Json) -> list[Json]:
    texts = [name for name in ("text", "thinking", "signature") if name in block]
    deltas = [{"type": f"{name}_delta", name: block[name]} for name in texts]
    empty = block | dict.fromkeys(texts, "")
    if "input" in block:
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        empty["input"] = {}
    return [
        {"type": "content_block_start", "index": index, "content_block": empty},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def _item_events(index: int, item: Json) -> list[Json]:
    place = {"output_index": index, "item_id": item.get("id"), "content_index": 0}
    if item.get("type") == "function_call":
        kind, text, empty = "function_call_arguments", item.get("arguments"), {"arguments": ""}
    else:
        parts = item.get("content", ()) if item.get("type") == "message" else ()
        kind, text, empty = "output_text", "".join(part.get("text", "") for part in parts), {}
    return [
        place | {"type": "response.output_item.added", "item": item | empty},
        place | {"type": f"response.{kind}.delta", "delta": text},
        place | {"type": "response.output_item.done", "item": item},
    ]
