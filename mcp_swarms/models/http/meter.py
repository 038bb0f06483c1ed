"""Reads a provider's own JSON, in any of four formats, for evidence of what a request cost."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Evidence, Reply, Request, Tokens
from mcp_swarms.models.http import usage_reports
from mcp_swarms.models.http.chat_format import CUT_OFF
from mcp_swarms.models.http.responses_format import LAST_EVENTS
from mcp_swarms.models.profiles import Profile

Json = dict[str, Any]
_MALFORMED = ("malformed_function_call", "malformed_response")
_FAILED = ("error", "abort", "failed", "network_error", *_MALFORMED)
# The codes of an error under the status 200 that say that the request was not taken on.
# A 500 or a 502 is not among them: it may follow thinking that nothing showed.
_REJECTIONS = (
    *(400, 401, 402, 403, 404, 413, 422, 429, 503, 529),
    "overloaded_error",
    "server_is_overloaded",
    "rate_limit_error",
    "rate_limit_exceeded",
    "insufficient_quota",
    "invalid_request_error",
)
_TEXTS = ("text", "thinking", "partial_json", "content", "refusal", "arguments")
_PARTS = ("content", "parts", "summary", "tool_calls", "function", "functionCall")


class Meter:
    """Follows one request, and keeps its `Evidence` up to date."""

    def __init__(self, request: Request, profile: Profile) -> None:
        self.evidence = request.evidence or Evidence()
        self.is_streamed = request.listener is not None
        #: The server was asked for a stream, and sent a whole body.
        self.ignored_stream = False
        #: Why the reply ended, in the provider's word and in lower case.
        self.finish_reason: str | None = None
        #: What it reported as an error under the status 200.
        self.error: object = None
        self._profile = profile
        self._opening_usage: Json = {}

    @property
    def has_failed(self) -> bool:
        return self.finish_reason in _FAILED

    @property
    def is_malformed(self) -> bool:
        return self.finish_reason in _MALFORMED

    @property
    def is_whole(self) -> bool:
        """Whether all of the reply has arrived. Its usage may be still to come."""
        return self.finish_reason is not None and not self.has_failed

    def corrected(self, reply: Reply) -> Reply:
        """`reply` with the provider's own usage. A client may misread that, or make one up."""
        if self.finish_reason is None:  # It is in another format.
            return reply
        if not self.evidence.is_final:
            return replace(reply, tokens=None, cost_usd=None)
        return replace(reply, tokens=self.evidence.tokens, cost_usd=self.evidence.cost_usd)

    def read(self, event: Json) -> None:
        """Take in an event of a stream, or a whole body."""
        if error := error_in(event):
            self._read_error(error)
        match event:
            case {"choices": list(choices)}:
                self._read_chat(event, choices[0] if choices else {})
            case {"candidates": _} | {"usageMetadata": _}:
                self._read_gemini(event)
            case {"type": "message_start", "message": {"usage": dict(usage)}}:
                self._opening_usage = usage | {"output_tokens": 0}
                self._report(usage, usage_reports.anthropic_tokens)
            case {"type": "content_block_start" | "content_block_delta"}:
                self._arrived(event.get("delta") or event.get("content_block"))
            case {"type": "message_delta", "delta": dict(ending)}:
                self._end_anthropic(ending, event.get("usage"))
            case {"type": "message"}:
                self._arrived(event)
                self._end_anthropic(event, event.get("usage"))
            case {"type": kind, "response": dict(response)} if kind in LAST_EVENTS:
                self._end_response(response)
            case {"object": "response"}:
                self._end_response(event)
            case {"output_index": _} | {"delta": str()}:
                self._arrived({"text": event.get("delta")})
            case {"usage": usage}:
                self._report(usage, usage_reports.chat_tokens)

    def _read_chat(self, chunk: Json, choice: Json) -> None:
        message = choice.get("delta") or choice.get("message") or {}
        thinking = message.get("reasoning_content") or message.get("reasoning")
        if _written(message) or thinking or (choice and not error_in(chunk)):
            self._arrived([{"thinking": thinking}, message])
        self._finish(choice.get("finish_reason"))
        # Groq and Moonshot each have a place of their own for it.
        holders = (chunk, chunk.get("x_groq") or {}, choice)
        usage = next(filter(None, (holder.get("usage") for holder in holders)), None)
        self._report(usage, usage_reports.chat_tokens)

    def _read_gemini(self, chunk: Json) -> None:
        for candidate in (chunk.get("candidates") or ())[:1]:
            self._arrived(candidate.get("content"))
            self._finish(candidate.get("finishReason"))
        self._finish((chunk.get("promptFeedback") or {}).get("blockReason"))
        self._report(chunk.get("usageMetadata"), usage_reports.gemini_tokens)

    def _end_anthropic(self, ending: Json, usage: Json | None) -> None:
        self._finish(ending.get("stop_reason"))
        if usage:
            given = {name: value for name, value in usage.items() if value}
            self._report(self._opening_usage | given, usage_reports.anthropic_tokens)

    def _end_response(self, response: Json) -> None:
        if output := response.get("output"):
            self.evidence.pieces.clear()  # It repeats what was streamed.
            self._arrived(output)
        self._finish(response.get("status") or "completed")
        self._report(response.get("usage"), usage_reports.responses_tokens)

    def _read_error(self, error: object) -> None:
        self.error = error
        if self.finish_reason is None or self.finish_reason in CUT_OFF:
            self.finish_reason = "error"
        fields = error if isinstance(error, dict) else {}
        codes = map(fields.get, ("code", "status_code", "type"))
        self.evidence.was_rejected = any(code in _REJECTIONS for code in codes)

    def _arrived(self, output: object) -> None:
        self.evidence.has_begun = True
        if text := _written(output):
            self.evidence.pieces.append(text)
            self.evidence.is_final = False

    def _finish(self, reason: object) -> None:
        if reason and self.finish_reason is None:
            self.finish_reason = str(reason).lower()

    def _report(self, usage: object, read: Callable[[Json], Tokens | None]) -> None:
        if not isinstance(usage, dict):
            return
        tokens, cost = read(usage), usage_reports.billed_usd(usage, self._profile)
        if tokens or cost is not None:
            self.evidence.tokens, self.evidence.cost_usd = tokens, cost
            self.evidence.is_final = self.finish_reason is not None


def error_in(event: Json) -> object:
    """The error that a body or an event reports under the status 200, if any."""
    match event:
        case {"error": error} | {"choices": [{"error": error}]} if error:
            return error
        case {"response": {"error": error}}:
            return error
        case {"type": "error"}:
            return event
    return None


def _written(output: object) -> str:
    """The text, thinking and tool arguments in a part of a reply."""
    if isinstance(output, list):
        return "".join(map(_written, output))
    if not isinstance(output, dict):
        return ""
    texts = [text for name in _TEXTS if isinstance(text := output.get(name), str)]
    if arguments := output.get("input") or output.get("args"):
        texts.append(json.dumps(arguments, ensure_ascii=False))
    return "".join(texts) + "".join(_written(output.get(name)) for name in _PARTS)
