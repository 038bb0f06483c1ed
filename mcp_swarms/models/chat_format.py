"""Requests and replies in the chat-completions format, which LiteLLM speaks for every provider."""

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


def parameters(request: Request) -> dict[str, Any]:
    given: dict[str, Any] = {
        "messages": messages(request),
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
    if shape := request.response_schema:
        schema = {"name": shape.name, "schema": shape.parameters}
        given["response_format"] = {"type": "json_schema", "json_schema": schema}
    return {name: value for name, value in given.items() if value is not None}


def messages(request: Request) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    return system + [_message(turn) for turn in request.turns]


def _message(turn: Turn) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": turn.text or None}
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


def _tokens(usage: dict[str, Any]) -> Tokens | None:
    if not usage.get("prompt_tokens"):  # LiteLLM fills in zeros where a provider said nothing.
        return None
    return Tokens(
        input=usage["prompt_tokens"],
        output=usage.get("completion_tokens") or 0,
        cached=(usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0,
        cache_written=usage.get("cache_creation_input_tokens") or 0,
    )
