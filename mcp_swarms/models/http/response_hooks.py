"""Hooks for an HTTP client, which show a response to a `Meter` before an API's client parses it.

Those clients fail a paid reply over a small flaw, and keep nothing of it. So the hooks also repair
what they pass on. They leave alone any request that is not made inside `metered`.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from mcp_swarms.models.base import is_rejection
from mcp_swarms.models.http import repairs
from mcp_swarms.models.http.meter import Meter, error_in

_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)
# After the end of a reply, only its usage is worth waiting for.
_SECONDS_FOR_USAGE = 10


@contextmanager
def metered(meter: Meter) -> Iterator[None]:
    token = _meter.set(meter)
    try:
        yield
    finally:
        _meter.reset(token)


def with_hooks(client: Any) -> Any:
    """`client`, an `AsyncClient` of httpx or httpx2, with the hooks added."""
    for name, hook in (("request", _on_request), ("response", _on_response)):
        if hook not in client.event_hooks[name]:
            client.event_hooks[name].append(hook)
    return client


async def _on_request(request: Any) -> None:
    if meter := _meter.get():
        meter.evidence.was_rejected = False


async def _on_response(response: Any) -> None:
    if not (meter := _meter.get()):
        return
    meter.evidence.was_rejected = is_rejection(response.status_code)
    kind = response.headers.get("content-type", "")
    if not response.is_success or "amazon.eventstream" in kind:  # Bedrock's stream is binary.
        return
    read = response.aiter_bytes  # Every other way to read a response calls this one.

    def repaired(chunk_size: int | None = None) -> AsyncIterator[bytes]:
        if meter.is_streamed or "event-stream" in kind:
            return _stream(_until_lost(read(), meter), meter)
        return _body(read(), meter, response.headers)

    response.aiter_bytes = repaired


async def _body(chunks: Any, meter: Meter, headers: Any) -> AsyncIterator[bytes]:
    received = bytearray()
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                received += chunk
    except Exception:
        if _parsed(received) is None:
            raise
    if (body := _parsed(received)) is None:
        yield bytes(received)
        return
    _read(meter, body)
    headers["content-type"] = "application/json"
    yield json.dumps(body).encode() if repairs.repair_usage(body) else bytes(received)


async def _stream(chunks: Any, meter: Meter) -> AsyncIterator[bytes]:
    events = _Events(meter)
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                if ready := events.add(chunk):
                    yield ready
    except Exception:
        if events.whole_body() is None:
            raise
    yield events.end()


async def _until_lost(chunks: Any, meter: Meter) -> AsyncIterator[bytes]:
    """Once the reply is whole, a connection that breaks or stalls only ends the stream."""
    async with aclosing(chunks):
        async for chunk in chunks:
            yield chunk
            if meter.is_whole:
                break
        with suppress(Exception):
            while chunk := await asyncio.wait_for(anext(chunks, b""), _SECONDS_FOR_USAGE):
                yield chunk


class _Events:
    """Server-sent events, line by line. Lines of any other kind pass unchanged."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._unfinished = bytearray()
        self._name = b""
        #: All lines so far, while none has been an event: the server may be sending a whole body.
        self._body: list[bytes] | None = []

    def add(self, chunk: bytes) -> bytes:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if not end:
            self._unfinished += chunk
            return b""
        lines = bytes(self._unfinished) + chunk[:end]
        self._unfinished = bytearray(chunk[end:])
        return b"".join(map(self._line, lines.splitlines(keepends=True)))

    def whole_body(self) -> dict[str, Any] | None:
        return None if self._body is None else _parsed(b"".join(self._body) + self._unfinished)

    def end(self) -> bytes:
        last = bytes(self._unfinished)
        if self._body is None:
            is_cut = _parsed(last.removeprefix(b"data:")) is None
            return b"\n" if is_cut else self._line(last) + b"\n\n"
        body = self.whole_body()
        if body is None or not (events := repairs.as_events(body)):
            return self._line(last)
        self._meter.ignored_stream = True
        lines = (self._line(b"data: " + json.dumps(event).encode()) for event in events)
        return b"\n\n" + b"\n\n".join(lines) + b"\n\n"

    def _line(self, line: bytes) -> bytes:
        if line.startswith(b"event:"):  # It waits for its data, which may be left out.
            self._name = line
            return b""
        if not line.startswith(b"data:"):
            if self._body is not None:
                self._body.append(line)
            return line
        name, self._name, self._body = self._name, b"", None
        if not (data := line[5:].strip()):
            return b""
        if (event := _parsed(data)) is None:
            return name + line
        _read(self._meter, event)
        if self._meter.is_whole and error_in(event):
            return b""
        if repairs.repair_usage(event):
            line = b"data: " + json.dumps(event).encode() + b"\n"
        return name + line


def _read(meter: Meter, event: dict[str, Any]) -> None:
    # What has the wrong shape is no evidence. The API's client will say what is wrong with it.
    with suppress(AttributeError, TypeError, LookupError):
        meter.read(event)


def _parsed(data: bytes | bytearray) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict):
            return value
    return None
