"""A finished answer, sent again as each wire format's stream of events."""

import json
import re

from aiohttp import web

PIECE = 24


async def stream(request, call, say, whole):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for piece, event in EVENTS[call.wire](whole, call):
        if piece and say.pace and await say.pace(call.streamed):
            return response
        name = f"event: {event['type']}\n" if "type" in event else ""
        await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        call.streamed += piece
    if call.wire == "chat":
        await response.write(b"data: [DONE]\n\n")
    return response


def _pieces(text):
    return [text[at : at + PIECE] for at in range(0, len(text or ""), PIECE)]


def _chat(whole, call):
    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"choices": [choice]}

    head = {name: whole[name] for name in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    (choice,) = whole["choices"]
    for piece in _pieces(choice["message"]["content"]):
        yield piece, chunk({"role": "assistant", "content": piece})
    if notes := choice["message"].get("annotations"):
        yield "", chunk({"annotations": notes})
    for index, called in enumerate(choice["message"].get("tool_calls", ())):
        opening = called | {"index": index, "function": called["function"] | {"arguments": ""}}
        yield "", chunk({"role": "assistant", "tool_calls": [opening]})
        for piece in _pieces(called["function"]["arguments"]):
            yield piece, chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield "", chunk({}, choice["finish_reason"])
    if "usage" in whole:
        yield "", head | {"choices": [], "usage": whole["usage"]}


def _responses(whole, call):
    yield "", {"type": "response.created", "response": whole | {"output": [], "usage": None}}
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        is_call = item["type"] == "function_call"
        empty = item | (
            {"arguments": ""} if is_call else {"content": []} if "content" in item else {}
        )
        yield "", {"type": "response.output_item.added", "item": empty} | place
        kind = "function_call_arguments" if is_call else "output_text"
        text = item["arguments"] if is_call else "".join(c["text"] for c in item.get("content", ()))
        for piece in _pieces(text):
            yield piece, {"type": f"response.{kind}.delta", "delta": piece} | place
        yield "", {"type": "response.output_item.done", "item": item} | place
    yield "", {"type": f"response.{whole['status']}", "response": whole}


def _anthropic(whole, call):
    """It holds back each argument of a tool until it is whole, unless the tool says otherwise."""
    own = [tool for tool in call.body.get("tools", ()) if "input_schema" in tool]
    is_eager = all(tool.get("eager_input_streaming") for tool in own)
    opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield "", {"type": "message_start", "message": whole | opening}
    for index, block in enumerate(whole["content"]):
        is_call = block["type"] in ("tool_use", "server_tool_use")
        blanks = {"input": {}, "text": "", "citations": [], "thinking": "", "signature": ""}
        empty = {name: blanks.get(name, value) for name, value in block.items()}
        yield "", {"type": "content_block_start", "index": index, "content_block": empty}
        deltas = [{"type": "citations_delta", "citation": c} for c in block.get("citations", ())]
        deltas += [
            {"type": f"{n}_delta", n: block[n]} for n in ("thinking", "signature") if n in block
        ]
        for delta in deltas:
            yield "", {"type": "content_block_delta", "index": index, "delta": delta}
        kind, field = ("input_json_delta", "partial_json") if is_call else ("text_delta", "text")
        text = json.dumps(block["input"]) if is_call else block.get("text")
        for piece in (
            re.split(r'(?=, "\w+": )', text) if is_call and not is_eager else _pieces(text)
        ):
            delta = {"type": kind, field: piece}
            yield piece, {"type": "content_block_delta", "index": index, "delta": delta}
        yield "", {"type": "content_block_stop", "index": index}
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]}
    yield "", {"type": "message_delta"} | ending
    yield "", {"type": "message_stop"}


def _gemini(whole, call):
    """It sends a function call in one piece."""

    def chunk(part, **rest):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}} | rest]}

    (candidate,) = whole["candidates"]
    for part in candidate["content"]["parts"]:
        for piece in _pieces(part.get("text")):
            yield piece, chunk({"text": piece})
        if "functionCall" in part:
            yield json.dumps(part["functionCall"]["args"]), chunk(part)
        elif "text" not in part:
            yield "", chunk(part)
    last = chunk({"text": ""}, **{name: candidate[name] for name in candidate.keys() - {"content"}})
    yield "", last | {"usageMetadata": whole["usageMetadata"]}


EVENTS = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}
