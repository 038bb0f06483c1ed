"""Anthropic's prompt cache, by its documented rules.

A prefix runs tools, system, messages. It is stored only at a `cache_control` mark, and can be read
only once the reply to the request that stored it has begun.
"""

import json
import time
from dataclasses import dataclass

from tests.support.standin import billing

MOST_MARKS, LOOK_BACK, LEAST_TOKENS = 4, 20, 1024
# A change to one of these keeps the cached tools and system prompt, and loses the messages.
_MESSAGE_SETTINGS = ("tool_choice", "thinking", "output_config", "output_format")


@dataclass
class Prefix:
    key: int
    tokens: int
    is_marked: bool


class PromptCache:
    def __init__(self):
        #: How long an entry lasts after its last use. With 0, nothing is ever read.
        self.seconds = 300
        self._used_at = {}

    def read(self, call):
        """When a request arrives: set its `cached` and `cache_written` tokens."""
        prefixes, now = _prefixes(call), time.monotonic()
        for at in _marks(prefixes):
            for prefix in prefixes[max(at - LOOK_BACK + 1, 0) : at + 1]:
                if prefix.key in self._used_at and now - self._used_at[prefix.key] < self.seconds:
                    self._used_at[prefix.key] = now
                    call.cached = max(call.cached, prefix.tokens)
            call.cache_written = prefixes[at].tokens - call.cached

    def write(self, call):
        """When its reply begins."""
        prefixes = _prefixes(call)
        self._used_at |= {prefixes[at].key: time.monotonic() for at in _marks(prefixes)}


def has_too_many_marks(call):
    return sum("cache_control" in block for _, block in _blocks(call)) > MOST_MARKS


def _marks(prefixes):
    return [at for at, p in enumerate(prefixes) if p.is_marked and p.tokens >= LEAST_TOKENS]


def _blocks(call):
    """Each block in order, with all else that must match for it."""
    if call.wire != "anthropic":
        return
    body = call.body
    yield from (("tools", tool) for tool in body.get("tools", ()))
    yield from (("system", block) for block in _as_blocks(body.get("system") or []))
    settings = [body.get(name) for name in _MESSAGE_SETTINGS]
    for message in body["messages"]:
        yield from (([message["role"], settings], b) for b in _as_blocks(message["content"]))


def _as_blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _prefixes(call):
    prefixes, key, size = [], hash(call.model), billing.tool_tokens(call)
    most = billing.input_tokens(call)
    for place, block in _blocks(call):
        content = {name: value for name, value in block.items() if name != "cache_control"}
        key = hash((key, json.dumps([place, content], sort_keys=True)))
        texts = _as_blocks(block.get("content", [])) if "tool_use_id" in block else [block]
        size += sum(billing.tokens(part["text"], call.wire) for part in texts if "text" in part)
        prefixes.append(Prefix(key, min(size, most), "cache_control" in block))
    return prefixes
