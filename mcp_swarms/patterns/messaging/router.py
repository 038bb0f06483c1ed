"""Delivering messages between agents during one run.

Its state can be read back from the conversation, so a resumed run skips finished exchanges and
picks up the open ones.
"""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Unpack, cast

from mcp_swarms.core.agent_spec import SYSTEM, AgentSpec, agent_named
from mcp_swarms.core.calls.history import instruction, main_history, thread_history
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.conversation import Message, Metadata, files_in
from mcp_swarms.core.limits import MAX_MESSAGE_DEPTH
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.core.tools import Tool
from mcp_swarms.errors import AgentError, InvalidInputError

Pair = tuple[str, ...]
ANSWER_THE_USER = "You are {name}. Your reply goes to the user."


@dataclass(frozen=True)
class Assignment:
    """An agent that is answering `message`, which is `depth` messages away from the user's."""

    agent: AgentSpec
    message: Message
    depth: int


class OpenThreads:
    """Which private threads have an unanswered message, and who is waiting for whom."""

    def __init__(self) -> None:
        self.busy: set[Pair] = set()
        self.background: dict[Pair, asyncio.Task[Message]] = {}
        self._waits: list[Pair] = []

    def claim(self, pair: Pair) -> None:
        if pair in self.busy:
            raise InvalidInputError(
                f"{pair[1]} is busy with an earlier message of yours. Get that answer first."
            )
        self.busy.add(pair)

    def refuse_cycle(self, pair: Pair) -> None:
        sender, recipient = pair
        if path := self._path(recipient, sender, set()):
            raise InvalidInputError(
                f"That would close a cycle of waiting agents: {' → '.join([sender, *path])}. "
                "Answer with what you have."
            )

    @contextmanager
    def waiting(self, pair: Pair) -> Iterator[None]:
        self._waits.append(pair)
        try:
            yield
        finally:
            self._waits.remove(pair)

    def _path(self, start: str, goal: str, visited: set[str]) -> list[str] | None:
        if start == goal:
            return [goal]
        visited.add(start)
        for waiter, awaited in self._waits:
            onward = waiter == start and awaited not in visited
            if onward and (rest := self._path(awaited, goal, visited)):
                return [start, *rest]
        return None


class Router:
    def __init__(
        self,
        run: Run,
        threads: OpenThreads,
        tools_for: Callable[["Router", Assignment], Sequence[Tool]],
    ) -> None:
        self.run = run
        self._threads = threads
        self._tools_for = tools_for
        self._background: list[asyncio.Task[Message]] = []
        for message in unanswered(self._since(run.opening)):
            threads.busy.add(message.thread)
            if message.meta.get("background"):
                self._start_background(message)

    async def answer_user(self, agent: AgentSpec, instructions: str) -> Message:
        """The reply to the task, from `agent` or from whoever it is handed to."""
        assignment = Assignment(agent, self.run.opening, 0)
        while True:
            name, at = assignment.agent.agent_name, assignment.message.index
            turns = main_history(name, self.run.messages[: at + 1])
            who = ANSWER_THE_USER.format(name=name) if len(self.run.agents) > 1 else ""
            question = Question(assignment.agent, (*turns, instruction(who, instructions)))
            tools = self._tools_for(self, assignment)
            answer = await ask_with_tools(
                self.run, question, tools, f"at{at}", partial(self._handoff, assignment)
            )
            if not answer.reply.tool_calls or not (handoff := self._handoff(assignment)):
                return await self.run.post_answer(assignment.agent, answer)
            successor = agent_named(handoff.meta["receiver_agent"], self.run.agents)
            assignment = Assignment(successor, handoff, assignment.depth + 1)

    def files_known_to(self, assignment: Assignment) -> list[str]:
        """The attached files that the agent has been shown, and so can pass on."""
        said = self.run.messages[: assignment.message.index + 1]
        if not (pair := assignment.message.thread):
            return list(files_in(said))
        lists = (m.meta.get("message_files", ()) for m in said if m.thread == pair)
        return list(dict.fromkeys(path for paths in lists for path in paths))

    async def finish_background(self) -> None:
        while self._background:
            await self._background.pop(0)

    async def send(
        self,
        assignment: Assignment,
        recipient: str,
        text: str,
        key: str,
        /,
        **extras: Unpack[Metadata],
    ) -> str:
        pair, background = (assignment.agent.agent_name, recipient), extras.get("background")
        is_new = not self.run.is_recorded(key)
        if is_new:
            _refuse_depth(assignment)
            if not background:
                self._threads.refuse_cycle(pair)
            self._threads.claim(pair)
        metadata = Metadata(receiver_agent=recipient, thread=list(pair), depth=assignment.depth + 1)
        metadata |= cast(Metadata, {name: value for name, value in extras.items() if value})
        if background:
            message = await self.run.post(pair[0], text, key, **metadata)
            if is_new:
                self._start_background(message)
            return f"{recipient} is working on it. Call get_response for the reply."
        with self._threads.waiting(pair):
            message = await self.run.post(pair[0], text, key, **metadata)
            return _as_result(await self._reply_to(message))

    async def hand_over(self, assignment: Assignment, recipient: str, key: str) -> str:
        if not self.run.is_recorded(key):
            _refuse_depth(assignment)
            if self._handoff(assignment):
                raise InvalidInputError("You have already handed the conversation over.")
        note = f"{assignment.agent.agent_name} handed the conversation to {recipient}."
        await self.run.post(SYSTEM, note, key, handoff=True, receiver_agent=recipient)
        return note

    async def response(self, assignment: Assignment, recipient: str, wait: bool) -> str:
        pair = (assignment.agent.agent_name, recipient)
        if (background_task := self._threads.background.get(pair)) and not background_task.done():
            if not wait:
                return f"{recipient} is still working on it."
            self._threads.refuse_cycle(pair)
            with self._threads.waiting(pair):
                await asyncio.wait([background_task])
            self.run.raise_if_stopped()  # If a limit ended that task, a resume asks again.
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
        extra = instruction(message.meta.get("additional_instructions", ""))
        question = Question(agent, (*thread_history(agent.agent_name, said, pair), extra))
        tools = self._tools_for(self, Assignment(agent, message, message.meta["depth"]))
        key = f"at{message.index}"
        try:
            answer = await ask_with_tools(self.run, question, tools, key)
            return await self.run.post_answer(agent, answer, thread=list(pair))
        except AgentError as error:
            note = f"{agent.agent_name} could not answer. {error.reason}"
            return await self.run.post(SYSTEM, note, f"{key}/failed", thread=list(pair))
        finally:
            self._threads.busy.discard(pair)

    def _start_background(self, message: Message) -> None:
        background_task = self.run.spawn(self._reply_to(message))
        self._threads.background[message.thread] = background_task
        self._background.append(background_task)

    def _handoff(self, assignment: Assignment) -> Message | None:
        return next((m for m in self._since(assignment.message) if m.meta.get("handoff")), None)

    def _since(self, message: Message) -> list[Message]:
        return self.run.messages[message.index + 1 :]


def _as_result(reply: Message) -> str:
    if reply.role == SYSTEM:
        raise InvalidInputError(reply.content)
    return reply.content


def _refuse_depth(assignment: Assignment) -> None:
    if assignment.depth >= MAX_MESSAGE_DEPTH:
        raise InvalidInputError(
            f"Messages may be passed on only {MAX_MESSAGE_DEPTH} deep. Answer with what you have."
        )


def unanswered(messages: Iterable[Message]) -> list[Message]:
    """The private messages that still lack a reply."""
    latest = {message.thread: message for message in messages if message.thread}
    return [message for thread, message in latest.items() if message.role == thread[0]]
