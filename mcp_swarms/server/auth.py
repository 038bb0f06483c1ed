"""Who is calling over HTTP: a named token, or a JWT from the operator's OAuth provider."""

import asyncio
import hashlib
import hmac
import logging
import re
import time
from typing import Any

import jwt
import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.context import CallNext, HandlerResult
from starlette.authentication import AuthenticationError

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.settings import PREFIX, Settings
from mcp_swarms.text import clean

logger = logging.getLogger(__name__)
# No shared-secret algorithms: a public key could be used as the secret.
_ALGORITHMS = [
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
]
_TRUSTED_ADDRESS = re.compile(r"https://|http://(localhost|127\.0\.0\.1|\[::1\])[:/]")
_JWT_SETTINGS = ("jwt_issuer", "jwt_audience", "jwks_url", "public_url")
_CLOCK_SKEW_SECONDS = 30
_SHORTEST_SECRET = 16


class Authenticator:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        secrets = {name: token.get_secret_value() for name, token in settings.tokens.items()}
        self._digests = {name: _digest(secret) for name, secret in secrets.items()}
        self._keys = _key_client(settings)
        for name, secret in secrets.items():
            if len(secret) < _SHORTEST_SECRET:
                logger.warning("%s's token can be guessed. Use `openssl rand -hex 32`.", name)

    async def verify_token(self, token: str) -> AccessToken | None:
        given = _digest(token)
        # All are compared, at one length, so that the time taken reveals nothing.
        names = [name for name, known in self._digests.items() if hmac.compare_digest(known, given)]
        owner = names[0] if names else await self._subject(token)
        return AccessToken(token=token, client_id=owner, scopes=[]) if owner else None

    async def _subject(self, token: str) -> str | None:
        if not self._keys:
            return None
        try:
            claims = jwt.decode(
                token,
                await asyncio.to_thread(self._keys.get_signing_key_from_jwt, token),
                _ALGORITHMS,
                issuer=self._settings.jwt_issuer,
                audience=self._settings.jwt_audience,
                options={"require": ["exp", "sub"]},
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, ValueError) as error:
            logger.error("No keys came from %sJWKS_URL: %s", PREFIX, error)
            raise AuthenticationError("The sign-in provider cannot be reached.") from None
        except jwt.PyJWTError as error:
            logger.info("Refused a token: %s", error)
            return None
        # A named token cannot hold a colon, so the two kinds of owner never collide.
        subject: str = claims["sub"]
        return f"oauth:{subject}" if subject and clean(subject) == subject else None


async def as_the_caller(ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
    """Middleware that limits each request to its sender's conversations."""
    user = ctx.request.scope.get("user") if ctx.request else None
    if not isinstance(user, AuthenticatedUser):
        raise MCPError(types.INVALID_REQUEST, "Sign in first.")
    previous, started = current_owner.set(user.username), time.monotonic()
    try:
        return await call_next(ctx)
    finally:
        current_owner.reset(previous)
        about = {"owner": user.username, "seconds": round(time.monotonic() - started, 3)}
        logger.info("Served %s", ctx.method[:80], extra=about)


def _key_client(settings: Settings) -> jwt.PyJWKClient | None:
    if not (settings.jwt_issuer or settings.jwt_audience or settings.jwks_url):
        return None
    if missing := [PREFIX + name.upper() for name in _JWT_SETTINGS if not getattr(settings, name)]:
        raise ConfigurationError(f"Signing in with JWTs also needs {' and '.join(missing)}.")
    for name in ("jwt_issuer", "jwks_url"):
        if not _TRUSTED_ADDRESS.match(getattr(settings, name)):
            raise ConfigurationError(f"{PREFIX}{name.upper()} must start with https://.")
    return jwt.PyJWKClient(str(settings.jwks_url), timeout=5)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
