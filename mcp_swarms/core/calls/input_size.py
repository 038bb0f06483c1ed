"""How many input tokens a request can be, before it is sent.

Vendors' tokenizers differ and most are not public. But a token is never less than a byte, so the
bytes are a bound for any text. That is about four times too high for prose and code, so text that
a provider has already counted is taken at that count.
"""

import asyncio
import json
import string
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache

from mcp_swarms.models.base import CountsTokens, Model, Reply, Request

# What a provider adds unseen: its own instructions for tools, and markers around each part.
_PER_REQUEST, _PER_PART = 1_000, 8
# Counting less than this would change the price by a fraction of a cent.
_WORTH_COUNTING = 2_000
_NOT_SYMBOLS = (string.ascii_letters + string.whitespace).encode() + bytes(range(128, 256))


@dataclass(frozen=True)
class InputSize:
    #: Tokens that a provider has counted, and the most that the rest can be.
    counted: int
    uncounted: int
    #: A guess, for planning. It never protects the cap.
    likely: int

    @property
    def most(self) -> int:
        return self.counted + self.uncounted


class InputSizes:
    """Measures the requests of one run, and keeps the counts that its providers have given."""

    def __init__(self) -> None:
        #: By model and system prompt: the texts of the latest request, and their tokens.
        self._counts: dict[tuple[str, str | None], tuple[Counter[str], int]] = {}
        self._counting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._cannot_count: set[str] = set()
        self._most, self._likely = cache(most_tokens), cache(likely_tokens)

    def of(self, model: Model, request: Request) -> InputSize:
        texts = _texts(request)
        fixed = _PER_REQUEST + _PER_PART * texts.total()
        for turn in request.turns:
            fixed += model.traits.image_tokens * len(turn.images)
            if reply := turn.reply:  # Hidden reasoning goes back with it, and is billed as input.
                fixed += _echo_tokens(model, reply) + (reply.tokens.output if reply.tokens else 0)

        def size(known: Counter[str], counted: int) -> InputSize:
            rest = (texts - known if known else texts).items()
            most = fixed + sum(self._most(text) * times for text, times in rest)
            likely = fixed + sum(self._likely(text) * times for text, times in rest)
            return InputSize(counted, most, counted + min(likely, most))

        sizes = [size(Counter(), 0)]
        if sizes[0].most - fixed > _WORTH_COUNTING:
            keys = (model.name, request.system), (model.name, None)
            sizes += [size(*self._counts[key]) for key in keys if key in self._counts]
        return min(sizes, key=lambda found: found.most)

    def learn(self, model: Model, request: Request, tokens: int) -> None:
        count = _texts(request), tokens
        self._counts[model.name, request.system] = self._counts[model.name, None] = count

    async def count(self, model: Model, request: Request) -> InputSize:
        """Like `of`, after asking for a real count if much of the request has none."""
        async with self._counting[model.name]:  # Agents share their files, so one count may do.
            size = self.of(model, request)
            is_loose = size.uncounted > max(_PER_REQUEST + _WORTH_COUNTING, size.counted // 4)
            may_count = is_loose and model.name not in self._cannot_count
            if may_count and isinstance(model, CountsTokens):
                if tokens := await model.count_tokens(request):
                    self.learn(model, request, tokens)
                else:
                    self._cannot_count.add(model.name)
            return self.of(model, request)


def most_tokens(text: str) -> int:
    if text.isascii():
        return len(text)
    # Some tokenizers normalise first, which turns one Arabic ligature into 18 characters.
    return max(len(t.encode(errors="replace")) for t in (text, unicodedata.normalize("NFKC", text)))


def likely_tokens(text: str) -> int:
    """Letters merge into few tokens. Digits, punctuation and other scripts hardly do."""
    data = text.encode(errors="replace")
    symbols, other = len(data.translate(None, _NOT_SYMBOLS)), len(data) - len(text)
    return (len(text) - symbols) // 4 + symbols + other


def _echo_tokens(model: Model, reply: Reply) -> int:
    most, terms = len(json.dumps(reply.echo)), model.traits.search
    if reply.searches and reply.tokens and terms and terms.page_tokens:
        # Encrypted pages have far more bytes than tokens, and all but the last were in its input.
        return min(most, reply.tokens.input + terms.page_tokens)
    return most


def _texts(request: Request) -> Counter[str]:
    texts = Counter(part for turn in request.turns for part in turn.parts)
    specs = filter(None, (*request.tools, request.response_schema))
    texts.update([request.system, *(json.dumps(vars(spec)) for spec in specs)])
    for turn in request.turns:
        if turn.reply:
            texts.update(call.name + call.arguments for call in turn.reply.tool_calls)
    return texts
