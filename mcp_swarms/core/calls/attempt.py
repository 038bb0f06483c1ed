"""One request to a provider: its reservation, its time-out, and its charge however it ends."""

import asyncio
import re
import time
from dataclasses import replace
from typing import Literal

from mcp_swarms.core.budget import Budget, Limits, Reservation
from mcp_swarms.core.calls.billing import Bill, bill_for, usage_of
from mcp_swarms.core.calls.concurrency import ConcurrencyLimit
from mcp_swarms.core.calls.json_tools.reply import before_calls, with_calls
from mcp_swarms.core.calls.prompt_cache import CacheUse, PromptCache
from mcp_swarms.core.calls.structured_output import PartialOutput
from mcp_swarms.core.calls.usage_estimates import UsageEstimates
from mcp_swarms.core.drafts import Drafts
from mcp_swarms.core.journal import Attempt, Charge, Journal, Ledger
from mcp_swarms.core.tracing import call_span, note_text, note_usage
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Evidence, Model, Reply, Request, Tokens, estimate_tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.models.search.sources import usable_sources
from mcp_swarms.text import clean, clean_json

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
        #: Each model that has rejected an agent's tools, with the agent's name.
        self.rejected_tools: set[tuple[str, str]] = set()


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
        self._evidence = Evidence()

    async def send(self) -> Reply | None:
        """The reply, or None if the question's `partial` aborted it. Raises `ProviderError`."""
        budget, journal = self._context.budget, self._context.journal
        limit = ConcurrencyLimit.of(self._model)
        if shares := self._question.shares:
            most = await budget.output_within_share(
                self._model, self.request, shares, self._name, lambda: Ledger(journal.entries)
            )
            self.request = replace(self.request, max_tokens=most)
        async with budget.reserve(self._model, self.request, self._question.optional) as room:
            self.request = replace(
                self.request, max_tokens=room.output_tokens, searches=room.searches
            )
            async with limit.slot():
                budget.check_open(reserved=True)
                sent = Attempt(
                    agent_name=self._name,
                    model=self._model.name,
                    usage=usage_of(self._model, Tokens(self._size), estimated=True),
                    at_most_usd=room.usd or room.likely_usd or None,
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
                        bill = self._bill(ended, room)
                        charge = Charge(
                            attempt=sent.seq, usage=bill.usage, at_most_usd=bill.at_most_usd
                        )
                        charge.then = self._state_after(ended)
                        journal.add(charge)
                        budget.charge(self._model, charge)
                        note_usage(self._model, bill.usage)

    async def _complete(self) -> Reply | None:
        request = replace(self.request, evidence=self._evidence)
        timeout = self._context.models.settings.call_timeout_seconds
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
        if request.json_tools:
            reply = with_calls(reply, request, self._question.final_tool)
        note_text(request, reply)
        return reply

    def _on_text(self, text: str) -> None:
        self._text, self._first_text_at = text, self._first_text_at or time.monotonic()
        if self._question.partial:
            self._partial.feed(text)
        elif not self._question.output:
            self._context.drafts.write(self._name, self._draft)

    def _draft(self) -> str:
        text = cleaned(Reply(self._text)).text
        return self._question.as_draft(before_calls(text) if self.request.json_tools else text)

    def _on_usage(self, tokens: Tokens) -> None:
        self._evidence.tokens = self._evidence.tokens or tokens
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

    def _bill(self, ended: Reply | ProviderError | None, room: Reservation) -> Bill:
        model, evidence, now = self._model, self._evidence, time.monotonic()
        if not self._sent_at:
            return Bill(usage_of(model, Tokens(), calls=0))
        if self._text and not evidence.pieces:  # The back end keeps no evidence of its own.
            evidence.has_begun, evidence.pieces = True, [self._text]
        if isinstance(ended, Reply) and (ended.tokens or ended.cost_usd is not None):
            evidence.tokens, evidence.cost_usd = ended.tokens, ended.cost_usd
            evidence.is_final = True
        estimates, written = self._context.estimates, estimate_tokens(evidence.written)
        silence = 0 if isinstance(ended, Reply) else (self._first_text_at or now) - self._sent_at
        guess = estimates.guess(model.name, self._name, self._size, written, silence, self._cached)
        is_closed_bid = ended is None and self._partial.early_result is not None
        closed_after = now - self._sent_at if is_closed_bid else None
        bill = bill_for(model, room, ended, evidence, guess, closed_after)
        if bill.usage.input_tokens:
            estimates.note_request(self._name, self._size)
        if evidence.tokens and not room.searches:  # Pages would pass for the request's own size.
            estimates.learn(model.name, self._size, evidence.tokens)
            self._context.budget.sizes.learn(model, self.request, evidence.tokens.input)
        if bill.is_assumed:
            self._context.journal.warn(
                f"A call to {model.name} ended without a usable report of its usage. The provider "
                "may bill the whole reply, so the cost counts it at its output limit (max_tokens)."
            )
        return bill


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
