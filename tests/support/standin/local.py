"""Local servers with a small window that nobody has told us of."""

from tests.support.standin import billing
from tests.support.standin.provider import Refuse
from tests.support.standin.wires import Say

_ROOM = "({} tokens) exceeds the available context size ({} tokens), try increasing it"


def llama_cpp(size, asked, window):
    if size >= window:
        fields = {"type": "exceed_context_size_error", "n_prompt_tokens": size, "n_ctx": window}
        return Refuse(400, f"request {_ROOM.format(size, window)}", fields=fields)
    return None


def older_llama_cpp(size, asked, window):
    if refusal := llama_cpp(size, asked, window):
        return Refuse(500, "the request exceeds the available context size", fields=refusal.fields)
    return None


def lm_studio(size, asked, window):
    if size >= window:
        return Refuse(400, f"Cannot truncate prompt with n_keep ({size}) >= n_ctx ({window})")
    return None


def vllm(size, asked, window):
    if size + asked > window:
        return Refuse(
            400,
            f"'max_tokens' is too large: {asked}. This model's maximum context length is {window} "
            f"tokens and your request has {size} input tokens ({asked} > {window} - {size}).",
        )
    return None


def with_window(script, window=8_192, server=llama_cpp):
    """`script`, on a server that refuses what does not fit, and stops when its window is full."""

    def answer(call):
        size = billing.input_tokens(call)
        if refusal := server(size, call.max_tokens, window):
            return refusal
        say = script(call)
        if not isinstance(say, str):
            return say
        room, length = min(window - size, call.max_tokens), billing.tokens(say, call.wire)
        text = say[: len(say) * room // length]
        return Say(text, input_tokens=size, output_tokens=min(length, room), cut_off=length > room)

    return answer


def example_of(schema):
    """A value that fits a simple schema."""
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            return {name: example_of(own) for name, own in schema["properties"].items()}
        case "array" if schema["items"].get("type") == "integer":
            return list(range(1, schema.get("minItems", 1) + 1))
        case "array":
            return [example_of(schema["items"])] * schema.get("minItems", 1)
    return {"integer": 1, "number": 0.9, "boolean": False}.get(schema.get("type"), "Yes.")
