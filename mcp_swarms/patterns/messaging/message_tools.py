"""Turning a message class into the tools that one agent is given."""

import asyncio
import inspect
import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from mcp_swarms.core.agent_spec import AgentSpec, agent_named, introductions
from mcp_swarms.core.run_scope import RunScope, current_scope
from mcp_swarms.core.runner import checked_task
from mcp_swarms.core.tools import Tool, call_user_code
from mcp_swarms.errors import InvalidInputError, StoreError, suggest
from mcp_swarms.models.base import ToolSpec
from mcp_swarms.patterns.messaging.message_classes import (
    MODES,
    Delivery,
    SendMessage,
    SendMessageBase,
    Thread,
    current_channel,
)
from mcp_swarms.patterns.messaging.router import Assignment, Router
from mcp_swarms.schemas import flat_schema
from mcp_swarms.text import clean, scrub
from mcp_swarms.threads import in_thread
from mcp_swarms.validation import validate


class GetResponse(BaseModel):
    """Get the reply to your latest message to an agent."""

    model_config = ConfigDict(defer_build=True)

    recipient: str = Field(description="Whom you sent it to.")
    wait: bool = Field(True, description="Wait for the reply. False only checks.")


def message_tools(
    kind: type[SendMessageBase],
    router: Router,
    assignment: Assignment,
    recipients: Sequence[AgentSpec],
) -> list[Tool]:
    async def send(arguments: dict[str, Any], key: str) -> str:
        return await _ToolCallChannel(router, assignment, recipients, key).use(kind, arguments)

    async def collect(arguments: dict[str, Any], key: str) -> str:
        asked = validate(GetResponse, arguments)
        agent_named(asked.recipient, recipients, "recipient")
        return await router.response(assignment, asked.recipient, asked.wait)

    if not recipients:
        return []
    tools = [Tool(_spec("send_message", kind, recipients), send)]
    if not router.files_known_to(assignment):
        tools[0].spec.parameters["properties"].pop("message_files", None)
    if kind.delivery == "background":
        tools.append(Tool(_spec("get_response", GetResponse, recipients), collect))
    return tools


def _spec(name: str, fields: type[BaseModel], recipients: Sequence[AgentSpec]) -> ToolSpec:
    schema = flat_schema(fields)
    recipient = schema["properties"]["recipient"]
    recipient["enum"] = [agent.agent_name for agent in recipients]
    who = f"{recipient.get('description', '')} One of: {introductions(recipients)}."
    recipient["description"] = who.strip()
    return ToolSpec(name, " ".join((inspect.getdoc(fields) or "").split()), schema)


class _ToolCallChannel(RunScope):
    """One use of a message tool. A validator's model calls also go through it."""

    def __init__(
        self, router: Router, assignment: Assignment, recipients: Sequence[AgentSpec], key: str
    ) -> None:
        super().__init__(router.run, key)
        self._router, self._assignment, self._recipients = router, assignment, recipients
        self._key, self._sent = key, 0

    async def use(self, kind: type[SendMessageBase], arguments: dict[str, Any]) -> str:
        # Each tool call is a task of its own, so these need no resetting.
        current_channel.set(self)
        current_scope.set(self)
        try:
            if kind in MODES.values():
                message = validate(kind, arguments)
            else:  # Someone's own validators may block.
                message = await in_thread(validate, kind, arguments)
            agent_named(message.recipient, self._recipients, "recipient")
            self._refuse_forgotten_files(message)
            result = str(await _run(message))
        except (InvalidInputError, StoreError):
            raise
        except Exception as error:  # The sender can work around it, and the user is told.
            problem = scrub(f"{kind.__name__} raised {type(error).__name__}: {error}")
            self.run.warn(problem)
            raise InvalidInputError(problem) from error
        if not self._sent and result.strip():
            await self._record_elsewhere(message, result)
        return result

    async def send(
        self, recipient: str, message: str, files: list[str], instructions: str, delivery: Delivery
    ) -> str:
        agent_named(recipient, self._recipients, "recipient")
        self._sent += 1
        key = f"{self._key}/sent{self._sent}"
        if delivery == "handoff":
            return await self._router.hand_over(self._assignment, recipient, key)
        attached = self._router.files_known_to(self._assignment)
        for name in files:
            if name not in attached:
                hint = suggest(name, attached) if attached else "Leave message_files out."
                raise InvalidInputError(f"No file {name[:200]!r} is attached here. {hint}")
        return await self._router.send(
            self._assignment,
            recipient,
            checked_task(message),
            key,
            background=delivery == "background",
            additional_instructions=clean(instructions),
            message_files=files,
        )

    def main_thread(self) -> Thread:
        return Thread([message for message in self.run.transcript if message.is_speech])

    def _refuse_forgotten_files(self, message: SendMessageBase) -> None:
        if not isinstance(message, SendMessage) or message.message_files:
            return
        text = f"{message.message} {message.additional_instructions}"
        for path in self._router.files_known_to(self._assignment):
            if re.search(rf"(?<![\w/.-]){re.escape(path)}(?![\w/-])", text):
                raise InvalidInputError(
                    f"{message.recipient} cannot see {path} unless you list it in message_files."
                )

    async def _record_elsewhere(self, message: SendMessageBase, reply: str) -> None:
        """The class reached its recipient by its own means. The transcript still shows it."""
        sender, recipient = self._assignment.agent.agent_name, message.recipient
        text = getattr(message, "message", "") or message.model_dump_json(exclude={"recipient"})
        thread = [sender, recipient]
        # Together, so that the store never holds the message without its reply.
        await asyncio.gather(
            self.run.post(
                sender, text, f"{self._key}/out", receiver_agent=recipient, thread=thread
            ),
            self.run.post(recipient, reply, f"{self._key}/in", thread=thread),
        )


async def _run(message: SendMessageBase) -> Any:
    """Call whichever of `run` and `arun` the class overrode last."""
    owner = next(c for c in type(message).__mro__ if {"run", "arun"} & vars(c).keys())
    return await (message.arun() if "arun" in vars(owner) else call_user_code(message.run))
