"""What each caller has spent on each day, counted as `Ledger` counts it."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from mcp_swarms.core.journal import Attempt, Charge, Entry
from mcp_swarms.store.records import StoredRun
from mcp_swarms.store.schema import entries, spending

_ADD = sa.text(
    "INSERT INTO spending (conversation_id, run, day, owner, usd) "
    "VALUES (:id, :run, :day, :owner, :usd) "
    "ON CONFLICT (conversation_id, run, day) DO UPDATE SET usd = spending.usd + excluded.usd"
)
_ATTEMPTS = sa.select(entries.c.body).where(
    entries.c.conversation_id == sa.bindparam("id"),
    entries.c.run == sa.bindparam("run"),
    entries.c.seq.in_(sa.bindparam("seqs", expanding=True)),
)
_TOTAL = sa.select(sa.func.coalesce(sa.func.sum(spending.c.usd), 0.0))


def record(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> None:
    """Count entries that have just been stored. A charge replaces its attempt's estimate."""
    place = {"id": run.conversation_id, "run": run.number}
    usd = sum(e.usage.cost_usd or 0 for e in journal if isinstance(e, Attempt | Charge))
    if charged := [entry.attempt for entry in journal if isinstance(entry, Charge)]:
        for body in db.scalars(_ATTEMPTS, place | {"seqs": charged}):
            usd -= json.loads(body)["usage"]["cost_usd"] or 0
    if usd:
        db.execute(_ADD, place | {"day": _today(), "owner": run.owner, "usd": usd})


def today(db: sa.Connection, owner: str) -> float:
    query = _TOTAL.where(spending.c.owner == owner, spending.c.day == _today())
    return max(db.execute(query).scalar_one(), 0.0)


def of_run(conversation_id: object, number: object) -> sa.Select[float]:
    """The query for a run's total over all days. The arguments may be values or columns."""
    return _TOTAL.where(spending.c.conversation_id == conversation_id, spending.c.run == number)


def _today() -> str:
    return datetime.fromtimestamp(time.time(), UTC).date().isoformat()
