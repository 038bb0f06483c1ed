"""Replies put together at random: text, thinking, tool arguments, usage, errors and cuts.

The model is billed for all that it wrote, shown or not, whatever became of the reply. A usage
report may be early, partial or oddly written, but the stand-in does not lie where nobody could
tell: a final report leaves tokens out only if its other numbers, or the reply, show them.
"""

import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.standin import billing
from tests.support.standin.wires import SIGNATURE

_WORDS = ["so", "the", "cache", "is", "cold", "and", "we", "pay", "twice"]
_FLAWS = ["only_in_total", "no_output", "zero_output", "no_total", "all_zero", "none", "as_text"]
#: By format: the names of the input, the output and the total.
_COUNTS = {
    "chat": ("prompt_tokens", "completion_tokens", "total_tokens"),
    "responses": ("input_tokens", "output_tokens", "total_tokens"),
    "anthropic": ("input_tokens", "output_tokens", None),
    "gemini": ("promptTokenCount", "candidatesTokenCount", "totalTokenCount"),
}


@dataclass
class Generated:
    #: (kind, content). "text", "thinking", "hidden" thinking and "arguments" have a text, and
    #: "usage" (so far) and "blank" (an empty data line) have None.
    steps: list
    #: "finish", a "failed" finish, an "error" event, or a "cut".
    ending: str = "finish"
    #: What is wrong with the final usage report: one of `_FLAWS`.
    flaw: str | None = None
    #: After the ending: the rest as usual, or a "cut" or an "error" before or after the usage.
    then: str | None = None
    error_status: int = 500
    content_type: str | None = None
    ignores_stream: bool = False
    #: How much of the last event or of the body a cut lets through.
    torn: float = 0
    _output: dict = field(default_factory=dict, repr=False)

    @classmethod
    def at_random(cls, dice, call):
        def words(most):
            return " ".join(dice.choices(_WORDS, k=dice.randint(1, most))) + " "

        kinds = dice.choices(["text", "thinking", "hidden", "usage", "blank"], k=dice.randint(0, 5))
        most = dice.choice([3, 30, call.max_tokens // 7])
        steps = [(kind, None if kind in ("usage", "blank") else words(most)) for kind in kinds]
        answer = "text", words(9)
        if call.forced:
            known = {"score": dice.choice([0.6, 0.9]), "message": words(9), "value": "Done"}
            answer = "arguments", json.dumps({name: known[name] for name in call.fields})
        ending = dice.choice(["finish", "finish", "finish", "failed", "error", "cut"])
        if ending == "finish" or dice.random() < 0.5:
            steps.insert(dice.randint(0, len(steps)), answer)
        # A provider that says "busy" has begun no work that it does not show.
        is_silent = any(kind == "hidden" for kind, _ in steps)
        return cls(
            steps,
            ending,
            flaw=dice.choice([None, dice.choice(_FLAWS)]),
            then=dice.choice([None, None, "cut", "cut_before_usage", "error"]),
            error_status=dice.choice([500] if is_silent else [500, 503, 429]),
            content_type=dice.choice([None, None, None, "text/plain"]),
            ignores_stream=dice.random() < 0.1,
            torn=dice.choice([0, dice.uniform(0.1, 0.9)]),
        )

    async def send(self, request, call):
        is_asked = call.body.get("stream") or ":stream" in request.path
        is_streamed = is_asked and not self.ignores_stream
        writer = _WRITERS[call.wire](call)
        events = self._events(call, writer)
        if is_streamed:
            sent = "".join(map(_line, events))
            if self.ending == "cut" or self.then == "cut":
                more = _line(writer.closing or {"type": "ping"})
                sent += more[: int(len(more.strip()) * self.torn)]
        else:
            sent = self._body(call, writer)
        call.plan, call.sent_whole = self, self.ending == "finish"
        usual = "text/event-stream" if is_streamed else "application/json"
        response = web.StreamResponse(headers={"content-type": self.content_type or usual})
        await response.prepare(request)
        await response.write(sent.encode())
        if self.ending == "cut" or self.then in ("cut", "cut_before_usage"):
            request.transport.close()
        return response

    def _events(self, call, writer):
        events = writer.opening(self._usage(call))
        for kind, text in self.steps:
            if text:
                self._output[kind] = self._output.get(kind, "") + text
                call.streamed += text
            if kind == "usage":
                events += writer.usage_so_far(self._usage(call))
            elif kind == "blank":
                events.append("")
            elif kind != "hidden":
                events += writer.piece(kind, text)
        call.output_tokens = self._tokens(call)
        if self.ending == "cut":
            return events
        if self.ending == "error" or (self.ending == "failed" and not writer.failed):
            call.refused = not self._output and self.error_status != 500
            return [*events, writer.error(self.error_status)]
        usage = self._usage(call, self.flaw)
        ending, report = writer.ending(self.ending == "failed", usage, self._output)
        if self.then == "cut_before_usage":
            return events + ending
        last = {None: writer.closing, "cut": None, "error": writer.error(500)}[self.then]
        return events + ending + report + ([last] if last else [])

    def _body(self, call, writer):
        if self.ending == "error" or (self.ending == "failed" and not writer.failed):
            return json.dumps(writer.error(500 if self._output else self.error_status))
        usage = self._usage(call, self.flaw)
        body = json.dumps(writer.whole(self.ending == "failed", usage, self._output))
        return body[: int(len(body) * self.torn)] if self.ending == "cut" else body

    def _tokens(self, call, kinds=("text", "thinking", "hidden", "arguments")):
        return sum(billing.tokens(self._output.get(kind, ""), call.wire) for kind in kinds)

    def _usage(self, call, flaw=None):
        read, written = billing.input_tokens(call), self._tokens(call)
        counts, names = [read, written, read + written], _COUNTS[call.wire]
        is_shown = self._output.keys() - {"hidden"}
        if flaw == "none":
            return None
        if flaw == "all_zero":
            counts = [0, 0, 0]
        elif flaw == "as_text":
            counts = [f"{count}.0" for count in counts]
        elif flaw == "no_total":
            counts[2] = None
        elif flaw == "only_in_total" and names[2]:
            counts[1] = self._tokens(call, ("text", "arguments"))
        elif flaw == "no_output":
            counts[1] = None
        elif flaw == "zero_output" and is_shown:
            counts[1:] = 0, read
        pairs = zip(names, counts, strict=True)
        usage = {name: count for name, count in pairs if name and count is not None}
        if call.wire == "anthropic" and call.cache_written and flaw != "all_zero":
            usage["input_tokens"] = read - call.cache_written  # Those cost more, so Claude says so.
            usage["cache_creation_input_tokens"] = call.cache_written
        return usage


def _line(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _with(name, usage):
    return {name: usage} if usage else {}


class _Writer:
    #: The finish reason of a reply that failed, and the event that closes a stream.
    failed = closing = None

    def __init__(self, call):
        self.call, self.count = call, 0

    def opening(self, usage):
        return []

    def usage_so_far(self, usage):
        return []

    def error(self, status):
        return {"error": {"message": "It went wrong.", "code": status}}


class _Chat(_Writer):
    failed, closing = "error", "[DONE]"

    def _head(self, kind="chat.completion.chunk"):
        return {"id": "1", "object": kind, "created": 1, "model": self.call.model}

    def _chunk(self, delta, finish=None):
        return self._head() | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    def _fields(self, kind, text):
        if kind != "arguments":
            return {"content" if kind == "text" else "reasoning_content": text}
        function = {"name": self.call.forced, "arguments": text}
        return {"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]}

    def _reason(self, failed, output):
        if failed:
            return "abort" if len(self.call.streamed) % 2 else "error"
        return "tool_calls" if "arguments" in output else "stop"

    def piece(self, kind, text):
        return [self._chunk({"role": "assistant"} | self._fields(kind, text))]

    def usage_so_far(self, usage):
        return [self._head() | {"choices": [], "usage": usage}] if usage else []

    def ending(self, failed, usage, output):
        return [self._chunk({}, self._reason(failed, output))], self.usage_so_far(usage)

    def whole(self, failed, usage, output):
        message = {"role": "assistant", "content": None}
        for kind in output.keys() - {"hidden"}:
            message |= self._fields(kind, output[kind])
        choice = {"index": 0, "message": message, "finish_reason": self._reason(failed, output)}
        return self._head("chat.completion") | {"choices": [choice]} | _with("usage", usage)


class _Responses(_Writer):
    failed = "failed"

    def _item(self, kind, text):
        if kind == "arguments":
            own = {"call_id": "c", "name": self.call.forced, "arguments": text}
            return {"id": "fc", "type": "function_call", "status": "completed"} | own
        if kind == "thinking":
            summary = [{"type": "summary_text", "text": text}]
            return {"id": "rs", "type": "reasoning", "summary": summary}
        content = [{"type": "output_text", "text": text, "annotations": []}]
        own = {"role": "assistant", "status": "completed", "content": content}
        return {"id": "msg", "type": "message"} | own

    def opening(self, usage):
        begun = self.whole(False, None, {}) | {"status": "in_progress"}
        return [{"type": "response.created", "response": begun}]

    def piece(self, kind, text):
        names = {"text": "output_text", "thinking": "reasoning_summary_text"}
        item, self.count = self._item(kind, ""), self.count + 1
        place = {"output_index": self.count - 1, "item_id": item["id"]}
        delta = {"delta": text, "content_index": 0, "summary_index": 0}
        return [
            place | {"type": "response.output_item.added", "item": item},
            place
            | {"type": f"response.{names.get(kind, 'function_call_arguments')}.delta"}
            | delta,
            place | {"type": "response.output_item.done", "item": self._item(kind, text)},
        ]

    def ending(self, failed, usage, output):
        whole = self.whole(failed, usage, output)
        return [{"type": f"response.{whole['status']}", "response": whole}], []

    def whole(self, failed, usage, output):
        items = [self._item(kind, text) for kind, text in output.items() if kind != "hidden"]
        return {
            "id": "resp",
            "object": "response",
            "created_at": 1,
            "model": self.call.model,
            "status": "failed" if failed else "completed",
            "error": {"code": "server_error", "message": "It went wrong."} if failed else None,
            "output": items,
            "usage": usage,
        }

    def error(self, status):
        code = {429: "rate_limit_exceeded", 503: "server_is_overloaded"}.get(status, "server_error")
        error = {"type": code, "code": code, "message": "It went wrong."}
        return {"type": "error", "sequence_number": 1, "error": error}


class _Anthropic(_Writer):
    def __init__(self, call):
        super().__init__(call)
        self.closing = {"type": "message_stop"}

    def _block(self, kind, text):
        if kind == "arguments":
            given = json.loads(text or "{}")
            return {"type": "tool_use", "id": "toolu", "name": self.call.forced, "input": given}
        return {"type": kind, kind: text} | ({"signature": SIGNATURE} if kind != "text" else {})

    def opening(self, usage):
        message = self.whole(False, usage | {"output_tokens": 1}, {}) | {"stop_reason": None}
        return [{"type": "message_start", "message": message}]

    def piece(self, kind, text):
        place, self.count = {"index": self.count}, self.count + 1
        delta = {"type": f"{kind}_delta", kind: text}
        if kind == "arguments":
            delta = {"type": "input_json_delta", "partial_json": text}
        return [
            place | {"type": "content_block_start", "content_block": self._block(kind, "")},
            place | {"type": "content_block_delta", "delta": delta},
            place | {"type": "content_block_stop"},
        ]

    def ending(self, failed, usage, output):
        delta = {"stop_reason": self.whole(failed, usage, output)["stop_reason"]}
        return [{"type": "message_delta", "delta": delta} | _with("usage", usage)], []

    def whole(self, failed, usage, output):
        return {
            "id": "msg",
            "type": "message",
            "role": "assistant",
            "model": self.call.model,
            "content": [self._block(*pair) for pair in output.items() if pair[0] != "hidden"],
            "stop_reason": "tool_use" if "arguments" in output else "end_turn",
        } | _with("usage", usage)

    def error(self, status):
        kind = {429: "rate_limit_error", 503: "overloaded_error"}.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": "It went wrong."}}


class _Gemini(_Writer):
    failed = "MALFORMED_FUNCTION_CALL"

    def _part(self, kind, text):
        if kind == "arguments":
            return {"functionCall": {"name": self.call.forced, "args": json.loads(text)}}
        return {"text": text} | ({"thought": True} if kind == "thinking" else {})

    def _chunk(self, parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}} | more]}

    def piece(self, kind, text):
        return [self._chunk([self._part(kind, text)])]

    def usage_so_far(self, usage):
        return [{"usageMetadata": usage}]

    def ending(self, failed, usage, output):
        return [self.whole(failed, usage, {"text": ""})], []

    def whole(self, failed, usage, output):
        parts = [self._part(*pair) for pair in output.items() if pair[0] != "hidden"]
        chunk = self._chunk(parts, finishReason=self.failed if failed else "STOP")
        return chunk | _with("usageMetadata", usage)


_WRITERS = {"chat": _Chat, "responses": _Responses, "anthropic": _Anthropic, "gemini": _Gemini}
