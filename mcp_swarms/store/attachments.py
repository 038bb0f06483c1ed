"""The files that come with a message.

Only the rows of a job share a file's text. A process of format 0002 may still have the store open,
and would read a shared file as empty, but it never reads the rows of a job that began after it.
"""

from collections.abc import Mapping

import sqlalchemy as sa

from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import digest
from mcp_swarms.store.records import StoredRun
from mcp_swarms.store.schema import files, shared_files


def add(
    db: sa.Connection, run: StoredRun, message: Message, shared: Mapping[Attachment, str]
) -> None:
    """`shared` has a digest of the content of each file that is to be stored only once."""
    rows = []
    for number, file in enumerate(message.files):
        # With the owner in it, no two owners have a row in common.
        shared_id = digest([run.owner, shared[file]]) if file in shared else None
        if shared_id and not db.scalar(
            sa.select(sa.exists().where(shared_files.c.id == shared_id))
        ):
            db.execute(shared_files.insert(), {"id": shared_id, "content": file.content})
        rows.append(
            {"conversation_id": run.conversation_id, "position": message.index, "number": number}
            | {"path": file.path, "media_type": file.media_type, "shared_id": shared_id}
            | {"content": "" if shared_id else file.content}
        )
    if rows:
        db.execute(files.insert(), rows)


def load(db: sa.Connection, conversation_id: str, posted: list[Message]) -> None:
    """Give each of the conversation's messages its files."""
    content = sa.func.coalesce(shared_files.c.content, files.c.content)
    query = (
        sa.select(files.c.position, files.c.path, files.c.media_type, content)
        .outerjoin(shared_files, shared_files.c.id == files.c.shared_id)
        .where(files.c.conversation_id == conversation_id)
        .order_by(files.c.position, files.c.number)
    )
    for position, *file in db.execute(query):
        posted[position].files += (Attachment(*file),)


def release(db: sa.Connection, conversation_id: str) -> None:
    """Before a conversation is deleted: delete the shared files that no other one has."""
    its_own = sa.select(files.c.shared_id).where(files.c.conversation_id == conversation_id)
    is_needed = sa.exists().where(
        files.c.shared_id == shared_files.c.id, files.c.conversation_id != conversation_id
    )
    db.execute(shared_files.delete().where(shared_files.c.id.in_(its_own), ~is_needed))
