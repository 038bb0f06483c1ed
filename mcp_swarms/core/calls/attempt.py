"""One request to a provider: its reservation, its time-out, and its charge however it ends."""

import asyncio
import re
import time
from dataclasses import replace
from typing import Literal

from mcp_swarms.core.budget import Budget, Limits, Reservation, highest_price
from mcp_swarms.core.calls.concurrency import ConcurrencyLimit
from mcp_swarms.core.calls.input_size import most_tokens
from mcp_swarms.core.calls.prompt_cache import CacheUse, PromptCache
from mcp_swarms.core.calls.structured_output import PartialOutput
from mcp_swarms.core.calls.usage_estimates import UsageEstimates
from mcp_swarms.core.drafts import Drafts
from mcp_swarms.core.journal import Attempt, Charge, Journal, Ledger
from mcp_swarms.core.tracing import call_span, note_text, note_usage
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Model, Reply, Request, Tokens, Usage, estimate_tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.models.search.sources import usable_sources
from mcp_swarms.text import clean, clean_json

# For a bid that we abort, and a reply with no usage: the model is taken to have written no faster
# than this, seen or unseen, and to have stopped within this long. These can happen on every turn,
# so counting each at its output limit would soon use up the budget.
_MOST_TOKENS_PER_SECOND, _SECONDS_TO_STOP = 500, 1
# The provider may have finished the reply while something between us timed out.
_TIME_OUTS = (408, 504, 524)
_SECONDS_TO_CACHE = 1
# Some chat templates open the tag themselves. One that is quoted, or in code, is only mentioned.
_THINKING = re.compile(
    r"\A\s*<think>.*?(</think>|\Z)\s*|\A(?:(?!<think>|```).)*?(?<![`'\"])</think>(?![`'\"])\s*",
    re.DOTALL,
)


class CallContext:
    """What the calls of one run share."""

    def __init__(self, limits: Limits, journal: Journal, models: Models, drafts: Drafts) -> None:
        self.journal, self.models, self.drafts = journal, models, drafts
        self.budget = Budget(limits, Ledger(journal.entries), journal.warn)
        self.cache, self.estimates = PromptCache(), UsageEstimates()
        #: By model: a window that a provider's refusal has suggested. Only this run believes it.
        self.windows: dict[str, int] = {}
        #: The models that this run has given up for a fallback.
        self.down: set[str] = set()


class Sender:
    """Sends `request` once."""

    def __init__(self, context: CallContext, model: Model, use: CacheUse, request: Request) -> None:
        question, self._on_reply, self._cached = use.question, use.on_reply, use.cached_size
        #: With the output limit that the budget allowed, once it has been sent.
        self.request = request
        self._context, self._model, self._question = context, model, question
        self._name, self._size = question.agent.agent_name, request.size
        self._partial = question.partial or PartialOutput(lambda: None)
        self._sent_at = self._first_text_at = 0.0
        self._text = ""
        self._early_usage: Tokens | None = None

    async def send(self) -> Reply | None:
        """The reply, or None if the question's `partial` aborted it. Raises `ProviderError`."""
        budget, journal = self._context.budget, self._context.journal
        limit = ConcurrencyLimit.of(self._model)
        async with budget.reserve(self._model, self.request, self._question.optional) as room:
            self.request = replace(
                self.request, max_tokens=room.output_tokens, searches=room.searches
            )
            async with limit.slot():
                budget.check_open(reserved=True)
                usage = self._usage(Tokens(self._size), estimated=True)
                sent = Attempt(
                    agent_name=self._name, model=self._model.name, usage=usage, at_most_usd=room.usd
                )
                journal.add(sent)
                ended: Reply | ProviderError | None = None
                with call_span(self._model):
                    try:
                        await journal.flush()
                        await limit.stagger()
                        ended = await self._complete()
                        return ended
                    except ProviderError as error:
                        ended = error
                        raise
                    finally:
                        usage, at_most = self._cost(ended, room)
                        charge = Charge(attempt=sent.seq, usage=usage, at_most_usd=at_most)
                        charge.then = self._state_after(ended)
                        journal.add(charge)
                        budget.charge(self._model, charge)
                        note_usage(self._model, usage)

    async def _complete(self) -> Reply | None:
        request, timeout = self.request, self._context.models.settings.call_timeout_seconds
        if request.listener:
            request = replace(
                request, listener=self._on_text, on_usage=self._on_usage, on_output=self._on_reply
            )
        self._sent_at = time.monotonic()
        try:
            async with asyncio.timeout(timeout) as deadline:
                self._partial.connect(
                    lambda: None if deadline.expired() else deadline.reschedule(0)
                )
                reply = await self._model.complete(request)
        except TimeoutError:
            if self._partial.early_result is not None:
                return None
            raise ProviderError(
                f"{self._model.name} gave no reply within {timeout:g} s. The operator can raise "
                "MCP_SWARMS_CALL_TIMEOUT_SECONDS."
            ) from None
        finally:
            self._partial.connect(None)
            self._context.drafts.remove(self._name)
        self._on_reply()
        self._text = reply.written
        reply = cleaned(reply)
        note_text(request, reply)
        return reply

    def _on_text(self, text: str) -> None:
        self._text, self._first_text_at = text, self._first_text_at or time.monotonic()
        if self._question.partial:
            self._partial.feed(text)
        elif not self._question.output:
            self._context.drafts.write(self._name, self._draft)

    def _draft(self) -> str:
        return self._question.as_draft(cleaned(Reply(self._text)).text)

    def _on_usage(self, tokens: Tokens) -> None:
        self._early_usage = tokens
        # The input has been read, though hidden thinking may keep the stream silent for long.
        asyncio.get_running_loop().call_later(_SECONDS_TO_CACHE, self._on_reply)

    def _state_after(
        self, ended: Reply | ProviderError | None
    ) -> Literal["done", "retrying", "waiting"]:
        if not isinstance(ended, Reply):
            return "retrying" if ended else "done"
        called, question = {call.name for call in ended.tool_calls}, self._question
        goes_on = called and not question.output and question.final_tool not in called
        return "waiting" if goes_on or ended.paused else "done"

    def _cost(
        self, ended: Reply | ProviderError | None, room: Reservation
    ) -> tuple[Usage, float | None]:
        """The usage and, if that is an estimate, the most that the request can have cost."""
        if not self._sent_at:
            return self._usage(Tokens(), calls=0), None
        if isinstance(ended, ProviderError) and not self._may_be_billed(ended):
            return self._usage(Tokens(), calls=int(ended.delivered or not ended.status)), None
        if isinstance(ended, Reply) and (ended.tokens or ended.cost_usd is not None):
            tokens = ended.tokens or Tokens(self._size, estimate_tokens(self._text))
            usage = self._usage(tokens, estimated=not ended.tokens)
            terms = self._model.traits.search
            fees = terms.fees(ended.searches) if terms else 0
            if ended.cost_usd is not None:
                usage.cost_usd = ended.cost_usd
            elif usage.cost_usd is not None:
                usage.cost_usd += fees
            if ended.tokens and not room.searches:  # Pages would pass for the request's own size.
                self._learn(ended.tokens)
            return usage, fees if fees and usage.cost_usd is None else None
        usage, at_most = self._unreported_cost(ended, room)
        return usage, room.usd if room.searches else at_most  # It may have made every search.

    def _unreported_cost(
        self, ended: Reply | ProviderError | None, room: Reservation
    ) -> tuple[Usage, float | None]:
        model, limit, now = self._model, self.request.max_tokens, time.monotonic()
        silence = 0 if isinstance(ended, Reply) else (self._first_text_at or now) - self._sent_at
        written, estimates = estimate_tokens(self._text), self._context.estimates
        guess = estimates.guess(model.name, self._name, self._size, written, silence, self._cached)
        if early := self._early_usage:
            self._learn(early)
            guess = replace(early, output=guess.output)
        is_lost = isinstance(ended, ProviderError) and ended.status in (None, *_TIME_OUTS)
        is_closed = self.request.listener and not is_lost
        is_over = isinstance(ended, Reply) or (isinstance(ended, ProviderError) and ended.kind)
        if room.usd and not (is_over or (is_closed and model.traits.billing_stops_on_close)):
            self._context.journal.warn(
                f"A call to {model.name} ended before its reply did. The provider may bill the "
                "whole reply, so the cost counts it at its output limit."
            )
            return self._usage(replace(guess, output=limit), estimated=True), room.usd
        output = self._most_output(ended)
        at_most = highest_price(model, room.input_tokens, output)
        if early:
            at_most = model.cost(replace(early, output=output))
        return self._usage(replace(guess, output=min(limit, guess.output)), estimated=True), at_most

    def _most_output(self, ended: Reply | ProviderError | None) -> int:
        is_aborted = ended is None and self._partial.early_result is not None
        if not (is_aborted or isinstance(ended, Reply)):
            # The provider may have finished unseen, or never learn that the connection broke.
            return self.request.max_tokens
        seconds = time.monotonic() - self._sent_at + _SECONDS_TO_STOP
        written = most_tokens(self._text) + int(seconds * _MOST_TOKENS_PER_SECOND)
        return min(self.request.max_tokens, written)

    def _may_be_billed(self, error: ProviderError) -> bool:
        is_rejection = error.status not in (None, *_TIME_OUTS) and error.kind != "bad_generation"
        return error.delivered and not (is_rejection and not self._text and not self._early_usage)

    def _learn(self, tokens: Tokens) -> None:
        self._context.estimates.learn(self._model.name, self._name, self._size, tokens)
        self._context.budget.sizes.learn(self._model, self.request, tokens.input)

    def _usage(self, tokens: Tokens, estimated: bool = False, calls: int = 1) -> Usage:
        return Usage(
            calls=calls,
            input_tokens=tokens.input,
            cached_tokens=tokens.cached,
            output_tokens=tokens.output,
            cost_usd=self._model.cost(tokens),
            estimated=estimated,
        )


def cleaned(reply: Reply) -> Reply:
    """Safe to store, and without any thinking that the model wrote into its text."""
    text = clean(_THINKING.sub("", reply.text) if "think>" in reply.text else reply.text)
    calls = tuple(replace(call, **clean_json(vars(call))) for call in reply.tool_calls)
    return replace(
        reply,
        text=text,
        tool_calls=calls,
        echo=clean_json(reply.echo),
        sources=usable_sources(reply.sources),
        search_errors=tuple(map(clean, reply.search_errors)),
    )
