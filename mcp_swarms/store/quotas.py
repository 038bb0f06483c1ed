"""Each caller's spending and limits, checked in the transaction that starts or resumes a run."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from mcp_swarms.core.journal import Entry, Warned
from mcp_swarms.errors import LimitReachedError
from mcp_swarms.store.costs import today
from mcp_swarms.store.records import StoredRun
from mcp_swarms.store.schema import conversations, runs, spending

#: A run with the budget that it is allowed, and the entries to store with it.
Admitted = tuple[StoredRun, list[Entry]]
_LEAST_USD = 0.01
_DAY_SECONDS = 24 * 3600
_TOTAL = sa.select(sa.func.coalesce(sa.func.sum(spending.c.usd), 0.0))


@dataclass(frozen=True)
class Quotas:
    max_active_runs: int | None
    max_daily_usd: float | None
    #: Whether a conversation that is stored as running has a process to execute it.
    is_alive: Callable[[str], bool]

    def admit(self, db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> Admitted:
        """Refuse the run, or return it with no more budget than its owner has left today."""
        daily = self.max_daily_usd
        if not (self.max_active_runs or daily):
            return run, list(journal)
        active = self._others(db, run)
        if self.max_active_runs and len(active) >= self.max_active_runs:
            state = f"You are at this server's limit of {self.max_active_runs} active runs."
            raise _too_busy(state, active)
        if not daily:
            return run, list(journal)
        # Read after the active runs, so that a charge in between is counted twice, not missed.
        spent, held = _spent_today(db, run.owner), sum(active.values())
        so_far = db.execute(_spent_by_run(run.conversation_id, run.number)).scalar_one()
        left, wanted = round(daily - spent - held, 9), run.plan.limits.max_cost_usd - so_far
        if wanted <= left:
            return run, list(journal)
        least = min(_LEAST_USD, daily)
        if left >= least:
            return _lowered(run, journal, so_far + left, daily)
        state = f"You have spent ${spent:.2f} of this server's daily limit of ${daily:g}"
        if daily - spent < least:
            raise LimitReachedError(f"{state}. Try again at 00:00 UTC, in {_until_midnight()}.")
        raise _too_busy(
            f"{state}, and your active runs may spend the rest. Runs with a lower max_cost_usd "
            "leave room for more at once.",
            active,
        )

    def _others(self, db: sa.Connection, run: StoredRun) -> dict[str, float]:
        """The owner's other active runs, and what each may still spend."""
        spent = _spent_by_run(runs.c.conversation_id, runs.c.number).scalar_subquery()
        query = (
            sa.select(runs.c.conversation_id, runs.c.max_cost_usd - spent)
            .join(conversations)
            .where(runs.c.status == "running", conversations.c.owner == run.owner)
            .where(runs.c.conversation_id != run.conversation_id)
        )
        return {found: max(usd, 0) for found, usd in db.execute(query) if self.is_alive(found)}


def _lowered(run: StoredRun, journal: Sequence[Entry], usd: float, daily: float) -> Admitted:
    usd = math.floor(round(usd * 1e6, 3)) / 1e6
    limits = run.plan.limits.model_copy(update={"max_cost_usd": usd})
    warning = Warned(
        seq=journal[-1].seq + 1,
        elapsed=journal[-1].elapsed,
        key="daily limit",
        text=f"max_cost_usd was lowered to {usd:g}, to fit what was left of your daily limit of "
        f"${daily:g} after today's spending and your other active runs. It renews at 00:00 UTC.",
    )
    return replace(run, plan=run.plan.model_copy(update={"limits": limits})), [*journal, warning]


def _too_busy(state: str, active: dict[str, float]) -> LimitReachedError:
    some = ", ".join(sorted(active)[:5])
    return LimitReachedError(
        f"{state} Try again when one has ended:",
        tools=f"wait with get_conversation, or end one with cancel_run (active: {some}).",
        commands=f"wait, or end one with `mcp-swarms cancel` (active: {some}).",
    )


def _until_midnight() -> str:
    hours, minutes = divmod(math.ceil((_DAY_SECONDS - time.time() % _DAY_SECONDS) / 60), 60)
    return f"{hours} h {minutes} min"


def _spent_today(db: sa.Connection, owner: str) -> float:
    query = _TOTAL.where(spending.c.owner == owner, spending.c.day == today())
    return max(db.execute(query).scalar_one(), 0.0)


def _spent_by_run(conversation_id: object, number: object) -> sa.Select[float]:
    """The query for a run's total over all days. The arguments may be values or columns."""
    return _TOTAL.where(spending.c.conversation_id == conversation_id, spending.c.run == number)
