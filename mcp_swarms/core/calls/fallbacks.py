"""What to try after a provider has rejected a request."""

import re
from dataclasses import replace

from mcp_swarms.core.budget import LEAST_OUTPUT_TOKENS
from mcp_swarms.core.calls.question import Question
from mcp_swarms.errors import NoStreamError, ProviderError
from mcp_swarms.models.base import Capabilities, OutputMode, Request

_NEXT_MODE: dict[OutputMode, OutputMode] = {"tool": "schema", "schema": "prompt"}
# LiteLLM's own test for a full window misses several providers' wordings.
_TOO_LONG = re.compile(
    r"context.?(length|window|size|limit)|too (long|large|many tokens)|maximum.{0,20}(prompt|input)"
    r"|(input|prompt).{0,40}exceed|reduce the length",
    re.IGNORECASE,
)
_OUTPUT_LIMIT = re.compile(r"max_?(completion_?|output_?|new_?)?tokens", re.IGNORECASE)
_STATED_WINDOW = re.compile(r"context.?(?:length|window|size)\D{0,12}(\d{4,8})")
_NO_VISION = re.compile(
    r"(image|vision|multi.?modal).{0,60}(support|allowed)"
    r"|(support|not a|unknown variant).{0,40}(image|vision|multi.?modal)"
)
_SMALLEST_WINDOW = 256


def after_refusal(
    error: ProviderError, question: Question, request: Request, traits: Capabilities
) -> Capabilities | None:
    """Capabilities that would change the rejected request, if there are any to try."""
    if isinstance(error, NoStreamError):
        return replace(traits, streams=False)
    said = str(error).lower()
    mentions_tools = "tool" in said or "function" in said
    # Routers answer 404 when no host offers tools, and some local servers answer 500.
    if error.status not in (400, 413, 422) and not (
        error.status in (404, 500, 501) and mentions_tools and request.tools
    ):
        return None
    if request.listener and "stream" in said.replace("upstream", ""):
        return replace(traits, streams=False)
    if _NO_VISION.search(said) and any(turn.images for turn in request.turns):
        return replace(traits, vision=False)
    if request.temperature is not None and "temperature" in said:
        return replace(traits, temperature=False)
    if request.reasoning_effort and re.search("reasoning|thinking|effort", said):
        if request.tool_choice in ("auto", "none"):  # Else the forced tool is what clashes.
            return replace(traits, reasoning_effort=False)
    elif _OUTPUT_LIMIT.search(said) and request.max_tokens > LEAST_OUTPUT_TOKENS:
        return _with_less_output(request, traits)
    if error.status == 413 or _TOO_LONG.search(said):
        return _with_less_room(said, request, traits)
    if question.output:
        return next_output_mode(traits)
    if request.tools and mentions_tools and not any(turn.call for turn in request.turns):
        return replace(traits, tools=False)
    return None


def next_output_mode(traits: Capabilities) -> Capabilities | None:
    return replace(traits, form=_NEXT_MODE[traits.form]) if traits.form in _NEXT_MODE else None


def _with_less_output(request: Request, traits: Capabilities) -> Capabilities:
    return replace(traits, max_output=max(request.max_tokens // 2, LEAST_OUTPUT_TOKENS))


def _with_less_room(said: str, request: Request, traits: Capabilities) -> Capabilities:
    stated = _STATED_WINDOW.search(said)
    if stated and int(stated[1]) < (traits.window or 10**9):
        return replace(traits, window=int(stated[1]))
    if request.max_tokens > max(4 * request.size, LEAST_OUTPUT_TOKENS):
        return _with_less_output(request, traits)  # It is the output that fills a shared window.
    smaller = min(request.size * 9 // 10, traits.window or 10**9)
    return replace(traits, window=max(smaller, _SMALLEST_WINDOW))
