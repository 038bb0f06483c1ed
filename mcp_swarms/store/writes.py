"""Writes. Each takes a connection that is inside a write transaction."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Entry, Posted
from mcp_swarms.errors import SupersededError
from mcp_swarms.store import attachments, costs, interjections, search
from mcp_swarms.store.queries import REQUEST_LIFETIME_SECONDS, this_run
from mcp_swarms.store.records import INTERRUPTED, IdempotencyKey, Outcome, StoredRun, Ticket
from mcp_swarms.store.schema import conversations, entries, messages, requests, runs
from mcp_swarms.text import shorten

THIS_PROCESS = secrets.token_hex(8)
_TITLE_LENGTH = 80
# Every turn runs these, and SQLAlchemy would otherwise build and hash them each time.
_ADD_ENTRIES, _ADD_MESSAGES = entries.insert(), messages.insert()
_TOUCH = conversations.update().where(conversations.c.id == sa.bindparam("touched"))
_LAST_ENTRY = sa.select(sa.func.max(entries.c.seq)).where(
    entries.c.conversation_id == runs.c.conversation_id, entries.c.run == runs.c.number
)
_FENCE = sa.select(_LAST_ENTRY.scalar_subquery()).where(
    runs.c.status == "running",
    *(runs.c[name] == sa.bindparam(name) for name in (*Ticket._fields, "attempt")),
)


def begin_run(
    db: sa.Connection,
    run: StoredRun,
    journal: Sequence[Entry],
    request: IdempotencyKey | None,
    shared: Mapping[Attachment, str],
) -> None:
    conversation_id, now, opening = run.conversation_id, time.time(), journal[0]
    assert isinstance(opening, Posted)
    if run.number == 1:
        title = shorten(run.plan.title or opening.message.content, _TITLE_LENGTH)
        new = {"id": conversation_id, "title": title, "created_at": now, "updated_at": now}
        new |= {"owner": run.owner, "latest_run": 1, "writer": THIS_PROCESS}
        db.execute(conversations.insert(), new)
    else:
        abandoned = sa.and_(this_run(conversation_id, run.number - 1), runs.c.status == "running")
        db.execute(runs.update().where(abandoned).values(outcome_columns(INTERRUPTED)))
        left_over = interjections.left_over(db, conversation_id, run.number - 1)
        _post(db, conversation_id, run.number - 1, left_over)
        _touch(db, conversation_id, latest_run=run.number)
    identity = {"conversation_id": conversation_id, "number": run.number}
    db.execute(runs.insert(), identity | {"pattern": run.plan.pattern} | _started(run))
    _add(db, run, journal, shared)
    if request:
        expired = requests.c.created_at <= now - REQUEST_LIFETIME_SECONDS
        db.execute(requests.delete().where(requests.c.owner == run.owner, expired))
        used = {"conversation_id": conversation_id, "run": run.number, "created_at": now}
        db.execute(
            requests.insert(),
            used | {"owner": run.owner, "id": request.id, "digest": request.digest},
        )


def resume_run(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> None:
    db.execute(runs.update().where(this_run(run.conversation_id, run.number)).values(_started(run)))
    _add(db, run, journal)
    _touch(db, run.conversation_id)


def fence(db: sa.Connection, run: StoredRun) -> int:
    """Refuse a writer that the run has been taken from. Returns the last stored entry's `seq`."""
    last: int | None = db.scalar(_FENCE, run.ticket._asdict() | {"attempt": run.attempt})
    if last is None:
        raise SupersededError(f"Run {run.ticket} no longer belongs to this process.")
    return last


def append(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> None:
    """Safe to repeat, since a connection that breaks cannot say whether its commit went through."""
    last = fence(db, run)
    _add(db, run, [entry for entry in journal if entry.seq > last])


def finish_run(db: sa.Connection, run: StoredRun) -> None:
    fence(db, run)
    end(db, run.conversation_id, run.number, run.outcome)


def end(db: sa.Connection, conversation_id: str, number: int, outcome: Outcome) -> None:
    db.execute(runs.update().where(this_run(conversation_id, number)), outcome_columns(outcome))
    _touch(db, conversation_id)


def outcome_columns(outcome: Outcome) -> dict[str, object]:
    """A run's columns for this outcome, which also clears any request to cancel it."""
    text = _json(outcome.model_dump(mode="json"))
    return {"status": outcome.status, "outcome": text, "cancel_requested": False, "held": False}


def request_cancel(db: sa.Connection, conversation_id: str, number: int) -> None:
    active = sa.and_(this_run(conversation_id, number), runs.c.status == "running")
    db.execute(runs.update().where(active).values(cancel_requested=True))


def delete(db: sa.Connection, conversation_id: str) -> None:
    attachments.release(db, conversation_id)
    db.execute(conversations.delete().where(conversations.c.id == conversation_id))


def _add(
    db: sa.Connection,
    run: StoredRun,
    journal: Sequence[Entry],
    shared: Mapping[Attachment, str] = {},
) -> None:
    place = {"conversation_id": run.conversation_id, "run": run.number}
    rows, posted = [], []
    for entry in journal:
        body = entry.model_dump(
            mode="json", exclude={"message"} if entry.kind == "posted" else None
        )
        if isinstance(entry, Posted):
            message = entry.message
            body["message"] = message.index
            posted.append(message)
            attachments.add(db, run, message, shared)
        rows.append({"seq": entry.seq, "kind": entry.kind, "body": _json(body)})
    if rows:
        db.execute(_ADD_ENTRIES, [place | row for row in rows])
        costs.record(db, run, journal)
    _post(db, run.conversation_id, run.number, posted)


def _post(db: sa.Connection, conversation_id: str, number: int, posted: Sequence[Message]) -> None:
    rows = [
        message.model_dump(include={"role", "content", "briefing"})
        | {"conversation_id": conversation_id, "run": number, "position": message.index}
        | {"metadata": _json(message.metadata)}
        for message in posted
    ]
    if rows:
        db.execute(_ADD_MESSAGES, rows)
        search.index(db, conversation_id, (message.content for message in posted))
        _touch(db, conversation_id)


def _touch(db: sa.Connection, conversation_id: str, **values: object) -> None:
    values |= {"touched": conversation_id, "updated_at": time.time(), "writer": THIS_PROCESS}
    db.execute(_TOUCH, values)


def _started(run: StoredRun) -> dict[str, object]:
    return outcome_columns(run.outcome) | {
        "plan": _json(run.plan.model_dump(mode="json", exclude_none=True)),
        "max_cost_usd": run.plan.limits.max_cost_usd,
        "trace": _json(run.trace),
        "generation": run.generation,
        "attempt": 0,
        "losses": 0,
    }


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
