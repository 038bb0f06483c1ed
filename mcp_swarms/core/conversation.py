"""What has been said, in order."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel


class Message(BaseModel):
    index: int
    role: str
    content: str
    metadata: dict[str, Any] = {}
    #: A pattern's standing instructions. They go to models with the task, and are never shown.
    briefing: str = ""

    @property
    def thread(self) -> tuple[str, ...]:
        """The sender and the recipient of a private thread, or () on the main one."""
        return tuple(self.metadata.get("thread", ()))

    def row(self) -> dict[str, Any]:
        return self.model_dump(exclude={"briefing"})


class Conversation:
    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages = list(messages)

    def add(self, role: str, content: str, briefing: str = "", **metadata: Any) -> Message:
        message = Message(
            index=len(self.messages),
            role=role,
            content=content,
            metadata=metadata,
            briefing=briefing,
        )
        self.messages.append(message)
        return message

    @property
    def conversation_history(self) -> list[dict[str, Any]]:
        return [message.row() for message in self.messages]

    def get_str(self) -> str:
        return as_text(self.messages)


def as_text(messages: Iterable[Message]) -> str:
    return "\n\n".join(f"{message.role}: {message.content}" for message in messages)
