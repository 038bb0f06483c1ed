"""What differs between vendors, as data. docs/reference.md explains each field."""

import re
from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.models.base import OutputMode, SearchTerms
from mcp_swarms.settings import ModelSettings
from mcp_swarms.validation import explain


class Profile(BaseModel):
    """How one vendor behaves. The defaults are for a vendor that we do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    #: "on_request": in pieces only if the tool has `eager_input_streaming`.
    tool_streaming: Literal["pieces", "on_request", "whole"] = "pieces"
    billing_stops_on_close: bool = False
    #: The first way to try for structured output. "tool" is a forced tool.
    output_mode: OutputMode = "tool"

    #: Fields of a reply that a tool loop must return unchanged, often because they are signed.
    echo: tuple[str, ...] = (
        "thinking_blocks",
        "reasoning_content",
        "reasoning_items",
        "provider_specific_fields",
    )
    #: Whether a request with tools needs `reasoning_content` in every assistant turn.
    reasoning_in_every_turn: bool = False
    #: Whether it caches only what is marked with `cache_control`.
    mark_cache: bool = False

    #: Where a reply's `usage` has the bill.
    cost_field: Literal["none", "cost", "cost_in_usd_ticks"] = "none"
    #: The price of a cache write over that of plain input, where only the latter is known.
    cache_write_factor: float = Field(1.25, ge=0)
    counting: Literal["none", "tiktoken", "anthropic", "gemini"] = "none"
    image_tokens: int = Field(6_000, ge=0)
    extra_reasoning_tokens: int = Field(0, ge=0)

    #: Whose web search it has. The next five fields are those of `SearchTerms`.
    search: Literal["none", "anthropic", "openai", "gemini", "openrouter"] = "none"
    search_fee: float = Field(0.01, ge=0)
    search_page_tokens: int = Field(10_000, ge=0)
    search_allowance: int = Field(0, ge=0)
    search_one_fee: bool = False
    search_beside_tools: bool = True

    #: The finish reasons of a refusal or a safety stop.
    refusal_reasons: tuple[str, ...] = ("content_filter", "refusal")
    # These four are searched for in an error's body. An empty one matches nothing.
    #: Its group is a duration such as 34.4s or 1m2s.
    wait_pattern: str = r"(?:try again|retry) in ((?:[\d.]+(?:ms|h|m|s))+)"
    out_of_credit_pattern: str = "insufficient_quota"
    bad_generation_pattern: str = "tool_use_failed"
    #: Its groups are the account's limit, and the tokens that the request asked for.
    too_large_pattern: str = r"Limit:? (\d+), Requested:? (\d+)"
    billing_page: str = ""

    @property
    def search_terms(self) -> SearchTerms:
        return SearchTerms(
            self.search_fee,
            self.search_page_tokens,
            self.search_allowance,
            self.search_one_fee,
            self.search_beside_tools,
        )

    @model_validator(mode="after")
    def _usable_patterns(self) -> Self:
        for name, groups in _PATTERN_GROUPS.items():
            try:
                pattern = re.compile(getattr(self, name))
            except re.error as error:
                raise ValueError(f"{name} is not a regular expression: {error}") from None
            if pattern.pattern and pattern.groups < groups:
                raise ValueError(f"{name} needs {groups} group(s) in parentheses")
        return self


_PATTERN_GROUPS = {
    "wait_pattern": 1,
    "out_of_credit_pattern": 0,
    "bad_generation_pattern": 0,
    "too_large_pattern": 2,
}

PROFILES = {
    "default": Profile(),
    "anthropic": Profile(
        tool_streaming="on_request",
        billing_stops_on_close=True,
        counting="anthropic",
        search="anthropic",
        out_of_credit_pattern="credit balance is too low|reached your specified.{0,20} usage limit",
        billing_page="https://console.anthropic.com/settings/billing",
    ),
    "openai": Profile(
        billing_stops_on_close=True,
        counting="tiktoken",
        search="openai",
        image_tokens=12_000,
        # Gemini uses the last wording for an ordinary rate limit, so it is not in the default.
        out_of_credit_pattern="insufficient_quota|billing_hard_limit|exceeded your current quota",
        billing_page="https://platform.openai.com/settings/organization/billing",
    ),
    "gemini": Profile(
        tool_streaming="whole",
        counting="gemini",
        search="gemini",
        search_fee=0.014,
        search_page_tokens=0,
        search_allowance=20,
        wait_pattern=r'"retryDelay":\s*"([\d.]+s)"',
        out_of_credit_pattern="credits are depleted",
        billing_page="https://aistudio.google.com",
    ),
    "xai": Profile(
        tool_streaming="whole",
        cost_field="cost_in_usd_ticks",
        # Its `max_tokens` limits only visible text. It has no limit on reasoning to ask for.
        extra_reasoning_tokens=64_000,
        out_of_credit_pattern="(any|all available) credits|spending limit",
        billing_page="https://console.x.ai",
    ),
    "deepseek": Profile(
        reasoning_in_every_turn=True,
        out_of_credit_pattern="Insufficient Balance",
        billing_page="https://platform.deepseek.com",
    ),
    "mistral": Profile(tool_streaming="whole"),
    "groq": Profile(
        tool_streaming="whole",
        bad_generation_pattern="tool_use_failed|json_validate_failed|output_parse_failed",
        billing_page="https://console.groq.com/settings/billing",
    ),
    "openrouter": Profile(
        echo=("reasoning_details", "reasoning_content"),
        cost_field="cost",
        search="openrouter",
        out_of_credit_pattern="Insufficient credits|Key limit exceeded",
        billing_page="https://openrouter.ai/settings/credits",
    ),
    # It ignores `tool_choice`.
    "ollama": Profile(tool_streaming="whole", billing_stops_on_close=True, output_mode="schema"),
}

#: Models that differ from their vendor: a vendor (None for any), a name, and the changes.
_EXCEPTIONS: tuple[tuple[str | None, str, dict[str, Any]], ...] = (
    (None, "claude", {"mark_cache": True}),
    (None, "gpt-4o-mini", {"image_tokens": 48_200}),  # 2,833, and 5,667 for each of 8 tiles.
    (None, "grok.*non-reasoning", {"extra_reasoning_tokens": 0}),
    (
        "gemini",
        "gemini-2",
        {"search_fee": 0.035, "search_one_fee": True, "search_beside_tools": False},
    ),
    # Its thinking models, V4 among them, reject a forced tool. Its own API takes no schema.
    ("deepseek", "deepseek-(?!chat|coder|v3)", {"output_mode": "prompt"}),
    ("openrouter", "deepseek-v4", {"output_mode": "schema"}),
)

#: OpenRouter's names for the vendors that serve their own models to it.
_MAKERS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "google": "gemini",
    "x-ai": "xai",
    "mistralai": "mistral",
}
_FROM_MAKER = {"tool_streaming", "billing_stops_on_close", "image_tokens", "extra_reasoning_tokens"}
# Others host gpt-oss.
_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-(?!oss)|chatgpt-|o\d)")


def profile_for(name: str, route: str, facts: ModelSettings) -> Profile:
    """The profile of the model `name`, which is reached as `route`, a `provider/model`."""
    vendor, model = facts.vendor or _vendor_of(route, facts), route.partition("/")[2]
    if vendor not in PROFILES:
        raise ConfigurationError(
            f"The model {name} has the unknown vendor {vendor!r}. {_choices(vendor, [*PROFILES])}"
        )
    values = PROFILES[vendor].model_dump()
    if vendor == "openrouter":
        values |= _from_maker(model)
    for only, pattern, changes in _EXCEPTIONS:
        if only in (None, vendor) and re.search(pattern, model, re.IGNORECASE):
            values |= changes
    for field in facts.profile:
        if field not in values:
            raise ConfigurationError(
                f"The profile of {name} has no field {field!r}. {_choices(field, [*values])}"
            )
    try:
        return Profile.model_validate(values | facts.profile)
    except ValidationError as error:
        raise ConfigurationError(f"In the profile of {name}: {explain(error, Profile)}") from None


def bare_name(route: str) -> str:
    """The model's name without its provider, its maker or its API."""
    return route.rpartition("/")[2]


def _vendor_of(route: str, facts: ModelSettings) -> str:
    prefix = route.partition("/")[0].removesuffix("_chat")
    # Many servers speak OpenAI's format, and behave in their own ways.
    if prefix == "openai" and facts.base_url and not _OPENAI_MODEL.match(bare_name(route)):
        return "default"
    return prefix if prefix in PROFILES else "default"


def _from_maker(model: str) -> dict[str, Any]:
    maker = _MAKERS.get(model.partition("/")[0])
    if maker is None or (maker == "openai" and not _OPENAI_MODEL.match(bare_name(model))):
        return {}
    # OpenRouter has no count endpoint, so only local counting carries over.
    fields = _FROM_MAKER | {"counting"} if maker == "openai" else _FROM_MAKER
    return PROFILES[maker].model_dump(include=fields)


def _choices(wrong: str, names: list[str]) -> str:
    nearest = get_close_matches(wrong.lower(), names, 1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Use one of: {', '.join(names)}."
