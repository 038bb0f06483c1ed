"""Serving Streamable HTTP at /mcp, and the older SSE transport at /sse."""

import ipaddress
import logging
import signal
import socket
from urllib.parse import urlsplit

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from mcp.server.auth.settings import AuthSettings
from mcp.server.sse import SseServerTransport
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from mcp_swarms.errors import ConfigurationError, StoreError
from mcp_swarms.models.base import Notify
from mcp_swarms.runs.service import Runs
from mcp_swarms.server.app import SwarmServer
from mcp_swarms.server.auth import Authenticator, as_the_caller
from mcp_swarms.settings import Settings

logger = logging.getLogger(__name__)
# A prompt at its limit, with every character escaped, must still get a proper answer.
_MAX_BODY_BYTES = 32 * 1024 * 1024
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def http_app(server: SwarmServer, host: str) -> Starlette:
    settings = server.runs.settings
    security = _security(settings, host)
    app = server.streamable_http_app(
        transport_security=security, max_request_body_size=_MAX_BODY_BYTES
    )
    sse = SseServerTransport("/messages/", security, max_request_body_size=_MAX_BODY_BYTES)
    app.router.routes += [
        Route("/sse", _SseEndpoint(server, sse, security), methods=["GET"]),
        Mount("/messages/", sse.handle_post_message),
    ]
    if settings.signs_in:
        _require_sign_in(app, server)

    async def ready(request: Request) -> Response:
        try:
            await server.runs.ready()
        except StoreError as error:
            logger.warning("Not ready: %s", error)  # Anyone may ask, so only the log says why.
            return JSONResponse({"status": "unavailable"}, 503)
        return await _healthy(request)

    app.router.routes += [Route("/healthz", _healthy), Route("/readyz", ready)]
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=security.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["Mcp-Session-Id", "WWW-Authenticate"],
        )
    return app


def listen(settings: Settings, host: str, port: int) -> socket.socket:
    if not _is_loopback(host) and not settings.signs_in:
        raise ConfigurationError(
            f"{host} is not a loopback address, and anyone who could reach it could spend your "
            "keys. Set MCP_SWARMS_TOKENS=name:secret, or MCP_SWARMS_JWT_ISSUER, to have callers "
            "sign in."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None


async def serve_http(settings: Settings, host: str, port: int, announce: Notify) -> None:
    server = SwarmServer(Runs(settings.for_http()))
    app = http_app(server, host)
    listener = listen(settings, host, port)
    url = f"http://{_in_url(host)}:{listener.getsockname()[1]}"
    announce(f"Serving {url}/mcp and {url}/sse")
    if not _is_loopback(host) and not (settings.public_url or settings.allowed_hosts):
        logger.warning("Callers that use another name for this host need MCP_SWARMS_PUBLIC_URL.")

    class Uvicorn(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            await server.close()  # First, so that waiting callers get `interrupted`.
            await super().shutdown(sockets)

    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=2)
    running = Uvicorn(config)
    # Uvicorn raises the signal again when it is done, which would skip the last export.
    signal.signal(signal.SIGTERM, running.handle_exit)
    await running.serve([listener])


def _security(settings: Settings, host: str) -> TransportSecuritySettings:
    own = [name + port for name in {*_LOOPBACK_NAMES, _in_url(host)} for port in ("", ":*")]
    hosts = own + [name + port for name in settings.allowed_hosts for port in ("", ":*")]
    origins = [f"http://{name}" for name in own]
    origins += [origin.rstrip("/") for origin in settings.allowed_origins]
    if settings.public_url:
        public = urlsplit(settings.public_url)
        hosts.append(public.netloc)
        origins.append(f"{public.scheme}://{public.netloc}")
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _require_sign_in(app: Starlette, server: SwarmServer) -> None:
    """Guard every route that the app has so far."""
    settings = server.runs.settings
    backend, metadata_url, discovery = BearerAuthBackend(Authenticator(settings)), None, []
    if settings.jwt_issuer:
        addresses = {"issuer_url": settings.jwt_issuer, "resource_server_url": settings.public_url}
        auth = AuthSettings.model_validate(addresses | {"validate_token_resource": False})
        assert auth.resource_server_url
        metadata_url = build_resource_metadata_url(auth.resource_server_url)
        discovery = create_protected_resource_routes(auth.resource_server_url, [auth.issuer_url])
    for route in app.router.routes:
        assert isinstance(route, Route | Mount)
        guarded = RequireAuthMiddleware(route.app, [], metadata_url)
        route.app = AuthenticationMiddleware(guarded, backend, _cannot_check)
    app.router.routes += discovery
    server.middleware.append(as_the_caller)


class _SseEndpoint:
    def __init__(
        self, server: SwarmServer, sse: SseServerTransport, security: TransportSecuritySettings
    ) -> None:
        self._server, self._sse = server, sse
        self._guard = TransportSecurityMiddleware(security)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The transport checks too, but logs a traceback when it refuses.
        if rejection := await self._guard.validate_request(Request(scope)):
            await rejection(scope, receive, send)
            return
        async with self._sse.connect_sse(scope, receive, send) as (reader, writer):
            await self._server.run(reader, writer, self._server.create_initialization_options())


async def _healthy(request: Request) -> Response:
    return JSONResponse({"status": "ok"})


def _cannot_check(connection: HTTPConnection, error: Exception) -> Response:
    # Not 401, which would send the caller to sign in again.
    return JSONResponse({"error": f"{error} Try again soon."}, 503, {"Retry-After": "10"})


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
