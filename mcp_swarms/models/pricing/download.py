"""Fetching a newer dated list into the home folder. Only `update-prices` does this."""

import asyncio
import json
import tempfile
from pathlib import Path

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.http.network import bypass_proxy_where_due
from mcp_swarms.models.pricing import clock
from mcp_swarms.models.pricing.dated_list import FILE_NAME, MOST_BYTES, parse

TIMEOUT = 60.0
_TOO_LARGE = f"it is over {MOST_BYTES // 10**6} MB"


async def download(home: Path, url: str | None) -> int:
    """Replace the copy in `home`, or leave it as it was. Returns the number of models."""
    from genai_prices.update_prices import DEFAULT_UPDATE_URL

    try:
        providers = _providers_in(await _fetch(url or DEFAULT_UPDATE_URL))
        models = sum(len(provider.models) for provider in parse(providers))
        stored = {"fetched_on": clock.now().date().isoformat(), "providers": providers}
        if len(text := json.dumps(stored, separators=(",", ":"))) > MOST_BYTES:
            raise ValueError(_TOO_LARGE)
    except ValueError as error:
        source = "--url" if url else DEFAULT_UPDATE_URL  # The operator's may hold a password.
        raise ConfigurationError(
            f"No price list came from {source}: {error}. The prices are unchanged. Try again "
            "later, or give the address of a copy with --url."
        ) from None
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".prices-") as folder:
            draft = Path(folder, FILE_NAME)
            draft.write_text(text, encoding="ascii")
            draft.replace(home / FILE_NAME)
    except OSError as error:
        raise ConfigurationError(
            f"{home / FILE_NAME} cannot be written ({error.strerror}). The prices are unchanged."
        ) from None
    return models


async def _fetch(url: str) -> bytearray:
    import httpx

    bypass_proxy_where_due([url])
    body = bytearray()
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            httpx.AsyncClient(timeout=None, follow_redirects=True) as client,
            client.stream("GET", url) as response,
        ):
            if not response.is_success:
                raise ValueError(f"the status was {response.status_code}")
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MOST_BYTES:
                    raise ValueError(_TOO_LARGE)
    except TimeoutError:
        raise ValueError(f"it took over {TIMEOUT:g} s") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise ValueError("it is not an http or https address") from None
    except httpx.HTTPError as error:
        raise ValueError(f"the connection failed ({type(error).__name__})") from None
    return body


def _providers_in(body: bytearray) -> object:
    try:
        listed = json.loads(body)
    except (ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    return listed.get("providers") if isinstance(listed, dict) else listed
