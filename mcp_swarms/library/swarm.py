"""The base class of the library's swarms: their agents, limits and usage."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import InstanceOf, PrivateAttr, model_validator

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import named_agents
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.events import CallsEnded, Event, MessagePosted, Observer, ignore
from mcp_swarms.core.journal import Ledger
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.runner import RunOutput, run_in_memory, shared_models
from mcp_swarms.core.tools import Toolbox
from mcp_swarms.models.base import Usage
from mcp_swarms.validation import LibraryModel
from mcp_swarms.workspace.sandbox.toolbox import CommandTools


class Swarm(LibraryModel, Limits):
    name: str = ""
    description: str = ""
    agents: list[InstanceOf[Agent]]
    #: Print each message as it is posted.
    verbose: bool = False

    _ledger: Ledger = PrivateAttr(default_factory=lambda: Ledger([]))

    @model_validator(mode="after")
    def _check_agents(self) -> Self:
        agents = named_agents(self.agents)
        if isinstance(self, Pattern):
            self.check(agents)
        return self

    @property
    def usage(self) -> Usage:
        """The usage of the last run that ended. `failures` and `warnings` describe it too."""
        return self._ledger.usage

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [f.model_dump(include={"agent_name", "message"}) for f in self._ledger.failures]

    @property
    def warnings(self) -> list[str]:
        return self._ledger.warnings

    async def _execute(
        self,
        pattern: Pattern,
        task: str,
        conversation: Conversation | None = None,
        files: Sequence[Attachment] = (),
        observe: Observer = ignore,
        toolbox: Toolbox | None = None,
    ) -> RunOutput:
        if self.verbose:
            from mcp_swarms.library.display import Display  # Rich is slow to import.
        display = Display() if self.verbose else None

        def on_event(event: Event) -> None:
            observe(event)
            if isinstance(event, CallsEnded):
                self._ledger = event.ledger
            elif isinstance(event, MessagePosted) and display:
                display.message(event.message)

        toolbox = toolbox or CommandTools.for_library(shared_models().settings, Path.cwd())
        return await run_in_memory(
            pattern, task, self.agents, self, conversation, files, on_event, toolbox
        )
