"""Conversations, their runs and their journals."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SQLITE_WORDS = [
    """CREATE VIRTUAL TABLE words USING fts5(
        content, content='messages', content_rowid='id', detail='none', columnsize=0)""",
    """CREATE TRIGGER words_insert AFTER INSERT ON messages BEGIN
        INSERT INTO words(rowid, content) VALUES (new.id, new.content);
    END""",
    """CREATE TRIGGER words_delete AFTER DELETE ON messages BEGIN
        INSERT INTO words(words, rowid, content) VALUES ('delete', old.id, old.content);
    END""",
]
_POSTGRES_WORDS = [
    """CREATE TABLE words (
        conversation_id text NOT NULL REFERENCES conversations ON DELETE CASCADE,
        words tsvector NOT NULL)""",
    "CREATE INDEX words_by_word ON words USING gin (words)",
    "CREATE INDEX words_by_conversation ON words (conversation_id)",
]


def _required(kind: type[sa.types.TypeEngine], *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, nullable=False) for name in names]


def _child(name: str, key: list[str], *columns: sa.Column) -> None:  # type: ignore[type-arg]
    parent = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    conversation = sa.Column("conversation_id", sa.Text, parent, nullable=False)
    op.create_table(name, conversation, *columns, sa.PrimaryKeyConstraint(*key))


def upgrade() -> None:
    op.create_table(
        "conversations",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False, server_default=""),
        *_required(sa.Text, "title", "writer"),
        *_required(sa.Integer, "latest_run"),
        *_required(sa.Double, "created_at", "updated_at"),
    )
    op.create_index("conversations_by_age", "conversations", ["updated_at", "id"])
    op.create_index("conversations_by_owner", "conversations", ["owner", "updated_at", "id"])
    _child(
        "runs",
        ["conversation_id", "number"],
        *_required(sa.Integer, "number", "generation", "attempt", "losses"),
        *_required(sa.Boolean, "cancel_requested", "held"),
        *_required(sa.Double, "max_cost_usd"),
        *_required(sa.Text, "pattern", "status", "trace", "plan", "outcome"),
    )
    op.create_index("runs_by_status", "runs", ["status"])
    _child(
        "messages",
        ["id"],
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        *_required(sa.Integer, "position", "run"),
        *_required(sa.Text, "role", "metadata", "briefing", "content"),
    )
    op.create_index("messages_in_order", "messages", ["conversation_id", "position"], unique=True)
    _child(
        "entries",
        ["conversation_id", "run", "seq"],
        *_required(sa.Integer, "run", "seq"),
        *_required(sa.Text, "kind", "body"),
    )
    _child(
        "files",
        ["conversation_id", "position", "number"],
        *_required(sa.Integer, "position", "number"),
        *_required(sa.Text, "path", "media_type", "content"),
    )
    _child(
        "requests",
        ["owner", "id"],
        sa.Column("owner", sa.Text, nullable=False, server_default=""),
        *_required(sa.Text, "id", "digest"),
        *_required(sa.Integer, "run"),
        *_required(sa.Double, "created_at"),
    )
    op.create_table(
        "spending",
        *_required(sa.Text, "conversation_id", "day", "owner"),
        *_required(sa.Integer, "run"),
        *_required(sa.Double, "usd"),
        sa.PrimaryKeyConstraint("conversation_id", "run", "day"),
    )
    op.create_index("spending_by_day", "spending", ["owner", "day"])
    cluster = op.create_table(
        "cluster", sa.Column("id", sa.Text, primary_key=True), *_required(sa.Double, "swept_at")
    )
    op.bulk_insert(cluster, [{"id": secrets.token_hex(6), "swept_at": 0}])
    for statement in _SQLITE_WORDS if op.get_bind().dialect.name == "sqlite" else _POSTGRES_WORDS:
        op.execute(statement)
