"""Claude takes its thinking back only after the system prompt, tools and turns that it followed."""

import json

_REFUSAL = (
    "messages.{}.content.0: Invalid `signature` in `thinking` block. The block is bound to a "
    "different conversation."
)


class BoundThinking:
    def __init__(self):
        self._prefixes = set()

    def signed(self, call):
        self._prefixes.add(_prefix(call.body, len(call.body["messages"])))

    def refusal(self, call):
        for at, message in enumerate(call.body["messages"]):
            has_thinking = any(block["type"] == "thinking" for block in message["content"])
            if has_thinking and _prefix(call.body, at) not in self._prefixes:
                return _REFUSAL.format(at)
        return None


def _prefix(body, end):
    return json.dumps(_bound([body.get("system"), body.get("tools"), body["messages"][:end]]))


def _bound(value):
    """Neither marks for the cache nor earlier thinking count."""
    if isinstance(value, list):
        return [_bound(v) for v in value if not (isinstance(v, dict) and "signature" in v)]
    if isinstance(value, dict):
        return {name: _bound(v) for name, v in value.items() if name != "cache_control"}
    return value
