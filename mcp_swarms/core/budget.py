"""Limits on cost and calls, checked before each request is sent."""

import asyncio
import math
from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from pydantic import Field

from mcp_swarms.core.calls.input_size import InputSize, InputSizes, most_tokens
from mcp_swarms.core.journal import Charge, Ledger
from mcp_swarms.core.limits import MAX_CALLS
from mcp_swarms.core.shares import Shares
from mcp_swarms.errors import Limit, NoRoomError, RunStopped
from mcp_swarms.models.base import Model, Request, Tokens
from mcp_swarms.models.pricing.listed_price import price_warnings
from mcp_swarms.validation import Strict

DEFAULT_OUTPUT_TOKENS = 16_000
LEAST_OUTPUT_TOKENS = 1_000
#: A long reply with some reasoning. Room is kept for this, and advice assumes it.
AMPLE_OUTPUT_TOKENS = 4_000
_BYTES_PER_TOKEN = 4
#: A request that a run is going to make, without the replies that will be added to it.
PlannedCall = tuple[Model, Request]


class Limits(Strict):
    max_cost_usd: float = Field(5.0, gt=0, description="Default 5.")
    max_calls: int = Field(500, ge=1, le=MAX_CALLS, description="1-10000. Default 500.")
    max_execution_time: float = Field(1800, gt=0, description="Seconds. Default 1800.")


@dataclass(eq=False)
class Reservation:
    input_tokens: int
    output_tokens: int
    #: The most that the request can cost. None if its model has no price.
    usd: float | None
    #: What it is likely to take from the room for the last step, if it writes all that it may.
    likely_usd: float = 0
    searches: int = 0


@dataclass
class Account:
    """Money under one limit: what has been counted, and what requests in flight have reserved."""

    limit_usd: float
    counted_usd: float = 0
    held: set[Reservation] = field(default_factory=set)
    #: Set, and replaced, when a request ends.
    released: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def left_usd(self) -> float:
        return self.limit_usd - self.counted_usd

    @property
    def free_usd(self) -> float:
        return self.left_usd - sum(held.usd or held.likely_usd for held in self.held)


#: Runs that start while this is set also share this limit, as the rows of a batch do.
current_job_budget: ContextVar[Account | None] = ContextVar("current_job_budget", default=None)


class Budget:
    """Reserves the highest possible cost of each request before it is sent.

    What has been counted plus what is reserved never exceeds `max_cost_usd`.
    """

    def __init__(self, limits: Limits, earlier: Ledger, warn: Callable[[str], None]) -> None:
        self.limits = limits
        self.sizes = InputSizes()
        self.stopped: RunStopped | None = None
        self._calls = earlier.usage.calls
        self._reported = earlier.usage.cost_usd or 0.0
        self._own = Account(limits.max_cost_usd, earlier.counted_usd)
        self._accounts = [self._own, *filter(None, [current_job_budget.get()])]
        self._highest_bill: dict[str, float] = {}
        self._first: Sequence[PlannedCall] = ()
        self._last: Sequence[PlannedCall] = ()
        self._has_last_step = False
        self._reservations = 0
        self._reply_tokens = 0
        self._closed = False
        self._warn = warn

    @property
    def reached(self) -> Limit | None:
        return self.stopped.limit if self.stopped else None

    @property
    def keeps_room(self) -> bool:
        # A job's row stops instead, so that it is whole once the job has more money.
        return self._has_last_step and len(self._accounts) == 1

    @property
    def can_finish(self) -> bool:
        """Whether the run could go to its last step now, which needs a reply to read."""
        return self._reply_tokens > 0

    @property
    def unconfirmed_usd(self) -> float:
        """What is counted beyond the cost that is shown, as for bids that were closed."""
        return self._own.counted_usd - self._reported

    def close(self) -> None:
        """Let no further request start."""
        self._closed = True

    def stop(self, limit: Limit, needs_usd: float | None = None) -> RunStopped:
        self.stopped = self.stopped or RunStopped(limit, needs_usd and _round_up(needs_usd))
        return RunStopped(self.stopped.limit, self.stopped.needs_usd)

    def check_open(self, reserved: bool = False) -> None:
        # A request that already has its room may still go after another has reached a limit.
        if self.reached and (self._closed or not reserved):
            raise self.stop(self.reached)
        if self._closed:
            raise RunStopped

    def charge(self, model: Model, charge: Charge) -> None:
        for account in self._accounts:
            account.counted_usd += charge.counted_usd
        self._reported += charge.usage.cost_usd or 0.0
        self._calls += charge.usage.calls - 1  # One was counted when it was reserved.
        if bill := charge.usage.cost_usd:
            self._highest_bill[model.name] = max(bill, self._highest_bill.get(model.name, 0))

    def begin_last_step(self) -> None:
        """Let optional requests use the room that was kept."""
        self._last = ()

    def note_reply(self, text: str) -> None:
        """The last step will have to read this."""
        self._reply_tokens += most_tokens(text)

    async def plan(
        self, first: Sequence[PlannedCall], last: Sequence[PlannedCall], has_begun: bool
    ) -> None:
        """Keep room for `last`. Unless the run `has_begun`, stop it if it could not get there."""
        self._first, self._last, self._has_last_step = first, last, bool(last)
        calls = [*first, *last]
        worst = (highest_price(m, self.sizes.of(m, r).most, r.max_tokens) or 0 for m, r in calls)
        if sum(worst) <= self._left:
            return
        for model, request in {call[0].name: call for call in reversed(calls)}.values():
            if highest_price(model, 1, 1):
                await self.sizes.count(model, request)
        if not has_begun and self._needed(0, LEAST_OUTPUT_TOKENS) > self._left:
            needs = self._own.counted_usd + self._needed(AMPLE_OUTPUT_TOKENS, AMPLE_OUTPUT_TOKENS)
            raise self.stop("max_cost_usd", needs)

    @asynccontextmanager
    async def reserve(
        self, model: Model, request: Request, optional: bool
    ) -> AsyncIterator[Reservation]:
        """Hold room for one request. An `optional` one may not use the last step's room."""
        reservation = await self._make_room(model, request, optional and self.keeps_room)
        self._calls += 1
        self._reservations += 1
        if reservation.likely_usd:
            for account in self._accounts:
                account.held.add(reservation)
        try:
            yield reservation
        finally:
            for account in self._accounts:
                account.held.discard(reservation)
                account.released.set()
                account.released = asyncio.Event()

    async def output_within_share(
        self,
        model: Model,
        request: Request,
        shares: Shares,
        name: str,
        ledger: Callable[[], Ledger],
    ) -> int:
        """The output limit that the agent's share can pay for. Raises `NoRoomError`."""

        def price(output: int) -> float:
            found = highest_price(model, self.sizes.of(model, request).most, output)
            return self._highest_bill.get(model.name, 0) if found is None else found

        while True:
            self.check_open()
            used = ledger()
            calls = {agent: usage.calls for agent, usage in used.usage_by_agent.items()}
            limit: Limit = "max_calls"
            if shares.left_for(name, self.limits.max_calls, calls) >= 1:
                limit = "max_cost_usd"
                usd = max(shares.left_for(name, self.limits.max_cost_usd, used.counted_by_agent), 0)
                if price(request.max_tokens) > usd:
                    await self.sizes.count(model, request)
                most = bisect_right(range(request.max_tokens + 1), usd, key=price) - 1
                if most >= min(request.max_tokens, LEAST_OUTPUT_TOKENS):
                    return most
            if not await shares.wait_for_more(name):
                raise NoRoomError(share_used_up(limit))

    def needs_for(self, model: Model, request: Request, output_tokens: int) -> float:
        """The total with which this request, and then the last step, could be made."""
        this = highest_price(model, self.sizes.of(model, request).most, output_tokens) or 0
        return self._own.counted_usd + this + self._kept()

    @property
    def _left(self) -> float:
        return min(account.left_usd for account in self._accounts)

    async def _make_room(self, model: Model, request: Request, optional: bool) -> Reservation:
        size = self.sizes.of(model, request)
        worst = highest_price(model, size.most, request.max_tokens)
        for warning in price_warnings([model]):
            self._warn(warning)
        if worst is None:
            self._warn(unpriced_warning(model))
        elif worst > self._free / max(len(self._first) - len(self._own.held), 1):
            await self.sizes.count(model, request)  # The bound would take the others' room.
        while True:
            self.check_open()
            if self._calls >= self.limits.max_calls:
                raise self.stop("max_calls")
            size = self.sizes.of(model, request) if worst else size
            searches = self._share_of_searches(model, request, size)
            if found := self._fitting(model, size, request.max_tokens, optional, searches):
                return found
            if not (tightest := min(self._accounts, key=lambda account: account.free_usd)).held:
                break
            if tightest is self._own:
                self._warn("The budget slowed this run: calls waited for room under max_cost_usd.")
            await tightest.released.wait()
        most, ample = request.max_tokens, min(request.max_tokens, AMPLE_OUTPUT_TOKENS)
        # Searches go before the reply gets short.
        while searches and not self._fitting(model, size, ample, optional, searches):
            searches -= 1
        if found := self._fitting(model, size, most, optional, searches):
            return found
        if worst and (found := self._largest_fitting(model, size, most, optional, searches)):
            return found
        needs = self.needs_for(model, request, ample) + self._highest_bill.get(model.name, 0)
        if optional and self.can_finish:
            raise NoRoomError
        raise self.stop("max_cost_usd", needs)

    @property
    def _free(self) -> float:
        return min(account.free_usd for account in self._accounts)

    def _share_of_searches(self, model: Model, request: Request, size: InputSize) -> int:
        """As many as leave the other agents and the last step their share, but at least one."""
        terms = model.traits.search
        if not request.searches or not terms or terms.allowance:
            return request.searches
        # In the first round, an agent that has already answered needs no share.
        begun = self._reservations if self._reservations < len(self._first) else len(self._own.held)
        share = (self._free - self._kept()) / max(len(self._first) - begun, 1)
        if request.kept_limit:  # Fewer would end its turn, so it waits for the others instead.
            share = self._left - self._kept()
        for searches in range(request.searches, 1, -1):
            if (highest_price(model, size.most, request.max_tokens, searches) or 0) <= share:
                return searches
        return 1

    def _fitting(
        self, model: Model, size: InputSize, output: int, optional: bool, searches: int
    ) -> Reservation | None:
        worst = highest_price(model, size.most, output, searches)
        if worst == 0:
            return Reservation(size.most, output, 0.0, searches=searches)
        # With no price, the best guide is what the provider has billed for a call so far.
        likely = highest_price(model, size.likely, output, searches)
        likely = likely or max(self._highest_bill.get(model.name, 0), most_fees(model, searches))
        if (worst or likely) > self._free:
            return None
        if optional:
            kept = self._kept()
            likely += self._kept(min(output, AMPLE_OUTPUT_TOKENS) * _BYTES_PER_TOKEN) - kept
            if likely + kept > self._left - sum(held.likely_usd for held in self._own.held):
                return None
        return Reservation(size.most, output, worst, likely, searches)

    def _largest_fitting(
        self, model: Model, size: InputSize, output: int, optional: bool, searches: int
    ) -> Reservation | None:
        def is_too_large(tokens: int) -> bool:
            return self._fitting(model, size, tokens, optional, searches) is None

        most = bisect_left(range(output), True, key=is_too_large) - 1
        if most < LEAST_OUTPUT_TOKENS:
            return None
        return self._fitting(model, size, most, optional, searches)

    def _kept(self, more_replies: int = 0) -> float:
        """The room that the last step needs, to read the replies so far and write its own."""
        kept, seen = 0.0, {model.name for model, _ in self._first}
        for model, request in self._last:
            tokens = self._planned_input(model, request, seen) + self._reply_tokens + more_replies
            least, ample = (
                highest_price(model, tokens, min(output, request.max_tokens)) or 0
                for output in (LEAST_OUTPUT_TOKENS, AMPLE_OUTPUT_TOKENS)
            )
            kept += min(ample, least + self.limits.max_cost_usd / 20)
        return kept

    def _needed(self, written: int, allowed: int) -> float:
        """The room for the planned calls, if each is `allowed` and has `written` so many tokens."""
        spent = needed = 0.0
        seen: set[str] = set()
        for at, (model, request) in enumerate([*self._first, *self._last]):
            likely, output = self.sizes.of(model, request).likely, min(written, request.max_tokens)
            replies = output * at if at >= len(self._first) else 0  # A last step reads them all.
            tokens = self._planned_input(model, request, seen) + replies * _BYTES_PER_TOKEN
            reserved = highest_price(model, tokens, min(allowed, request.max_tokens)) or 0
            needed = max(needed, spent + reserved)
            spent += highest_price(model, likely + replies, output) or 0
            seen.add(model.name)
        return needed

    def _planned_input(self, model: Model, request: Request, seen: set[str]) -> int:
        """A model that was called before will have reported the size of the files by then."""
        size = self.sizes.of(model, request)
        return size.likely if model.name in seen else size.most


def highest_price(
    model: Model, input_tokens: int, output_tokens: int, searches: int = 0
) -> float | None:
    """With any surcharge for writing to the cache, and any reasoning beyond the output limit."""
    if output_tokens:
        output_tokens += model.traits.extra_reasoning_tokens
    if searches and model.traits.search:
        input_tokens = model.traits.search.input_tokens(input_tokens, searches)
    cost = getattr(model, "highest_cost", model.cost)  # Only some models' prices change.
    plain: float | None = cost(Tokens(input_tokens, output_tokens))
    written = plain and cost(Tokens(input_tokens, output_tokens, cache_written=input_tokens))
    return None if plain is None else max(plain, written or 0) + most_fees(model, searches)


def most_fees(model: Model, searches: int) -> float:
    terms = model.traits.search
    return terms.fees(terms.allowance or searches) if terms and searches else 0


def share_used_up(limit: Limit) -> str:
    return f"Its share of {limit} ran out. Raise that limit for more."


def _round_up(usd: float) -> float:
    """To the cent, with a tenth more for what a forecast cannot know."""
    return math.ceil(usd * 110) / 100


def unpriced_warning(model: Model) -> str:
    return (
        f"No price is known for {model.name}, so its cost cannot be reserved, and counts only if "
        "its provider reports it. max_calls and max_execution_time still hold. The operator can "
        "give it input_price and output_price in config.toml."
    )
