"""A server on loopback that sends the raw bodies it is given, and keeps the requests."""

import inspect
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.test_utils import TestServer


@dataclass(frozen=True)
class Raw:
    """One HTTP response. Text is sent as it is, and anything else as JSON."""

    body: Any
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Received:
    method: str
    url: str
    path: str
    #: Names are in lower case.
    headers: dict[str, str]
    body: Any


def events(*items: Any) -> Raw:
    """A stream of server-sent events. An item's `type` is also its event's name."""
    lines = []
    for item in items:
        name = f"event: {item['type']}\n" if isinstance(item, dict) and "type" in item else ""
        lines.append(f"{name}data: {item if isinstance(item, str) else json.dumps(item)}\n\n")
    return Raw("".join(lines), headers={"content-type": "text/event-stream"})


@dataclass
class RawProvider:
    url: str = ""
    #: The answer to a POST, or a function from the request to it.
    answer: Raw | Callable[[Received], Any] = field(default_factory=lambda: Raw({}, 404))
    #: The answers to GETs, by path.
    pages: dict[str, Raw] = field(default_factory=dict)
    received: list[Received] = field(default_factory=list)

    async def handle(self, request: web.Request) -> web.Response:
        headers = {name.lower(): value for name, value in request.headers.items()}
        body = await request.json() if request.can_read_body else None
        received = Received(request.method, str(request.url), request.path, headers, body)
        self.received.append(received)
        raw: Any = self.answer
        if request.method == "GET":
            raw = self.pages.get(request.path, Raw({}, 404))
        if callable(raw) and inspect.isawaitable(raw := raw(received)):
            raw = await raw
        return web.Response(
            body=(raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode(),
            status=raw.status,
            headers={"content-type": "application/json"} | raw.headers,
        )


@asynccontextmanager
async def raw_provider() -> AsyncIterator[RawProvider]:
    provider = RawProvider()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", provider.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        provider.url = f"http://127.0.0.1:{server.port}"
        yield provider
