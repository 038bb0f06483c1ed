"""A conversation as one agent is shown it.

A message always becomes the same turn, so a request starts with the previous one and
providers' caches hit.
"""

from collections.abc import Sequence
from dataclasses import replace

from mcp_swarms.core.conversation import Message, files_in
from mcp_swarms.models.base import Turn


class MainHistory:
    """The main thread, and the private threads that `name` is part of, as they grow."""

    def __init__(self, name: str, shared: dict[Turn, Turn]) -> None:
        """Views with one `shared` hold, measure and hash a turn only once between them."""
        self._name, self._shared = name, shared
        self._turns: list[Turn] = []
        self._seen = 0
        self._previous: str | None = None

    def of(self, messages: Sequence[Message]) -> list[Turn]:
        """`messages` starts with those that it was given last time."""
        if any(message.is_task for message in messages[self._seen :]):
            # A new task changes which turns are pinned, and may replace files.
            self._turns, self._seen, self._previous = [], 0, None
        self._add(messages[self._seen :])
        self._seen = len(messages)
        return self._turns.copy()

    def _add(self, messages: Sequence[Message]) -> None:
        name, turns, tasks, files = self._name, self._turns, [], files_in(messages)
        for message in messages:
            about = message.meta
            if "tool" in about or name not in about.get("thread", (name,)):
                continue
            if "result" in about and message.content == self._previous:
                continue  # An algorithm returned its last reply, which is already here.
            self._previous = message.content
            if message.is_task:
                turns += [file.turn for file in message.files if files.get(file.path) is file]
                tasks.append(len(turns))
            turn = _private_note(name, message) if "thread" in about else _turn(name, message)
            if "interjection" in about:
                turn = replace(turn, rank="needed")
            turns.append(self._shared.setdefault(turn, turn))
        for task in tasks[:1] + tasks[-1:]:
            turns[task] = replace(turns[task], rank="pinned")


def main_history(name: str, messages: Sequence[Message]) -> list[Turn]:
    return MainHistory(name, {}).of(messages)


def thread_history(name: str, messages: Sequence[Message], thread: tuple[str, ...]) -> list[Turn]:
    """One private thread, with the files that were passed on in it, and nothing else."""
    turns: list[Turn] = []
    unseen = files_in(messages)
    for message in messages:
        if message.thread == thread:
            passed_on = message.meta.get("message_files", ())
            turns += [unseen.pop(path).turn for path in passed_on if path in unseen]
            turns.append(_turn(name, message))
    return turns


def instruction(*parts: str) -> Turn:
    """What to do now. The agent's next request will not repeat it."""
    return Turn("user", parts, "closing")


def labelled(speaker: str, text: str) -> str:
    # Most providers drop a message's `name`, so the speaker goes into the text.
    return f"[{speaker}]\n{text}"


def _turn(name: str, message: Message) -> Turn:
    if message.role == name:
        return Turn("assistant", (message.content,))
    text = message.content
    if message.index > 0:
        addressee = message.meta.get("receiver_agent") or message.meta.get("recipient")
        aside = f", to {addressee}" if addressee not in (None, name) else ""
        text = labelled(message.role + aside, text)
    return Turn("user", (text, message.briefing) if message.briefing else (text,))


def _private_note(name: str, message: Message) -> Turn:
    # As its own turn, an agent would learn to write such messages instead of sending them.
    other = next(member for member in message.thread if member != name)
    label = f"You, in private to {other}" if message.role == name else f"{message.role}, in private"
    return Turn("user", (labelled(label, message.content),))
