"""Messages, their metadata, and the conversation that holds them in order."""

from collections.abc import Iterable
from typing import Any, TypedDict, cast

from pydantic import BaseModel

from mcp_swarms.core.agent_spec import USER
from mcp_swarms.core.attachments import PATTERN_DATA, Attachment


class Metadata(TypedDict, total=False):
    """The keys that patterns write into a message's `metadata`. They are stored, and public.

    A task has `files` (paths) and `recipient`, and `interjection` marks what the user said during
    a run. A reply has `cut_off` if it ended at the output limit, `model` if a fallback wrote it,
    `sources` if it cites web pages, `score` and `bids` in a group chat, and `loop` (from 0) in a
    round robin. `tool` marks the record of a tool call, and `result` an algorithm's return value.

    The rest describe messages between agents: `thread` is the [sender, recipient] of a private
    thread, and `depth` is how many such messages lie between this one and the user's.
    """

    files: list[str]
    recipient: str
    interjection: bool
    cut_off: bool
    model: str
    sources: list[dict[str, str]]
    score: float
    bids: dict[str, float]
    loop: int
    tool: str
    result: bool
    receiver_agent: str
    thread: list[str]
    depth: int
    background: bool
    handoff: bool
    message_files: list[str]
    additional_instructions: str


class PublicMessage(BaseModel):
    """The part of a message that callers see."""

    index: int
    role: str
    content: str
    metadata: dict[str, Any]

    @property
    def meta(self) -> Metadata:
        """`metadata`, with its keys known to the type checker."""
        return cast(Metadata, self.metadata)

    @property
    def thread(self) -> tuple[str, ...]:
        """The sender and the recipient of a private thread, or () on the main one."""
        return tuple(self.meta.get("thread", ()))

    @property
    def addressee(self) -> str | None:
        """Who it is for. A private reply is for the agent that opened the thread."""
        named = self.meta.get("receiver_agent") or self.meta.get("recipient")
        return named or next(iter(self.thread), None)

    @property
    def is_task(self) -> bool:
        """Whether it began a run."""
        return self.role == USER and "interjection" not in self.meta

    @property
    def is_speech(self) -> bool:
        """Whether it is on the main thread, and not the record of a tool call."""
        return not self.thread and "tool" not in self.meta


class Message(PublicMessage):
    """One message: its `index`, `role` (who wrote it), `content` and `metadata`."""

    #: A pattern's standing instructions. They go to models with the task, and are never shown.
    briefing: str = ""
    #: What a task came with. `metadata` has their paths.
    files: tuple[Attachment, ...] = ()

    def row(self) -> dict[str, Any]:
        return self.model_dump(include=set(PublicMessage.model_fields))


class Conversation:
    """Messages in order: `messages` as objects, `conversation_history` as dictionaries."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages = list(messages)

    def add(self, role: str, content: str, briefing: str = "", **metadata: Any) -> Message:
        fields = {"role": role, "content": content, "briefing": briefing, "metadata": metadata}
        self.messages.append(Message.model_validate(fields | {"index": len(self.messages)}))
        return self.messages[-1]

    @property
    def conversation_history(self) -> list[dict[str, Any]]:
        return [message.row() for message in self.messages]

    def get_str(self) -> str:
        return as_text(self.messages)


def files_in(messages: Iterable[Message]) -> dict[str, Attachment]:
    """The latest version of each attached file."""
    return {
        file.path: file
        for message in messages
        for file in message.files
        if file.media_type != PATTERN_DATA
    }


def as_text(messages: Iterable[Message]) -> str:
    return "\n\n".join(f"{message.role}: {message.content}" for message in messages)


def heading(message: PublicMessage) -> str:
    """The author and the addressee, with notes such as the bid."""
    about, receiver = message.meta, message.addressee
    notes = [
        "interjection" if "interjection" in about else "",
        "private" if message.thread else "",
        f"used {about['tool']}" if "tool" in about else "",
        f"files attached: {len(about['files'])}" if "files" in about else "",
        f"bid {about['score']:g}" if "score" in about else "",
        f"by the fallback {about['model']}" if "model" in about else "",
        "cut off" if about.get("cut_off") else "",
    ]
    aside = ", ".join(filter(None, notes))
    return message.role + (f" → {receiver}" if receiver else "") + (f" ({aside})" if aside else "")
