"""How much context to ask Ollama for. Unasked, it loads little and drops the rest of the input."""

import json
import re
from dataclasses import dataclass

from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Request, Tokens

_SMALLEST = 8_192
_TEMPLATE_TOKENS, _TURN_TOKENS, _IMAGE_TOKENS = 256, 16, 4_096
_LOWER_CASE = bytes(range(ord("a"), ord("z") + 1))
_OVERFLOW = re.compile(r"(exceed|longer than).{0,40}context", re.IGNORECASE)
#: The largest size asked for so far, by address and model. Each change reloads the model.
_sizes: dict[tuple[str, str], int] = {}


@dataclass(frozen=True)
class OllamaContext:
    name: str
    #: The server's address and the model's name there.
    key: tuple[str, str]
    window: int | None
    #: Whether the operator set `num_ctx`, which is then `window`.
    fixed: bool = False

    def size_for(self, request: Request) -> int:
        """The `num_ctx` to send: a power of two, or the window."""
        if self.window and request.size >= self.window:
            raise self._too_long(delivered=False)
        if self.window and self.fixed:
            return self.window
        size, needed = _sizes.get(self.key, _SMALLEST), _dense_tokens(request) + request.max_tokens
        while size < min(needed, self.window or needed):
            size *= 2
        _sizes[self.key] = size
        return min(size, self.window or size)

    def check_reply(self, request: Request, size: int, tokens: Tokens | None) -> None:
        """Raise if input was dropped. Older versions ignore `truncate: false`."""
        if tokens is None:
            return
        dense = _dense_tokens(request)
        # It cuts a prompt to all or half of the context, or leaves out whole messages. A low
        # count can also mean a cached prompt, so it matters only if the input may not have fitted.
        is_low = abs(tokens.input - size // 2) <= 32 or tokens.input < dense // 3
        if tokens.input >= size - 8 or (dense > size and is_low):
            raise self._overflow(size)

    def check_error(self, error: ProviderError, size: int) -> None:
        """Raise a clearer error if Ollama refused the input for its length."""
        if _OVERFLOW.search(str(error)):
            raise self._overflow(size) from None

    def _overflow(self, size: int) -> ProviderError:
        if self.window and size >= self.window:
            return self._too_long(delivered=True)
        _sizes[self.key] = max(_sizes.get(self.key, 0), size * 2)
        return ProviderError(
            f"The input did not fit the {size:,} tokens that {self.name} was loaded with. "
            "The next request asks Ollama for twice as many."
        )

    def _too_long(self, delivered: bool) -> ProviderError:
        return ProviderError(
            f"The input is too long for {self.name}, whose context window is {self.window:,} "
            "tokens, and Ollama would drop part of it. Send fewer or smaller files, or use a model "
            "with a larger window. If config.toml sets its context_window or num_ctx, raise that.",
            400,
            delivered=delivered,
        )


def _dense_tokens(request: Request) -> int:
    """A high estimate: a token for each byte, except for the letters and spaces of words.

    A bound of one token a byte would make prose take several times the memory that it needs.
    """
    texts = [request.system, *(turn.text for turn in request.turns)]
    texts += [json.dumps(turn.reply.echo) for turn in request.turns if turn.reply]
    texts += [repr(spec) for spec in (*request.tools, request.response_schema) if spec]
    data = "".join(texts).encode(errors="replace")
    letters = len(data) - len(data.translate(None, _LOWER_CASE))
    words = len(re.findall(rb" [a-zA-Z]", data))
    framing = sum(_TURN_TOKENS + _IMAGE_TOKENS * len(turn.images) for turn in request.turns)
    return len(data) - letters * 3 // 5 - words + framing + _TEMPLATE_TOKENS
