"""Counting a request's input for free, never too low. Every function here blocks."""

import hashlib
import json
import math
import os
import threading
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from mcp_swarms.models.base import Request
from mcp_swarms.models.http.network import fetch_json

TIMEOUT = 10.0
#: Each tokenizer's file in a tiktoken cache, and how the SHA-256 of its content starts.
_FILES = {
    "o200k_base": ("fb374d419588a4632f3f557e76b4b70aebbca790", "446a9538cb6c348e"),
    "cl100k_base": ("9b5ad71b2ce5302211f9c61530b329a4922fc6a4", "223921b76ee99bde"),
}
# The tokenizer's time can grow with the square of a word's length, so it is given short pieces.
_PIECE, _PIECE_TOKENS = 2_000, 2
_MARGIN, _REQUEST_TOKENS, _TURN_TOKENS, _TOOL_TOKENS = 1.02, 300, 12, 50
_ANTHROPIC_COUNTS = (
    "model",
    "messages",
    "system",
    "tools",
    "tool_choice",
    "thinking",
    "output_config",
    "output_format",
)
_NOT_FORWARDED = ("host", "content-length", "connection", "accept-encoding")
_loading = threading.Lock()


@dataclass(frozen=True)
class HttpRequest:
    """A model call as it would be sent."""

    url: str
    headers: dict[str, str]
    body: dict[str, Any]


def count_locally(request: Request, model: str, folder: Path, image_tokens: int) -> int | None:
    """With OpenAI's tokenizer from `folder`. None unless tiktoken knows the one of `model`."""
    import tiktoken

    deadline = time.monotonic() + TIMEOUT
    try:
        name = tiktoken.encoding_name_for_model(model)
    except KeyError:
        return None
    if name not in _FILES:
        return None
    with _loading:
        encoding = _encoding(name, folder)

    def count(text: str) -> int:
        total = 0
        for start in range(0, len(text), _PIECE):
            if time.monotonic() > deadline:  # Nobody waits for the result any more.
                raise TimeoutError
            total += len(encoding.encode_ordinary(text[start : start + _PIECE])) + _PIECE_TOKENS
        return total

    total = count(request.system)
    for turn in request.turns:
        total += _TURN_TOKENS + count(turn.text) + image_tokens * len(turn.images)
        if turn.call:
            total += count(turn.call.id + turn.call.name)
        if turn.reply:
            total += sum(_TOOL_TOKENS + count(c.name + c.arguments) for c in turn.reply.tool_calls)
            # Encrypted reasoning cannot be read, but it has no more tokens than bytes.
            hidden = {key: value for key, value in turn.reply.echo.items() if key != "tool_calls"}
            total += len(json.dumps(hidden))
    for spec in filter(None, (*request.tools, request.response_schema)):
        # The provider rewrites a schema in a form that it does not publish.
        total += _TOOL_TOKENS + 2 * count(json.dumps(vars(spec)))
    return _with_margin(total)


@cache
def _encoding(name: str, folder: Path) -> Any:
    import tiktoken

    file, digest = _FILES[name]
    # tiktoken would download a file that is missing or damaged.
    if not hashlib.sha256((folder / file).read_bytes()).hexdigest().startswith(digest):
        raise OSError(f"The tokenizer {name} is damaged.")
    os.environ["TIKTOKEN_CACHE_DIR"] = str(folder)  # As LiteLLM does when it counts.
    return tiktoken.get_encoding(name)


def count_at_anthropic(call: HttpRequest) -> int:
    address, mark, query = call.url.partition("?")
    body = {name: call.body[name] for name in _ANTHROPIC_COUNTS if name in call.body}
    return _with_margin(_ask(f"{address}/count_tokens{mark}{query}", call, body, "input_tokens"))


def count_at_gemini(call: HttpRequest) -> int:
    address, action, query = call.url.rpartition(":generateContent")
    if not action:  # Sent unchanged, this would be a paid call.
        raise ValueError("The address is not Gemini's.")
    body = {"generateContentRequest": call.body | {"model": f"models/{address.split('/')[-1]}"}}
    counted = _ask(f"{address}:countTokens{query}", call, body, "totalTokens")
    # A response schema is billed as input, and may not be in the count.
    return _with_margin(counted + len(json.dumps(call.body.get("generationConfig", {}))))


def _ask(url: str, call: HttpRequest, body: dict[str, Any], field: str) -> int:
    headers = {k: v for k, v in call.headers.items() if k.lower() not in _NOT_FORWARDED}
    counted = fetch_json(url, headers, body, timeout=TIMEOUT)[field]
    if type(counted) is not int or counted <= 0:
        raise ValueError("No count came back.")
    return counted


def _with_margin(tokens: int) -> int:
    return math.ceil(tokens * _MARGIN) + _REQUEST_TOKENS
