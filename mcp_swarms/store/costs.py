"""What calls have cost, added up as their entries are stored. Deleting refunds nothing."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import TypeAdapter

from mcp_swarms.core.journal import Attempt, Charge, Entry
from mcp_swarms.models.base import Usage
from mcp_swarms.store.records import Grouping, Outcome, PastRun, Plan, Spent, StoredRun
from mcp_swarms.store.schema import conversations, costs, entries, runs

_ADD_SPENDING = sa.text(
    "INSERT INTO spending (conversation_id, run, day, owner, usd) "
    "VALUES (:id, :run, :day, :owner, :usd) "
    "ON CONFLICT (conversation_id, run, day) DO UPDATE SET usd = spending.usd + excluded.usd"
)
_ADD_COST = sa.text(
    "INSERT INTO costs "
    "(conversation_id, run, day, model, owner, pattern, usd, calls, unpriced_calls) "
    "VALUES (:id, :run, :day, :model, :owner, :pattern, :usd, :calls, :unpriced) "
    "ON CONFLICT (conversation_id, run, day, model) DO UPDATE SET usd = costs.usd + excluded.usd, "
    "calls = costs.calls + excluded.calls, "
    "unpriced_calls = costs.unpriced_calls + excluded.unpriced_calls"
)
_ATTEMPTS = sa.select(entries.c.body).where(
    entries.c.conversation_id == sa.bindparam("id"),
    entries.c.run == sa.bindparam("run"),
    entries.c.seq.in_(sa.bindparam("seqs", expanding=True)),
)
# Runs have no date, and one that calls no model has no costs. It is known to follow one that has.
_RUNS_FROM = (
    sa.select(runs.c.number, runs.c.plan, runs.c.outcome)
    .where(runs.c.conversation_id == sa.bindparam("id"), runs.c.number >= sa.bindparam("first"))
    .where(runs.c.pattern == sa.bindparam("pattern"))
    .order_by(runs.c.number)
)
_CALLS = (
    sa.select(entries.c.body)
    .where(entries.c.conversation_id == sa.bindparam("id"), entries.c.run == sa.bindparam("run"))
    .where(entries.c.kind.in_(["attempt", "answer"]))
    .order_by(entries.c.seq)
)
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Entry)
_SUMS = [sa.func.sum(costs.c[name]) for name in ("usd", "calls", "unpriced_calls")]


def record(db: sa.Connection, run: StoredRun, journal: Sequence[Entry]) -> None:
    """Count entries that have just been stored. A charge replaces its attempt's estimate."""
    place = {"id": run.conversation_id, "run": run.number, "day": today(), "owner": run.owner}
    counted_usd = 0.0
    by_model: defaultdict[str, dict[str, float]] = defaultdict(
        lambda: {"usd": 0.0, "calls": 0, "unpriced": 0}
    )

    def add(attempt: Attempt, usage: Usage, sign: int = 1) -> None:
        row = by_model[attempt.model or _planned_model(run, attempt.agent_name)]
        row["usd"] += sign * (usage.cost_usd or 0)
        row["calls"] += sign * usage.calls
        if usage.cost_usd is None:
            row["unpriced"] += sign * usage.calls

    for attempt in (entry for entry in journal if isinstance(entry, Attempt)):
        add(attempt, attempt.usage)
        counted_usd += attempt.usage.cost_usd or 0
    if charges := {entry.attempt: entry for entry in journal if isinstance(entry, Charge)}:
        bodies = db.scalars(_ATTEMPTS, place | {"seqs": list(charges)})
        for attempt in map(Attempt.model_validate_json, bodies):
            add(attempt, attempt.usage, -1)
            add(attempt, charges[attempt.seq].usage)
            counted_usd += charges[attempt.seq].counted_usd - (attempt.usage.cost_usd or 0)
    if counted_usd:
        db.execute(_ADD_SPENDING, place | {"usd": counted_usd})
    if by_model:
        place["pattern"] = run.plan.pattern
        db.execute(_ADD_COST, [place | row | {"model": name} for name, row in by_model.items()])


def spent(db: sa.Connection, owners: Sequence[str], since: str, by: Grouping) -> list[Spent]:
    query = sa.select(costs.c[by], *_SUMS).where(costs.c.owner.in_(owners), costs.c.day >= since)
    return [_spent(*row) for row in db.execute(query.group_by(costs.c[by]))]


def pattern_use(
    db: sa.Connection, owner: str, pattern: str, since: str
) -> tuple[list[Spent], list[PastRun]]:
    """Each model's cost in a pattern's runs that are still stored, and those runs, oldest first."""
    paid = (
        sa.select(costs.c.model)
        .join(conversations, conversations.c.id == costs.c.conversation_id)
        .where(costs.c.owner == owner, costs.c.day >= since, costs.c.pattern == pattern)
        .where(conversations.c.owner == owner)
    )
    by_model = [
        _spent(*row) for row in db.execute(paid.add_columns(*_SUMS).group_by(costs.c.model))
    ]
    firsts = paid.with_only_columns(costs.c.conversation_id, sa.func.min(costs.c.run))
    firsts = firsts.group_by(costs.c.conversation_id, conversations.c.updated_at)
    past = []
    for id, first in db.execute(firsts.order_by(conversations.c.updated_at)).all():
        place = {"id": id, "first": first, "pattern": pattern}
        for number, plan, outcome in db.execute(_RUNS_FROM, place).all():
            bodies = db.scalars(_CALLS, {"id": id, "run": number})
            calls = [_ENTRY.validate_python(json.loads(body)) for body in bodies]
            agents = Plan.model_validate(json.loads(plan)).agents
            models = {agent.agent_name: agent.model_name or "" for agent in agents}
            past.append(PastRun(id, models, Outcome.model_validate(json.loads(outcome)), calls))
    return by_model, past


def of_conversations(db: sa.Connection, ids: Sequence[str]) -> dict[str, float | None]:
    column = costs.c.conversation_id
    query = sa.select(column, *_SUMS).where(column.in_(ids)).group_by(column)
    return {row[0]: _spent(*row).cost_usd for row in db.execute(query)}


def completed_runs(
    db: sa.Connection, owner: str, pattern: str, model: str, most: int
) -> dict[tuple[str, int], Plan]:
    """The plans of those that called `model`, by conversation and number, newest first."""
    called = sa.exists().where(
        costs.c.conversation_id == runs.c.conversation_id,
        costs.c.run == runs.c.number,
        costs.c.model == model,
    )
    query = (
        sa.select(runs.c.conversation_id, runs.c.number, runs.c.plan)
        .join(conversations)
        .where(conversations.c.owner == owner, runs.c.pattern == pattern)
        .where(runs.c.status == "completed", called)
        .order_by(conversations.c.updated_at.desc(), runs.c.number.desc())
        .limit(most)
    )
    rows = db.execute(query)
    return {(id, number): Plan.model_validate(json.loads(plan)) for id, number, plan in rows}


def today() -> str:
    return datetime.fromtimestamp(time.time(), UTC).date().isoformat()


def _spent(name: str, usd: float, calls: int, unpriced: int) -> Spent:
    return Spent(name, None if 0 < unpriced == calls else round(usd, 10), int(calls), int(unpriced))


def _planned_model(run: StoredRun, agent_name: str) -> str:
    agents = run.plan.agents
    own = next((agent.model_name for agent in agents if agent.agent_name == agent_name), None)
    return own or run.plan.options.get("aggregator_model_name") or agents[0].model_name or ""
