"""A loopback stand-in that speaks to each program as its vendor would."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT, CACHED, OUTPUT = 120, 20, 7
LOGIN = "token-of-the-login"


@dataclass
class Refuse:
    status: int
    message: str


@dataclass
class Use:
    """A call of a tool, whether or not it was offered. Codex has tools that take plain text."""

    tool: str
    arguments: dict | str


class Hang:
    """Give no answer until the program hangs up."""


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    hung_up: bool = False

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class Vendors(ThreadingHTTPServer):
    """`script` maps what was `Asked` to a text, a `Use`, a `Refuse` or `Hang`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = lambda asked: "Hello from the stand-in."
        self.asked, self.others = [], []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        events = next((events for end, events in _WIRES.items() if path.endswith(end)), None)
        if events is None:
            return self.do_GET()
        asked = Asked(path, {k.lower(): v for k, v in self.headers.items()}, json.loads(raw))
        self.server.asked.append(asked)
        answer = self.server.script(asked)
        if answer is Hang:
            with suppress(ConnectionError):
                self.rfile.read(1)
            asked.hung_up = True
            return None
        if isinstance(answer, Refuse):
            error = {"message": answer.message, "type": "error", "code": answer.status}
            return self._send(answer.status, "application/json", json.dumps({"error": error}))
        return self._send(200, "text/event-stream", "".join(map(_event, events(answer))))

    def do_GET(self):
        self.server.others.append(f"{self.command} {self.path}")
        self._send(404, "application/json", "{}")

    # It is also the programs' proxy, so that nothing they send can leave the machine.
    do_CONNECT = do_HEAD = do_GET

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _anthropic(answer):
    if isinstance(answer, Use):
        block = {"type": "tool_use", "id": "toolu_1", "name": answer.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-sonnet-5"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if isinstance(answer, Use) else "end_turn"},
            "usage": {"output_tokens": OUTPUT},
        },
        {"type": "message_stop"},
    ]


def _openai(answer):
    if not isinstance(answer, Use):
        content = [{"type": "output_text", "text": answer}]
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    elif isinstance(answer.arguments, str):
        item = {"type": "custom_tool_call", "input": answer.arguments}
    else:
        item = {"type": "function_call", "arguments": json.dumps(answer.arguments)}
    if isinstance(answer, Use):
        item |= {"name": answer.tool, "call_id": f"call_{id(answer)}"}
    usage = {
        "input_tokens": INPUT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "total_tokens": INPUT + OUTPUT,
    }
    return [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
    ]


def _google(answer):
    part = {"text": answer}
    if isinstance(answer, Use):
        part = {"functionCall": {"name": answer.tool, "args": answer.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {
        "promptTokenCount": INPUT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - 2,
        "thoughtsTokenCount": 2,
        "totalTokenCount": INPUT + OUTPUT,
    }
    return [{"candidates": [candidate], "usageMetadata": usage}]


_WIRES = {"/messages": _anthropic, "/responses": _openai, ":streamGenerateContent": _google}
