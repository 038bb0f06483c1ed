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

Report = Callable[[dict[str, Any]], None]


def report_body(litellm: Any, arguments: dict[str, Any], report: Report) -> None:
    """Give a call a log that passes its response on. A `logger_fn` is lost on the Responses API."""
    arguments["litellm_call_id"] = str(uuid.uuid4())
    utils = litellm.utils
    log, _ = utils.function_setup("acompletion", utils.Rules(), datetime.now(), **arguments)
    record = log.post_call

    def post_call(original_response: Any, *others: Any, **named: Any) -> None:
        body = original_response
        with suppress(ValueError, TypeError):  # It is not text, or LiteLLM will report it.
            body = json.loads(body)
        if isinstance(body, dict):
            report(body)
        record(original_response, *others, **named)

    log.post_call = post_call
    arguments["litellm_logging_obj"] = log


async def report_events(stream: Any, report: Report) -> None:
    source = await stream.fetch_stream()
    if not (translate := getattr(source, "chunk_parser", None)):
        raise NoStreamError("The provider sent the whole reply at once.")

    def parse(chunk: Any) -> Any:
        report(chunk if isinstance(chunk, dict) else chunk.model_dump(mode="json", warnings=False))
        return translate(chunk)

    source.chunk_parser = parse
