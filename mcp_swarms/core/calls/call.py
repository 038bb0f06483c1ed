"""One question, sent to a model until it gives a usable reply or its retries are used up.

This is the only place that retries.
"""

import asyncio
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from mcp_swarms.core.budget import Budget
from mcp_swarms.core.calls.concurrency import ConcurrencyLimit
from mcp_swarms.core.calls.fallbacks import after_refusal, next_output_mode
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.request import build_request
from mcp_swarms.core.calls.structured_output import PartialOutput
from mcp_swarms.core.journal import Answer, Attempt, Charge, Failure, Journal
from mcp_swarms.core.tracing import call_span, note_text, note_usage
from mcp_swarms.errors import ProviderError
from mcp_swarms.models.base import Model, Reply, Request, Tokens, Turn, Usage, estimate_tokens
from mcp_swarms.text import clean, clean_json, scrub, shorten

_FIRST_DELAY, _LONGEST_DELAY = 0.5, 30
_LONGEST_RETRY_AFTER = 300


class _Progress:
    """How far a request got."""

    def __init__(self, listener: Callable[[str], None] | None) -> None:
        self.text = ""
        self._listener = listener
        self._sent, self._first_text_at = time.monotonic(), 0.0

    def feed(self, text: str) -> None:
        self.text, self._first_text_at = text, self._first_text_at or time.monotonic()
        if self._listener:
            self._listener(text)

    @property
    def silence(self) -> float:
        return (self._first_text_at or time.monotonic()) - self._sent


@dataclass
class Call:
    question: Question
    model: Model
    budget: Budget
    journal: Journal
    warn: Callable[[str], None]
    timeout: float

    def __post_init__(self) -> None:
        self._name = self.question.agent.agent_name
        traits, output = self.model.traits, self.question.output
        if output and not output.as_tool and traits.form == "tool":
            traits = replace(traits, form="schema")
        self._traits = self._first_traits = traits
        self._partial = self.question.partial or PartialOutput(lambda: None)
        self._reasons: list[str] = []
        self._retried = self._corrected = 0

    async def outcome(self) -> Answer | Failure:
        while True:
            notes: list[str] = []
            result: Answer | Failure | None
            request = build_request(self.question, self._traits, notes.append)
            try:
                reply, cut_by_budget = await self._send(request)
            except ProviderError as error:
                result = await self._after_error(error, request)
            else:
                for note in notes + self._reasons:
                    self.warn(note)
                if reply is None:
                    return Answer(reply=Reply(), data=self._partial.early_result)
                result = (
                    self._over_budget(reply) if cut_by_budget else self._evaluate(reply, request)
                )
            if isinstance(result, Answer) and self._traits != self._first_traits:
                # Only what worked is remembered: a refusal may have had another cause.
                # Nor is a refusal of images or tools, which may have been of these ones alone.
                known = self.model.traits
                self.model.traits = replace(self._traits, vision=known.vision, tools=known.tools)
            if result:
                return result

    async def _send(self, request: Request) -> tuple[Reply | None, bool]:
        """The reply, and whether it was cut off by a limit that the budget imposed."""
        size = request.size
        async with (
            self.budget.reserve(self.model, size, request.max_tokens) as limit,
            ConcurrencyLimit.of(self.model).slot(),
        ):
            self.budget.check_open(reserved=True)
            with call_span(self.model):
                reply = await self._send_and_charge(replace(request, max_tokens=limit), size)
            return reply, bool(reply and reply.cut_off and limit < request.max_tokens)

    async def _send_and_charge(self, request: Request, size: int) -> Reply | None:
        """Make the request, and charge for it however it ends."""
        attempt = Attempt(agent_name=self._name, usage=self._usage(Tokens(size), True))
        self.journal.add(attempt)
        usage: Usage | None = self._usage(Tokens(), calls=0)
        estimates, which = self.budget.estimates, (self.model.name, self._name, size)
        try:
            await self.journal.flush()
            await ConcurrencyLimit.of(self.model).stagger()
            usage, progress = None, _Progress(request.listener)
            listener = request.listener and progress.feed
            if reply := await self._complete(replace(request, listener=listener)):
                note_text(request, reply)
                if reply.tokens:
                    estimates.learn(*which, reply.tokens)
                written = min(request.max_tokens, estimate_tokens(reply.written))
                usage = self._usage(reply.tokens or Tokens(size, written), not reply.tokens)
            return reply
        except ProviderError as error:
            # Providers do not bill a refusal.
            if not error.delivered or (error.status and not progress.text):
                usage = self._usage(Tokens(), calls=int(error.delivered or not error.status))
            raise
        finally:
            if usage is None:
                guess = estimates.guess(*which, estimate_tokens(progress.text), progress.silence)
                written = min(request.max_tokens, guess.output)
                usage = self._usage(replace(guess, output=written), estimated=True)
            self.budget.charge(usage)
            self.journal.add(Charge(attempt=attempt.seq, usage=usage))
            note_usage(self.model, usage)

    async def _complete(self, request: Request) -> Reply | None:
        """None if the question's `partial` aborted it."""
        try:
            async with asyncio.timeout(self.timeout) as deadline:
                self._partial.connect(
                    lambda: None if deadline.expired() else deadline.reschedule(0)
                )
                return _cleaned(await self.model.complete(request))
        except TimeoutError:
            if self._partial.early_result is not None:
                return None
            raise ProviderError(
                f"{self.model.name} gave no reply within {self.timeout:g} s. The operator can "
                "raise MCP_SWARMS_CALL_TIMEOUT_SECONDS."
            ) from None
        finally:
            self._partial.connect(None)

    async def _after_error(self, error: ProviderError, request: Request) -> Failure | None:
        traits = after_refusal(error, self.question, request, self._traits)
        if traits and build_request(self.question, traits, lambda note: None) != request:
            if (traits.vision, traits.tools) != (self._traits.vision, self._traits.tools):
                self._reasons.append(scrub(f"The reason: {error}"))
            self._traits = traits
            return None
        wait = error.retry_after or 0
        if not error.retryable or self._retried >= self.question.retries:
            tries = f" (tried {self._retried + 1} times)" if self._retried else ""
            return self._failure(f"{error}{tries}")
        if wait > _LONGEST_RETRY_AFTER:
            return self._failure(f"{error} It asks us to wait {wait:.0f} s; try again then.")
        delay = min(_FIRST_DELAY * 2**self._retried, _LONGEST_DELAY) * random.uniform(0.5, 1.5)
        self._retried += 1
        await self.journal.flush()
        await asyncio.sleep(max(wait, 0) + delay)
        return None

    def _evaluate(self, reply: Reply, request: Request) -> Answer | Failure | None:
        """The outcome that `reply` makes, or None to ask again."""
        output = self.question.output
        if not output and not (request.tools and self.question.may_call):
            reply = replace(reply, tool_calls=(), echo={})
        if not reply.text.strip() and not reply.tool_calls:
            if reply.cut_off:
                return self._failure(
                    f"{self.model.name} spent its whole limit of {request.max_tokens:,} output "
                    "tokens, probably on reasoning, and wrote no text. Raise the agent's "
                    "max_tokens or lower its reasoning_effort."
                )
            if not output:
                self._retried += 1  # An empty reply is paid for, so it is retried only once.
                again = self._retried <= min(self.question.retries, 1)
                return None if again else self._failure(f"{self.model.name} sent an empty reply.")
        if reply.cut_off:
            self.warn(
                f"A reply of {self._name} was cut off at its limit of {request.max_tokens:,} "
                "output tokens. Raise its max_tokens for longer replies."
            )
        if not output:
            return Answer(reply=reply)
        if (found := output.find(reply)) is None:
            if not reply.cut_off and (traits := next_output_mode(self._traits)):
                self._traits = traits
                return None
            return self._correct(reply, "it holds no JSON object of the schema")
        try:
            return Answer(reply=Reply(cut_off=reply.cut_off), data=output.read(found))
        except ValueError as error:
            return self._correct(reply, str(error))

    def _correct(self, reply: Reply, problem: str) -> Failure | None:
        said = reply.tool_calls[0].arguments if reply.tool_calls else reply.text
        output = self.question.output
        if not output or self._corrected >= output.corrections or not said.strip():
            return self._failure(f"Unusable reply, as {problem}: {shorten(said, 300)!r}")
        self._corrected += 1
        again = instruction(f"That cannot be used, as {problem}. Answer again with this fixed.")
        turns = (*self.question.turns, Turn("assistant", (said,)), again)
        self.question = replace(self.question, turns=turns)
        return None

    def _over_budget(self, reply: Reply) -> Failure:
        self.budget.stop("max_cost_usd")
        message = f"max_cost_usd cut this reply off; a resume asks again. So far: {reply.written}"
        return Failure(agent_name=self._name, message=message, over_budget=True)

    def _failure(self, message: str) -> Failure:
        return Failure(agent_name=self._name, message=scrub(message))

    def _usage(self, tokens: Tokens, estimated: bool = False, calls: int = 1) -> Usage:
        return Usage(
            calls=calls,
            input_tokens=tokens.input,
            cached_tokens=tokens.cached,
            output_tokens=tokens.output,
            cost_usd=self.model.cost(tokens),
            estimated=estimated,
        )


def _cleaned(reply: Reply) -> Reply:
    calls = tuple(replace(call, **clean_json(vars(call))) for call in reply.tool_calls)
    return replace(reply, text=clean(reply.text), tool_calls=calls, echo=clean_json(reply.echo))
