"""How user code on any thread, such as an algorithm, makes its model calls through its run."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, TypeVar

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.calls.history import instruction
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.structured_output import OutputSpec
from mcp_swarms.core.run import Run
from mcp_swarms.core.tool_loop import ask_with_tools
from mcp_swarms.errors import AgentError, RunStopped
from mcp_swarms.threads import wait_for

T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]
current_scope: ContextVar["RunScope | None"] = ContextVar("current_host", default=None)
# The time that one thread gets to pass its result on before the next is woken. It is in steps, so
# that one pause of the process, such as a garbage collection, cannot use it up.
_WAKE_GAP_STEPS, _STEP_SECONDS = 10, 0.001


@dataclass
class _WaitingThread:
    ident: int
    is_awake: bool = False


class RunScope:
    """Sends agents' calls through a run, with its budget and journal. It posts no replies."""

    def __init__(self, run: Run, key_prefix: str = "") -> None:
        self.run = run
        self._key_prefix = key_prefix
        self._loop = asyncio.get_running_loop()
        self._returning, self._waking = asyncio.Lock(), asyncio.Lock()
        self._last_woken: _WaitingThread | None = None

    async def ask(
        self, agent: AgentSpec, prompt: str, output: OutputSpec | None, sender: AgentSpec | None
    ) -> Any:
        turn = instruction(prompt)
        # The calling code may ask in any order, so the key is its prompt. This form is stored.
        asked = agent.agent_name, sha256(turn.digest).hexdigest()
        key = self.run.key(self._key_prefix, *asked, [], output and output.spec.name)
        answer = await ask_with_tools(self.run, Question(agent, (turn,), output=output), key=key)
        return answer.data if output else answer.reply.text

    async def branch(self, work: Work[T]) -> T:
        """Await `work` as part of the run, from whichever event loop the caller is on."""
        if asyncio.get_running_loop() is not self._loop:
            return await asyncio.to_thread(self.wait, work)
        self.run.raise_if_stopped()
        return await self.run.spawn(self._saved(work))

    def wait(self, work: Work[T]) -> T:
        """Block this thread until the run has done `work`."""
        thread = _WaitingThread(threading.get_ident())
        try:
            self.run.raise_if_stopped()
            return wait_for(self._wake_in_order(work, thread), self._loop)
        except concurrent.futures.CancelledError:
            raise RunStopped(self.run.limit_reached) from None
        finally:
            thread.is_awake = True

    async def _saved(self, work: Work[T]) -> T:
        try:
            return await work()
        finally:  # The caller's code may act on the outcome.
            saving = self.run.spawn(self.run.save())
            async with self._returning:  # Flushes can end in another order than the journal's.
                await saving

    async def _wake_in_order(self, work: Work[T], thread: _WaitingThread) -> T:
        try:
            result = await self.branch(work)
        except AgentError:
            await self._wait_for_last_woken(thread)
            raise
        await self._wait_for_last_woken(thread)
        return result

    async def _wait_for_last_woken(self, thread: _WaitingThread) -> None:
        # Threads woken together would see their results in an order that no replay can repeat.
        async with self._waking:
            if (last := self._last_woken) and last.ident != thread.ident:
                while not last.is_awake:
                    await asyncio.sleep(_STEP_SECONDS)
                for _ in range(_WAKE_GAP_STEPS):
                    await asyncio.sleep(_STEP_SECONDS)
            self._last_woken = thread
