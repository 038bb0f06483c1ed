"""Conversations, their runs and their journals."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_WORD_INDEX = [
    """CREATE VIRTUAL TABLE words USING fts5(
        content, content='messages', content_rowid='id', detail='none', columnsize=0)""",
    """CREATE TRIGGER words_insert AFTER INSERT ON messages BEGIN
        INSERT INTO words(rowid, content) VALUES (new.id, new.content);
    END""",
    """CREATE TRIGGER words_delete AFTER DELETE ON messages BEGIN
        INSERT INTO words(words, rowid, content) VALUES ('delete', old.id, old.content);
    END""",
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
    _child(
        "runs",
        ["conversation_id", "number"],
        *_required(sa.Integer, "number"),
        *_required(sa.Boolean, "cancel_requested"),
        *_required(sa.Text, "pattern", "status", "plan", "outcome"),
    )
    _child(
        "messages",
        ["id"],
        *_required(sa.Integer, "id", "position", "run"),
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
    if op.get_bind().dialect.name == "sqlite":
        for statement in _WORD_INDEX:
            op.execute(statement)
