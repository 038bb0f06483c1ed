"""Models behind LiteLLM. This is the only module that imports it, and it does so on first use."""

import asyncio
import json
import os
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

from mcp_swarms import gc_tuning
from mcp_swarms.errors import InvalidInputError, ProviderError
from mcp_swarms.models.base import Notify, Reply, Request, Tokens
from mcp_swarms.models.http import chat_format, slow_imports
from mcp_swarms.models.http.api_model import ApiModel, Table
from mcp_swarms.models.http.network import bypass_proxy_where_due
from mcp_swarms.models.http.ollama import ollama_address, ollama_facts
from mcp_swarms.models.http.ollama_context import OllamaContext
from mcp_swarms.models.http.provider_errors import usable_models
from mcp_swarms.models.http.response_hooks import with_hooks
from mcp_swarms.models.pricing import clock, openrouter, prices, token_counts
from mcp_swarms.models.pricing.dated_list import DatedList
from mcp_swarms.models.search import originals
from mcp_swarms.models.search.search import Search
from mcp_swarms.models.search.vendors import SEARCHES
from mcp_swarms.settings import ModelSettings, variable
from mcp_swarms.threads import in_thread

# These find credentials in profiles and roles as well as in variables.
_AMBIENT_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "azure")
_LOOPBACK = ("http://localhost", "http://127.0.0.1")
_A_DAY = 86_400


@slow_imports.once
def _litellm() -> Any:
    # No search for .env files, no downloads and no printing.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOG", "ERROR")
    bypass_proxy_where_due(_LOOPBACK)  # Some of its clients read the variables only once.
    warnings.filterwarnings("ignore", ".*using the `ReadOnly` qualifier")
    import litellm

    litellm.suppress_debug_info = True
    _add_hooks()
    # It would fail a paid reply that has a long rule of dashes. `max_tokens` ends a real loop.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = 10**9  # type: ignore[attr-defined]
    # Both branches load now what the first calls would load on the event loop.
    if gc_tuning.owns_process():
        # Its tokenizers take 110 MB, to count what a run estimates for itself.
        litellm.disable_token_counter = True
        litellm.completion("openai/gpt-4.1", [{"role": "user"}], mock_response="Not sent.")
    else:
        litellm.token_counter(text="")
    return litellm


def _add_hooks() -> None:
    """LiteLLM takes no hooks, so we add them in the two places where it gets an HTTP client."""
    from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
    from litellm.llms.openai.common_utils import BaseOpenAILLM

    handler: Any = AsyncHTTPHandler
    openai: Any = BaseOpenAILLM
    own, for_openai = handler.client, openai._get_async_http_client
    handler.client = own.getter(lambda self: with_hooks(own.fget(self)))
    openai._get_async_http_client = staticmethod(lambda *a, **k: with_hooks(for_openai(*a, **k)))


def price_table() -> Table:
    """LiteLLM's facts about models, by name. The first call blocks for seconds."""
    table: Table = _litellm().model_cost
    return table


def ask_price(model: str, provider: str, tokens: Tokens) -> float:
    """Unlike `prices.listed`, LiteLLM knows each provider's own rules."""
    input_and_output: tuple[float, float] = _litellm().cost_per_token(
        model=model,
        custom_llm_provider=provider,
        prompt_tokens=tokens.input,
        completion_tokens=tokens.output,
        cache_read_input_tokens=tokens.cached,
        cache_creation_input_tokens=tokens.cache_written,
    )
    return sum(input_and_output)


def look_up(name: str) -> tuple[str, str | None]:
    """`name` as `provider/model`, and the variables that it still needs."""
    litellm = _litellm()
    try:
        model, provider, key, _ = litellm.get_llm_provider(name)
    except litellm.BadRequestError:
        raise InvalidInputError(
            f"No provider is known for the model {name}. Write it as provider/model. "
            + usable_models()
        ) from None
    needed = litellm.validate_environment(name)
    ready = key or needed["keys_in_environment"] or provider.startswith(_AMBIENT_CREDENTIALS)
    return f"{provider}/{model}", None if ready else " and ".join(needed["missing_keys"])


class LiteLLMModel(ApiModel):
    def __init__(
        self, name: str, route: str, facts: ModelSettings, dated: DatedList | None = None
    ) -> None:
        super().__init__(name, route, facts, dated)
        if not self._price and self.provider == "ollama_chat" and not route.endswith("cloud"):
            self._price = lambda tokens: 0.0
        self._ollama: OllamaContext | None = None
        self._priced_by_openrouter_on: date | None = None
        self._loaded = False

    async def load(self, notify: Notify) -> None:
        variables = [name for name in os.environ if name.endswith(("_API_BASE", "_BASE_URL"))]
        addresses = [self._facts.base_url, *map(variable, variables), *_LOOPBACK]
        bypass_proxy_where_due(filter(None, addresses))
        if self._priced_by_openrouter_on not in (None, clock.now().date()):
            await self._ask_openrouter(notify)
        if self._loaded:
            return
        await self.describe()
        if self._prefix == "ollama_chat":
            await in_thread(self._ask_ollama)
        elif self._prefix == "openrouter" and self.cost(Tokens()) is None:
            await self._ask_openrouter(notify)
        self._loaded = True

    def _read_table(self) -> None:
        table = price_table()
        listed = self._name_in(table)
        info = table.get(listed, {})
        self._read_price(info, prices.remembered(partial(ask_price, listed, self._prefix)))
        self._read_capabilities(info, table)

    def _ask_ollama(self) -> None:
        facts = self._facts
        # LiteLLM asks Ollama about a model that is not in its table, and blocks the event loop.
        free = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0}
        entry = {"litellm_provider": self._prefix, "mode": "chat", **free}
        price_table().setdefault(self._route, entry)
        address, key = ollama_address(facts.base_url), self._endpoint().get("api_key")
        headers = ({"Authorization": f"Bearer {key}"} if key else {}) | facts.headers
        info = ollama_facts(address, self._model, headers)
        most = info.get("max_input_tokens")
        fixed = (facts.extra_body.get("options") or {}).get("num_ctx")
        window = min(filter(None, (most, fixed or facts.context_window)), default=None)
        self._ollama = OllamaContext(self.name, (address, self._model), window, bool(fixed))
        self.traits = replace(self._capabilities(info), window=window)

    async def _ask_openrouter(self, notify: Notify) -> None:
        facts, factor = self._facts, self.profile.cache_write_factor
        try:
            async with asyncio.timeout(openrouter.TIMEOUT):
                price, info = await in_thread(
                    openrouter.listed, self._model, facts.base_url, facts.headers, factor
                )
        except OSError as error:
            if self._price:  # An earlier day's is the best that we have.
                return
            notify(
                f"OpenRouter's list gave no price for {self.name} ({str(error) or 'no reply'}). "
                "Its cost is known only after each reply."
            )
        else:
            self._price, self._priced_by_openrouter_on = price or self._price, clock.now().date()
            if not self._loaded:  # Later, calls have shown more than the list does.
                self.traits = replace(self._capabilities(info), form=self.traits.form)

    def _count(self, request: Request) -> int | None:
        if self.profile.counting != self._prefix:  # Another API has no such endpoint.
            return super()._count(request)
        call = _unsent(self._arguments(replace(request, listener=None, searches=0)))
        if self._prefix == "anthropic":
            return token_counts.count_at_anthropic(call)
        return token_counts.count_at_gemini(call)

    async def _complete(self, request: Request) -> Reply:
        arguments = self._arguments(request)
        if request.search_limit and self.traits.search:
            search = SEARCHES[self.profile.search](request)
            search.turn_on(arguments)
            return search.added_to(await self._send(request, arguments, search))
        if self._ollama is None:
            return await self._send(request, arguments)
        size = self._ollama.size_for(request)
        body = {"truncate": False, "shift": False} | arguments.get("extra_body", {})
        # LiteLLM builds `options` from its own arguments, and `extra_body` would replace them all.
        arguments |= (body.pop("options", None) or {}) | {"num_ctx": size, "extra_body": body}
        try:
            reply = await self._send(request, arguments)
        except ProviderError as error:
            self._ollama.check_error(error, size)
            raise
        self._ollama.check_reply(request, size, reply.tokens)
        return reply

    def _arguments(self, request: Request) -> dict[str, Any]:
        # Copies, as LiteLLM changes what it is given.
        extras = {"extra_headers": self._facts.headers, "extra_body": self._facts.extra_body}
        return {
            "model": self._route,
            **chat_format.parameters(request, self.profile),
            **self._endpoint(),
            **{name: deepcopy(value) for name, value in extras.items() if value},
            "max_retries": 0,  # Hidden retries would multiply the run's own.
            "timeout": _A_DAY,  # The run has its own time-out.
        }

    async def _send(
        self, request: Request, arguments: dict[str, Any], search: Search | None = None
    ) -> Reply:
        try:
            originals.restore_items(_litellm(), arguments)
            if search and not request.listener:
                originals.report_body(_litellm(), arguments, search.read)
            response = await _litellm().acompletion(**arguments)
            if request.listener:
                if search:
                    await originals.report_events(response, search.read)
                return await self._read(response, request)
        except ProviderError:
            raise
        except Exception as error:  # LiteLLM lets its providers' own exceptions through.
            raise self._failure(error) from None
        return chat_format.reply(response.model_dump(warnings=False), self.profile)

    async def _read(self, chunks: Any, request: Request) -> Reply:
        stream = chat_format.Stream(request, self.profile)
        if hasattr(chunks.completion_stream, "__aiter__"):
            chunks.completion_stream = _ChunkReader(chunks.completion_stream, stream.add_original)
        received = []
        async with chunks:  # Left open, the model would go on writing.
            async for chunk in chunks:
                received.append(chunk)
                stream.add(chunk.model_dump(warnings=False))
        # For most providers, LiteLLM passes off a stream that just stops as a finished one.
        if not (chunks.received_finish_reason or chunks.received_any_finish_reason):
            raise self._broken(stream)
        reply = stream.reply
        if request.forces_tool or not reply.tool_calls:
            return reply
        # LiteLLM knows what each provider needs back in a tool loop.
        joined = _litellm().stream_chunk_builder(received).model_dump(warnings=False)
        whole = chat_format.reply(joined, self.profile)
        return replace(reply, tool_calls=whole.tool_calls, echo=whole.echo)

    def _endpoint(self) -> dict[str, str]:
        if self._facts.base_url:
            return {"api_base": self._facts.base_url, "api_key": self._own_key()}
        return {"api_key": self._own_key()} if self._facts.api_key_env else {}

    def _failure(self, error: Exception) -> ProviderError:
        if isinstance(error, _litellm().UnsupportedParamsError):
            problem = f"{self.name} does not take this: {self._errors.said(error)}."
            return ProviderError(problem, 400, delivered=False)
        answered = not isinstance(error, _litellm().APIConnectionError)
        return self._errors.read(error, answered=answered)


class _ChunkReader:
    """Passes on a provider's chunks to LiteLLM's stream, and reports each as it is.

    That stream holds usage back until it ends, adds a cost of its own, and drops refusals.
    """

    def __init__(self, source: Any, report: Callable[[Any], None]) -> None:
        self._source = source
        self._chunks = aiter(source)
        self._report = report

    def __getattr__(self, name: str) -> Any:  # LiteLLM looks for the source's way to close.
        return getattr(self._source, name)

    def __aiter__(self) -> "_ChunkReader":
        return self

    async def __anext__(self) -> Any:
        chunk = await anext(self._chunks)
        self._report(chunk)
        return chunk


class _Built(BaseException):
    """Carries a request out of LiteLLM, which would report an `Exception` as a failed call."""


def _unsent(arguments: dict[str, Any]) -> token_counts.HttpRequest:
    """The address, key and body that LiteLLM would send to Anthropic or Gemini."""
    litellm = _litellm()
    import httpx
    from litellm.llms.custom_httpx.http_handler import HTTPHandler

    def stop(request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content)
        raise _Built(token_counts.HttpRequest(str(request.url), dict(request.headers), body))

    try:
        with httpx.Client(transport=httpx.MockTransport(stop)) as client:
            litellm.completion(**arguments, client=HTTPHandler(client=client))
    except _Built as built:
        call: token_counts.HttpRequest = built.args[0]
        return call
    raise RuntimeError("LiteLLM did not use the client that it was given.")
