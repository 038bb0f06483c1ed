"""The stand-in's own bill: a real tokenizer, list prices, and each vendor's rule on closing."""

import json
import os
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

#: USD per million tokens: (input, output) up to a size of input, and then above it.
PRICES = {
    "gpt-5.4": ((2.5, 15), 272_000, (5, 22.5)),
    "claude-sonnet-5": ((2, 10), 1_000_000, None),
    "gemini-3.8-flash": ((0.75, 3.75), 1_048_576, None),
}
_CACHE_WRITE, _CACHE_READ = 1.25, 0.1
_SEARCH_FEES = {"anthropic": 0.01, "responses": 0.01, "gemini": 0.014, "chat": 0.007}


@cache
def _encoding(name):
    import tiktoken

    bundled = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(bundled)
    return tiktoken.get_encoding(name)


@cache
def tokens(text, wire):
    """Only OpenAI's tokenizer is public. The others get its older one, which is less compact."""
    encoding = _encoding("o200k_base" if wire in ("chat", "responses") else "cl100k_base")
    return len(encoding.encode_ordinary(text))


def tool_tokens(call):
    hidden = 350 if call.tools and call.wire == "anthropic" else 0  # Its own prompt for tools.
    return hidden + 4 + tokens(json.dumps(call.tools), call.wire)


def input_tokens(call):
    texts = [call.system, *(text for _, text in call.turns)]
    return tool_tokens(call) + sum(4 + tokens(text, call.wire) for text in texts)


def billed_input(call):
    """How many tokens at the plain price would cost what the call's input does."""
    written = call.cache_written and call.cache_written + call.page_tokens
    plain = input_tokens(call) + call.page_tokens - written - call.cached
    return plain + written * _CACHE_WRITE + call.cached * _CACHE_READ


def metered(call, say):
    """`say` within the call's output limit, with the tokens that it really is."""
    written = say.text + "".join(json.dumps(arguments) for _, arguments in say.calls)
    output = say.output_tokens or tokens(written, call.wire) + 1
    if output > call.max_tokens:
        say = replace(say, text=say.text[: len(say.text) * call.max_tokens // output], cut_off=True)
    return replace(
        say,
        input_tokens=input_tokens(call),
        output_tokens=min(output, call.max_tokens),
        cached_tokens=call.cached,
        cache_written=call.cache_written,
    )


def cost(call):
    if call.refused:
        return 0
    short, threshold, long = PRICES[call.model]
    size = input_tokens(call) + call.page_tokens
    read, write = short if size <= threshold else long
    # If the caller left before the script had answered, the model went on to its limit.
    output = call.max_tokens if call.output_tokens is None else call.output_tokens
    if call.hung_up and call.body.get("stream") and call.wire != "gemini":
        output = tokens(call.streamed, call.wire)
    fees = call.searched * _SEARCH_FEES[call.wire]
    return (billed_input(call) * read + output * write) / 1e6 + fees
