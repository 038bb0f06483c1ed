"""What a run tells its observers: the terminal, a waiting tool call, a subscriber."""

from collections.abc import Callable
from dataclasses import dataclass

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Ledger


@dataclass(frozen=True)
class MessagePosted:
    """A message has been saved, so it may be shown."""

    message: Message


@dataclass(frozen=True)
class Notice:
    """Slow work other than the conversation, such as a model's download."""

    text: str


@dataclass(frozen=True)
class CallsEnded:
    """No model call is left in flight, so `ledger` is final."""

    ledger: Ledger


@dataclass(frozen=True)
class StatusChanged:
    """A stored run has started or ended, or could not be saved."""


Event = MessagePosted | Notice | CallsEnded | StatusChanged
Observer = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The observer of a run that nobody watches."""
