"""One question, sent to one model until it gives a usable reply or its retries are used up.

This is the only place that retries, or turns to a fallback.
"""

import asyncio
import random
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from mcp_swarms.core.budget import share_used_up
from mcp_swarms.core.calls.attempt import CallContext, Sender
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.json_tools.prompt import NO_MORE_TOOLS
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.rejections import (
    Adjustment,
    after_rejection,
    filled_window,
    is_too_long,
    next_output_mode,
)
from mcp_swarms.core.calls.request import build_request
from mcp_swarms.core.calls.signed_thinking import with_search_limit
from mcp_swarms.core.journal import Answer, Failure
from mcp_swarms.errors import NoRoomError, ProviderError
from mcp_swarms.models.base import Model, Reply, Request, Turn
from mcp_swarms.text import scrub, shorten

_FIRST_DELAY, _LONGEST_DELAY = 0.5, 30
_LONGEST_RETRY_AFTER = 300
# With another model at hand, a provider gets less of the user's time.
_RETRIES_BEFORE_FALLBACK, _WAIT_BEFORE_FALLBACK = 1, 10


async def call_with_fallbacks(context: CallContext, question: Question) -> Answer | Failure:
    """Ask the agent's model or, while that is down, its fallbacks in turn."""
    own = await question.agent.backend(context.models)
    models = [own, *await context.models.fallbacks(own)]
    models = [model for model in models if model.name not in context.down] or models
    for model, fallback in zip_longest(models, models[1:]):
        await model.load(lambda notice: None)
        call = Call(context, question, model, has_fallback=fallback is not None)
        outcome = await call.outcome()
        if isinstance(outcome, Answer):
            outcome.fallback = None if model is own else model.name
            break
        if not (call.is_down and fallback):
            break
        context.down.add(model.name)
        notice = f"{fallback.name} was used in place of {model.name}. {outcome.message}"
        context.journal.warn(notice)
    return outcome


class Call:
    def __init__(
        self, context: CallContext, question: Question, model: Model, has_fallback: bool
    ) -> None:
        self.question, self.model = question, model
        #: Whether it failed because the model is down, and not because of this request.
        self.is_down = False
        self._context, self._warn, self._has_fallback = context, context.journal.warn, has_fallback
        self._name, self._traits = question.agent.agent_name, model.traits
        if model.name in context.windows:
            self._traits = replace(self._traits, window=context.windows[model.name])
        if (model.name, self._name) in context.rejected_tools:
            self._traits = replace(self._traits, tools=False)
        if question.output and not question.output.as_tool and self._traits.form == "tool":
            self._traits = replace(self._traits, form="schema")
        self._lasting: dict[str, Any] = {}
        self._reasons: list[str] = []
        self._retried = self._corrected = self._replies = 0
        self._was_empty = False

    async def outcome(self) -> Answer | Failure:
        cache = self._context.cache
        result: Answer | Failure | None = None
        while result is None:
            notes: list[str] = []
            try:
                asked, is_retry = self._streamed_if_watched(), self._retried > 0
                async with cache.use(asked, self.model, is_retry) as use:
                    request = build_request(use.question, self._traits, notes.append)
                    marked = cache.marked(request, use, self.model)
                    sender = Sender(self._context, self.model, use, marked)
                    reply = await sender.send()
            except NoRoomError as error:
                return self._left_out(str(error))
            except ProviderError as error:
                result = await self._after_error(error, use.question, request, sender.request)
            else:
                notes += self._search_notes(reply, request, sender.request)
                for note in notes + self._reasons:
                    self._warn(note)
                reply = reply and with_search_limit(reply, sender.request)
                result = self._evaluate(reply, request, sender.request.max_tokens)
        if isinstance(result, Answer):  # Only now: a rejection may have had another cause.
            self._remember()
        return result

    def _streamed_if_watched(self) -> Question:
        is_wanted = self._context.drafts.is_watched and not self.question.output
        return replace(self.question, streamed=True) if is_wanted else self.question

    def _search_notes(self, reply: Reply | None, built: Request, sent: Request) -> list[str]:
        notes = [
            f"A web search of {self._name} failed ({shorten(scrub(reason), 100)})."
            for reason in (reply.search_errors if reply else ())
        ]
        if sent.must_answer and built.searches:
            notes.append(
                f"{self._name} had to answer without more web searches or tool calls. Raise "
                "max_cost_usd for more."
            )
        elif sent.searches < built.searches:
            allowed = f"{sent.searches} of {built.searches} web searches"
            notes.append(f"{self._name} was allowed {allowed}. Raise max_cost_usd for more.")
        return notes

    def _remember(self) -> None:
        if self.model.traits.tools and not self._traits.tools:
            self._context.rejected_tools.add((self.model.name, self._name))
        if self._lasting:
            self.model.traits = replace(self.model.traits, **self._lasting)
        if self._traits.window and self._traits.window != self.model.traits.window:
            self._context.windows[self.model.name] = self._traits.window

    def _adjust(self, adjustment: Adjustment) -> None:
        # A later way of asking for JSON says nothing of an earlier one that was not ruled out.
        skipped = self._traits.form != self._lasting.get("form", self.model.traits.form)
        if adjustment.lasting and not (skipped and "form" in adjustment.changes):
            self._lasting |= adjustment.changes
        self._traits = replace(self._traits, **adjustment.changes)

    async def _after_error(
        self, error: ProviderError, asked: Question, built: Request, sent: Request
    ) -> Failure | None:
        if adjustment := after_rejection(error, asked, sent, self._traits):
            traits = replace(self._traits, **adjustment.changes)
            is_new = build_request(asked, traits, lambda note: None) != built
            if "window" in adjustment.changes and adjustment.lasting:
                self._context.windows[self.model.name] = adjustment.changes["window"]
            if is_new:
                if error.kind == "out_of_credit":
                    self._reasons.append(
                        f"The account for {self.model.name} is almost out of credit, so replies "
                        "were limited to what it can pay for."
                    )
                if "tools" in adjustment.changes:
                    self._reasons.append(
                        f"{self._name}'s model rejected its tools, so it was asked to call them "
                        "by replying with JSON."
                    )
                if adjustment.changes.keys() & {"vision", "tools", "reasoning_effort", "search"}:
                    self._reasons.append(scrub(f"The reason: {error}"))
                self._adjust(adjustment)
                return None
        if is_too_long(error):
            return self._too_long(built, str(error))
        wait, retries, longest = error.retry_after or 0, self.question.retries, _LONGEST_RETRY_AFTER
        self.is_down = error.kind != "bad_generation" and (
            error.retryable or bool(error.kind) or error.status in (401, 403, 404)
        )
        if self.is_down and self._has_fallback:
            retries, longest = min(retries, _RETRIES_BEFORE_FALLBACK), _WAIT_BEFORE_FALLBACK
        if not error.retryable or self._retried >= retries:
            tries = f" (tried {self._retried + 1} times)" if self._retried else ""
            return self._failure(f"{error}{tries}")
        if wait > longest:
            return self._failure(f"{error} It asks us to wait {wait:.0f} s; try again then.")
        delay = min(_FIRST_DELAY * 2**self._retried, _LONGEST_DELAY) * random.uniform(0.5, 1.5)
        self._retried, self.is_down = self._retried + 1, False
        await self._context.journal.flush()
        await asyncio.sleep(max(wait, 0) + delay)
        return None

    def _evaluate(
        self, reply: Reply | None, request: Request, limit: int
    ) -> Answer | Failure | None:
        """The outcome that `reply` makes, or None to ask again. It had `limit` output tokens."""
        question = self.question
        if reply is None:
            return Answer(reply=Reply(), data=question.partial and question.partial.early_result)
        if reply.refusal is not None:
            so_far = f" Its text until then: {reply.written}" if reply.written.strip() else ""
            return self._failure(f"{self.model.name} refused: {reply.refusal}{so_far}")
        if reply.paused:
            return Answer(reply=reply)
        has_called = bool(reply.tool_calls)
        if not question.output and not (question.tools and question.may_call):
            # Some servers ignore a ban on tools. A call that gives the answer still counts.
            final = tuple(call for call in reply.tool_calls if call.name == question.final_tool)
            reply = replace(reply, tool_calls=final, echo={})
        if window := filled_window(reply, limit, self.model.traits.window):
            self._context.windows[self.model.name] = min(window, self._traits.window or window)
            self._traits = replace(self._traits, window=self._context.windows[self.model.name])
            if build_request(question, self._traits, lambda note: None).size < request.size:
                return None  # With less history there is room for a whole reply.
            is_unusable = question.output or not reply.written.strip()
            if is_unusable and reply.tokens and reply.tokens.output < window // 4:
                return self._too_long(request, "The window had no room for the whole reply.")
        if reply.cut_off:
            if failure := self._cut_off(reply, request, limit):
                return failure
        elif not (reply.text.strip() or reply.tool_calls or question.output):
            # An empty reply is paid for, so it is retried only once.
            if self._was_empty or not question.retries:
                return self._failure(f"{self.model.name} sent an empty reply.")
            self._was_empty = True
            if has_called:
                turns = (*question.turns, instruction(NO_MORE_TOOLS))
                self.question = replace(question, turns=turns)
            return None
        if not question.output:
            return Answer(reply=reply)
        self._replies += 1
        if (found := question.output.find(reply)) is None:
            may_ask_again = not reply.cut_off and self._replies != question.output.most_replies
            if may_ask_again and (adjustment := next_output_mode(self._traits, lasting=True)):
                self._adjust(adjustment)
                return None
            return self._correct(reply, "it holds no JSON object of the schema")
        try:
            return Answer(reply=Reply(cut_off=reply.cut_off), data=question.output.read(found))
        except ValueError as error:
            return self._correct(reply, str(error))

    def _cut_off(self, reply: Reply, request: Request, limit: int) -> Failure | None:
        budget, by_budget = self._context.budget, limit < request.max_tokens
        is_empty = not (reply.text.strip() or reply.tool_calls)
        is_optional = self.question.optional and budget.keeps_room
        if by_budget and self.question.shares:
            return self._left_out(share_used_up("max_cost_usd"))
        if by_budget and is_empty and is_optional and budget.can_finish:
            return self._left_out()
        if by_budget and (is_empty or not is_optional):
            budget.stop("max_cost_usd", budget.needs_for(self.model, request, request.max_tokens))
            message = (
                f"max_cost_usd cut this reply off; a resume asks again. So far: {reply.written}"
            )
            return Failure(agent_name=self._name, message=message, over_budget=True)
        if is_empty:
            message = (
                f"{self.model.name} spent its whole limit of {limit:,} output tokens, probably on "
                "reasoning, and wrote no text. Raise the agent's max_tokens or lower its "
                "reasoning_effort."
            )
            return Failure(agent_name=self._name, message=scrub(message), out_of_tokens=True)
        if (window := self._traits.window) and request.size + limit >= window and not by_budget:
            self._warn(
                f"A reply of {self._name} was cut off, as it filled the window of "
                f"{self.model.name} ({window:,} tokens). Send less, or use a larger window."
            )
            return None
        self._warn(
            f"A reply of {self._name} was cut off at its limit of {limit:,} output tokens. Raise "
            f"{'max_cost_usd' if by_budget else 'its max_tokens'} for longer replies."
        )
        return None

    def _correct(self, reply: Reply, problem: str) -> Failure | None:
        said = reply.tool_calls[0].arguments if reply.tool_calls else reply.text
        output = self.question.output
        is_last = not output or (
            self._corrected >= output.corrections or self._replies == output.most_replies
        )
        if is_last or not said.strip():
            return self._failure(f"Unusable reply, as {problem}: {shorten(said, 300)!r}")
        self._corrected += 1
        again = instruction(f"That cannot be used, as {problem}. Answer again with this fixed.")
        turns = (*self.question.turns, Turn("assistant", (said,)), again)
        self.question = replace(self.question, turns=turns)
        return None

    def _too_long(self, request: Request, reason: str) -> Failure:
        window = self._context.windows.get(self.model.name, self.model.traits.window)
        message = reason
        if window and request.size > window // 2:  # If not, something else was too large.
            message = (
                f"The request is too large for the window of {self.model.name} ({window:,} "
                "tokens), even with its history left out. Send less, let the agents look things "
                f'up with tools: ["files"], or use a larger window. {reason}'
            )
        return Failure(agent_name=self._name, message=scrub(message), too_long=True)

    def _left_out(self, reason: str = "") -> Failure:
        message = reason or "Left out, to keep the rest of max_cost_usd for the last step."
        return Failure(agent_name=self._name, message=message, no_room=True)

    def _failure(self, message: str) -> Failure:
        return Failure(agent_name=self._name, message=scrub(message))
