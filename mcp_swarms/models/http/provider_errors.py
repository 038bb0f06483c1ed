"""From the exception of an HTTP client to a `ProviderError` that says what to do next."""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.profiles import Profile
from mcp_swarms.models.vendors import default_models
from mcp_swarms.text import scrub, shorten

_CLIENT_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")
_JSON_MESSAGE = re.compile(r'"message":\s*("(?:[^"\\]|\\.)*")')
_NEVER_CONNECTED = re.compile(
    r"ClientConnector|ClientProxyConnection|ConnectionRefused|gaierror|ConnectTimeout"
)
_DISCONNECTED = re.compile(
    r"Disconnect|ReadError|RemoteProtocol|Payload|Connect(ion)?(Reset)?Error"
)
_DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|h|m|s|)")
_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
# OpenRouter's two 402s for an account that still has credit.
_CREDIT_RESERVED = re.compile(r"in_flight_budget_exhausted|current in-flight requests")
_AFFORDABLE = re.compile(r"requested up to (\d{1,9}) tokens, but can only afford (\d{1,9})")
# llama.cpp's field, which servers that are built on it also quote in their text.
_N_CTX = re.compile(r"\bn_ctx\W{1,5}(\d{3,8})")
_OVERFLOW = re.compile(r"exceed_context_size|n_keep")
_SHORTEST_SECRET = 4  # Hiding a value such as "1" would garble the message.
_MOST_CHARACTERS = 20_000


@dataclass(frozen=True)
class ErrorReader:
    """Reads the errors of one model."""

    name: str
    profile: Profile
    #: The variable that holds its key.
    key_name: str
    #: Values that a message must not show.
    secrets: tuple[str, ...] = ()

    def read(self, error: BaseException, *, answered: bool = True) -> ProviderError:
        """`answered` is False if the client made up the error's status."""
        # Clients report a broken connection as a 500, so the chain of causes has to tell.
        chain = " ".join(type(cause).__name__ for cause in _causes(error))
        if _NEVER_CONNECTED.search(chain):
            return self.unreachable(error)
        if _DISCONNECTED.search(chain.removeprefix("APIConnectionError")):
            said = self.said(error) or type(error).__name__
            return ProviderError(f"The connection to {self.name} broke: {said}.")
        status = getattr(error, "status_code", None) if answered else None
        # LiteLLM fails on an error in a stream whose code is a word. The cause is the real error.
        for cause in _causes(error):
            if isinstance(getattr(cause, "status_code", None), str):
                body = getattr(cause, "body", None)
                stated = body.get("status_code") if isinstance(body, dict) else None
                return self._answer(cause, stated if isinstance(stated, int) else 500)
        if not isinstance(status, int):
            return ProviderError(f"The request to {self.name} failed: {self.said(error)}.")
        return self._answer(error, status)

    def unreachable(self, error: BaseException) -> ProviderError:
        problem = f"Cannot connect to {self.name}: {self.said(error)}."
        return ProviderError(f"{problem} Check the network and its address.", delivered=False)

    def said(self, error: BaseException) -> str:
        """The provider's own words, without secrets."""
        said = _CLIENT_PREFIX.sub("", str(error)).partition("Traceback (most recent")[0]
        if quoted := _JSON_MESSAGE.search(said):
            with suppress(ValueError):
                said = json.loads(quoted[1], strict=False)
        for secret in sorted(self._secret_forms(), key=len, reverse=True):
            said = said.replace(secret, "[redacted]")
        return shorten(scrub(said), 500).replace("REDACTED", "[redacted]").rstrip(".")

    def _secret_forms(self) -> set[str]:
        forms = set()
        for value in self.secrets:
            # A provider may quote a token without its "Bearer", and a client may escape it.
            forms |= {value, repr(value)[1:-1], *value.split()[-1:]}
        return {form for form in forms if len(form) >= _SHORTEST_SECRET}

    def _answer(self, error: BaseException, status: int) -> ProviderError:
        profile, body = self.profile, _body(error)
        message = f"{self.name} answered {status}: {self.said(error)}."
        page = f" at {profile.billing_page}" if profile.billing_page else ""
        # Before the others, as this body quotes what the model wrote.
        if _search(profile.bad_generation_pattern, body):
            return ProviderError(message, status, kind="bad_generation")
        waits = [_wait_in_headers(error), _wait_in_body(profile, body)]
        wait = max((wait for wait in waits if wait is not None), default=None)
        if status == 402 and _CREDIT_RESERVED.search(body):
            return ProviderError(message, 429, retry_after=wait)  # It passes, like a rate limit.
        if _OVERFLOW.search(body) and (stated := _N_CTX.search(body)):
            return ProviderError(message, 400, window=int(stated[1]))  # Some send it as a 500.
        if status == 402 or _search(profile.out_of_credit_pattern, body):
            remedy = f"The account is out of credit. Add credit or raise its spending limit{page}"
            tokens = _AFFORDABLE.search(body)
            return ProviderError(
                f"{message} {remedy}, or use another model.",
                status,
                kind="out_of_credit",
                excess_tokens=int(tokens[1]) - int(tokens[2]) if tokens else None,
            )
        if status in (413, 429) and (excess := _excess(profile, body)):
            remedy = (
                f"The request is {excess:,} tokens over the account's limit, so waiting does not "
                f"help. Lower the agent's max_tokens, send less, or move to a higher plan{page}."
            )
            return ProviderError(f"{message} {remedy}", status, excess_tokens=excess)
        if status in (401, 403):
            message += f" Check {self.key_name}."
        elif status == 404:
            message += f" The model may be misspelt or retired. {usable_models(but=self.name)}"
        return ProviderError(message, status, retry_after=wait)


class ServerError(Exception):
    """A server's error in its own words, as a response or inside one."""

    def __init__(self, body: object, response: Any = None) -> None:
        super().__init__(body if isinstance(body, str) else json.dumps(body))
        self.response = response
        stated = [body.get("status_code"), body.get("code")] if isinstance(body, dict) else []
        codes = (code for code in stated if isinstance(code, int) and 400 <= code < 600)
        self.status_code = response.status_code if response is not None else next(codes, 500)


def usable_models(but: str = "") -> str:
    names = ", ".join(name for name in default_models() if name != but)
    return (f"Usable now: {names}. " if names else "") + "get_catalog lists the models."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _body(error: BaseException) -> str:
    """All that is left of the response's body. Each layer of a client keeps a different part."""
    parts = [part for cause in _causes(error) for part in (cause, getattr(cause, "body", None))]
    texts = (json.dumps(p, default=str) if isinstance(p, dict) else str(p or "") for p in parts)
    return "\n".join(text[:_MOST_CHARACTERS] for text in texts)


def _search(pattern: str, body: str) -> re.Match[str] | None:
    return re.search(pattern, body, re.IGNORECASE) if pattern else None


def _excess(profile: Profile, body: str) -> int | None:
    if found := _search(profile.too_large_pattern, body):
        with suppress(ValueError, TypeError):  # An operator's pattern may capture anything.
            return max(int(found[2]) - int(found[1]), 0)
    return None


def _wait_in_body(profile: Profile, body: str) -> float | None:
    found = _search(profile.wait_pattern, body)
    parts = _DURATION.findall((found[1] or "").lower()) if found else []
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else None


def _wait_in_headers(error: BaseException) -> float | None:
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        headers = getattr(cause, "litellm_response_headers", None) or getattr(
            response, "headers", {}
        )
        if value := headers.get("retry-after"):
            with suppress(ValueError):
                return float(value) if math.isfinite(float(value)) else None
            with suppress(ValueError):
                return parsedate_to_datetime(value).timestamp() - time.time()
    return None
