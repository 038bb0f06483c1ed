"""Serving Streamable HTTP at /mcp, and the older SSE transport at /sse."""

import ipaddress
import socket

import uvicorn
from mcp.server.sse import SseServerTransport
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.settings import Settings

# A prompt at its limit, with every character escaped, must still get a proper answer.
_MAX_BODY_BYTES = 32 * 1024 * 1024
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def http_app(server: SwarmServer, host: str) -> Starlette:
    names = {*_LOOPBACK_NAMES, f"[{host}]" if ":" in host else host}
    hosts = [name + port for name in names for port in ("", ":*")]
    security = TransportSecuritySettings(
        allowed_hosts=hosts, allowed_origins=[f"http://{allowed}" for allowed in hosts]
    )
    app = server.streamable_http_app(
        transport_security=security, max_request_body_size=_MAX_BODY_BYTES
    )
    sse = SseServerTransport("/messages/", security, max_request_body_size=_MAX_BODY_BYTES)
    app.router.routes += [
        Route("/sse", _SseEndpoint(server, sse, security), methods=["GET"]),
        Mount("/messages/", sse.handle_post_message),
        Route("/healthz", _healthy),
    ]
    return app


def listen(host: str, port: int) -> socket.socket:
    if not _is_loopback(host):
        raise ConfigurationError(
            f"{host} is not a loopback address. Anyone who could reach it could spend your keys, "
            "so the server listens only on 127.0.0.1, ::1 or localhost."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None


async def serve_http(settings: Settings, listener: socket.socket) -> None:
    server = SwarmServer(Runs(settings.for_http()))
    app = http_app(server, listener.getsockname()[0])

    class Uvicorn(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await server.close()  # First, so that waiting callers hear `interrupted`.
            await super().shutdown(sockets)

    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    await Uvicorn(config).serve([listener])


class _SseEndpoint:
    def __init__(
        self, server: SwarmServer, sse: SseServerTransport, security: TransportSecuritySettings
    ) -> None:
        self._server, self._sse = server, sse
        self._guard = TransportSecurityMiddleware(security)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The transport checks too, but follows its refusal with a traceback.
        if refusal := await self._guard.validate_request(Request(scope)):
            await refusal(scope, receive, send)
            return
        async with self._sse.connect_sse(scope, receive, send) as (reader, writer):
            await self._server.run(reader, writer, self._server.create_initialization_options())


async def _healthy(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
