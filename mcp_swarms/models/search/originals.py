"""The provider's own JSON, taken from LiteLLM's objects before it translates them.

Its translation loses the order of Anthropic's blocks, and OpenAI's searches.
"""

import json
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

from mcp_swarms.errors import NoStreamError
from mcp_swarms.models.http import responses_format

Report = Callable[[dict[str, Any]], None]


def _log_of(litellm: Any, arguments: dict[str, Any]) -> Any:
    """Give a call a log of its own. A `logger_fn` is lost on the Responses API."""
    if "litellm_logging_obj" not in arguments:
        arguments["litellm_call_id"] = str(uuid.uuid4())
        utils = litellm.utils
        log, _ = utils.function_setup("acompletion", utils.Rules(), datetime.now(), **arguments)
        arguments["litellm_logging_obj"] = log
    return arguments["litellm_logging_obj"]


def restore_items(litellm: Any, arguments: dict[str, Any]) -> None:
    """If the call goes to OpenAI's Responses API, send it earlier replies as it wrote them."""
    messages = arguments["messages"]
    if not any(responses_format.ITEMS in message for message in messages):
        return
    arguments["messages"] = responses_format.without_items(messages)
    if not arguments["model"].startswith("openai/"):
        return
    items, log = responses_format.input_items(messages), _log_of(litellm, arguments)
    record = log.pre_call

    def pre_call(*others: Any, **named: Any) -> Any:
        match named:
            case {"additional_args": {"complete_input_dict": {"input": _} as body}}:
                body["input"] = items
                body.pop("instructions", None)  # The items have the system prompt.
        return record(*others, **named)

    log.pre_call = pre_call


def report_body(litellm: Any, arguments: dict[str, Any], report: Report) -> None:
    log = _log_of(litellm, arguments)
    record = log.post_call

    def post_call(original_response: Any, *others: Any, **named: Any) -> None:
        body = original_response
        with suppress(ValueError, TypeError):  # It is not text, or LiteLLM will report it.
            body = json.loads(body)
        if isinstance(body, dict):
            report(body)
        record(original_response, *others, **named)

    log.post_call = post_call


async def report_events(stream: Any, report: Report) -> None:
    source = await stream.fetch_stream()
    if not (translate := getattr(source, "chunk_parser", None)):
        raise NoStreamError("The provider sent the whole reply at once.")

    def parse(chunk: Any) -> Any:
        report(chunk if isinstance(chunk, dict) else chunk.model_dump(mode="json", warnings=False))
        return translate(chunk)

    source.chunk_parser = parse
