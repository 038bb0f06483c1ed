"""Queries. Each takes a connection, so that one transaction gives a consistent view."""

import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Entry, Posted
from mcp_swarms.errors import ConversationNotFoundError
from mcp_swarms.store import attachments, costs, interjections, search
from mcp_swarms.store.records import (
    History,
    Lease,
    Outcome,
    Plan,
    RunUpdate,
    Snapshot,
    Status,
    StoredRun,
    Summary,
    Ticket,
)
from mcp_swarms.store.schema import conversations, entries, messages, requests, runs
from mcp_swarms.text import clean, shorten

REQUEST_LIFETIME_SECONDS = 24 * 3600
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_LATEST_RUN = sa.and_(
    runs.c.conversation_id == conversations.c.id, runs.c.number == conversations.c.latest_run
)


def conversation(db: sa.Connection, owner: str, conversation_id: str) -> Any:
    """The conversation's row. Another owner's gives the same error as an unknown id."""
    c = conversations.c
    query = conversations.select().where(c.id == clean(conversation_id), c.owner == owner)
    if row := db.execute(query).first():
        return row
    raise ConversationNotFoundError(
        f"Unknown conversation {shorten(clean(conversation_id), 60)!r}.",
        tools="Find its id with list_conversations, or leave conversation_id out to start a new "
        "one.",
        commands="Find its id with `mcp-swarms list`.",
    )


def history(db: sa.Connection, owner: str, conversation_id: str) -> History:
    """Every run's plan and every message, with the attached files."""
    conversation(db, owner, conversation_id)
    query = runs.select().where(runs.c.conversation_id == conversation_id).order_by(runs.c.number)
    found = _messages(db, conversation_id, sa.true())
    attachments.load(db, conversation_id, found)
    stored = [_run(row, owner) for row in db.execute(query)]
    found += interjections.left_over(db, conversation_id, stored[-1].number)
    return History([run.plan for run in stored], found, [run.outcome for run in stored])


def latest(db: sa.Connection, owner: str, conversation_id: str) -> tuple[int, Status]:
    number = conversation(db, owner, conversation_id).latest_run
    status = db.execute(sa.select(runs.c.status).where(this_run(conversation_id, number)))
    return number, status.scalar_one()


def latest_run(db: sa.Connection, owner: str, conversation_id: str) -> StoredRun:
    number = conversation(db, owner, conversation_id).latest_run
    return _run(db.execute(runs.select().where(this_run(conversation_id, number))).one(), owner)


def snapshot(
    db: sa.Connection,
    owner: str,
    conversation_id: str,
    number: int | None,
    start: int | None,
    most: int | None,
    whole_journal: bool,
) -> Snapshot:
    """A run, by default the latest, with its own messages or with all those from `start` on."""
    head = conversation(db, owner, conversation_id)
    number = number or head.latest_run
    run = _run(db.execute(runs.select().where(this_run(conversation_id, number))).one(), owner)
    which = messages.c.run == number if start is None else messages.c.position >= start
    posted = _messages(db, conversation_id, which, most)
    if whole_journal:
        attachments.load(db, conversation_id, posted)
    query = sa.select(entries.c.body).order_by(entries.c.seq)
    query = query.where(entries.c.conversation_id == conversation_id, entries.c.run == number)
    if not whole_journal:
        query = query.where(entries.c.kind.not_in(["answer", "value", "posted"]))
    journal = []
    for body in map(json.loads, db.scalars(query)):
        if body["kind"] == "posted":
            body["message"] = posted[body["message"] - posted[0].index]
        journal.append(_ENTRY.validate_python(body))
    unposted = interjections.unposted(db, conversation_id, number)
    return Snapshot(head.title, run, journal, posted, number == head.latest_run, unposted=unposted)


def update(
    db: sa.Connection, owner: str, conversation_id: str, number: int, start: int
) -> RunUpdate:
    head = conversation(db, owner, conversation_id)
    status = db.scalar(sa.select(runs.c.status).where(this_run(conversation_id, number)))
    which = sa.and_(messages.c.position >= start, messages.c.run == number)
    return RunUpdate(_messages(db, conversation_id, which), status != "running", head.updated_at)


def may_follow(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> bool:
    """Whether the run before this new one is over, and nothing was posted since it was planned."""
    number, status = latest(db, run.owner, run.conversation_id)
    count = sa.select(sa.func.count()).where(messages.c.conversation_id == run.conversation_id)
    opening = journal[0]
    assert isinstance(opening, Posted)
    left_over = interjections.unposted(db, run.conversation_id, number)
    is_next = (number + 1, db.execute(count).scalar_one() + len(left_over)) == (
        run.number,
        opening.message.index,
    )
    return is_next and status != "running"


def may_resume(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> bool:
    """Whether the run ended with work left, and `journal` starts where the stored one ends."""
    stored = latest_run(db, run.owner, run.conversation_id)
    last = sa.select(sa.func.max(entries.c.seq)).where(
        entries.c.conversation_id == run.conversation_id, entries.c.run == run.number
    )
    is_resumable = stored.outcome.status != "running" and not stored.outcome.is_final
    return is_resumable and (stored.number, db.scalar(last)) == (run.number, journal[0].seq - 1)


def queued_for(db: sa.Connection, run: StoredRun) -> float:
    """The seconds since an active run last changed, if no worker holds it."""
    query = sa.select(conversations.c.updated_at).join(runs)
    since = db.scalar(query.where(this_run(run.conversation_id, run.number), ~runs.c.held))
    return time.time() - since if since else 0


def summaries(
    db: sa.Connection, owner: str, query: str, before: tuple[float, str] | None, most: int
) -> list[Summary]:
    """Newest first. Every word of `query` must occur somewhere in the conversation."""
    c = conversations.c
    found = (
        sa.select(
            c.id.label("conversation_id"), c.title, runs.c.pattern, runs.c.status, c.updated_at
        )
        .join(runs, _LATEST_RUN)
        .where(c.owner == owner)
        .order_by(c.updated_at.desc(), c.id.desc())
        .limit(most)
    )
    if before:
        found = found.where(sa.tuple_(c.updated_at, c.id) < before)
    found = found.where(*search.conditions(db, clean(query)))
    rows = db.execute(found).all()
    usd = costs.of_conversations(db, [row.conversation_id for row in rows])
    return [Summary(**row._asdict(), cost_usd=usd.get(row.conversation_id, 0.0)) for row in rows]


def ids_starting(db: sa.Connection, owner: str, prefix: str, most: int) -> list[str]:
    c = conversations.c
    query = sa.select(c.id).where(c.owner == owner, c.id.startswith(clean(prefix), autoescape=True))
    return list(db.scalars(query.order_by(c.updated_at.desc()).limit(most)))


def last_completed(
    db: sa.Connection, owner: str, pattern: str, options: Mapping[str, object]
) -> str | None:
    """The newest conversation with a completed run of `pattern` that has these options."""
    c = conversations.c
    query = (
        sa.select(c.id, runs.c.plan)
        .join(runs, runs.c.conversation_id == c.id)
        .where(c.owner == owner, runs.c.pattern == pattern, runs.c.status == "completed")
        .order_by(c.updated_at.desc())
    )
    with db.execute(query) as rows:
        alike = (
            row.id for row in rows if options.items() <= json.loads(row.plan)["options"].items()
        )
        return next(alike, None)


def changed_since(db: sa.Connection, moment: float) -> list[Any]:
    c = conversations.c
    query = sa.select(c.owner, c.id, c.updated_at, c.writer).where(c.updated_at > moment)
    return list(db.execute(query))


def versions(db: sa.Connection, conversation_ids: list[str]) -> dict[str, float]:
    c = conversations.c
    query = sa.select(c.id, c.updated_at).where(c.id.in_(conversation_ids))
    return {row.id: row.updated_at for row in db.execute(query)}


def leases(db: sa.Connection, conversation_ids: list[str]) -> dict[str, Lease]:
    """The lease of each of these conversations that has an active run."""
    c = runs.c
    query = sa.select(c.conversation_id, c.number, c.generation, c.attempt, c.cancel_requested)
    query = query.where(c.conversation_id.in_(conversation_ids), c.status == "running")
    return {row[0]: Lease(Ticket(*row[:3]), *row[3:]) for row in db.execute(query)}


def earlier_request(db: sa.Connection, owner: str, request_id: str) -> tuple[str, str, int] | None:
    """The digest, the conversation and the run of the call that last used `request_id`."""
    fresh = requests.c.created_at > time.time() - REQUEST_LIFETIME_SECONDS
    query = requests.select().where(requests.c.owner == owner, requests.c.id == request_id, fresh)
    row = db.execute(query).first()
    return (row.digest, row.conversation_id, row.run) if row else None


def this_run(conversation_id: str, number: int) -> sa.ColumnElement[bool]:
    return sa.and_(runs.c.conversation_id == conversation_id, runs.c.number == number)


def _run(row: Any, owner: str) -> StoredRun:
    plan = Plan.model_validate(json.loads(row.plan))
    outcome = Outcome(**json.loads(row.outcome))
    fence, trace = (row.generation, row.attempt), json.loads(row.trace)
    return StoredRun(
        row.conversation_id,
        row.number,
        plan,
        outcome,
        owner,
        *fence,
        trace,
        row.interjections_closed,
    )


def _messages(
    db: sa.Connection, conversation_id: str, which: sa.ColumnElement[bool], most: int | None = None
) -> list[Message]:
    query = messages.select().where(messages.c.conversation_id == conversation_id, which)
    return [
        Message(
            index=row.position,
            role=row.role,
            content=row.content,
            metadata=json.loads(row.metadata),
            briefing=row.briefing,
        )
        for row in db.execute(query.order_by(messages.c.position).limit(most))
    ]
