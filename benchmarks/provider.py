"""A simulated provider of chat completions, on loopback. It prints its address, then serves."""

import asyncio
import json
import socket
import time
from dataclasses import asdict, dataclass
from typing import Any

from aiohttp import web

from benchmarks import script
from benchmarks.billing import Bill, PrefixCache
from benchmarks.script import TOKEN_CHARACTERS, Scenario, tokens

Json = dict[str, Any]
_HEAD = {"id": "chatcmpl-simulated", "created": 0, "model": script.MODEL}
# AutoGen's default prompt for choosing the next speaker.
_SELECTING = "select the next role"


@dataclass
class Completion:
    text: str
    #: The tool whose arguments `text` is, if any.
    tool: str | None
    starts_at: float
    usage: Json

    @property
    def finish_reason(self) -> str:
        return "tool_calls" if self.tool else "stop"

    def message(self, text: str) -> Json:
        if not self.tool:
            return {"role": "assistant", "content": text}
        function = {"name": self.tool, "arguments": text}
        call = {"index": 0, "id": "call_0", "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}

    def delta(self, text: str) -> Json:
        if not self.tool:
            return {"content": text}
        return {"tool_calls": [{"index": 0, "function": {"arguments": text}}]}


class Provider:
    """Answers the requests of one scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.bill, self.cache = scenario, Bill(), PrefixCache()
        self.kept: list[str] = []
        #: When the first request arrived, on a clock that all processes share.
        self.first_at = 0.0

    async def answer(self, request: web.Request) -> web.StreamResponse:
        arrived, raw = time.monotonic(), await request.text()
        self.first_at = self.first_at or arrived
        if self.bill.calls % self.scenario.keep_every == self.scenario.keep_every // 2:
            self.kept.append(raw)
        body = json.loads(raw)
        completion = self._compose(body, arrived)
        if body.get("stream"):
            return await self._stream(request, completion)
        await self._until_written(completion, tokens(completion.text))
        self.bill.output += tokens(completion.text)
        message = completion.message(completion.text)
        choice = {"index": 0, "message": message, "finish_reason": completion.finish_reason}
        whole = {"object": "chat.completion", "choices": [choice], "usage": completion.usage}
        return web.json_response(_HEAD | whole)

    def _compose(self, body: Json, arrived: float) -> Completion:
        prompt = _prompt(body)
        turn, agent = script.turn_and_agent(prompt)
        reply = self.scenario.reply(turn, agent)
        tool = body["tools"][0]["function"] if body.get("tools") else None
        if tool:
            known = {"score": reply.score, "message": reply.text}
            arguments = {field: known[field] for field in tool["parameters"]["properties"]}
            text = json.dumps(arguments, separators=(",", ":"))
        elif _SELECTING in prompt:
            text = script.name(self.scenario.speakers()[turn])
        else:
            text = reply.text
        cached = self.cache.read(prompt) if self.scenario.prefix_cache else 0
        self.bill.add_input(tokens(prompt), cached)
        self.bill.whole_output += tokens(text)
        usage = {
            "prompt_tokens": tokens(prompt),
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": tokens(text),
            "total_tokens": tokens(prompt) + tokens(text),
        }
        return Completion(text, tool and tool["name"], arrived + reply.delay, usage)

    async def _stream(self, request: web.Request, completion: Completion) -> web.StreamResponse:
        """One token a chunk, until the caller closes the stream, which cancels this."""

        async def send(delta: Json | None, finish: str | None = None, **more: Json) -> None:
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            chunk = {
                "object": "chat.completion.chunk",
                "choices": [] if delta is None else [choice],
            }
            await response.write(f"data: {json.dumps(_HEAD | chunk | more)}\n\n".encode())

        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await self._until_written(completion, 0)
        try:
            await response.prepare(request)
            await send(completion.message(""))
            for count, at in enumerate(range(0, len(completion.text), TOKEN_CHARACTERS), 1):
                await self._until_written(completion, count)
                self.bill.output += 1
                await send(completion.delta(completion.text[at : at + TOKEN_CHARACTERS]))
            await send({}, completion.finish_reason)
            await send(None, usage=completion.usage)
            await response.write_eof(b"data: [DONE]\n\n")
        except ConnectionError:  # The stream was closed between two writes.
            pass
        return response

    async def _until_written(self, completion: Completion, count: int) -> None:
        due = completion.starts_at + count * self.scenario.seconds_per_token
        await asyncio.sleep(due - time.monotonic())


def _prompt(body: Json) -> str:
    """The request as a model reads it: the tools, then the messages."""
    parts = [json.dumps(body["tools"])] if body.get("tools") else []
    for message in body["messages"]:
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(b["text"] for b in content)
        parts.append(f"<{message['role']}>{text}")
    return "".join(parts)


def serve() -> None:
    provider = Provider(Scenario(0, 0))

    async def begin(request: web.Request) -> web.Response:
        nonlocal provider
        provider = Provider(Scenario(**await request.json()))
        return web.json_response({})

    async def bill(request: web.Request) -> web.Response:
        more = {"cents": provider.bill.cents, "first_at": provider.first_at}
        return web.json_response(asdict(provider.bill) | more)

    async def kept(request: web.Request) -> web.Response:
        return web.json_response(text=f"[{','.join(provider.kept)}]")

    async def answer(request: web.Request) -> web.StreamResponse:
        return await provider.answer(request)

    app = web.Application(client_max_size=10**8)
    app.add_routes([web.post("/scenario", begin), web.get("/bill", bill), web.get("/kept", kept)])
    app.add_routes([web.post("/v1/chat/completions", answer)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, backlog=1024, handler_cancellation=True, print=None)


if __name__ == "__main__":
    serve()
