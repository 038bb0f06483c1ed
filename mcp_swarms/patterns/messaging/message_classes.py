"""The tools with which agents message each other.

A class's docstring and fields are what the sending model reads, so they are written to it.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from mcp_swarms.core.conversation import Message
from mcp_swarms.core.run_scope import Work
from mcp_swarms.errors import InvalidInputError

Delivery = Literal["wait", "background", "handoff"]


@dataclass(frozen=True)
class Thread:
    messages: list[Message]

    def get_messages(self) -> list[Message]:
        """Oldest first. Each has a `role` and a `content`."""
        return list(self.messages)


class MessageChannel(Protocol):
    """What one use of a message tool can do in its run."""

    async def send(
        self, recipient: str, message: str, files: list[str], instructions: str, delivery: Delivery
    ) -> str: ...

    def main_thread(self) -> Thread: ...

    def wait(self, work: Work[str]) -> str: ...


current_channel: ContextVar[MessageChannel | None] = ContextVar("current_line", default=None)


class SendMessageBase(BaseModel):
    """Send a message to another agent."""

    model_config = ConfigDict(defer_build=True)

    #: What `_get_completion` does: wait for the reply, send and go on, or hand over.
    delivery: ClassVar[Delivery] = "wait"

    recipient: str = Field(description="Who gets it.")

    _channel: MessageChannel | None = PrivateAttr(default_factory=lambda: current_channel.get())

    def run(self) -> Any:
        """Override this or `arun`. What it returns is the sender's tool result."""
        return self._connected.wait(self.arun)

    async def arun(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `run` or `arun`.")

    def _get_completion(
        self,
        message: str = "",
        message_files: list[str] | None = None,
        additional_instructions: str | None = None,
    ) -> str:
        """Deliver `message` to the recipient, and return the reply."""
        send = partial(self._aget_completion, message, message_files, additional_instructions)
        return self._connected.wait(send)

    async def _aget_completion(
        self,
        message: str = "",
        message_files: list[str] | None = None,
        additional_instructions: str | None = None,
    ) -> str:
        files, instructions = message_files or [], additional_instructions or ""
        channel = self._connected
        return await channel.send(self.recipient, message, files, instructions, self.delivery)

    def _get_main_thread(self) -> Thread:
        """The conversation with the user."""
        return self._connected.main_thread()

    @property
    def _connected(self) -> MessageChannel:
        if self._channel is None:
            raise InvalidInputError("Pass this class to an Agency; its agents create the messages.")
        return self._channel


_MESSAGE = "The request, with everything that the recipient needs: it cannot see your conversation."


class SendMessage(SendMessageBase):
    """Ask another agent something in private, and get its reply as this tool's result. It recalls
    your earlier messages to it, and does nothing more after replying. The user does not see the
    exchange, so pass on what matters. Send one message at a time to each recipient."""

    my_primary_instructions: str = Field(
        "", description="Your own plan: what is done, and what comes next. It is not delivered."
    )
    message: str = Field(description=_MESSAGE)
    message_files: list[str] | None = Field(None, description="Names of attached files to pass on.")
    additional_instructions: str | None = Field(
        None, description="How the recipient should handle this one message."
    )

    async def arun(self) -> Any:
        return await self._aget_completion(
            self.message, self.message_files, self.additional_instructions
        )


class SendMessageQuick(SendMessageBase):
    """Ask another agent something in private, and get its reply as this tool's result. The user
    does not see the exchange. Send one message at a time to each recipient."""

    message: str = Field(description=_MESSAGE)

    async def arun(self) -> Any:
        return await self._aget_completion(self.message)


class SendMessageAsyncThreading(SendMessage):
    """Give another agent a task to do in the background. This returns at once, so you can brief
    others meanwhile. Collect the reply with get_response. The user does not see the exchange."""

    delivery: ClassVar[Delivery] = "background"


class SendMessageSwarm(SendMessageBase):
    """Hand the conversation to an agent that is better placed. It reads all of it, and answers
    the user in your place from now on."""

    delivery: ClassVar[Delivery] = "handoff"

    async def arun(self) -> Any:
        return await self._aget_completion()


MODES: dict[str, type[SendMessageBase]] = {
    "sync": SendMessage,
    "quick": SendMessageQuick,
    "async": SendMessageAsyncThreading,
    "handoff": SendMessageSwarm,
}
