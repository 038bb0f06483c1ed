"""What the library's swarms have in common."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from pydantic import InstanceOf, PrivateAttr, model_validator

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Conversation, Message
from mcp_swarms.core.in_memory import Played, play_in_memory
from mcp_swarms.core.ledger import Ledger
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.spec import roster
from mcp_swarms.models.base import Usage
from mcp_swarms.validation import Constructed


class Swarm(Constructed, Limits):
    name: str = ""
    description: str = ""
    agents: list[InstanceOf[Agent]]
    #: Print each message as it is posted.
    verbose: bool = False

    _ledger: Ledger = PrivateAttr(default_factory=lambda: Ledger([]))

    @model_validator(mode="after")
    def _agents_fit(self) -> Self:
        agents = roster(self.agents)
        if isinstance(self, Pattern):
            self.check(agents)
        return self

    @property
    def usage(self) -> Usage:
        """Of the latest run that ended, as are `failures` and `warnings`."""
        return self._ledger.usage

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [f.model_dump(include={"agent_name", "message"}) for f in self._ledger.failures]

    @property
    def warnings(self) -> list[str]:
        return self._ledger.warnings

    async def _play(
        self,
        pattern: Pattern,
        task: str,
        conversation: Conversation | None = None,
        on_message: Callable[[Message], object] = lambda message: None,
        files: Sequence[Attachment] = (),
    ) -> Played:
        show = _printer() if self.verbose else lambda message: None

        def announce(message: Message) -> None:
            on_message(message)
            show(message)

        def keep(ledger: Ledger) -> None:
            self._ledger = ledger

        return await play_in_memory(
            pattern, task, self.agents, self, conversation, announce, keep, files
        )


def _printer() -> Callable[[Message], None]:
    from mcp_swarms.core.display import Display

    return Display().message
