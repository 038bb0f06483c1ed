"""How code that a run calls, such as an algorithm, calls back into that run."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from mcp_swarms.core.question import Question, Shape
from mcp_swarms.core.run import Run
from mcp_swarms.core.spec import AgentSpec
from mcp_swarms.core.view import instruction
from mcp_swarms.errors import RunStopped
from mcp_swarms.threads import wait_for

T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]
current_host: ContextVar["Host | None"] = ContextVar("current_host", default=None)
# Long enough for one thread to take its result before the next is woken.
_HANDOVER_SECONDS = 0.01


class Host:
    """Budgets and journals an agent's calls, without posting them."""

    def __init__(self, run: Run, scope: str = "") -> None:
        self.run = run
        self._scope = scope
        self._loop = asyncio.get_running_loop()
        self._handover = asyncio.Lock()
        self._last_woken: int | None = None

    async def ask(
        self, agent: AgentSpec, prompt: str, shape: Shape | None, sender: AgentSpec | None
    ) -> Any:
        question = Question(agent, (instruction(prompt),), shape=shape)
        answer = await self.run.ask(question, self.run.key(self._scope, *question.identity))
        return answer.data if shape else answer.reply.text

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
            return wait_for(self._hand_over(work, threading.get_ident()), self._loop)
        except concurrent.futures.CancelledError:
            raise RunStopped(self.run.budget.reached) from None

    async def _saved(self, work: Work[T]) -> T:
        try:
            return await work()
        finally:  # The caller's code may act on the outcome.
            await self.run.journal.flush()

    async def _hand_over(self, work: Work[T], thread: int) -> T:
        # Threads woken together would see their results in an order that no replay can repeat.
        result = await self.branch(work)
        async with self._handover:
            if self._last_woken not in (None, thread):
                await asyncio.sleep(_HANDOVER_SECONDS)
            self._last_woken = thread
        return result
