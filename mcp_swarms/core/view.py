"""A conversation as one agent is shown it.

A message always becomes the same turn, so a request starts with the previous one and
providers' caches hit.
"""

from collections.abc import Iterable

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.spec import USER
from mcp_swarms.models.base import Turn


def main_view(name: str, messages: Iterable[Message]) -> list[Turn]:
    """The main thread, and the private threads that `name` is part of."""
    turns: list[Turn] = []
    latest_task, previous = None, None
    for message in messages:
        if message.thread and name not in message.thread:
            continue
        if message.metadata.get("result") and message.content == previous:
            continue  # An algorithm returned its last reply, which is already here.
        previous = message.content
        if message.role == USER:
            latest_task = len(turns)
        turns.append(_private_note(name, message) if message.thread else _turn(name, message))
    if latest_task is not None:
        for task in {0, latest_task}:
            turns[task] = instruction(*turns[task].parts)
    return turns


def pair_view(name: str, messages: Iterable[Message], thread: tuple[str, ...]) -> list[Turn]:
    """One private thread, and nothing else."""
    return [_turn(name, message) for message in messages if message.thread == thread]


def instruction(*parts: str) -> Turn:
    return Turn("user", parts, "pinned")


def labelled(speaker: str, text: str) -> str:
    # Most providers drop a message's `name`, so the speaker goes into the text.
    return f"[{speaker}]\n{text}"


def _turn(name: str, message: Message) -> Turn:
    if message.role == name:
        return Turn("assistant", (message.content,))
    text = message.content
    if message.index > 0:
        addressee = message.metadata.get("receiver_agent") or message.metadata.get("recipient")
        aside = f", to {addressee}" if addressee not in (None, name) else ""
        text = labelled(message.role + aside, text)
    return Turn("user", (text, message.briefing) if message.briefing else (text,))


def _private_note(name: str, message: Message) -> Turn:
    # As its own turn, an agent would learn to write such messages instead of sending them.
    other = next(member for member in message.thread if member != name)
    label = f"You, in private to {other}" if message.role == name else f"{message.role}, in private"
    return Turn("user", (labelled(label, message.content),))
