"""The tables. A change here needs an additive migration, as old and new processes share a file."""

import sqlalchemy as sa
from sqlalchemy import Column, Double, Integer, Table, Text

REVISION = "0003"
metadata = sa.MetaData()


def _conversation_id(*, primary_key: bool = True) -> Column[str]:
    parent = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    return Column("conversation_id", Text, parent, primary_key=primary_key, nullable=False)


conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False, server_default=""),
    Column("title", Text, nullable=False),
    Column("latest_run", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    # The process that wrote last, so that each can tell the others' changes from its own.
    Column("writer", Text, nullable=False),
    # What a job finds this row by, if not by its id.
    Column("row_key", Text),
    sa.Index("conversations_by_age", "updated_at", "id"),
    sa.Index("conversations_by_owner", "owner", "updated_at", "id"),
)

runs = Table(
    "runs",
    metadata,
    _conversation_id(),
    Column("number", Integer, primary_key=True),
    Column("pattern", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("cancel_requested", sa.Boolean, nullable=False),
    Column("plan", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    # Copied from the plan, so that a query can sum it.
    Column("max_cost_usd", Double, nullable=False),
    Column("trace", Text, nullable=False),
    Column("generation", Integer, nullable=False),
    Column("attempt", Integer, nullable=False),
    # Whether a worker has it, and how many have had it without finishing or giving it back.
    Column("held", sa.Boolean, nullable=False),
    Column("losses", Integer, nullable=False),
    # Set when its last turn begins.
    Column("interjections_closed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("runs_by_status", "status"),
)

messages = Table(
    "messages",
    metadata,
    Column("id", sa.BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    _conversation_id(primary_key=False),
    Column("position", Integer, nullable=False),
    Column("run", Integer, nullable=False),
    Column("role", Text, nullable=False),
    Column("metadata", Text, nullable=False),
    Column("briefing", Text, nullable=False),
    Column("content", Text, nullable=False),
    sa.Index("messages_in_order", "conversation_id", "position", unique=True),
)

entries = Table(
    "entries",
    metadata,
    _conversation_id(),
    Column("run", Integer, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("body", Text, nullable=False),
)

files = Table(
    "files",
    metadata,
    _conversation_id(),
    # The index of the message that it came with.
    Column("position", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("path", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    # Empty if it is in `shared_files`.
    Column("content", Text, nullable=False),
    Column("shared_id", Text),
    sa.Index("files_by_shared_id", "shared_id"),
)

shared_files = Table(
    "shared_files",
    metadata,
    Column("id", Text, primary_key=True),
    Column("content", Text, nullable=False),
)

interjections = Table(
    "interjections",
    metadata,
    _conversation_id(),
    Column("run", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("request_id", Text),
    Column("content", Text, nullable=False),
)

requests = Table(
    "requests",
    metadata,
    Column("owner", Text, primary_key=True, server_default=""),
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    _conversation_id(primary_key=False),
    Column("run", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
)

spending = Table(
    "spending",
    metadata,
    # No foreign key: deleting a conversation refunds nothing.
    Column("conversation_id", Text, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("usd", Double, nullable=False),
    sa.Index("spending_by_day", "owner", "day"),
)

# What results report. `spending` is what counts against the daily limit, which can be more.
costs = Table(
    "costs",
    metadata,
    Column("conversation_id", Text, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("day", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("pattern", Text, nullable=False),
    Column("usd", Double, nullable=False),
    Column("calls", Integer, nullable=False),
    Column("unpriced_calls", Integer, nullable=False),
    sa.Index("costs_by_day", "owner", "day"),
)

cluster = Table(
    "cluster",
    metadata,
    # Its one row has a random id, which keeps apart the clusters that share a Temporal namespace.
    Column("id", Text, primary_key=True),
    Column("swept_at", Double, nullable=False),
)
