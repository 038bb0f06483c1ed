"""`Model`, the interface to a language model: a request in, a reply out, in our own types."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, runtime_checkable

from pydantic import BaseModel

#: The ways to ask for structured output, best first.
OutputMode = Literal["tool", "schema", "prompt"]
Notify = Callable[[str], None]
# Providers scale an image down to about this.
_IMAGE_TOKENS = 2_000


class Usage(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    estimated: bool = False


@dataclass(frozen=True)
class Tokens:
    """What one request used. `cached` and `cache_written` are parts of `input`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_written: int = 0


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Source:
    url: str
    title: str


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    #: None if the provider did not say.
    tokens: Tokens | None = None
    cut_off: bool = False
    #: Opaque JSON that must go back with this reply in a tool loop, such as signed thinking.
    echo: dict[str, Any] = field(default_factory=dict)
    #: The bill in USD, if the provider gave it.
    cost_usd: float | None = None
    #: Why the model declined, or was stopped for safety. `text` is then not an answer.
    refusal: str | None = None
    #: The pages that the provider cited or, if `uncited`, those that its searches found.
    sources: tuple[Source, ...] = ()
    uncited: bool = False
    #: How many web searches the provider made, and its reasons for any that failed.
    searches: int = 0
    search_errors: tuple[str, ...] = ()
    #: The provider stopped midway. It goes on if this reply is the last turn of a request.
    paused: bool = False
    #: If it has signed thinking: the `search_limit` of its request, which that is bound to.
    search_limit: int | None = None

    @property
    def written(self) -> str:
        """All that the model wrote, its tools' arguments included."""
        return self.text + "".join(call.arguments for call in self.tool_calls)


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant", "tool"]
    parts: tuple[str, ...]
    #: When the window is full, "history" is left out, then "needed" is shortened. The others
    #: stay whole. A "closing" turn is the only kind that the next request does not repeat.
    rank: Literal["history", "needed", "pinned", "closing"] = "history"
    #: For an assistant's turn, the reply that called tools; for a tool's, the call it answers.
    reply: Reply | None = None
    call: ToolCall | None = None
    #: As data URLs.
    images: tuple[str, ...] = ()
    #: Whether every agent is shown the same, as with an attached file.
    shared: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.parts)

    @cached_property
    def non_blank_parts(self) -> tuple[str, ...]:
        return tuple(part for part in self.parts if part.strip())

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha256(json.dumps([self.role, self.parts, self.images]).encode()).digest()

    @cached_property
    def size(self) -> int:
        size = 4 + sum(map(estimate_tokens, self.parts)) + _IMAGE_TOKENS * len(self.images)
        if self.reply:
            size += sum(estimate_tokens(call.arguments) for call in self.reply.tool_calls)
        return size


@dataclass
class Evidence:
    """What has come back for one request. It outlasts an error, a time-out and a cancel."""

    #: Whether the provider said that it would not take the request on. None if the back end does
    #: not see the response, and then the status of its error decides.
    was_rejected: bool | None = None
    #: Whether anything showed the model at work.
    has_begun: bool = False
    #: Its text, thinking and tool arguments.
    pieces: list[str] = field(default_factory=list)
    #: The latest usage report, and whether that came with the end of the reply or after it.
    tokens: Tokens | None = None
    cost_usd: float | None = None
    is_final: bool = False

    @property
    def written(self) -> str:
        return "".join(self.pieces)


def is_rejection(status: int | None) -> bool:
    """Whether a response with this HTTP status is free. After a time-out, work may have gone on."""
    if status is None or status in (408, 499):
        return False
    return 300 <= status <= 503 or status in (521, 522, 523, 529)


@dataclass(frozen=True)
class Request:
    system: str
    turns: tuple[Turn, ...]
    max_tokens: int
    tools: tuple[ToolSpec, ...] = ()
    #: "auto", "none", or the name of the tool that must be called.
    tool_choice: str = "auto"
    #: The reply must be JSON that fits this one's `parameters`.
    response_schema: ToolSpec | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    #: How many of the turns' parts the agent's next request will begin with too.
    stable_parts: int = 0
    #: And how many other agents' requests begin with.
    shared_parts: int = 0
    #: If set, stream the reply, and pass on all of its text or tool arguments so far.
    listener: Notify | None = None
    #: Told of the input's tokens, if a stream reports them before it ends.
    on_usage: Callable[[Tokens], None] | None = None
    #: Called for each piece of a stream that shows the model at work, its thinking included.
    on_output: Callable[[], None] | None = None
    #: The most web searches that the provider may make.
    searches: int = 0
    #: The limit that the search tool had earlier in this turn, if its definition may not change.
    kept_limit: int = 0
    #: For the back end to fill in. A failed request without it may count at its highest cost.
    evidence: Evidence | None = field(default=None, compare=False, repr=False)
    #: Tools that the text already describes, for a model without tool calls. Do not send them.
    json_tools: tuple[ToolSpec, ...] = ()

    @property
    def search_limit(self) -> int:
        """The limit in the search tool's definition. 0 leaves the tool out."""
        return self.kept_limit or self.searches

    @property
    def must_answer(self) -> bool:
        """Whether every tool is forbidden, as the only way left to allow fewer searches."""
        return self.searches < self.kept_limit

    @property
    def forces_tool(self) -> bool:
        return self.tool_choice not in ("auto", "none")

    @property
    def size(self) -> int:
        """About how many input tokens this is."""
        schemas = [spec for spec in (*self.tools, self.response_schema) if spec]
        fixed = estimate_tokens(self.system) + sum(estimate_tokens(repr(s)) for s in schemas)
        return fixed + sum(turn.size for turn in self.turns)


@dataclass(frozen=True)
class SearchTerms:
    """What a model's own web search costs."""

    fee_usd: float = 0
    #: The input tokens to reserve for the pages of one search. 0 if they are free.
    page_tokens: int = 0
    #: If a request cannot limit its searches: how many to reserve.
    allowance: int = 0
    #: Whether a request pays one fee, however often it searches.
    one_fee: bool = False
    beside_tools: bool = True

    def fees(self, searches: int) -> float:
        return self.fee_usd * (min(searches, 1) if self.one_fee else searches)

    def input_tokens(self, prompt: int, searches: int) -> int:
        """After each search the model reads the prompt again, and all the pages so far."""
        if not self.page_tokens:
            return prompt
        return (searches + 1) * prompt + self.page_tokens * searches * (searches + 1) // 2


@dataclass(frozen=True)
class Capabilities:
    """What a model accepts. A back end gives its best guess, and errors correct it."""

    window: int | None = None
    max_output: int | None = None
    form: OutputMode = "tool"
    #: Whether it has tool calls. If not, it calls tools by replying with JSON.
    tools: bool = True
    temperature: bool = True
    reasoning_effort: bool = True
    vision: bool = False
    streams: bool = False
    system_role: bool = True
    #: Whether it accepts the signed thinking of this turn's earlier replies.
    earlier_thinking: bool = True
    #: Whether a tool's arguments arrive while they are written, and not all at the end.
    streams_tool_arguments: bool = True
    #: Whether the provider stops writing, and billing, when a stream is closed.
    billing_stops_on_close: bool = True
    #: The most input tokens that one image can be.
    image_tokens: int = 6_000
    #: Tokens of reasoning that can be billed on top of a request's `max_tokens`.
    extra_reasoning_tokens: int = 0
    #: None if it cannot search the web.
    search: SearchTerms | None = None


#: The name under which programs with a back end of their own import it.
Traits = Capabilities


@runtime_checkable
class Model(Protocol):
    """A language model. `complete` makes exactly one request: retries belong to the run."""

    name: str
    #: Models of one provider share a limit on concurrent requests.
    provider: str
    concurrency: int
    traits: Capabilities

    async def load(self, notify: Notify) -> None:
        """Do any slow preparation, such as a download. It is free, and may be called again."""

    async def complete(self, request: Request) -> Reply:
        """Answer, or raise `ProviderError`."""

    def cost(self, tokens: Tokens) -> float | None:
        """The price in USD, or None if it is not known."""


@runtime_checkable
class CountsTokens(Protocol):
    """A `Model` that may be able to count a request's input before it is sent, for free."""

    async def count_tokens(self, request: Request) -> int | None:
        """No fewer tokens than will be billed, or None if they cannot be counted."""


def estimate_tokens(text: str) -> int:
    """Three bytes a token: a little high for English, and about right for code and for CJK."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return (size + 2) // 3
