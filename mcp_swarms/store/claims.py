"""Which worker may execute a run in a cluster. Only the latest claim may write."""

import time

import sqlalchemy as sa

from mcp_swarms.errors import SupersededError
from mcp_swarms.store import queries, writes
from mcp_swarms.store.records import CANCELLED, Outcome, StoredRun, Ticket
from mcp_swarms.store.schema import cluster, conversations, runs

MOST_LOSSES = 5
_MOST_SWEPT = 100
_GIVEN_UP = Outcome(
    status="failed",
    stop_reason="error",
    error=f"{MOST_LOSSES} workers died or froze while executing this run, so it was not given to "
    "another. The workers' logs may say why.",
)


def claim(db: sa.Connection, ticket: Ticket, attempt: int) -> str | None:
    """Take the run, and return its owner. None if the run is over."""
    conversation_id, number, generation = ticket
    this = queries.this_run(conversation_id, number)
    query = sa.select(runs, conversations.c.owner).join(conversations).where(this)
    row = db.execute(query).first()
    if row is None or (row.status, row.generation) != ("running", generation):
        return None
    if row.attempt >= attempt:
        raise SupersededError(f"Run {ticket} was already taken by attempt {row.attempt}.")
    losses = row.losses + row.held
    if row.cancel_requested or losses >= MOST_LOSSES:
        writes.end(db, conversation_id, number, CANCELLED if row.cancel_requested else _GIVEN_UP)
        return None
    db.execute(runs.update().where(this).values(attempt=attempt, held=True, losses=losses))
    return str(row.owner)


def release(db: sa.Connection, run: StoredRun) -> None:
    """Give the run back unfinished, which does not count as losing a worker."""
    writes.fence(db, run)
    this = queries.this_run(run.conversation_id, run.number)
    db.execute(runs.update().where(this).values(held=False))


def settle_cancel(db: sa.Connection, conversation_id: str, number: int, by_force: bool) -> None:
    """End a run with a pending cancel request, if no worker holds it or `by_force` is set."""
    asked = sa.and_(runs.c.status == "running", runs.c.cancel_requested)
    held = db.scalar(sa.select(runs.c.held).where(queries.this_run(conversation_id, number), asked))
    if held is not None and (by_force or not held):
        writes.end(db, conversation_id, number, CANCELLED)


def sweep(db: sa.Connection, every_seconds: float) -> list[Ticket]:
    """The runs that Temporal may not know of. Only the first worker to ask gets them.

    Those are the ones that have waited longest for a worker, and once a minute all active ones.
    """
    now, last = time.time(), db.execute(sa.select(cluster.c.swept_at)).scalar_one()
    if abs(now - last) < every_seconds:
        return []
    db.execute(cluster.update().values(swept_at=now))
    c = runs.c
    query = sa.select(c.conversation_id, c.number, c.generation).where(c.status == "running")
    if now // 60 == last // 60:
        query = query.where(~c.held).join(conversations).order_by(conversations.c.updated_at)
        query = query.limit(_MOST_SWEPT)
    return [Ticket(*row) for row in db.execute(query)]
