"""Small bodies in the vendors' shapes, and a model that is served them."""

from mcp_swarms.models.base import Request, ToolSpec, Turn
from mcp_swarms.models.http.direct_model import DirectModel
from mcp_swarms.models.http.litellm_model import LiteLLMModel
from mcp_swarms.settings import ModelSettings
from tests.support.raw_provider import Raw, events

TOOL = ToolSpec("respond", "Bid.", {"type": "object", "properties": {"n": {"type": "integer"}}})
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
STREAMED = {"listener": lambda text: None}
CLAUDE, GEMINI = "anthropic/claude-sonnet-5", "gemini/gemini-3.8-flash"
HEAD = {"id": "1", "created": 1, "model": "m"}


async def load(raw, route, **facts):
    """With `direct:` before it, a route goes to the direct back end."""
    kind = DirectModel if route.startswith("direct:") else LiteLLMModel
    route = route.removeprefix("direct:")
    model = kind(route, route, ModelSettings(base_url=raw.url, **facts))
    await model.load(lambda notice: None)
    return model


def request(text="Hi", **fields):
    return Request(**{"system": "", "turns": (Turn("user", (text,)),), "max_tokens": 100} | fields)


async def ask(model, text="Hi", **fields):
    return await model.complete(request(text, **fields))


def chat(finish="stop", usage=None, **message):
    message = {"role": "assistant", "content": "Yes"} | message
    choice = {"index": 0, "finish_reason": finish, "message": message}
    usage = USAGE | (usage or {})
    return Raw(HEAD | {"object": "chat.completion", "choices": [choice], "usage": usage})


def chat_stream(finish="stop", usage=None, deltas=({"content": "Yes"},)):
    head = HEAD | {"object": "chat.completion.chunk"}
    return events(
        *(head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        head | {"choices": [], "usage": USAGE | (usage or {})},
        "[DONE]",
    )


def claude_stream(**ending):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 70, "cache_creation_input_tokens": 25}
    message = HEAD | {"role": "assistant", "content": [], "usage": usage | {"output_tokens": 1}}
    ending = {"stop_reason": "end_turn"} | ending
    return events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Yes"}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    )


def error(status, message, **fields):
    return Raw({"error": {"message": message, **fields}}, status)
