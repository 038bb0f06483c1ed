"""Carrying messages between agents during one run.

Its state can be read back from the conversation, so a resumed run skips finished exchanges and
picks up the open ones.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from mcp_swarms.core.conversation import Message, files_in
from mcp_swarms.core.limits import MAX_MESSAGE_DEPTH
from mcp_swarms.core.question import Question
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import SYSTEM, AgentSpec, agent_named
from mcp_swarms.core.toolbox import Tool
from mcp_swarms.core.tools import converse
from mcp_swarms.core.view import instruction, main_view, pair_view
from mcp_swarms.errors import AgentError, InvalidInputError
from mcp_swarms.patterns.agency.switchboard import Switchboard, unanswered

ANSWER_THE_USER = "You are {name}. Your reply goes to the user."


@dataclass(frozen=True)
class Desk:
    """An agent at work on `message`, which is `depth` messages away from the user's."""

    agent: AgentSpec
    message: Message
    depth: int


class Office:
    def __init__(
        self, run: Run, board: Switchboard, equip: Callable[["Office", Desk], Sequence[Tool]]
    ) -> None:
        self.run = run
        self._board = board
        self._equip = equip
        self._errands: list[asyncio.Task[Message]] = []
        for message in unanswered(self._since(run.opening)):
            board.busy.add(message.thread)
            if message.metadata.get("background"):
                self._start_errand(message)

    async def serve_user(self, agent: AgentSpec, instructions: str) -> Message:
        """The reply to the task, from `agent` or from whoever it is handed to."""
        desk = Desk(agent, self.run.opening, 0)
        while True:
            name, at = desk.agent.agent_name, desk.message.index
            turns = main_view(name, self.run.messages[: at + 1])
            who = ANSWER_THE_USER.format(name=name) if len(self.run.agents) > 1 else ""
            question = Question(desk.agent, (*turns, instruction(who, instructions)))
            tools = self._equip(self, desk)
            answer = await converse(
                self.run, question, tools, f"at{at}", partial(self._handoff, desk)
            )
            if not answer.reply.tool_calls or not (handoff := self._handoff(desk)):
                return await self.run.post_answer(desk.agent, answer)
            successor = agent_named(handoff.metadata["receiver_agent"], self.run.agents)
            desk = Desk(successor, handoff, desk.depth + 1)

    def files_at(self, desk: Desk) -> list[str]:
        """The attached files that the agent has been shown, and so can pass on."""
        said = self.run.messages[: desk.message.index + 1]
        if not (pair := desk.message.thread):
            return list(files_in(said))
        lists = (m.metadata.get("message_files", ()) for m in said if m.thread == pair)
        return list(dict.fromkeys(path for paths in lists for path in paths))

    async def finish_errands(self) -> None:
        while self._errands:
            await self._errands.pop(0)

    async def send(
        self, desk: Desk, recipient: str, text: str, key: str, *, background: bool, **extras: object
    ) -> str:
        pair = (desk.agent.agent_name, recipient)
        is_new = self.run.journal.get(key) is None
        if is_new:
            _refuse_depth(desk)
            if not background:
                self._board.refuse_cycle(pair)
            self._board.claim(pair)
        metadata = {"receiver_agent": recipient, "thread": list(pair), "depth": desk.depth + 1}
        metadata |= {name: value for name, value in extras.items() if value}
        if background:
            message = await self.run.post(pair[0], text, key, background=True, **metadata)
            if is_new:
                self._start_errand(message)
            return f"{recipient} is working on it. Call get_response for the reply."
        with self._board.waiting(pair):
            message = await self.run.post(pair[0], text, key, **metadata)
            return _as_result(await self._reply_to(message))

    async def hand_over(self, desk: Desk, recipient: str, key: str) -> str:
        if self.run.journal.get(key) is None:
            _refuse_depth(desk)
            if self._handoff(desk):
                raise InvalidInputError("You have already handed the conversation over.")
        note = f"{desk.agent.agent_name} handed the conversation to {recipient}."
        await self.run.post(SYSTEM, note, key, handoff=True, receiver_agent=recipient)
        return note

    async def response(self, desk: Desk, recipient: str, wait: bool) -> str:
        pair = (desk.agent.agent_name, recipient)
        if (errand := self._board.background.get(pair)) and not errand.done():
            if not wait:
                return f"{recipient} is still working on it."
            self._board.refuse_cycle(pair)
            with self._board.waiting(pair):
                await asyncio.wait([errand])
            self.run.budget.check_open()  # If a limit ended the errand, a resume asks again.
        thread = [message for message in self.run.messages if message.thread == pair]
        if not thread or unanswered(thread):
            raise InvalidInputError(f"No reply of {recipient} is due. Use send_message first.")
        return _as_result(thread[-1])

    async def _reply_to(self, message: Message) -> Message:
        pair = message.thread
        if reply := next((m for m in self._since(message) if m.thread == pair), None):
            return reply
        agent = agent_named(pair[1], self.run.agents)
        said = self.run.messages[: message.index + 1]
        extra = instruction(message.metadata.get("additional_instructions", ""))
        question = Question(agent, (*pair_view(agent.agent_name, said, pair), extra))
        tools = self._equip(self, Desk(agent, message, message.metadata["depth"]))
        key = f"at{message.index}"
        try:
            answer = await converse(self.run, question, tools, key)
            return await self.run.post_answer(agent, answer, thread=list(pair))
        except AgentError as error:
            note = f"{agent.agent_name} could not answer. {error.reason}"
            return await self.run.post(SYSTEM, note, f"{key}/failed", thread=list(pair))
        finally:
            self._board.busy.discard(pair)

    def _start_errand(self, message: Message) -> None:
        errand = self.run.spawn(self._reply_to(message))
        self._board.background[message.thread] = errand
        self._errands.append(errand)

    def _handoff(self, desk: Desk) -> Message | None:
        return next((m for m in self._since(desk.message) if m.metadata.get("handoff")), None)

    def _since(self, message: Message) -> list[Message]:
        return self.run.messages[message.index + 1 :]


def _as_result(reply: Message) -> str:
    if reply.role == SYSTEM:
        raise InvalidInputError(reply.content)
    return reply.content


def _refuse_depth(desk: Desk) -> None:
    if desk.depth >= MAX_MESSAGE_DEPTH:
        raise InvalidInputError(
            f"Messages may be passed on only {MAX_MESSAGE_DEPTH} deep. Answer with what you have."
        )
