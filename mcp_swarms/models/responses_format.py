"""OpenAI's Responses API, translated from and to the chat-completions format."""

from typing import Any

#: The field of `Reply.echo` that holds a reply's output items, in their order.
ITEMS = "response_items"
Json = dict[str, Any]


def input_items(messages: list[Json]) -> list[Json]:
    return [item for message in messages for item in _items(message)]


def without_items(messages: list[Json]) -> list[Json]:
    """The messages for any other API."""
    return [{n: v for n, v in m.items() if n != ITEMS} if ITEMS in m else m for m in messages]


def _items(message: Json) -> list[Json]:
    if ITEMS in message:  # Reasoning is refused without the item that followed it.
        return list(message[ITEMS])
    role, content = message["role"], message.get("content") or []
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    if role == "tool":
        output = "".join(block.get("text", "") for block in blocks)
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}
        ]
    parts = [_part(block, role) for block in blocks]
    said = [{"type": "message", "role": role, "content": parts}] if parts else []
    return said + [
        {
            "type": "function_call",
            "call_id": call["id"],
            "name": call["function"]["name"],
            "arguments": call["function"]["arguments"],
        }
        for call in message.get("tool_calls") or ()
    ]


def _part(block: Json, role: str) -> Json:
    if block["type"] == "image_url":
        return {"type": "input_image", "image_url": block["image_url"]["url"], "detail": "auto"}
    return {"type": "output_text" if role == "assistant" else "input_text", "text": block["text"]}
