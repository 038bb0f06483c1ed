"""Finding the stored rows of a job, thousands at a time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from mcp_swarms.core.journal import Attempt, Charge, Entry, Ledger
from mcp_swarms.store.records import RowState
from mcp_swarms.store.schema import conversations, entries, runs

_COSTS: dict[str, type[Attempt | Charge]] = {"attempt": Attempt, "charge": Charge}


def ids_by_key(db: sa.Connection, owner: str) -> dict[str, str]:
    c = conversations.c
    query = sa.select(c.id, c.row_key).where(c.owner == owner)
    return {row.row_key or row.id: row.id for row in db.execute(query)}


def set_keys(db: sa.Connection, owner: str, keys_by_id: Mapping[str, str]) -> None:
    c = conversations.c
    update = conversations.update().where(c.id == sa.bindparam("found"), c.owner == owner)
    db.execute(update, [{"found": found, "row_key": key} for found, key in keys_by_id.items()])


def states(db: sa.Connection, owner: str, ids: Sequence[str]) -> dict[str, RowState]:
    e = entries.c
    journals: defaultdict[str, list[Entry]] = defaultdict(list)
    calls = sa.select(e.conversation_id, e.kind, e.body).where(e.conversation_id.in_(ids))
    for row in db.execute(calls.where(e.kind.in_(_COSTS))):
        journals[row.conversation_id].append(_COSTS[row.kind].model_validate_json(row.body))
    query = sa.select(runs.c.conversation_id, runs.c.status, conversations.c.owner)
    found = {}
    for row in db.execute(query.join(conversations).where(runs.c.conversation_id.in_(ids))):
        if row.owner == owner:  # In the query, SQLite would go through all of the owner's rows.
            ledger = Ledger(journals[row.conversation_id])
            state = RowState(row.status, ledger.usage.cost_usd or 0, ledger.counted_usd)
            found[row.conversation_id] = state
    return found
