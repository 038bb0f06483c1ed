"""A pattern's only way to the world.

Everything that is paid for or posted goes through the journal, so playing a pattern again from
the top resumes it. Nothing leaves the run until all that came before it has been saved: no request,
no step, no news of a message. So an answer, its post and the next attempt share one commit.
"""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

from mcp_swarms.core.arrivals import Arrivals
from mcp_swarms.core.budget import Budget, Limits
from mcp_swarms.core.call import Call
from mcp_swarms.core.conversation import Conversation, Message
from mcp_swarms.core.journal import Answer, Failure, Journal, Posted, Value, by_key
from mcp_swarms.core.ledger import Ledger
from mcp_swarms.core.question import Question, digest
from mcp_swarms.core.spec import AgentSpec
from mcp_swarms.core.toolbox import Toolbox
from mcp_swarms.core.view import MainView
from mcp_swarms.errors import AgentError
from mcp_swarms.models.base import Turn
from mcp_swarms.models.registry import Models
from mcp_swarms.text import clean

T = TypeVar("T")
TASK_KEY = "task"


class Run:
    def __init__(
        self,
        agents: Sequence[AgentSpec],
        conversation: Conversation,
        journal: Journal,
        *,
        models: Models,
        limits: Limits,
        seed: int,
        started_at: float,
        toolbox: Toolbox,
        on_message: Callable[[Message], None] = lambda message: None,
    ) -> None:
        """`journal` starts with the task, and `conversation` has all of its messages."""
        opening = journal.get(TASK_KEY)
        assert isinstance(opening, Posted)
        self.opening = opening.message
        self.task = opening.message.content
        self.agents = agents
        #: What has been said and saved, and so may be shown.
        self.conversation = conversation
        self.journal = journal
        self.models = models
        self.toolbox = toolbox
        self.random = random.Random(seed)
        self.started_at = started_at
        self.budget = Budget(limits, Ledger(journal.entries).usage, self.warn)
        self._on_message = on_message
        self._unsaved: deque[Message] = deque()
        self._newest = opening.message.index
        self._occurrences: Counter[str] = Counter()
        self._views: dict[str, MainView] = {}
        self._turns: dict[Turn, Turn] = {}
        self._arrivals: Arrivals | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def messages(self) -> list[Message]:
        """The conversation, with what is still being saved."""
        return [*self.conversation.messages, *self._unsaved]

    @property
    def transcript(self) -> list[Message]:
        """The conversation as far as this playing has got. A replay may have more in store."""
        return self.messages[: self._newest + 1]

    @property
    def history(self) -> list[Message]:
        """What earlier runs said."""
        return self.conversation.messages[: self.opening.index]

    def view(self, name: str) -> list[Turn]:
        """The transcript as `name` is shown it."""
        if name not in self._views:
            self._views[name] = MainView(name, self._turns)
        return self._views[name].of(self.transcript)

    def key(self, *identity: Any) -> str:
        """Names a step by what it is and not by when it comes, which concurrency would change."""
        name = digest(identity)
        self._occurrences[name] += 1
        return f"{name}#{self._occurrences[name]}"

    def keep_arrival_order(self) -> None:
        """For a pattern whose prompts may depend on which answer came first."""
        recorded = by_key(self.journal.entries).items()
        self._arrivals = Arrivals(k for k, e in recorded if isinstance(e, Answer | Failure))

    async def ask(self, question: Question, key: str | None = None) -> Answer:
        """The agent's answer, from the journal if it is there. Raises `AgentError`."""
        key = key or self.key(*question.identity)
        entry = self.journal.get(key)
        if entry is None:
            model = await question.agent.backend(self.models)
            await model.load(lambda notice: None)
            timeout = self.models.settings.call_timeout_seconds
            call = Call(question, model, self.budget, self.journal, self.warn, timeout)
            entry = await call.outcome()
            entry.key = key
            self.journal.add(entry)
        if self._arrivals:
            await self._arrivals.turn(key)
        if isinstance(entry, Failure):
            if entry.over_budget:
                raise self.budget.stop("max_cost_usd")
            raise AgentError(question.agent.agent_name, entry.message, key)
        assert isinstance(entry, Answer)
        return entry

    async def remember(self, key: str, step: Callable[[], Awaitable[Any]]) -> Any:
        """Take `step` unless the journal has its JSON outcome."""
        entry = self.journal.get(key)
        if not isinstance(entry, Value):
            await self.journal.flush()
            entry = Value(key=key, value=await step())
            self.journal.add(entry)
            await self.journal.flush()
        return entry.value

    async def post(self, role: str, content: str, key: str = "", **metadata: Any) -> Message:
        """Add a message to the conversation, exactly once however often the run is played."""
        key = key or self.key("post", role, content)
        entry = self.journal.get(key)
        if not isinstance(entry, Posted):
            index = len(self.conversation.messages) + len(self._unsaved)
            message = Message(index=index, role=role, content=clean(content), metadata=metadata)
            self._unsaved.append(message)
            self.journal.add(entry := Posted(key=key, message=message), once_saved=self._publish)
        self._newest = max(self._newest, entry.message.index)
        return entry.message

    async def post_answer(self, agent: AgentSpec, answer: Answer, **metadata: Any) -> Message:
        if answer.reply.cut_off:
            metadata["cut_off"] = True
        key = f"{answer.key}/post"
        return await self.post(agent.agent_name, answer.text, key, **metadata)

    def warn(self, text: str) -> None:
        self.journal.warn(text)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a branch. It cannot outlive the run."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    async def gather(self, work: Iterable[Coroutine[Any, Any, T]]) -> list[T | AgentError]:
        """Run branches at once and to their end, so that one's failure loses no other's reply."""
        tasks = [self.spawn(branch) for branch in work]
        if tasks:
            await asyncio.wait(tasks)
        return [settled(task) for task in tasks]

    async def wind_down(self) -> None:
        """Start no more calls, and keep the replies to those that are already paid for."""
        self.budget.close()
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def hang_up(self) -> None:
        """Close every connection now."""
        for task in self._tasks:
            task.cancel()
        await self.wind_down()

    def _publish(self) -> None:
        message = self._unsaved.popleft()
        self.conversation.messages.append(message)
        self._on_message(message)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # When branches fail together, the run reports the first.


def settled(task: asyncio.Task[T]) -> T | AgentError:
    """A finished branch's result, or its agent's failure. Anything else is raised."""
    error = task.exception()
    return error if isinstance(error, AgentError) else task.result()
