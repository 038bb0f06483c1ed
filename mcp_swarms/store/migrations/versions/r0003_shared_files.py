"""Files that the rows of a job share, and keys for the rows that format 0002 stored."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "shared_files",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.add_column("files", sa.Column("shared_id", sa.Text))
    op.create_index("files_by_shared_id", "files", ["shared_id"])
    op.add_column("conversations", sa.Column("row_key", sa.Text))
