"""What the two back ends for HTTP APIs share: the profile, limits, prices, errors and counting."""

import asyncio
import logging
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from mcp_swarms.errors import NoStreamError, ProviderError
from mcp_swarms.models.base import Capabilities, Reply, Request, Tokens
from mcp_swarms.models.http.chat_format import Stream
from mcp_swarms.models.http.meter import Meter
from mcp_swarms.models.http.provider_errors import ErrorReader, ServerError
from mcp_swarms.models.http.response_hooks import metered
from mcp_swarms.models.pricing import bundled_table, prices, token_counts
from mcp_swarms.models.pricing.dated_list import DatedList
from mcp_swarms.models.pricing.listed_price import ListedPrice
from mcp_swarms.models.vendors import bare_name, profile_for, provider_of
from mcp_swarms.settings import ModelSettings, variable
from mcp_swarms.threads import in_thread

log = logging.getLogger(__name__)

#: LiteLLM's facts about models, by name.
Table = dict[str, dict[str, Any]]


class ApiModel(ABC):
    """The model `name`, which is reached as `route`, a `provider/model`."""

    concurrency = 128

    def __init__(
        self, name: str, route: str, facts: ModelSettings, dated: DatedList | None = None
    ) -> None:
        self.name = name
        self._route = route
        self._prefix, _, self._model = route.partition("/")
        self._facts = facts
        self.provider = facts.base_url or self._prefix
        self.profile = profile_for(name, route, facts)
        self.traits = self._capabilities({})
        provider = provider_of(route)
        key_name = facts.api_key_env or (provider.keys[0] if provider else "its key")
        self._errors = ErrorReader(name, self.profile, key_name, tuple(facts.headers.values()))
        self._price = prices.configured(facts, self.profile.cache_write_factor)
        self._dated = dated or DatedList()
        #: Set once it is described, unless it has a price of its own.
        self.listed_price: ListedPrice | None = None
        self._described = False

    async def describe(self) -> None:
        """Read the price and capabilities in LiteLLM's table. Unlike `load`, it asks no server."""
        if not self._described:
            await in_thread(self._read_table)
            self._described = True

    @abstractmethod
    def _read_table(self) -> None:
        """It blocks."""

    async def complete(self, request: Request) -> Reply:
        meter = Meter(request, self.profile)
        try:
            with metered(meter):
                reply = await self._complete(request)
        except ProviderError:
            # LiteLLM makes up a 4xx for a body that it cannot read, which would blame the request.
            if meter.error and not meter.is_streamed:
                raise self._errors.read(ServerError(meter.error)) from None
            if not meter.is_malformed:
                raise
        if meter.has_failed:  # A client would pass off what there is as the whole reply.
            problem = f"{self.name} gave up on its reply ({meter.finish_reason})."
            raise ProviderError(problem, 500, kind="bad_generation" if meter.is_malformed else None)
        if meter.ignored_stream:
            self.traits = replace(self.traits, streams=False, billing_stops_on_close=False)
        return meter.corrected(reply)

    @abstractmethod
    async def _complete(self, request: Request) -> Reply:
        """Ask through a client that has the hooks of `response_hooks`."""

    def cost(self, tokens: Tokens) -> float | None:
        if self._price:
            return self._price(tokens)
        return self.listed_price.cost(tokens) if self.listed_price else None

    def highest_cost(self, tokens: Tokens) -> float | None:
        """Like `cost`, but covers a rise in price before a request that is sent now has ended."""
        ahead = self.listed_price.cost(tokens, ahead=True) if self.listed_price else None
        return self.cost(tokens) if ahead is None else ahead

    def _read_price(self, info: dict[str, Any], price: prices.Price) -> None:
        """Use `price`, which is that of the table's entry `info`, unless one is known already."""
        if self._price:
            return
        if "off_peak_pricing" in info:  # Only the dated list can tell the price of a later time.
            price = prices.listed(info)
        table = price if info.get("output_cost_per_token") else None  # 0 stands for "not known".
        # OpenRouter's own list is more recent, and has the windows too.
        is_vendor = provider_of(self._route) is not None and self._prefix != "openrouter"
        at_vendor = is_vendor and not self._facts.base_url
        if table or at_vendor:
            self.listed_price = ListedPrice(self._dated, self._route, table, at_vendor)

    def _name_in(self, table: Table) -> str:
        model = self._model.removeprefix("responses/")
        listed = f"{self._prefix}/{model}"
        is_bare = table.get(model, {}).get("litellm_provider") == self._prefix
        return model if is_bare and listed not in table else listed

    def _read_capabilities(self, info: dict[str, Any], makers: Table) -> None:
        self.traits = self._capabilities(info)
        # A Claude model that rejects a forced tool does so through a gateway too.
        model = self._model.removeprefix("responses/")
        own = makers.get(bare_name(model).replace(".", "-"), {}) if "/" in model else {}
        rejects = (info | own).get("supports_forced_tool_use") is False
        if rejects and "output_mode" not in self._facts.profile:
            self.traits = replace(self.traits, form="schema")

    def _capabilities(self, info: dict[str, Any]) -> Capabilities:
        profile, streams = self.profile, info.get("supports_native_streaming") is not False
        return Capabilities(
            window=self._facts.context_window or info.get("max_input_tokens"),
            max_output=self._facts.max_output_tokens or info.get("max_output_tokens"),
            form=profile.output_mode,
            temperature=info.get("supports_sampling_params") is not False,
            vision=bool(info.get("supports_vision") or not info),  # An unknown model may try.
            streams=streams,
            streams_tool_arguments=streams and profile.tool_streaming != "whole",
            billing_stops_on_close=streams and profile.billing_stops_on_close,
            image_tokens=profile.image_tokens,
            extra_reasoning_tokens=profile.extra_reasoning_tokens,
            search=profile.search_terms if profile.search == self._prefix else None,
        )

    async def count_tokens(self, request: Request) -> int | None:
        if self.profile.counting == "none":
            return None
        try:
            async with asyncio.timeout(token_counts.TIMEOUT):
                return await in_thread(self._count, request)
        except Exception as error:  # The caller has a higher bound of its own to use instead.
            cause = self._errors.said(error) or type(error).__name__
            log.warning("The input for %s could not be counted: %s.", self.name, cause)
            return None

    def _count(self, request: Request) -> int | None:
        if self.profile.counting != "tiktoken":
            return None
        model, folder = bare_name(self._route), bundled_table.tokenizer_folder()
        return token_counts.count_locally(request, model, folder, self.profile.image_tokens)

    def _own_key(self) -> str:
        """Never empty: a client would then send the provider's key to an alias's host."""
        key = variable(self._facts.api_key_env) if self._facts.api_key_env else None
        return key or "none"

    def _broken(self, stream: Stream) -> ProviderError:
        kind = ProviderError if stream.reply.written else NoStreamError
        return kind(f"The connection to {self.name} broke before the reply ended.")
