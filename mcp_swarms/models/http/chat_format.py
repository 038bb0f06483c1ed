"""Requests and replies in the chat-completions format, which both HTTP back ends speak."""

import json
import uuid
from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Reply, Request, ToolCall, Turn
from mcp_swarms.models.http.responses_format import ITEMS, without_nulls
from mcp_swarms.models.http.usage_reports import billed_usd, chat_tokens
from mcp_swarms.models.profiles import Profile
from mcp_swarms.models.search.anthropic import restore_blocks

CUT_OFF = ("length", "max_tokens", "max_output_tokens")
_OUTPUT_FIELDS = {"content", "tool_calls", "reasoning", "reasoning_content"}


def parameters(request: Request, profile: Profile) -> dict[str, Any]:
    rows = messages(request, mark_cache=profile.mark_cache)
    may_search = bool(request.searches) and not request.must_answer
    restore_blocks(rows, profile.search == "anthropic", may_search)
    if request.tools and profile.reasoning_in_every_turn:
        for row in rows:
            if row["role"] == "assistant":  # Earlier answers are stored without their reasoning.
                row.setdefault("reasoning_content", " ")
    given: dict[str, Any] = {
        "messages": rows,
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "reasoning_effort": request.reasoning_effort,
    }
    if request.tools:
        given["tools"] = [{"type": "function", "function": vars(t).copy()} for t in request.tools]
        # The flag is part of the cached prefix, so all who share one send it, streamed or not.
        is_eager = request.forces_tool and (request.listener or request.shared_parts)
        if is_eager and profile.tool_streaming == "on_request":
            for tool in given["tools"]:
                tool["eager_input_streaming"] = True
        if request.tool_choice == "none":
            given["tool_choice"] = "none"
        elif request.forces_tool:
            given["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
    if request.listener:
        given |= {"stream": True, "stream_options": {"include_usage": True}}
    if spec := request.response_schema:
        schema = {"name": spec.name, "schema": spec.parameters}
        given["response_format"] = {"type": "json_schema", "json_schema": schema}
    return without_nulls(given)


def messages(request: Request, *, mark_cache: bool = False) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    rows = [_message(turn, as_blocks=mark_cache) for turn in request.turns]
    if mark_cache:
        _mark_cache(rows, request)
    return system + rows


def _mark_cache(rows: list[dict[str, Any]], request: Request) -> None:
    """Claude caches up to a marked block, and looks for earlier ones only 20 blocks back."""
    blocks = [(m["role"], b) for m in rows for b in m["content"] or () if b["type"] == "text"]
    shared, stable = blocks[: request.shared_parts], blocks[: request.stable_parts]
    own = [(role, block) for role, block in stable if role == "assistant"]
    for _, block in shared[-1:] + own[-1:] + stable[-1:]:
        block["cache_control"] = {"type": "ephemeral"}


def _message(turn: Turn, as_blocks: bool) -> dict[str, Any]:
    content: Any
    if as_blocks or turn.images:
        content = [{"type": "image_url", "image_url": {"url": url}} for url in turn.images]
        # With the gap that joining them would leave.
        texts = [*turn.parts[:1], *(f"\n\n{part}" for part in turn.parts[1:])]
        content += [{"type": "text", "text": text} for text in texts]
    else:
        content = turn.text
    message: dict[str, Any] = {"role": turn.role, "content": content or None}
    if turn.call:
        message["tool_call_id"] = turn.call.id
    if turn.reply:
        if calls := turn.reply.tool_calls:  # Those that a model wrote as JSON have no echo.
            message["tool_calls"] = list(map(_tool_call, calls))
        message |= turn.reply.echo
    return message


def _tool_call(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function}


def reply(response: dict[str, Any], profile: Profile) -> Reply:
    choice: dict[str, Any] = next(iter(response.get("choices") or []), {})
    message = choice.get("message") or {}
    calls = tuple(
        ToolCall(call["id"], call["function"]["name"] or "", call["function"]["arguments"] or "")
        for call in message.get("tool_calls") or []
    )
    usage, fields = response.get("usage") or {}, _fields(message)
    echoed = ("tool_calls", ITEMS, *profile.echo) if calls else ()
    return Reply(
        text=message.get("content") or "",
        tool_calls=calls,
        tokens=chat_tokens(usage),
        cut_off=str(choice.get("finish_reason")).lower() in CUT_OFF,
        echo={name: fields[name] for name in echoed if fields.get(name)},
        cost_usd=billed_usd(usage, profile),
        refusal=_explanation(fields) or _safety_stop(choice, profile),
    )


def tidied(response: dict[str, Any]) -> dict[str, Any]:
    """A completion in the strict form. Servers that copy the format each differ a little."""
    message = response["choices"][0]["message"]
    message["content"] = _plain(message.get("content"))
    message["reasoning_content"] = message.get("reasoning_content") or message.get("reasoning")
    for call in message.get("tool_calls") or ():
        call.pop("index", None)
        call |= {"id": call.get("id") or f"call_{uuid.uuid4().hex}", "type": "function"}
        function = call["function"]
        function |= {"name": function.get("name") or "", "arguments": _arguments(function)}
    return response


def _plain(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _arguments(function: dict[str, Any]) -> str:
    given = function.get("arguments")
    if given is None:
        return ""
    return given if isinstance(given, str) else json.dumps(given)


class Stream:
    """Puts a streamed reply together, and tells the request's listeners of each piece."""

    def __init__(self, request: Request, profile: Profile) -> None:
        self._request = request
        self._profile = profile
        self._text = self._explanation = self._declined = ""
        self._calls: dict[object, dict[str, Any]] = {}
        self._echo: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._cost: float | None = None
        self._finish_reason: str | None = None
        self._on_usage = request.on_usage

    def add(self, chunk: dict[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        for choice in (chunk.get("choices") or ())[:1]:
            if self._finish_reason in (None, "stop"):
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
            fields = _fields(choice.get("delta") or {})
            self._text += _plain(fields.get("content"))
            self._explanation += _explanation(fields)
            for piece in fields.get("tool_calls") or ():
                self._add_to_call(piece)
            for name in fields.keys() & {"reasoning", *self._profile.echo}:
                self._echo[name] = _joined(self._echo.get(name), fields[name])
            if self._request.on_output and fields.keys() & _OUTPUT_FIELDS:
                self._request.on_output()
        if self._request.listener and (so_far := self._so_far):
            self._request.listener(so_far)

    def add_original(self, chunk: Any) -> None:
        """Take the bill, early usage and a refusal from a chunk that no client has rewritten."""
        for choice in (getattr(chunk, "choices", None) or ())[:1]:
            self._declined += getattr(getattr(choice, "delta", None), "refusal", None) or ""
        usage = chunk.get("usage") if isinstance(chunk, dict) else getattr(chunk, "usage", None)
        if not usage:
            return
        usage = usage if isinstance(usage, dict) else usage.model_dump(warnings=False)
        if (cost := billed_usd(usage, self._profile)) is not None:
            self._cost = cost
        if self._on_usage and (tokens := chat_tokens(usage)):
            self._on_usage(tokens)
            self._on_usage = None

    @property
    def has_ended(self) -> bool:
        return self._finish_reason is not None

    @property
    def reply(self) -> Reply:
        message = self._echo | {
            "content": self._text,
            "tool_calls": list(self._calls.values()),
            "refusal": self._declined or self._explanation,
        }
        choice = {"message": message, "finish_reason": self._finish_reason}
        whole = reply(tidied({"choices": [choice], "usage": self._usage}), self._profile)
        return replace(whole, cost_usd=self._cost)

    @property
    def _so_far(self) -> str:
        """The part that was asked for."""
        if self._request.forces_tool:
            return next((call["function"]["arguments"] for call in self._calls.values()), "")
        return self._text

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        place = piece.get("index")
        if place is None:  # Some servers number no call.
            place = piece.get("id") or next(reversed(self._calls), 0)
        call = self._calls.setdefault(place, {"function": {"name": "", "arguments": ""}})
        call |= {name: value for name, value in piece.items() if value and name not in call}
        function, more = call["function"], piece.get("function") or {}
        function["name"] = function["name"] or more.get("name") or ""
        function["arguments"] += _arguments(more)


def _joined(earlier: Any, more: Any) -> Any:
    """Reasoning comes as pieces of text, or as pieces of blocks that a signature ends."""
    if not (earlier and more) or type(earlier) is not type(more):
        return more or earlier
    if not isinstance(more, list):
        return earlier + more if isinstance(more, str) else more
    last, first = earlier[-1], more[0]
    texts = last.keys() & {"thinking", "text", "summary"}
    is_same = all(last.get(name) == first.get(name) for name in ("type", "index", "id"))
    if not (texts and is_same) or last.get("signature"):
        return earlier + more
    merged = last | first | {name: _joined(last[name], first.get(name) or "") for name in texts}
    return [*earlier[:-1], merged, *more[1:]]


def _fields(message: dict[str, Any]) -> dict[str, Any]:
    """A message's fields, with those that LiteLLM has moved one level down."""
    moved: dict[str, Any] = message.get("provider_specific_fields") or {}
    return moved | {name: value for name, value in message.items() if value}


def _explanation(fields: dict[str, Any]) -> str:
    """The provider's reason for a refusal, if this is one."""
    details = fields.get("stop_details") or {}
    explained = details.get("explanation") if details.get("type") == "refusal" else None
    return str(fields.get("refusal") or explained or "")


def _safety_stop(choice: dict[str, Any], profile: Profile) -> str | None:
    for reason in (_fields(choice).get("native_finish_reason"), choice.get("finish_reason")):
        if reason in profile.refusal_reasons:
            return f"The provider blocked the reply ({reason})."
    return None
