"""What replay needs beyond a look-up: the recorded order of answers, and older keys."""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import cast

from mcp_swarms.core.journal import Answer, Attempt, Charge, Entry, Failure

_LONGEST_WAIT_SECONDS = 2.0
_PROMPT_KEY = re.compile(r"[0-9a-f]{24}#\d+")


class ReplayOrder:
    """Releases recorded answers in the order in which they first arrived.

    An algorithm may build a prompt from replies as they come in. If a replay gave them in another
    order, that prompt would change and be paid for again.
    """

    def __init__(self, recorded: Iterable[str]) -> None:
        self._queue: dict[str, asyncio.Future[None] | None] = dict.fromkeys(recorded)
        self._timer: asyncio.TimerHandle | None = None

    async def turn(self, key: str) -> None:
        """Wait until all that arrived before `key` has been released. A new key goes last."""
        loop = asyncio.get_running_loop()
        released = self._queue[key] = loop.create_future()
        loop.call_soon(self._release)
        await released

    def _release(self, give_up: bool = False) -> None:
        moved = give_up
        for key, waiter in list(self._queue.items()):
            if waiter is None and not give_up:
                break
            del self._queue[key]
            moved = True
            if waiter:
                give_up = False
                if not waiter.done():
                    waiter.set_result(None)
        if moved and self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._timer and any(self._queue.values()):
            # The algorithm may have taken another path, and never ask for what is next.
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_LONGEST_WAIT_SECONDS, self._release, True)


class PromptKeys:
    """Finds the questions of a run whose keys are hashes of its prompts, as in version 0.1.

    The prompts may have been reworded since. But a built-in pattern asks each agent one question
    at a time, so an agent's next question is the next one that the journal has for it.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._asked: defaultdict[str, deque[Answer | Failure]] = defaultdict(deque)
        agent, seen = "", set()
        for entry in entries:
            if isinstance(entry, Charge):  # An outcome directly follows the charge for its call.
                agent = cast(Attempt, entries[entry.attempt]).agent_name
            elif isinstance(entry, Answer | Failure) and _PROMPT_KEY.fullmatch(entry.key):
                if entry.key not in seen:  # A failed question is asked again under its key.
                    self._asked[agent].append(entry)
                seen.add(entry.key)

    def next_key(self, agent_name: str, may_call_tools: bool) -> str | None:
        asked = self._asked[agent_name]
        while asked:
            entry = asked.popleft()
            # If not, this was a turn that failed midway, and the resumed run went another way.
            if may_call_tools or not (isinstance(entry, Answer) and entry.reply.tool_calls):
                return entry.key
        return None
