"""Aliases whose server speaks OpenAI's format, called with OpenAI's client and without LiteLLM."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Notify, Reply, Request
from mcp_swarms.models.http import chat_format, responses_format
from mcp_swarms.models.http.api_model import ApiModel
from mcp_swarms.models.http.meter import error_in
from mcp_swarms.models.http.openai_clients import Clients, client_library
from mcp_swarms.models.http.provider_errors import ServerError
from mcp_swarms.models.pricing import bundled_table, prices
from mcp_swarms.models.pricing.dated_list import DatedList
from mcp_swarms.models.search.search import Search
from mcp_swarms.models.search.vendors import OpenAISearch
from mcp_swarms.models.vendors import bare_name
from mcp_swarms.settings import ModelSettings
from mcp_swarms.threads import in_thread

#: The prefixes of LiteLLM's names that mean nothing more than OpenAI's format.
PREFIXES = ("openai", "hosted_vllm", "lm_studio")
Json = dict[str, Any]
_GPT_VERSION = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_O_SERIES = re.compile(r"(ft:)?o\d\b")
# The first chunks hold a bid's score, which decides whether the rest is wanted.
_URGENT_CHUNKS, _BATCH_SECONDS, _WAITED_SECONDS = 20, 0.03, 0.001


class DirectModel(ApiModel):
    def __init__(
        self, name: str, route: str, facts: ModelSettings, dated: DatedList | None = None
    ) -> None:
        super().__init__(name, route, facts, dated)
        self._address = (facts.base_url or "").rstrip("/").removesuffix("/chat/completions")
        self._only_responses = self._model.startswith("responses/")
        self._gpt = _gpt_version(route)
        self._clients = Clients(self._address, facts.headers)
        self._loaded = False

    async def load(self, notify: Notify) -> None:
        if not self._loaded:
            await self.describe()
            await in_thread(client_library)
            self._loaded = True

    def _read_table(self) -> None:
        table = bundled_table.entries_of(self._prefix)
        info = table.get(self._name_in(table), {})
        is_claude = "claude" in self._model
        self._read_capabilities(info, bundled_table.entries_of("anthropic") if is_claude else {})
        if info and not info.get("supports_reasoning"):
            self.traits = replace(self.traits, reasoning_effort=False)
        self._read_price(info, prices.listed(info))
        self._only_responses |= info.get("mode") == "responses"
        self._gpt = _gpt_version(info.get("alias_of") or self._route)

    async def _complete(self, request: Request) -> Reply:
        await self.load(lambda notice: None)
        chat = chat_format.parameters(request, self.profile)
        chat |= {"model": self._model, "extra_body": deepcopy(self._facts.extra_body)}
        search = OpenAISearch(request) if request.searches and self.traits.search else None
        if search:
            search.turn_on(chat)
        chat["model"] = self._model.removeprefix("responses/")
        extra = chat.pop("extra_body")
        try:
            if search or self._only_responses or self._needs_responses(request):
                return await self._respond(request, responses_format.body_of(chat) | extra, search)
            chat["messages"] = responses_format.without_items(chat["messages"])
            if self._gpt >= (5, 0) or _O_SERIES.match(bare_name(self._route)):
                chat["max_completion_tokens"] = chat.pop("max_tokens")
            return await self._chat(request, chat | extra)
        except ProviderError:
            raise
        except Exception as error:  # A reply of the wrong shape can raise anything.
            raise self._failure(error) from None

    def _needs_responses(self, request: Request) -> bool:
        """From GPT-5.4, the chat API refuses tools while the model reasons."""
        if not request.tools or self._gpt < (5, 4):
            return False
        if request.reasoning_effort:
            return request.reasoning_effort != "none"
        at_openai = f".{urlsplit(self._address).hostname}".endswith(".api.openai.com")
        return at_openai and self._gpt >= (5, 6)  # These reason unless told not to.

    async def _chat(self, request: Request, body: Json) -> Reply:
        async with self._posted("chat/completions", body, request) as answer:
            if not request.listener:
                whole = chat_format.tidied(_checked(answer, "choices"))
                return chat_format.reply(whole, self.profile)
            stream = chat_format.Stream(request, self.profile)
            async for chunk in answer:
                stream.add(_checked(chunk))
                stream.add_original(chunk)
        if not stream.has_ended:
            raise self._broken(stream)
        return stream.reply

    async def _respond(self, request: Request, body: Json, search: Search | None) -> Reply:
        async with self._posted("responses", body, request) as answer:
            response = await self._last_response(request, answer) if request.listener else answer
        completion = responses_format.completion_of(_checked(response, "id"))
        reply = chat_format.reply(completion, self.profile)
        if not search:
            return reply
        search.read(response)
        return search.added_to(reply)

    async def _last_response(self, request: Request, events: Any) -> Any:
        stream, response = chat_format.Stream(request, self.profile), None
        async for event in events:
            if _checked(event).get("type") in responses_format.LAST_EVENTS:
                response = event["response"]
            stream.add(responses_format.chunk_of(event))
        if response is None:
            raise self._broken(stream)
        return response

    @asynccontextmanager
    async def _posted(self, path: str, body: Json, request: Request) -> AsyncIterator[Any]:
        """The reply's JSON, or its chunks. The client's typed methods would walk every message."""
        openai, _ = client_library()
        with self._clients.one_with(self._own_key()) as client:
            post = partial(client.post, path, body=body, cast_to=object)
            if not request.listener:
                yield await post()
                return
            # Left open, a stream would let the model go on writing.
            async with await post(stream=True, stream_cls=openai.AsyncStream[object]) as chunks:
                yield _in_batches(chunks)

    def _failure(self, error: Exception) -> ProviderError:
        openai, _ = client_library()
        if isinstance(error, openai.APIStatusError):
            return self._errors.read(ServerError(error.response.text, error.response))
        if isinstance(error, openai.APIConnectionError):
            cause = error.__cause__ or error
            if type(cause).__name__ in ("ConnectError", "ProxyError"):
                return self._errors.unreachable(cause)
            return self._errors.read(cause)
        if isinstance(error, openai.APIError):  # It came in a stream.
            error = ServerError(error.body)
        return self._errors.read(error)


async def _in_batches(chunks: AsyncIterator[Json]) -> AsyncIterator[Json]:
    """Lets a few chunks gather after each wait. Waking for one costs more than reading it."""
    count, asked = 0, time.monotonic()
    async for chunk in chunks:
        count, waited = count + 1, time.monotonic() - asked
        yield chunk
        if count > _URGENT_CHUNKS and _WAITED_SECONDS < waited < _BATCH_SECONDS:
            await asyncio.sleep(_BATCH_SECONDS)
        asked = time.monotonic()


def _gpt_version(name: str) -> tuple[int, int]:
    """(0, 0) for any other family."""
    found = _GPT_VERSION.search(bare_name(name))
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _checked(answer: object, needed: str | None = None) -> Json:
    """Some servers report a failure under the status 200."""
    if isinstance(answer, dict):
        if error := error_in(answer):
            raise ServerError(error)
        if not needed or answer.get(needed):
            return answer
    raise ValueError(f"its reply is not in OpenAI's format. Check base_url. It sent: {answer}")
