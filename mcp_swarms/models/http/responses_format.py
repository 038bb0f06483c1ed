"""OpenAI's Responses API, translated from and to the chat-completions format."""

from typing import Any

from mcp_swarms.models.http.usage_reports import as_chat_usage

#: The field of `Reply.echo` that holds a reply's output items, in their order.
ITEMS = "response_items"
Json = dict[str, Any]
LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def input_items(messages: list[Json]) -> list[Json]:
    return [item for message in messages for item in _items(message)]


def without_items(messages: list[Json]) -> list[Json]:
    """The messages for any other API."""
    return [{n: v for n, v in m.items() if n != ITEMS} if ITEMS in m else m for m in messages]


def without_nulls(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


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


def body_of(chat: Json) -> Json:
    """A request's body, from that of a chat completion."""
    body: Json = {name: chat[name] for name in ("model", "temperature", "stream") if name in chat}
    body |= {"input": input_items(chat["messages"]), "max_output_tokens": chat["max_tokens"]}
    if effort := chat.get("reasoning_effort"):
        body["reasoning"] = {"effort": effort}
    if tools := chat.get("tools"):
        body["tools"] = [_flat(t, "function", strict=False) for t in tools]
    if choice := chat.get("tool_choice"):
        body["tool_choice"] = choice if isinstance(choice, str) else _flat(choice, "function")
    if form := chat.get("response_format"):
        body["text"] = {"format": _flat(form, "json_schema", strict=False)}
    return body


def _flat(nested: Json, kind: str, **more: object) -> Json:
    return {"type": kind, **nested[kind], **more} if kind in nested else nested


def completion_of(response: Json) -> Json:
    """A whole response, as a chat completion."""
    items = [without_nulls(item) for item in response["output"]]
    parts = [part for i in items if i["type"] == "message" for part in i.get("content", ())]
    message = {
        "content": "".join(part.get("text") or "" for part in parts),
        "refusal": "".join(part.get("refusal") or "" for part in parts),
        "tool_calls": [_call(item) for item in items if item["type"] == "function_call"],
        ITEMS: items,
    }
    reason = (response.get("incomplete_details") or {}).get("reason") or "stop"
    return {
        "choices": [{"message": message, "finish_reason": reason}],
        "usage": as_chat_usage(response.get("usage") or {}),
    }


def chunk_of(event: Json) -> Json:
    """What an event adds to the text or to a tool's arguments, as a chunk of a chat completion."""
    delta: Json = {}
    index = event.get("output_index", 0)
    match event:
        case {"type": "response.output_text.delta", "delta": text}:
            delta = {"content": text}
        case {"type": "response.function_call_arguments.delta", "delta": text}:
            delta = {"tool_calls": [{"index": index, "function": {"arguments": text}}]}
        case {"type": "response.output_item.added", "item": {"type": kind}}:
            delta = {"reasoning": kind}  # Whatever it has begun, the model is at work.
    return {"choices": [{"delta": delta}]}


def _call(item: Json) -> Json:
    function = {"name": item["name"], "arguments": item.get("arguments", "")}
    return {"id": item["call_id"], "type": "function", "function": function}
