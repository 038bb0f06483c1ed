"""What has been said, in order."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from mcp_swarms.core.attachments import Attachment


class Said(BaseModel):
    """The public part of a message."""

    index: int
    role: str
    content: str
    metadata: dict[str, Any]


class Message(Said):
    #: A pattern's standing instructions. They go to models with the task, and are never shown.
    briefing: str = ""
    #: What a task came with. `metadata` has their paths.
    files: tuple[Attachment, ...] = ()

    @property
    def thread(self) -> tuple[str, ...]:
        """The sender and the recipient of a private thread, or () on the main one."""
        return tuple(self.metadata.get("thread", ()))

    @property
    def is_speech(self) -> bool:
        """Whether it was said on the main thread, and is no record of a tool's use."""
        return not self.thread and "tool" not in self.metadata

    def row(self) -> dict[str, Any]:
        return self.model_dump(include=set(Said.model_fields))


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


def files_in(messages: Iterable[Message]) -> dict[str, Attachment]:
    """The latest version of each attached file."""
    return {file.path: file for message in messages for file in message.files}


def as_text(messages: Iterable[Message]) -> str:
    return "\n\n".join(f"{message.role}: {message.content}" for message in messages)


def heading(message: Said) -> str:
    """Who said it, to whom, and how."""
    about, thread = message.metadata, message.metadata.get("thread")
    receiver = about.get("receiver_agent") or about.get("recipient") or (thread and thread[0])
    notes = [
        "private" if thread else "",
        f"used {about['tool']}" if "tool" in about else "",
        f"files attached: {len(about['files'])}" if "files" in about else "",
        f"bid {about['score']:g}" if "score" in about else "",
        "cut off" if about.get("cut_off") else "",
    ]
    aside = ", ".join(filter(None, notes))
    return message.role + (f" → {receiver}" if receiver else "") + (f" ({aside})" if aside else "")
