"""OpenAI's client, for one server. This is the only module that imports it, on first use."""

import asyncio
import itertools
import os
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mcp_swarms.models.http import slow_imports
from mcp_swarms.models.http.network import bypass_proxy_where_due
from mcp_swarms.models.http.response_hooks import with_hooks

# A client checks each of its connections whenever a request starts or ends, so we use several.
_REQUESTS_PER_CLIENT = 8


@slow_imports.once
def client_library() -> tuple[Any, ssl.SSLContext]:
    """`openai`, and the certificates that LiteLLM would trust. The first call blocks."""
    import certifi
    import openai

    own = os.environ.get("SSL_CERT_FILE", "")
    return openai, ssl.create_default_context(
        cafile=own if Path(own).is_file() else certifi.where()
    )


class Clients:
    def __init__(self, address: str, headers: Mapping[str, str]) -> None:
        self._address = address
        self._headers = {name.title(): value for name, value in headers.items()}
        #: By event loop, as connections belong to one, then by key and number.
        self._clients: dict[tuple[asyncio.AbstractEventLoop, str, int], Any] = {}
        self._in_use: Counter[object] = Counter()

    @contextmanager
    def one_with(self, key: str) -> Iterator[Any]:
        places = ((asyncio.get_running_loop(), key, number) for number in itertools.count())
        place = next(at for at in places if self._in_use[at] < _REQUESTS_PER_CLIENT)
        if (client := self._clients.get(place)) is None:
            self._forget_closed_loops()
            client = self._clients[place] = self._new(key)
        self._in_use[place] += 1
        try:
            yield client
        finally:
            self._in_use[place] -= 1

    def _forget_closed_loops(self) -> None:
        for place in list(self._clients):
            if place[0].is_closed():
                self._clients.pop(place, None)
                self._in_use.pop(place, None)

    def _new(self, key: str) -> Any:
        openai, certificates = client_library()
        bypass_proxy_where_due([self._address])  # A new client reads the variables.
        return openai.AsyncOpenAI(
            base_url=self._address,
            api_key=key,
            # This replaces any key in OPENAI_CUSTOM_HEADERS, which is not meant for this host.
            default_headers={"Authorization": f"Bearer {key}"} | self._headers,
            max_retries=0,  # Hidden retries would multiply the run's own.
            timeout=None,  # The run has its own.
            http_client=with_hooks(openai.DefaultAsyncHttpxClient(verify=certificates)),
        )
