"""Requests and replies in the chat-completions format, which LiteLLM speaks for every provider."""

from dataclasses import replace
from typing import Any

from mcp_swarms.models.base import Reply, Request, Tokens, ToolCall, Turn

# Providers sign their reasoning, and reject a tool loop that does not return it unchanged.
_ECHOED = (
    "tool_calls",
    "thinking_blocks",
    "reasoning_content",
    "reasoning_items",
    "provider_specific_fields",
)


def parameters(request: Request, *, mark_cache: bool) -> dict[str, Any]:
    given: dict[str, Any] = {
        "messages": messages(request, mark_cache=mark_cache),
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "reasoning_effort": request.reasoning_effort,
    }
    if request.tools:
        given["tools"] = [{"type": "function", "function": vars(t).copy()} for t in request.tools]
        if request.tool_choice == "none":
            given["tool_choice"] = "none"
        elif request.tool_choice != "auto":
            given["tool_choice"] = {"type": "function", "function": {"name": request.tool_choice}}
    if request.listener:
        given |= {"stream": True, "stream_options": {"include_usage": True}}
    if spec := request.response_schema:
        schema = {"name": spec.name, "schema": spec.parameters}
        given["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {name: value for name, value in given.items() if value is not None}


def messages(request: Request, *, mark_cache: bool = False) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    rows = [_message(turn, as_blocks=mark_cache) for turn in request.turns]
    if mark_cache:
        _mark_cache(rows, request.stable_parts)
    return system + rows


def _mark_cache(rows: list[dict[str, Any]], stable_parts: int) -> None:
    """Claude caches up to a marked block, and looks for earlier ones only 20 blocks back."""
    blocks = [(m["role"], b) for m in rows for b in m["content"] or () if b["type"] == "text"]
    stable = blocks[:stable_parts]
    own = [(role, block) for role, block in stable if role == "assistant"]
    for _, block in own[-1:] + stable[-1:]:
        block["cache_control"] = {"type": "ephemeral"}


def _message(turn: Turn, as_blocks: bool) -> dict[str, Any]:
    content: Any
    if as_blocks or turn.images:
        content = [{"type": "image_url", "image_url": {"url": url}} for url in turn.images]
        # With the gap that joining them would leave.
        content += [
            {"type": "text", "text": "\n\n" * bool(at) + part} for at, part in enumerate(turn.parts)
        ]
    else:
        content = turn.text
    message: dict[str, Any] = {"role": turn.role, "content": content or None}
    if turn.call:
        message["tool_call_id"] = turn.call.id
    return message | turn.reply.echo if turn.reply else message


def reply(response: dict[str, Any]) -> Reply:
    choice: dict[str, Any] = next(iter(response.get("choices") or []), {})
    message = choice.get("message") or {}
    calls = tuple(
        ToolCall(call["id"], call["function"]["name"] or "", call["function"]["arguments"] or "")
        for call in message.get("tool_calls") or []
    )
    refusal = (message.get("provider_specific_fields") or {}).get("refusal")
    return Reply(
        text=message.get("content") or refusal or "",
        tool_calls=calls,
        tokens=_tokens(response.get("usage") or {}),
        cut_off=choice.get("finish_reason") == "length",
        echo={name: message[name] for name in _ECHOED if calls and message.get(name)},
    )


class Stream:
    """Puts a streamed reply together. Only structured output is streamed, so `echo` is empty."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._reply = Reply()
        self._calls: dict[int, ToolCall] = {}

    def add(self, chunk: Any) -> None:
        if usage := getattr(chunk, "usage", None):
            self._reply = replace(self._reply, tokens=_tokens(usage.model_dump()))
        for choice in chunk.choices[:1]:
            text = self._reply.text + (choice.delta.content or "")
            cut_off = self._reply.cut_off or choice.finish_reason == "length"
            self._reply = replace(self._reply, text=text, cut_off=cut_off)
            for piece in choice.delta.tool_calls or ():
                call = self._calls.get(piece.index) or ToolCall("", piece.function.name or "", "")
                arguments = call.arguments + (piece.function.arguments or "")
                self._calls[piece.index] = replace(call, arguments=arguments)

    @property
    def so_far(self) -> str:
        """The part that was asked for."""
        if self._request.tools:
            return next((call.arguments for call in self._calls.values()), "")
        return self._reply.text

    @property
    def reply(self) -> Reply:
        return replace(self._reply, tool_calls=tuple(self._calls.values()))


def _tokens(usage: dict[str, Any]) -> Tokens | None:
    if not usage.get("prompt_tokens"):  # LiteLLM fills in zeros where a provider rows nothing.
        return None
    return Tokens(
        input=usage["prompt_tokens"],
        output=usage.get("completion_tokens") or 0,
        cached=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        cache_written=usage.get("cache_creation_input_tokens") or 0,
    )
