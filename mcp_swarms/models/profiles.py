"""How vendors differ. docs/reference.md explains each field, and `vendors.py` has the values."""

import re
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from mcp_swarms.models.base import OutputMode, SearchTerms
from mcp_swarms.text import counted

_PATTERN_GROUPS = {
    "wait_pattern": 1,
    "out_of_credit_pattern": 0,
    "bad_generation_pattern": 0,
    "too_large_pattern": 2,
}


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
                raise ValueError(f"{name} needs {counted(groups, 'group')} in parentheses")
        return self
