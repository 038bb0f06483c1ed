"""ZeroEval's recorded replies, and a provider on loopback that gives them again."""

import json
import re
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmarks.script import tokens

#: List prices in USD per million input and output tokens.
PRICES = {
    "claude-3-5-haiku-20241022": (0.8, 4),
    "claude-3-5-sonnet-20241022": (3, 15),
    "deepseek-v2.5-0908": (0.14, 0.28),
    "gemini-1.5-flash": (0.075, 0.3),
    "gemini-1.5-flash-exp-0827": (0.075, 0.3),
    "gemini-1.5-pro-exp-0801": (1.25, 5),
    "gemini-1.5-pro-exp-0827": (1.25, 5),
    "gpt-4o-2024-08-06": (2.5, 10),
    "gpt-4o-mini-2024-07-18": (0.15, 0.6),
    "grok-2-1212": (2, 10),
    "Mistral-Large-2": (2, 6),
    "o1-mini-2024-09-12": (1.1, 4.4),
    "Qwen2.5-72B-Instruct": (0.36, 0.4),
}
_OUR_KEYS = {"reasoning": "reason", "answer": "choice"}
_THEIR_KEYS = re.compile(r'(?<=")(reasoning|answer)(?="\s*:)')


@dataclass(frozen=True)
class Recording:
    #: The known answer, by question.
    known: dict[str, str]
    #: By model, then by question.
    replies: dict[str, dict[str, str]]


def read_recording(folder: Path, models: Sequence[str]) -> Recording:
    """The questions that all of `models` were asked. A reply's two keys get our names."""
    known: dict[str, str] = {}
    replies: dict[str, dict[str, str]] = {model: {} for model in models}
    for model in models:
        for row in json.loads((folder / f"{model}.json").read_text("utf-8")):
            question = row["question"].strip()
            known[question] = row["answer"].removeprefix("# ")  # GSM8K marks its answers so.
            replies[model][question] = _THEIR_KEYS.sub(lambda k: _OUR_KEYS[k[0]], row["output"][0])
    shared = {q: a for q, a in known.items() if all(q in given for given in replies.values())}
    return Recording(shared, replies)


def config_toml(url: str) -> str:
    """Every model as an alias with its price, served at `url`."""
    return "".join(
        f'[models."{model}"]\nmodel = "openai/replay-{model}"\nbase_url = "{url}/v1"\n'
        f"input_price = {input_price}\noutput_price = {output_price}\n"
        for model, (input_price, output_price) in PRICES.items()
    )


@asynccontextmanager
async def replaying(recording: Recording) -> AsyncIterator[str]:
    """The address of a provider that answers each question as the named model once did."""
    longest_first = sorted(recording.known, key=len, reverse=True)  # One may contain another.

    async def answer(request: web.Request) -> web.Response:
        body = await request.json()
        prompt = "\n".join(_text(message.get("content")) for message in body["messages"])
        question = next((question for question in longest_first if question in prompt), None)
        if question is None:
            raise web.HTTPBadRequest(text="This question was not recorded.")
        reply = recording.replies[body["model"].removeprefix("replay-")][question]
        read, written = tokens(prompt + json.dumps(body.get("tools", ""))), tokens(reply)
        part = "delta" if body.get("stream") else "message"
        choice = {part: {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        usage = {"prompt_tokens": read, "completion_tokens": written}
        whole = {
            "id": "replayed",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, **choice}],
            "usage": usage | {"total_tokens": read + written},
        }
        if not body.get("stream"):
            return web.json_response(whole)
        events = f"data: {json.dumps(whole)}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", answer)])
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        await runner.cleanup()


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(b["text"] for b in content or [])
