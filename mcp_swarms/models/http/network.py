"""Which addresses skip the proxy, and the small free requests that go with a model's calls."""

import ipaddress
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        # A connection to 0.0.0.0 goes to this machine, and Ollama's users often write it.
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")


def bypass_proxy_where_due(addresses: Iterable[str]) -> None:
    """Add to `no_proxy` the hosts of those `addresses` that must be reached directly.

    LiteLLM has several HTTP clients, and this variable is the one setting that they all read.
    """
    from urllib.request import getproxies_environment

    proxies = getproxies_environment()
    listed = [entry.strip() for entry in proxies.pop("no", "").split(",") if entry.strip()]
    if not proxies.keys() & {"http", "https", "all"} or listed == ["*"]:
        return
    direct = {host for address in addresses if (host := _direct_host(address, listed))}
    if added := sorted(direct - set(listed)):
        os.environ["no_proxy"] = ",".join(listed + added)


def _direct_host(address: str, listed: list[str]) -> str | None:
    try:
        url = urlsplit(address)
    except ValueError:  # The request itself reports a broken address.
        return None
    host = url.hostname or ""
    # Unlike Python, curl ignores HTTP_PROXY in capitals, and takes ranges in `no_proxy`.
    has_proxy = any(map(os.environ.get, ("http_proxy", "all_proxy", "ALL_PROXY")))
    if is_loopback(host) or (url.scheme == "http" and not has_proxy):
        return host
    for entry in listed:
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return host
    return None


def fetch_json(url: str, headers: Mapping[str, str], body: Any = None, *, timeout: float) -> Any:
    """GET `url`, or POST `body` to it. It blocks, and raises `OSError` or `ValueError`."""
    import httpx

    bypass_proxy_where_due([url])
    method = "GET" if body is None else "POST"
    try:
        response = httpx.request(method, url, headers=headers, json=body, timeout=timeout)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise OSError(type(error).__name__) from None  # Its text may quote a header.
    if not response.is_success:
        raise OSError(f"status {response.status_code}")
    return response.json()
