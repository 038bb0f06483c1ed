"""Four wire formats, read into one `Call` and written from one `Say`."""

import itertools
import json
import re
from dataclasses import dataclass, field

SIGNATURE = "c2lnbmVkLXRoaW5raW5n"
_ids = itertools.count(1)


@dataclass
class Call:
    wire: str
    body: dict
    model: str = ""
    system: str = ""
    #: (role, text), where the role is user, assistant or tool.
    turns: list = field(default_factory=list)
    #: The parameters of each tool, by name.
    tools: dict = field(default_factory=dict)
    forced: str | None = None
    may_call: bool = True
    schema: dict | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    open_calls: int = 0
    hung_up: bool = False
    key: str = ""
    #: How much of a streamed answer was sent.
    streamed: str = ""
    refused: bool = False
    #: For a generated answer: whether all of a usable one was sent, and what it was made of.
    sent_whole: bool = False
    plan: object = None
    #: The length of the whole answer, once it is known.
    output_tokens: int | None = None
    #: The most web searches that the request allows: 0 without the tool, `inf` without a limit.
    searches: float = 0
    #: How many the answer made.
    searched: int = 0
    page_tokens: int = 0
    #: The input tokens read from Anthropic's cache, and written to it, if the provider `meters`.
    cached: int = 0
    cache_written: int = 0

    @property
    def agent(self):
        """Test agents have "I am NAME" as their role."""
        if self.role.startswith("You merge"):
            return "Aggregator"
        return self.role.removeprefix("I am ").partition("\n")[0] or self.model

    @property
    def role(self):
        """The system prompt or, where agents share their files, the text that it points to."""
        if marks := re.search(r'"(\[Role \w+\])" and "(\[.*?\])"', self.system):
            return self.text.partition(marks[1])[2].partition(marks[2])[0].strip()
        return self.system

    @property
    def text(self):
        return "\n".join(text for _, text in self.turns)

    @property
    def last(self):
        return self.turns[-1][1]

    @property
    def results(self):
        return [text for role, text in self.turns if role == "tool"]

    @property
    def fields(self):
        """The fields of the structured output that was asked for by a tool or a schema."""
        return list((self.tools.get(self.forced) or self.schema or {}).get("properties", ()))

    def add(self, role, text, calls=0):
        self.open_calls += calls - (role == "tool")
        self.turns.append((role, text or "(calls tools)" * bool(calls)))


@dataclass
class Say:
    text: str = ""
    #: (name, arguments)
    calls: list = field(default_factory=list)
    cut_off: bool = False
    thinking: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    cache_written: int = 0
    reports_usage: bool = True
    #: For a stream: awaited before each piece with the text so far. True ends the stream there.
    pace: object = None
    ignores_stream: bool = False
    #: Ended by a safety filter, with or without some text.
    blocked: bool = False
    #: Each `Search` to make first. Those beyond what the request allows are not made.
    searches: list = field(default_factory=list)
    #: For Anthropic: stop with `pause_turn`, and with one more search still to run.
    paused: bool = False


def _text(content):
    if isinstance(content, list):
        return "".join(part["text"] for part in content if "text" in part)
    return content or ""


def _arguments(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _choice(call, choice):
    call.may_call = choice not in ("none", {"type": "none"})
    if isinstance(choice, dict):
        call.forced = choice.get("function", choice).get("name")


def read_chat(body):
    call = Call("chat", body, body["model"], temperature=body.get("temperature"))
    call.max_tokens = body.get("max_completion_tokens") or body.get("max_tokens")
    for message in body["messages"]:
        if message["role"] in ("system", "developer"):
            call.system = _text(message["content"])
        else:
            calls = len(message.get("tool_calls") or ())
            call.add(message["role"], _text(message.get("content")), calls)
    functions = [tool["function"] for tool in body.get("tools", ()) if tool["type"] == "function"]
    call.tools = {function["name"]: function["parameters"] for function in functions}
    _choice(call, body.get("tool_choice"))
    call.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return call


def write_chat(call, say):
    message = {"role": "assistant", "content": say.text or None}
    if say.calls:
        message["tool_calls"] = [
            {
                "id": f"call_{next(_ids)}",
                "type": "function",
                "function": {"name": name, "arguments": _arguments(arguments)},
            }
            for name, arguments in say.calls
        ]
    if say.thinking:
        message["reasoning_content"] = SIGNATURE
    finish = "length" if say.cut_off else "tool_calls" if say.calls else "stop"
    finish = "content_filter" if say.blocked else finish
    usage = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "prompt_tokens_details": {"cached_tokens": say.cached_tokens},
    }
    return {
        "id": f"chatcmpl-{next(_ids)}",
        "object": "chat.completion",
        "created": 1,
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    } | ({"usage": usage} if say.reports_usage else {})


def read_responses(body):
    call = Call("responses", body, body["model"], body.get("instructions") or "")
    call.max_tokens, call.temperature = body.get("max_output_tokens"), body.get("temperature")
    for item in body["input"]:
        if item.get("type") == "function_call":
            if call.turns[-1][0] == "assistant":
                call.open_calls += 1
            else:
                call.add("assistant", "", calls=1)
        elif item.get("type") == "function_call_output":
            call.add("tool", _text(item["output"]))
        elif item.get("role") in ("system", "developer"):
            call.system = _text(item["content"])
        elif item.get("type") not in ("reasoning", "web_search_call"):
            call.add(item["role"], _text(item["content"]))
    call.tools = {
        tool["name"]: tool["parameters"] for tool in body.get("tools", ()) if "name" in tool
    }
    _choice(call, body.get("tool_choice"))
    call.schema = body.get("text", {}).get("format", {}).get("schema")
    return call


def write_responses(call, say):
    output = []
    if say.thinking:
        reasoning = {"type": "reasoning", "summary": [], "encrypted_content": SIGNATURE}
        output.append({"id": f"rs_{next(_ids)}"} | reasoning)
    if say.text or not (say.calls or say.thinking):
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"type": "message", "role": "assistant", "status": "completed"}
        output.append({"id": f"msg_{next(_ids)}", "content": content} | message)
    for name, arguments in say.calls:
        ids = {"id": f"fc_{next(_ids)}", "call_id": f"call_{next(_ids)}", "status": "completed"}
        output.append(
            ids | {"type": "function_call", "name": name, "arguments": _arguments(arguments)}
        )
    reason = "content_filter" if say.blocked else "max_output_tokens" if say.cut_off else None
    return {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1,
        "model": call.model,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": output,
        "usage": {
            "input_tokens": say.input_tokens,
            "output_tokens": say.output_tokens,
            "total_tokens": say.input_tokens + say.output_tokens,
            "input_tokens_details": {"cached_tokens": say.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def read_anthropic(body):
    call = Call("anthropic", body, body["model"], _text(body.get("system")))
    call.max_tokens, call.temperature = body.get("max_tokens"), body.get("temperature")
    for message in body["messages"]:
        blocks = message["content"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        for result in results:
            call.add("tool", _text(result["content"]))
        if len(results) < len(blocks):
            searches = "(searches)" * any(block["type"] == "server_tool_use" for block in blocks)
            calls = sum(block["type"] == "tool_use" for block in blocks)
            call.add(message["role"], _text(blocks) or searches, calls)
    call.tools = {
        t["name"]: t["input_schema"] for t in body.get("tools", ()) if "input_schema" in t
    }
    _choice(call, body.get("tool_choice"))
    output_format = body.get("output_format") or body.get("output_config", {}).get("format", {})
    call.schema = output_format.get("schema")
    return call


def write_anthropic(call, say):
    blocks = [{"type": "thinking", "thinking": "Hmm.", "signature": SIGNATURE}] * say.thinking
    blocks += [{"type": "text", "text": say.text}] * bool(say.text)
    for name, arguments in say.calls:
        blocks.append(
            {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}
        )
    finish = "max_tokens" if say.cut_off else "tool_use" if say.calls else "end_turn"
    return {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": blocks,
        "stop_reason": "refusal" if say.blocked else finish,
        "usage": {
            "input_tokens": say.input_tokens - say.cached_tokens - say.cache_written,
            "cache_creation_input_tokens": say.cache_written,
            "cache_read_input_tokens": say.cached_tokens,
            "output_tokens": say.output_tokens,
        },
    }


def read_gemini(body):
    config = body.get("generationConfig", {})
    call = Call("gemini", body, system=_text(body.get("system_instruction", {}).get("parts")))
    call.max_tokens = config.get("max_output_tokens") or config.get("maxOutputTokens")
    call.temperature = config.get("temperature")
    for content in body["contents"]:
        parts = content["parts"]
        results = [p[k] for p in parts for k in ("function_response", "functionResponse") if k in p]
        for result in results:
            call.add("tool", result["response"].get("content", ""))
        if not results:
            calls = sum("function_call" in part or "functionCall" in part for part in parts)
            call.add("assistant" if content["role"] == "model" else "user", _text(parts), calls)
    for tool in body.get("tools", ()):
        for function in tool.get("function_declarations") or tool.get("functionDeclarations", ()):
            call.tools[function["name"]] = function.get("parameters") or function.get(
                "parametersJsonSchema"
            )
    choice = body.get("toolConfig", {}).get("functionCallingConfig", {})
    call.may_call = choice.get("mode") != "NONE"
    call.forced = next(iter(choice.get("allowed_function_names", ())), None)
    call.schema = config.get("response_json_schema") or config.get("response_schema")
    return call


def write_gemini(call, say):
    parts = [{"text": say.text}] * bool(say.text)
    signed = {"thoughtSignature": SIGNATURE} if say.thinking else {}
    parts += [{"functionCall": {"name": name, "args": args}} | signed for name, args in say.calls]
    finish = "SAFETY" if say.blocked else "MAX_TOKENS" if say.cut_off else "STOP"
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {
            "promptTokenCount": say.input_tokens,
            "cachedContentTokenCount": say.cached_tokens,
            "candidatesTokenCount": say.output_tokens,
            "totalTokenCount": say.input_tokens + say.output_tokens,
        },
    }


WIRES = {
    "/chat/completions": (read_chat, write_chat),
    "/responses": (read_responses, write_responses),
    "/messages": (read_anthropic, write_anthropic),
    ":generateContent": (read_gemini, write_gemini),
}
