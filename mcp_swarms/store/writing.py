"""Changes. Each takes a connection that is inside a write transaction."""

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import asdict

import sqlalchemy as sa

from mcp_swarms.core.journal import Entry, Posted
from mcp_swarms.store.reading import REQUEST_LIFETIME_SECONDS, earlier_request, this_run
from mcp_swarms.store.records import INTERRUPTED, Outcome, Request, StoredRun
from mcp_swarms.store.schema import conversations, entries, files, messages, requests, runs
from mcp_swarms.text import shorten

THIS_PROCESS = secrets.token_hex(8)
_TITLE_LENGTH = 80


def begin_run(
    db: sa.Connection, run: StoredRun, journal: Sequence[Entry], request: Request | None
) -> bool:
    """Store a new run. False, with nothing stored, if another call has just used `request`."""
    if request and earlier_request(db, run.owner, request.id):
        return False
    conversation_id, now, opening = run.conversation_id, time.time(), journal[0]
    assert isinstance(opening, Posted)
    if run.number == 1:
        title = shorten(opening.message.content, _TITLE_LENGTH)
        new = {"id": conversation_id, "title": title, "created_at": now, "updated_at": now}
        new |= {"owner": run.owner, "latest_run": 1, "writer": THIS_PROCESS}
        db.execute(conversations.insert(), new)
    else:
        abandoned = sa.and_(this_run(conversation_id, run.number - 1), runs.c.status == "running")
        db.execute(runs.update().where(abandoned).values(_outcome(INTERRUPTED)))
        _touch(db, conversation_id, latest_run=run.number)
    identity = {"conversation_id": conversation_id, "number": run.number}
    db.execute(runs.insert(), identity | {"pattern": run.plan.pattern} | _state(run))
    append(db, run, journal)
    if request:
        db.execute(requests.delete().where(requests.c.created_at <= now - REQUEST_LIFETIME_SECONDS))
        used = {"conversation_id": conversation_id, "run": run.number, "created_at": now}
        db.execute(
            requests.insert(),
            used | {"owner": run.owner, "id": request.id, "digest": request.digest},
        )
    return True


def save_run(db: sa.Connection, run: StoredRun, journal: Sequence[Entry] = ()) -> None:
    """Store a run's new plan and outcome, which also settles any request to cancel it."""
    db.execute(runs.update().where(this_run(run.conversation_id, run.number)).values(_state(run)))
    append(db, run, journal)
    _touch(db, run.conversation_id)


def append(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> None:
    place = {"conversation_id": run.conversation_id, "run": run.number}
    rows, said, attached = [], [], []
    for entry in journal:
        body = entry.model_dump(
            mode="json", exclude={"message"} if entry.kind == "posted" else None
        )
        if isinstance(entry, Posted):
            message = entry.message
            body["message"] = message.index
            text = message.model_dump(include={"role", "content", "briefing"})
            said.append(text | {"position": message.index, "metadata": _json(message.metadata)})
            where = {"conversation_id": run.conversation_id, "position": message.index}
            attached += [where | asdict(f) | {"number": n} for n, f in enumerate(message.files)]
        rows.append({"seq": entry.seq, "kind": entry.kind, "body": _json(body)})
    if rows:
        db.execute(entries.insert(), [place | row for row in rows])
    if said:
        db.execute(messages.insert(), [place | row for row in said])
        _touch(db, run.conversation_id)
    if attached:
        db.execute(files.insert(), attached)


def request_cancel(db: sa.Connection, conversation_id: str, number: int) -> None:
    active = sa.and_(this_run(conversation_id, number), runs.c.status == "running")
    db.execute(runs.update().where(active).values(cancel_requested=True))


def delete(db: sa.Connection, conversation_id: str) -> None:
    db.execute(conversations.delete().where(conversations.c.id == conversation_id))


def _touch(db: sa.Connection, conversation_id: str, **values: object) -> None:
    change = conversations.update().where(conversations.c.id == conversation_id)
    db.execute(change, {"updated_at": time.time(), "writer": THIS_PROCESS, **values})


def _state(run: StoredRun) -> dict[str, object]:
    plan = _json(run.plan.model_dump(mode="json", exclude_none=True))
    return {"plan": plan, "cancel_requested": False} | _outcome(run.outcome)


def _outcome(outcome: Outcome) -> dict[str, object]:
    return {"status": outcome.status, "outcome": _json(outcome.model_dump(mode="json"))}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
