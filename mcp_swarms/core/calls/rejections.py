"""What to change after a provider has rejected a request."""

import re
from dataclasses import dataclass
from typing import Any

from mcp_swarms.core.budget import LEAST_OUTPUT_TOKENS
from mcp_swarms.core.calls.question import Question
from mcp_swarms.errors import NoStreamError, ProviderError
from mcp_swarms.models.base import Capabilities, OutputMode, Reply, Request

_NEXT_MODE: dict[OutputMode, OutputMode] = {"tool": "schema", "schema": "prompt"}
# LiteLLM's own test for a full window misses several providers' wordings.
_TOO_LONG = re.compile(
    r"context.?(length|window|size|limit)|too (long|large|many tokens)|maximum.{0,20}(prompt|input)"
    r"|(input|prompt).{0,40}exceed|reduce the length"
)
_OUTPUT_LIMIT = re.compile(r"max_?(completion_?|output_?|new_?)?tokens")
_STATED_WINDOW = re.compile(
    r"(?:context.?(?:length|window|size)|max(?:imum)?.model.len(?:gth)?(?:=max_total_tokens)?"
    r"|\+ `max_new_tokens` must be)\D{0,12}(\d{4,8})"
)
_STALE_THINKING = re.compile(r"bound to a different conversation|invalid .signature. in .thinking")
_STATED_OUTPUT = re.compile(r"supports at most (\d+) completion|> (\d+), which is the maximum")
_NO_VISION = re.compile(
    r"(image|vision|multi.?modal).{0,60}(support|allowed)"
    r"|(support|not a|unknown variant).{0,40}(image|vision|multi.?modal)"
)
_NO_SYSTEM_ROLE = re.compile(
    r"(system|developer)\W{1,2}(role|message|prompt|instruction).{0,40}(support|allowed|enabled)"
    r"|support.{0,30}\bsystem\b|roles must alternate user"
)
_UNSUPPORTED = re.compile(r"not support|unsupported|n't support|deprecated|not take|unrecognized")
_NO_MODE = re.compile(r"tool.?choice|(tools|response_format)\W+(is|are) not supported|support tool")
_ABOUT_SEARCH = re.compile(r"(?<!re)search|grounding|max_tool_calls")
_ABOUT_A_VALUE = re.compile(r"values?\b|levels?\b|range|between")
_SMALLEST_WINDOW = _SMALLEST_REPLY = 256
# llama.cpp rounds a window up to a multiple of this.
_WINDOW_STEP = 256


@dataclass(frozen=True)
class Adjustment:
    """Changes to `Capabilities` under which a request may work."""

    changes: dict[str, Any]
    #: They say what the model cannot do, and not what was wrong with this request.
    lasting: bool = False


_NO_STREAMS = Adjustment({"streams": False, "billing_stops_on_close": False}, lasting=True)
# An account's owner can turn search on at any time, so this does not last.
_NO_SEARCH = Adjustment({"search": None})


def after_rejection(
    error: ProviderError, question: Question, request: Request, traits: Capabilities
) -> Adjustment | None:
    if _STALE_THINKING.search(str(error).lower()):  # Earlier turns were left out, for instance.
        return Adjustment({"earlier_thinking": False})
    # A gateway answers 404 or 405 if it lacks the API that has the search.
    if not request.searches or error.kind or error.status not in (400, 403, 404, 405, 422, 501):
        return _adjustment(error, question, request, traits)
    if _ABOUT_SEARCH.search(str(error).lower()):
        return _NO_SEARCH
    found = _adjustment(error, question, request, traits)
    return found if found and "tools" not in found.changes else _NO_SEARCH


def _adjustment(
    error: ProviderError, question: Question, request: Request, traits: Capabilities
) -> Adjustment | None:
    if isinstance(error, NoStreamError):
        return _NO_STREAMS
    if error.excess_tokens:
        fitting = request.max_tokens - error.excess_tokens - 100
        return Adjustment({"max_output": fitting}) if fitting >= _SMALLEST_REPLY else None
    said = str(error).lower()
    mentions_tools = "tool" in said or "function" in said
    # Routers answer 404 when no host offers tools, and some local servers answer 500.
    is_about_tools = error.status in (404, 500, 501) and mentions_tools and request.tools
    if error.kind or not (error.status in (400, 413, 422) or is_about_tools):
        return None
    unsupported = bool(_UNSUPPORTED.search(said))
    if request.listener and "stream" in said.replace("upstream", ""):
        return _NO_STREAMS
    if request.system and _NO_SYSTEM_ROLE.search(said):
        return Adjustment({"system_role": False}, lasting=True)
    if _NO_VISION.search(said) and any(turn.images for turn in request.turns):
        return Adjustment({"vision": False})  # It may be these images that it cannot read.
    if request.temperature is not None and "temperature" in said:
        clashes = "thinking" in said or "reasoning" in said
        return Adjustment({"temperature": False}, unsupported and not clashes)
    clashes = bool(request.reasoning_effort and re.search("reasoning|thinking|effort", said))
    if clashes and request.tool_choice in ("auto", "none"):  # Else the forced tool is the cause.
        any_value = not _ABOUT_A_VALUE.search(said) and f"{request.reasoning_effort}" not in said
        return Adjustment(
            {"reasoning_effort": False}, unsupported and any_value and not mentions_tools
        )
    if stated := _STATED_OUTPUT.search(said):
        return Adjustment({"max_output": int(stated[1] or stated[2])}, lasting=True)
    if (window := _stated_window(error)) and window < (traits.window or 10**9):
        return Adjustment({"window": window}, lasting=True)
    if not clashes and _OUTPUT_LIMIT.search(said) and request.max_tokens > LEAST_OUTPUT_TOKENS:
        return _less_output(request)
    if is_too_long(error):
        return _less_room(request, traits)
    if clashes and not mentions_tools:
        return Adjustment({"reasoning_effort": False})
    if question.output:
        about_mode = not question.output.is_callers or _NO_MODE.search(said)
        return next_output_mode(traits, lasting=bool(about_mode) and not clashes)
    if request.tools and mentions_tools:
        return Adjustment({"tools": False})  # It may be these tools that it cannot take.
    return None


def is_too_long(error: ProviderError) -> bool:
    """Whether the request was rejected for not fitting the model's window."""
    if error.kind or error.excess_tokens or error.status not in (400, 413, 422):
        return False
    says_so = _stated_window(error) or _TOO_LONG.search(str(error).lower())
    return error.status == 413 or bool(says_so)


def filled_window(reply: Reply, limit: int, known: int | None) -> int | None:
    """The window, if that is what cut the reply off. A local server gives no error for this."""
    if not (reply.cut_off and reply.tokens) or reply.tokens.output >= limit:
        return None
    total = reply.tokens.input + reply.tokens.output
    window = round(total / _WINDOW_STEP) * _WINDOW_STEP
    # A reply of a round length met the server's own limit on output.
    is_round = reply.tokens.output % _WINDOW_STEP == 0 or reply.tokens.output % 500 == 0
    is_full = window and abs(total - window) <= 1 and known in (None, window)
    return window if is_full and not is_round else None


def next_output_mode(traits: Capabilities, lasting: bool) -> Adjustment | None:
    mode = _NEXT_MODE.get(traits.form)
    return Adjustment({"form": mode}, lasting) if mode else None


def _less_output(request: Request) -> Adjustment:
    return Adjustment({"max_output": max(request.max_tokens // 2, LEAST_OUTPUT_TOKENS)})


def _stated_window(error: ProviderError) -> int | None:
    stated = _STATED_WINDOW.search(str(error).lower())
    return error.window or (int(stated[1]) if stated else None)


def _less_room(request: Request, traits: Capabilities) -> Adjustment:
    if request.max_tokens > max(4 * request.size, LEAST_OUTPUT_TOKENS):
        return _less_output(request)  # It is the output that fills a shared window.
    smaller = min(request.size * 9 // 10, traits.window or 10**9)
    return Adjustment({"window": max(smaller, _SMALLEST_WINDOW)})
