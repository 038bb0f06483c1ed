"""How user code on any thread, such as an algorithm, makes its model calls through its run."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from hashlib import sha256
from typing import Any, TypeVar

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import RunStopped
from mcp_swarms.threads import wait_for

T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]
current_scope: ContextVar["RunScope | None"] = ContextVar("current_host", default=None)
# Long enough for one thread to take its result before the next is woken.
_WAKE_GAP_SECONDS = 0.01


class RunScope:
    """Sends agents' calls through a run, with its budget and journal. It posts no replies."""

    def __init__(self, run: Run, key_prefix: str = "") -> None:
        self.run = run
        self._key_prefix = key_prefix
        self._loop = asyncio.get_running_loop()
        self._waking = asyncio.Lock()
        self._last_woken: int | None = None

    async def ask(
        self, agent: AgentSpec, prompt: str, output: OutputSpec | None, sender: AgentSpec | None
    ) -> Any:
        question = Question(agent, (turn := instruction(prompt),), output=output)
        # The calling code may ask in any order, so the key is its prompt. This form is stored.
        asked: list[object] = [
            agent.agent_name,
            sha256(turn.digest).hexdigest(),
            [],
            output and output.spec.name,
        ]
        answer = await ask_with_tools(
            self.run, question, key=self.run.key(self._key_prefix, *asked)
        )
        return answer.data if output else answer.reply.text

    async def branch(self, work: Work[T]) -> T:
        """Await `work` as part of the run, from whichever event loop the caller is on."""
        if asyncio.get_running_loop() is not self._loop:
            return await asyncio.to_thread(self.wait, work)
        self.run.budget.check_open()
        return await self.run.spawn(self._saved(work))

    def wait(self, work: Work[T]) -> T:
        """Block this thread until the run has done `work`."""
        try:
            self.run.budget.check_open()
            return wait_for(self._wake_in_order(work, threading.get_ident()), self._loop)
        except concurrent.futures.CancelledError:
            raise RunStopped(self.run.budget.reached) from None

    async def _saved(self, work: Work[T]) -> T:
        try:
            return await work()
        finally:  # The caller's code may act on the outcome.
            await self.run.journal.flush()

    async def _wake_in_order(self, work: Work[T], thread: int) -> T:
        # Threads woken together would see their results in an order that no replay can repeat.
        result = await self.branch(work)
        async with self._waking:
            if self._last_woken not in (None, thread):
                await asyncio.sleep(_WAKE_GAP_SECONDS)
            self._last_woken = thread
        return result
