"""A streaming stand-in for the model behind Claude Code and Codex.

It calls `aggregate` as soon as it is offered, and keeps what the client hands back.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CALL_ID, DONE = "call_aggregate", "The swarm has answered."
ARGUMENTS = json.dumps({"task": "Go", "wait_seconds": 200})
_MOST_TURNS = 20


class ClientModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        #: The tool's result, as the model was shown it.
        self.result = None


@contextmanager
def client_model():
    with ClientModel() as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        wire = {"/v1/messages": _messages, "/v1/responses": _responses}.get(self.path.split("?")[0])
        if wire is None:
            self.send_error(404)
            return
        self.server.requests.append(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in wire(self.server, request):
            data = json.dumps({"type": kind, **fields})
            self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())


def _messages(model, request):
    """Anthropic's Messages API."""
    for message in request["messages"]:
        for block in message["content"]:
            if isinstance(block, dict) and block.get("tool_use_id") == CALL_ID:
                model.result = _text(block["content"])
    tool = next((t["name"] for t in request.get("tools", []) if _is_aggregate(t)), None)
    if model.result is None and len(model.requests) < _MOST_TURNS:
        # Claude Code hides a server's tools until they are searched for.
        search = (f"search_{len(model.requests)}", "ToolSearch", '{"query": "swarms aggregate"}')
        call_id, name, arguments = (CALL_ID, tool, ARGUMENTS) if tool else search
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": arguments}, "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta, reason = {"type": "text_delta", "text": DONE}, "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(model.requests)}", "type": "message", "role": "assistant"}
    message |= {"model": request["model"], "content": [], "usage": usage}
    yield "message_start", {"message": message}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": reason}, "usage": usage}
    yield "message_stop", {}


def _responses(model, request):
    """OpenAI's Responses API, where a server's tools come in a namespace."""
    for given in request["input"]:
        if given.get("type") == "function_call_output" and given["call_id"] == CALL_ID:
            model.result = _text(given["output"])
    offered = (
        {"namespace": group["name"], "name": tool["name"]}
        for group in request.get("tools", [])
        for tool in group.get("tools", [])
        if _is_aggregate(tool)
    )
    if (tool := next(offered, None)) and model.result is None:
        item = {"type": "function_call", "call_id": CALL_ID, "arguments": ARGUMENTS, **tool}
    else:
        content = [{"type": "output_text", "text": DONE}]
        item = {"type": "message", "role": "assistant", "content": content}
    response = {"id": f"resp_{len(model.requests)}"}
    yield "response.created", {"response": response}
    yield "response.output_item.done", {"item": item}
    yield "response.completed", {"response": response}


def _is_aggregate(tool):
    return tool.get("name", "").endswith("aggregate")


def _text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
