"""What users say into an active run, and costs by model."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_RUNS = sa.text(
    """SELECT c.id, c.owner, c.updated_at, r.number, r.pattern, r.plan,
        (SELECT max(day) FROM spending s WHERE s.conversation_id = c.id AND s.run = r.number) AS day
    FROM runs r JOIN conversations c ON c.id = r.conversation_id"""
)
_CALLS = sa.text(
    """SELECT body FROM entries
    WHERE conversation_id = :conversation_id AND run = :run AND kind IN ('attempt', 'charge')"""
)
_DELETED = sa.text(
    """INSERT INTO costs
        (conversation_id, run, day, model, owner, pattern, usd, calls, unpriced_calls)
    SELECT conversation_id, run, day, '', owner, '', usd, 0, 0 FROM spending
    WHERE conversation_id NOT IN (SELECT id FROM conversations)"""
)


def upgrade() -> None:
    parent = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "interjections",
        sa.Column("conversation_id", sa.Text, parent, primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("request_id", sa.Text),
        sa.Column("content", sa.Text, nullable=False),
    )
    closed = sa.Column(
        "interjections_closed", sa.Boolean, nullable=False, server_default=sa.false()
    )
    op.add_column("runs", closed)
    costs = op.create_table(
        "costs",
        sa.Column("conversation_id", sa.Text, primary_key=True),
        sa.Column("run", sa.Integer, primary_key=True),
        sa.Column("day", sa.Text, primary_key=True),
        sa.Column("model", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("pattern", sa.Text, nullable=False),
        sa.Column("usd", sa.Double, nullable=False),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("unpriced_calls", sa.Integer, nullable=False),
    )
    op.create_index("costs_by_day", "costs", ["owner", "day"])
    db = op.get_bind()
    if rows := [row for run in db.execute(_RUNS).all() for row in _costs_of(db, run)]:
        db.execute(costs.insert(), rows)
    db.execute(_DELETED)


def _costs_of(db: sa.Connection, run: Any) -> list[dict[str, Any]]:
    """Format 0001 has no model or time for a call, so they come from its run."""
    plan, place = json.loads(run.plan), {"conversation_id": run.id, "run": run.number}
    models = {agent["agent_name"]: agent.get("model_name", "") for agent in plan["agents"]}
    other = plan["options"].get("aggregator_model_name") or next(iter(models.values()))
    entries = [json.loads(body) for body in db.scalars(_CALLS, place)]
    charged = {entry["attempt"]: entry["usage"] for entry in entries if entry["kind"] == "charge"}
    by_model = defaultdict(list)
    for entry in entries:
        if entry["kind"] == "attempt":
            model = entry.get("model") or models.get(entry["agent_name"], other)
            by_model[model].append(charged.get(entry["seq"], entry["usage"]))
    day = run.day or datetime.fromtimestamp(run.updated_at, UTC).date().isoformat()
    return [
        place
        | {"day": day, "model": model, "owner": run.owner, "pattern": run.pattern}
        | {
            "usd": sum(usage["cost_usd"] or 0 for usage in usages),
            "calls": sum(usage["calls"] for usage in usages),
            "unpriced_calls": sum(u["calls"] for u in usages if u["cost_usd"] is None),
        }
        for model, usages in by_model.items()
    ]
