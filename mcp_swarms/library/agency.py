"""`Agency`: agents that message each other, in a conversation that is kept between calls."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr

from mcp_swarms.core.agent import Agent
from mcp_swarms.core.agent_spec import SYSTEM, USER, agent_named, named_agents
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.conversation import Conversation
from mcp_swarms.core.events import Event, MessagePosted
from mcp_swarms.core.runner import RunOutput
from mcp_swarms.errors import InvalidInputError, RunActiveError
from mcp_swarms.library.swarm import Swarm
from mcp_swarms.patterns.messaging.message_classes import SendMessage, SendMessageBase
from mcp_swarms.patterns.messaging.pattern import Messaging, check_flows, in_charge
from mcp_swarms.patterns.messaging.router import OpenThreads
from mcp_swarms.threads import in_thread, wait_for
from mcp_swarms.workspace.attach import AttachedFiles, attach_own

logger = logging.getLogger("mcp_swarms")


class Agency(Swarm):
    """Agents that delegate by sending each other messages, as a chart allows.

    In the chart, an agent on its own is an entry point: the user can message it. A list
    `[a, b, c]` lets a message b, and b message c. The conversation is kept between calls.

    Example:
        ceo = Agent(agent_name="CEO", model_name="claude-sonnet-5")
        dev = Agent(agent_name="Dev", model_name="gpt-5.4")
        print(Agency([ceo, [ceo, dev]]).get_completion("Plan a to-do app."))
    """

    send_message_tool_class: type[SendMessageBase] = SendMessage
    shared_instructions: str = ""

    _entry_points: list[Agent] = PrivateAttr()
    _flows: list[list[str]] = PrivateAttr()
    _conversation: Conversation = PrivateAttr(default_factory=Conversation)
    _threads: OpenThreads = PrivateAttr(default_factory=OpenThreads)
    _answering: bool = PrivateAttr(False)
    _unfinished: set[asyncio.Task[RunOutput]] = PrivateAttr(default_factory=set)

    def __init__(
        self,
        agency_chart: Sequence[Agent | Sequence[Agent]],
        shared_instructions: str = "",
        **options: Any,
    ) -> None:
        chains = [list(item) if isinstance(item, list | tuple) else [item] for item in agency_chart]
        given = {id(agent): agent for chain in chains for agent in chain}
        if not given or not all(isinstance(agent, Agent) for agent in given.values()):
            raise InvalidInputError("The chart holds agents and lists of them: [ceo, [ceo, dev]].")
        instructed = [_with_instructions(agent, shared_instructions) for agent in given.values()]
        members = dict(zip(given, named_agents(instructed), strict=True))
        options |= {"agents": list(members.values()), "shared_instructions": shared_instructions}
        super().__init__(**options)
        standalone = [members[id(item)] for item in agency_chart if isinstance(item, Agent)]
        self._entry_points = standalone or self.agents[:1]
        lists = [item for item in agency_chart if not isinstance(item, Agent)]
        self._flows = [[members[id(agent)].agent_name for agent in chain] for chain in lists]
        check_flows(self._flows, self.agents)

    @property
    def conversation(self) -> Conversation:
        """Every message so far, the private ones included."""
        return self._conversation

    def get_completion(
        self,
        message: str,
        message_files: Sequence[str | Path] | None = None,
        recipient_agent: Agent | str | None = None,
        additional_instructions: str | None = None,
    ) -> str:
        """The reply of an entry point. Background messages continue after this returns."""
        return wait_for(
            self.aget_completion(message, message_files, recipient_agent, additional_instructions)
        )

    async def aget_completion(
        self,
        message: str,
        message_files: Sequence[str | Path] | None = None,
        recipient_agent: Agent | str | None = None,
        additional_instructions: str | None = None,
    ) -> str:
        if self._answering:
            raise RunActiveError("This agency is still answering. Wait, or create another.")
        pattern = Messaging(
            recipient=self._recipient(recipient_agent),
            flows=self._flows,
            message_class=self.send_message_tool_class,
            additional_instructions=additional_instructions or "",
            threads=self._threads,
        )
        self._answering = True
        try:
            attached = AttachedFiles()
            if message_files:
                attached = await in_thread(attach_own, message_files)
            for warning in attached.warnings:
                logger.warning("%s", warning)
            return await self._answer(pattern, message, attached.files)
        finally:
            self._answering = False

    async def _answer(self, pattern: Messaging, message: str, files: list[Attachment]) -> str:
        reply: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

        def observe(event: Event) -> None:
            if not isinstance(event, MessagePosted):
                return
            posted = event.message
            is_reply = posted.is_speech and posted.role not in (USER, SYSTEM)
            if is_reply and self._threads.busy:  # Otherwise the run is about to end anyway.
                reply.set_result(posted.content)

        work = self._execute(pattern, message, self._conversation, files, observe)
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([reply, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not reply.done():
            return task.result().result.answer or ""
        self._unfinished.add(task)
        task.add_done_callback(self._finished)
        return str(reply.result())

    def _finished(self, task: asyncio.Task[RunOutput]) -> None:
        self._unfinished.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.warning("A background message was not answered: %s", error)

    def _recipient(self, given: Agent | str | None) -> str:
        first = self._entry_points[0].agent_name
        current = in_charge(self._conversation.messages, self.agents, first)
        if isinstance(given, Agent):
            given = next((a.agent_name for a in self.agents if a.id == given.id), given.agent_name)
        if given is None or given == current:
            return current
        return agent_named(given, self._entry_points, "entry point").agent_name


def _with_instructions(agent: Any, shared_instructions: str) -> Agent:
    system_prompt = "\n\n".join(filter(None, [agent.system_prompt, shared_instructions]))
    instructed: Agent = agent.model_copy(update={"system_prompt": system_prompt})
    return instructed
