"""Requests to a host's API: where the token may go, retries, rate limits and paging."""

import math
import re
import time
from asyncio import sleep
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from mcp_swarms.code_review.hosts.base import HostError, ReadOnlyError
from mcp_swarms.code_review.hosts.variables import required
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.http.network import bypass_proxy_where_due, is_loopback
from mcp_swarms.settings import variable
from mcp_swarms.text import own_secrets, printable, scrub, shorten

PAGE_SIZE = 100
MOST_PAGES = 100
_TRIES = 4
#: In seconds, for all of a client's requests together.
_MOST_WAITING = 300
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
# GitHub does not always say so by the status or a header.
_RATE_LIMIT = re.compile(r"rate limit|submitted too quickly", re.IGNORECASE)


class RejectedError(HostError):
    """The host found the request invalid, and did nothing."""


class NotFoundError(HostError):
    """It does not exist, or the token may not see it."""


def address(name: str) -> str:
    """The API's address in the variable `name`, if it is safe to send a token to."""
    value = required(name).rstrip("/")
    with suppress(httpx.InvalidURL):
        url = httpx.URL(value)
        if url.host and url.scheme in (("http", "https") if is_loopback(url.host) else ("https",)):
            return value
    raise InvalidInputError(
        f"{name} is not an https address, so the token would be sent unencrypted. Set it to the "
        "https address of the API."
    )


class Client:
    def __init__(self, host: str, token_name: str, remedy: str, headers: dict[str, str]) -> None:
        """`remedy` says how to get a token that may post."""
        self._host, self._token_name, self._remedy = host, token_name, remedy
        self._headers = headers | {"User-Agent": "mcp-swarms"}
        self._token = variable(token_name)
        if self._token:
            own_secrets.add(self._token)
        self._http: httpx.AsyncClient | None = None
        self._waited = 0.0

    async def send(self, method: str, url: str, body: Any = None, *, creates: bool = False) -> Any:
        """The JSON answer. A request that `creates` is repeated only if it surely did nothing."""
        return self._json(await self._response(method, url, body, creates))

    async def rows(self, url: str) -> list[Any]:
        rows: list[Any] = []
        for page in self.page_numbers():
            response = await self._response("GET", f"{url}?per_page={PAGE_SIZE}&page={page}")
            rows += self._json(response)
            # The link is not followed, since it could name another host.
            if "next" not in response.links:
                break
        return rows

    def page_numbers(self) -> Iterator[int]:
        """It raises at the ceiling, because a part of a list could lead to repeated comments."""
        yield from range(1, MOST_PAGES + 1)
        raise HostError(
            f"{self._host} lists more than {MOST_PAGES * PAGE_SIZE:,} comments or versions for "
            "this request, which is the most that is read. Open a new request."
        )

    def read_only(self, reason: str) -> ReadOnlyError:
        return ReadOnlyError(f"{self._token_name} may not do this ({reason}). {self._remedy}")

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()
            self._http = None

    async def _response(
        self, method: str, url: str, body: Any = None, creates: bool = False
    ) -> httpx.Response:
        http = self._connection(url)
        for attempt in range(1, _TRIES + 1):
            wait: float = 2**attempt
            try:
                response = await http.request(method, url, json=body)
            except httpx.HTTPError as error:
                # Any other error's text may quote a header.
                may_be_done = not isinstance(error, _NOT_SENT)
                detail = type(error).__name__ if may_be_done else plain(str(error) or "time-out")
                problem = f"{self._host} did not answer ({detail})."
            else:
                if _is_rate_limited(response):
                    wait, may_be_done = _asked_wait(response.headers) or 60 * attempt, False
                    problem = f"{self._host}'s rate limit is reached, for {wait:,.0f} s more."
                elif response.is_server_error:
                    wait, may_be_done = _asked_wait(response.headers) or wait, True
                    problem = f"{self._host} failed ({_reason(response)})."
                elif response.is_success:
                    return response
                else:
                    raise self._refusal(response)
            if creates and may_be_done:
                problem += " The comment may have been posted, so it was not sent again."
                break
            if attempt == _TRIES or self._waited + wait > _MOST_WAITING:
                break
            self._waited += wait
            await sleep(wait)
        raise HostError(f"{problem} Run this again later.")

    def _connection(self, url: str) -> httpx.AsyncClient:
        if not self._token:
            raise HostError(f"{self._token_name} is not set. {self._remedy}")
        if not re.fullmatch(r"[!-~]+", self._token):
            raise HostError(
                f"{self._token_name} holds a space or another character that no token has. "
                "Copy it again."
            )
        if not self._http:
            bypass_proxy_where_due([url])
            headers = self._headers | {"Authorization": f"Bearer {self._token}"}
            self._http = httpx.AsyncClient(headers=headers, timeout=60, follow_redirects=False)
        return self._http

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise HostError(
                f"{self._host}'s answer is not JSON. Check that no proxy or sign-in page stands "
                f"between this runner and {response.url.host}."
            ) from None

    def _refusal(self, response: httpx.Response) -> HostError:
        reason, token = _reason(response), self._token_name
        match response.status_code:
            case 400 | 422:
                return RejectedError(f"{self._host} refused the request as invalid ({reason}).")
            case 401:
                return HostError(f"{token} is wrong or has expired ({reason}). {self._remedy}")
            case 403:
                return self.read_only(reason)
            case 404:
                return NotFoundError(
                    f"{self._host} has no {response.url.path} that {token} may see. {self._remedy}"
                )
            case status if status < 400:
                return HostError(
                    f"{self._host} answered with a redirect, which the token does not follow. If "
                    "the repository has moved, push again to start a new run."
                )
        return HostError(f"{self._host} refused the request ({reason}).")


def plain(text: str) -> str:
    """A host's words, made fit for an error message."""
    return shorten(printable(scrub(text)), 300)


def _reason(response: httpx.Response) -> str:
    words = response.reason_phrase
    with suppress(ValueError, TypeError):
        body = response.json()
        keys = ("message", "errors", "error", "error_description")
        words = " ".join(str(body[key]) for key in keys if key in body) or words
    return plain(f"status {response.status_code}: {words}")


def _is_rate_limited(response: httpx.Response) -> bool:
    if response.is_success:  # GraphQL reports it with status 200.
        with suppress(ValueError, TypeError, KeyError):
            errors = response.json()["errors"]
            return any(_RATE_LIMIT.search(error["message"]) for error in errors)
        return False
    has_sign = _asked_wait(response.headers) or _RATE_LIMIT.search(_reason(response))
    return response.status_code == 429 or (response.status_code in (403, 422) and bool(has_sign))


def _asked_wait(headers: httpx.Headers) -> float | None:
    """The seconds until the host takes requests again, if it says."""
    with suppress(ValueError, KeyError, OverflowError):
        if after := headers.get("retry-after"):
            if after.isdigit():
                return max(1.0, float(after))
            return _until(parsedate_to_datetime(after).timestamp())
        for prefix in ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0":
                return _until(int(headers[f"{prefix}-reset"]))
    return None


def _until(moment: float) -> float:
    return max(1, math.ceil(moment - time.time()))
