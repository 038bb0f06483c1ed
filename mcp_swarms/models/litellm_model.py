"""Models behind LiteLLM. This is the only module that imports it, and it does so on first use."""

import json
import math
import os
import re
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from mcp_swarms import gc_tuning
from mcp_swarms.errors import InvalidInputError, NoStreamError, ProviderError
from mcp_swarms.models import chat_format, price_cache
from mcp_swarms.models.base import Capabilities, Notify, Reply, Request, Tokens
from mcp_swarms.models.providers import default_models, provider_of
from mcp_swarms.settings import ModelSettings, variable
from mcp_swarms.text import scrub, shorten
from mcp_swarms.threads import in_thread

# These find credentials in profiles and roles as well as in variables.
_AMBIENT_CREDENTIALS = ("bedrock", "sagemaker", "vertex_ai", "azure")
_LITELLM_PREFIX = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception( \w+)? ?[-:] )+")
_JSON_MESSAGE = re.compile(r'"message":\s*("(?:[^"\\]|\\.)*")')
_NEVER_CONNECTED = re.compile(r"ClientConnector|ConnectionRefused|gaierror|ConnectTimeout")
_DISCONNECTED = re.compile(
    r"Disconnect|ReadError|RemoteProtocol|Payload|Connect(ion)?(Reset)?Error"
)
_A_DAY = 86_400
_importing = threading.Lock()


def _litellm() -> Any:
    with _importing:  # Runs that start together would each prepare it.
        return _prepared_litellm()


@cache
def _prepared_litellm() -> Any:
    # No search for .env files, no downloads and no printing.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_LOG", "ERROR")
    warnings.filterwarnings("ignore", ".*using the `ReadOnly` qualifier")
    with gc_tuning.frozen_gc() if gc_tuning.owns_process() else nullcontext():
        import litellm

        litellm.suppress_debug_info = True
        # Both branches load now what the first calls would load on the event loop.
        if gc_tuning.owns_process():
            # Its tokenizers take 110 MB, to count what a run estimates for itself.
            litellm.disable_token_counter = True
            litellm.completion("openai/gpt-4.1", [{"role": "user"}], mock_response="Not sent.")
        else:
            litellm.token_counter(text="")
    return litellm


def price_table() -> dict[str, dict[str, Any]]:
    """LiteLLM's facts about models, by name. The first call blocks for seconds."""
    table: dict[str, dict[str, Any]] = _litellm().model_cost
    return table


def look_up(name: str) -> tuple[str, str | None]:
    """`name` as `provider/model`, and the variables that it still needs."""
    litellm = _litellm()
    try:
        model, provider, key, _ = litellm.get_llm_provider(name)
    except litellm.BadRequestError:
        raise InvalidInputError(
            f"No provider is known for the model {name}. Write it as provider/model. {_usable()}"
        ) from None
    needed = litellm.validate_environment(name)
    ready = key or needed["keys_in_environment"] or provider.startswith(_AMBIENT_CREDENTIALS)
    return f"{provider}/{model}", None if ready else " and ".join(needed["missing_keys"])


class LiteLLMModel:
    concurrency = 128

    def __init__(self, name: str, route: str, facts: ModelSettings) -> None:
        self.name = name
        self.provider = facts.base_url or route.partition("/")[0]
        self.traits = Capabilities()
        self._route = route
        self._facts = facts
        self._priced_as: str | None = None
        self._listed_price = price_cache.cached(self._ask_price)
        self._loaded = False

    async def load(self, notify: Notify) -> None:
        if not self._loaded:
            await in_thread(self._read_table)
            self._loaded = True

    def _read_table(self) -> None:
        table = price_table()
        model = self._route.partition("/")[2].removeprefix("responses/")
        vendor = self._route.partition("/")[0]
        listed = f"{vendor}/{model}"
        if listed not in table and table.get(model, {}).get("litellm_provider") == vendor:
            listed = model
        info = table.get(listed, {})
        if vendor == "ollama_chat":
            # LiteLLM asks Ollama about a model once, blocking. If it is down, the call says so.
            with suppress(Exception):
                info = _litellm().get_model_info(self._route, api_base=self._facts.base_url)
        elif info.get("output_cost_per_token"):  # The table also has 0 for "not known".
            self._priced_as = listed
        forcible = info.get("supports_forced_tool_use") is not False and vendor != "ollama_chat"
        self.traits = Capabilities(
            window=self._facts.context_window or info.get("max_input_tokens"),
            max_output=self._facts.max_output_tokens or info.get("max_output_tokens"),
            form="tool" if forcible else "schema",
            temperature=info.get("supports_sampling_params") is not False,
            vision=bool(info.get("supports_vision") or not info),  # An unknown model may try.
            streams=info.get("supports_native_streaming") is not False,
        )

    def cost(self, tokens: Tokens) -> float | None:
        facts = self._facts
        if facts.input_price is not None and facts.output_price is not None:
            return (tokens.input * facts.input_price + tokens.output * facts.output_price) / 1e6
        if self.provider == "ollama_chat" and not self._route.endswith("cloud"):
            return 0.0
        return None if self._priced_as is None else self._listed_price(tokens)

    def _ask_price(self, tokens: Tokens) -> float:
        prices: tuple[float, float] = _litellm().cost_per_token(
            model=self._priced_as,
            custom_llm_provider=self._route.partition("/")[0],
            prompt_tokens=tokens.input,
            completion_tokens=tokens.output,
            cache_read_input_tokens=tokens.cached,
            cache_creation_input_tokens=tokens.cache_written,
        )
        return sum(prices)

    async def complete(self, request: Request) -> Reply:
        try:
            response = await _litellm().acompletion(
                model=self._route,
                **chat_format.parameters(request, mark_cache="claude" in self._route.lower()),
                **self._endpoint(),
                max_retries=0,  # Hidden retries would multiply the run's own.
                timeout=_A_DAY,  # The run has its own time-out.
            )
            if request.listener:
                return await self._read(response, request, request.listener)
        except ProviderError:
            raise
        except Exception as error:  # LiteLLM lets its providers' own exceptions through.
            raise self._failure(error) from None
        return chat_format.reply(response.model_dump(warnings=False))

    async def _read(self, chunks: Any, request: Request, listener: Notify) -> Reply:
        stream = chat_format.Stream(request)
        async with chunks:  # Left open, the model would go on writing.
            async for chunk in chunks:
                stream.add(chunk)
                if stream.so_far:
                    listener(stream.so_far)
        # For most providers, LiteLLM passes off a stream that just stops as a finished one.
        if not (chunks.received_finish_reason or chunks.received_any_finish_reason):
            kind = ProviderError if stream.reply.text or stream.so_far else NoStreamError
            raise kind(f"The connection to {self.name} broke before the reply ended.")
        return stream.reply

    def _endpoint(self) -> dict[str, str]:
        facts, endpoint = self._facts, {}
        if facts.base_url:
            # Without a key of its own, another host would be sent the provider's.
            endpoint = {"api_base": facts.base_url, "api_key": "none"}
        if facts.api_key_env:
            endpoint["api_key"] = variable(facts.api_key_env) or "none"
        return endpoint

    def _failure(self, error: Exception) -> ProviderError:
        said = _provider_message(error)
        # LiteLLM reports a broken connection as a 500, so the chain of causes has to tell.
        chain = " ".join(type(cause).__name__ for cause in _causes(error))
        if _NEVER_CONNECTED.search(chain):
            problem = f"Cannot connect to {self.name}: {said}. Check the network and its address."
            return ProviderError(problem, delivered=False)
        if _DISCONNECTED.search(chain.removeprefix("APIConnectionError")):
            return ProviderError(f"The connection to {self.name} broke: {said}.")
        if isinstance(error, _litellm().UnsupportedParamsError):
            return ProviderError(f"{self.name} does not take this: {said}.", 400, delivered=False)
        status = getattr(error, "status_code", None)
        if not isinstance(status, int) or isinstance(error, _litellm().APIConnectionError):
            return ProviderError(f"The request to {self.name} failed: {said}.")
        message = f"{self.name} answered {status}: {said}.{self._remedy(status)}"
        return ProviderError(message, status, retry_after=_retry_after(error))

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            provider = provider_of(self._route)
            key = self._facts.api_key_env or (provider.keys[0] if provider else "its key")
            return f" Check {key}."
        if status == 404:
            return f" The model may be misspelt or retired. {_usable(but=self.name)}"
        return ""


def _provider_message(error: Exception) -> str:
    said = _LITELLM_PREFIX.sub("", str(error)).partition("Traceback (most recent")[0]
    if quoted := _JSON_MESSAGE.search(said):
        with suppress(ValueError):
            said = json.loads(quoted[1], strict=False)
    return shorten(scrub(said), 500).replace("REDACTED", "[redacted]").rstrip(".")


def _usable(but: str = "") -> str:
    names = ", ".join(name for name in default_models() if name != but)
    return (f"Usable now: {names}. " if names else "") + "get_catalog lists the models."


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float | None:
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        headers = getattr(cause, "litellm_response_headers", None) or getattr(
            response, "headers", {}
        )
        if value := headers.get("retry-after"):
            with suppress(ValueError):
                return seconds if math.isfinite(seconds := float(value)) else None
            with suppress(ValueError):
                return parsedate_to_datetime(value).timestamp() - time.time()
    return None
