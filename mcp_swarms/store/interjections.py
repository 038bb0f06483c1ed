"""What users say into an active run. It waits here until the run's next turn posts it."""

import sqlalchemy as sa

from mcp_swarms.core.agent_spec import USER
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.limits import MAX_INTERJECTIONS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.store.schema import interjections, messages, runs
from mcp_swarms.text import clean

_OF_RUN = (
    sa.select(interjections.c.content)
    .where(interjections.c.conversation_id == sa.bindparam("id"))
    .where(interjections.c.run == sa.bindparam("run"))
    .order_by(interjections.c.number)
)


def texts(db: sa.Connection, conversation_id: str, number: int) -> list[str]:
    return list(db.scalars(_OF_RUN, {"id": conversation_id, "run": number}))


def unposted(db: sa.Connection, conversation_id: str, number: int) -> list[str]:
    if not (found := texts(db, conversation_id, number)):
        return []
    c = messages.c
    by_user = sa.select(sa.func.count()).where(
        c.conversation_id == conversation_id, c.run == number, c.role == USER
    )
    return found[db.execute(by_user).scalar_one() - 1 :]  # The first is the task.


def left_over(db: sa.Connection, conversation_id: str, number: int) -> list[Message]:
    """The latest run's unposted ones, as the messages that a follow-up adds before its task."""
    if not (found := unposted(db, conversation_id, number)):
        return []
    count = sa.select(sa.func.count()).where(messages.c.conversation_id == conversation_id)
    return [
        Message(index=index, role=USER, content=clean(text), metadata={"interjection": True})
        for index, text in enumerate(found, db.execute(count).scalar_one())
    ]


def is_repeat(db: sa.Connection, conversation_id: str, text: str, request_id: str | None) -> bool:
    c = interjections.c
    query = sa.select(c.content).where(c.conversation_id == conversation_id)
    earlier = db.scalar(query.where(c.request_id == request_id)) if request_id else None
    if earlier not in (None, text):
        raise InvalidInputError("This request_id was used for another message. Choose a new one.")
    return earlier is not None


def add(
    db: sa.Connection, conversation_id: str, number: int, text: str, request_id: str | None
) -> None:
    count = len(texts(db, conversation_id, number))
    if count >= MAX_INTERJECTIONS:
        raise InvalidInputError(
            f"This run has had {MAX_INTERJECTIONS} interjections, which is the limit, so this one "
            "was not posted. Wait for the run to end, then continue the conversation."
        )
    place = {"conversation_id": conversation_id, "run": number, "number": count}
    db.execute(interjections.insert(), place | {"request_id": request_id, "content": text})


def close(db: sa.Connection, conversation_id: str, number: int) -> None:
    this = runs.update().where(runs.c.conversation_id == conversation_id, runs.c.number == number)
    db.execute(this.values(interjections_closed=True))
