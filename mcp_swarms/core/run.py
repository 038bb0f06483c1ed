"""`Run`: everything that a pattern may call.

Every model call and every message goes through the journal, so running a pattern again from the
start resumes it. Nothing leaves the run (a request, a tool call, an event) until all earlier
entries are saved. An answer, its message and the next attempt therefore share one commit.
"""

import asyncio
import random
import secrets
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, TypeVar, Unpack

from pydantic import BaseModel, Field

from mcp_swarms.core.agent_spec import USER, AgentSpec
from mcp_swarms.core.budget import Limits, PlannedCall
from mcp_swarms.core.calls.attempt import CallContext
from mcp_swarms.core.calls.call import call_with_fallbacks
from mcp_swarms.core.calls.history import MainHistory
from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.calls.request import build_request
from mcp_swarms.core.conversation import Conversation, Message, Metadata
from mcp_swarms.core.drafts import Drafts
from mcp_swarms.core.events import MessagePosted, Observer, ignore
from mcp_swarms.core.journal import Answer, Attempt, Failure, Ledger, Posted, Value, by_key, digest
from mcp_swarms.core.replay import PromptKeys, ReplayOrder
from mcp_swarms.core.tools import Toolbox
from mcp_swarms.errors import AgentError, LeftOutError, Limit, TooLongError
from mcp_swarms.models.base import Reply, Turn
from mcp_swarms.text import clean

T = TypeVar("T")
#: Gives all that the user has said into the run. Given True, it accepts no more.
Interjections = Callable[[bool], Awaitable[Sequence[str]]]


class RunSetup(BaseModel):
    """What is fixed when a run starts, and stays the same in every replay."""

    agents: list[AgentSpec]
    limits: Limits
    seed: int = Field(default_factory=lambda: secrets.randbits(32))
    started_at: float = Field(default_factory=lambda: time.time())


@dataclass
class Audience:
    """A run's link to those who follow it."""

    observe: Observer = ignore
    drafts: Drafts = field(default_factory=Drafts)
    interjections: Interjections | None = None


class Run:
    """One execution of a pattern. It adds budgets, retries and the journal to each step.

    answer = await run.ask(Question(agent, tuple(run.view(agent.agent_name))))
    await run.post_answer(agent, answer)
    """

    def __init__(
        self,
        setup: RunSetup,
        conversation: Conversation,
        calls: CallContext,
        toolbox: Toolbox,
        audience: Audience,
    ) -> None:
        self.opening = calls.journal.opening
        self.task = self.opening.content
        self.agents = setup.agents
        #: The messages that are saved, and so may be shown.
        self.conversation = conversation
        self.models = calls.models
        self.toolbox = toolbox
        self.random = random.Random(setup.seed)
        self.started_at = setup.started_at
        self.drafts = calls.drafts
        self._calls, self._journal, self._budget = calls, calls.journal, calls.budget
        self._audience = audience
        self._unsaved: deque[Message] = deque()
        self._newest = self.opening.index
        self._occurrences: Counter[str] = Counter()
        self._prompt_keys = PromptKeys(self._journal.entries)
        self._views: dict[str, MainHistory] = {}
        self._turns: dict[Turn, Turn] = {}
        self._replay_order: ReplayOrder | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def messages(self) -> list[Message]:
        """The conversation, with what is still being saved."""
        return [*self.conversation.messages, *self._unsaved]

    @property
    def transcript(self) -> list[Message]:
        """The conversation up to the current step. In a replay, the store has more."""
        return self.messages[: self._newest + 1]

    @property
    def history(self) -> list[Message]:
        """The messages of earlier runs."""
        return self.conversation.messages[: self.opening.index]

    def view(self, name: str) -> list[Turn]:
        """The transcript as `name` is shown it."""
        if name not in self._views:
            self._views[name] = MainHistory(name, self._turns)
        return self._views[name].of(self.transcript)

    def key(self, *identity: Any) -> str:
        """A journal key from what a step is. Its position would change with concurrency."""
        return self._numbered(digest(identity))

    def key_of(self, question: Question, may_call_tools: bool = False) -> str:
        """The key of a question that we worded, which stays the same if the wording changes."""
        name = question.agent.agent_name
        key = self._numbered(f"{question.step}:{digest(name)}")
        return self._prompt_keys.next_key(name, may_call_tools) or key

    def replay_in_recorded_order(self) -> None:
        """For a pattern whose prompts may depend on which answer came first."""
        recorded = by_key(self._journal.entries).items()
        self._replay_order = ReplayOrder(k for k, e in recorded if isinstance(e, Answer | Failure))

    async def ask(self, question: Question, key: str | None = None) -> Answer:
        """The agent's answer, from the journal if it is there. Raises `AgentError`."""
        key = key or self.key_of(question)
        entry = self._journal.get(key)
        if entry is None:
            entry = await call_with_fallbacks(self._calls, question)
            entry.key = key
            self._journal.add(entry)
            if isinstance(entry, Answer):
                self._show_until_posted(question, entry.reply)
        if isinstance(entry, Answer) and self._budget.keeps_room and not entry.reply.tool_calls:
            self.note_reply(entry.text)
        if self._replay_order:
            await self._replay_order.turn(key)
        if isinstance(entry, Failure):
            if entry.over_budget:
                raise self._budget.stop("max_cost_usd")
            if entry.too_long:
                raise TooLongError(question.agent.agent_name, entry.message, key)
            kind = LeftOutError if entry.no_room else AgentError
            raise kind(question.agent.agent_name, entry.message, key)
        assert isinstance(entry, Answer)
        return entry

    async def plan(
        self, first: Sequence[AgentSpec | Question], last: Sequence[AgentSpec | Question]
    ) -> None:
        """Keep room in the budget for `last`, and stop now if it would not last until then.

        An agent stands for a question to it about the conversation.
        """

        async def planned(question: AgentSpec | Question) -> PlannedCall:
            if isinstance(question, AgentSpec):
                question = Question(question, tuple(self.view(question.agent_name)))
            model = await question.agent.backend(self.models)
            return model, build_request(question, model.traits, lambda note: None)

        has_begun = any(isinstance(entry, Answer) for entry in self._journal.entries)
        await self._budget.plan(
            [await planned(a) for a in first], [await planned(a) for a in last], has_begun
        )

    def require_calls(self, count: int, purpose: str) -> None:
        """Stop now if `max_calls` is below `count`."""
        if count > self._budget.limits.max_calls:
            self.warn(f"{purpose} needs max_calls of at least {count:,}.")
            raise self._budget.stop("max_calls")

    def note_reply(self, text: str) -> None:
        """Keep room for the last step to read `text`. `ask` does so for a reply in words."""
        self._budget.note_reply(text)

    def begin_last_step(self) -> None:
        """Let optional questions use the room that `plan` kept."""
        self._budget.begin_last_step()

    def raise_if_stopped(self) -> None:
        """Raise `RunStopped` if the run has reached a limit or is ending."""
        self._budget.check_open()

    @property
    def limit_reached(self) -> Limit | None:
        return self._budget.reached

    @property
    def unconfirmed_share(self) -> float:
        """The share of `max_cost_usd` that counts only because calls did not report usage."""
        return self._budget.unconfirmed_usd / self._budget.limits.max_cost_usd

    def is_recorded(self, key: str) -> bool:
        """Whether the step with this key has been done, now or before a resume."""
        return self._journal.get(key) is not None

    def record(self, key: str) -> None:
        """Note, once, that the run has got this far."""
        if not self.is_recorded(key):
            self._journal.add(Value(key=key, value=True))

    def record_failure(self, key: str, agent: AgentSpec, reason: str) -> None:
        """Report an agent that the pattern gave up on among the result's failures."""
        self._journal.add(Failure(key=key, agent_name=agent.agent_name, message=reason))

    def forget(self, failure: AgentError) -> None:
        """Leave a failure out of the result, as the pattern asks for that work in another way."""
        if isinstance(entry := self._journal.get(failure.key), Failure):
            self._journal.add(entry.model_copy(update={"replaced": True}))

    async def window_of(self, agent: AgentSpec) -> int | None:
        """The window of the agent's model, with what this run has learned of it."""
        model = await agent.backend(self.models)
        return self._calls.windows.get(model.name, model.traits.window)

    @property
    def has_failures(self) -> bool:
        """Whether any call failed, or was left out for want of room."""
        return bool(Ledger(self._journal.entries).failures)

    def cost_of(self, agent: AgentSpec) -> float:
        """In USD, of all its calls so far. A replay has them all from its start."""
        usage = Ledger(self._journal.entries).usage_by_agent.get(agent.agent_name)
        return (usage.cost_usd or 0.0) if usage else 0.0

    def failed_agents(self) -> set[str | None]:
        """The names of those with a call that failed. One that had no room was never made."""
        failures = Ledger(self._journal.entries).failures
        return {failure.agent_name for failure in failures if not failure.no_room}

    def unread_interjection(self) -> Message | None:
        """The newest interjection, if no request has been sent since it was posted."""
        for entry in reversed(self._journal.entries):
            if isinstance(entry, Attempt):
                break
            if isinstance(entry, Posted) and entry.message.meta.get("interjection"):
                return entry.message
        return None

    async def save(self) -> None:
        """Wait until every step so far is saved."""
        await self._journal.flush()

    async def remember(self, key: str, step: Callable[[], Awaitable[Any]]) -> Any:
        """The JSON outcome of `step`, which is called only if the journal does not have it."""
        entry = self._journal.get(key)
        if not isinstance(entry, Value):
            await self.save()
            entry = Value(key=key, value=await step())
            self._journal.add(entry)
            await self.save()
        return entry.value

    def tool_states(self) -> list[dict[str, Any]]:
        """Each `ToolText.state` so far, in order. A replay has them all from its start."""
        values = (entry.value for entry in self._journal.entries if isinstance(entry, Value))
        return [v["tool_state"] for v in values if isinstance(v, dict) and "tool_state" in v]

    async def post(
        self, role: str, content: str, key: str = "", **metadata: Unpack[Metadata]
    ) -> Message:
        """Add a message to the conversation, exactly once however often the run is replayed."""
        key = key or self.key("post", role, content)
        entry = self._journal.get(key)
        if not isinstance(entry, Posted):
            index = len(self.conversation.messages) + len(self._unsaved)
            message = Message(
                index=index, role=role, content=clean(content), metadata=dict(metadata)
            )
            self._unsaved.append(message)
            entry = Posted(key=key, message=message)
            self._journal.add(entry, once_saved=self._publish)
        self._newest = max(self._newest, entry.message.index)
        return entry.message

    async def post_answer(
        self, agent: AgentSpec, answer: Answer, **metadata: Unpack[Metadata]
    ) -> Message:
        metadata |= marks_of(answer)
        return await self.post(agent.agent_name, answer.text, f"{answer.key}/post", **metadata)

    async def post_interjections(self, *, last: bool = False) -> list[Message]:
        """Before a turn: post what the user has said meanwhile, and return all of it so far.

        After the `last` turn has begun nobody would read more, so more is refused.
        """
        read = self._audience.interjections
        texts = enumerate(await read(last) if read else ())
        return [await self.post(USER, t, f"interjection#{n}", interjection=True) for n, t in texts]

    def warn(self, text: str) -> None:
        self._journal.warn(text)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start concurrent work. It ends with the run at the latest."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    async def gather(self, work: Iterable[Coroutine[Any, Any, T]]) -> list[T | AgentError]:
        """Do all of `work` at once and to its end, so that one failure loses no other reply."""
        tasks = [self.spawn(branch) for branch in work]
        if tasks:
            await asyncio.wait(tasks)
        return [result_or_failure(task) for task in tasks]

    async def drain(self) -> None:
        """Start no more calls, and keep the replies to those that are already paid for."""
        self._budget.close()
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def abort(self) -> None:
        """Close every connection now."""
        for task in self._tasks:
            task.cancel()
        await self.drain()

    def _show_until_posted(self, question: Question, reply: Reply) -> None:
        if reply.text and not (reply.tool_calls or reply.paused or question.output):
            text = partial(question.as_draft, reply.text)
            self.drafts.write(question.agent.agent_name, text, is_finished=True)

    def _numbered(self, name: str) -> str:
        self._occurrences[name] += 1
        return f"{name}#{self._occurrences[name]}"

    def _publish(self) -> None:
        message = self._unsaved.popleft()
        self.conversation.messages.append(message)
        if "tool" not in message.meta:
            self.drafts.remove(message.role)
        self._audience.observe(MessagePosted(message))

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # When tasks fail together, the run reports the first.


def marks_of(answer: Answer) -> Metadata:
    """What a reader should know about how an answer came about."""
    marks = Metadata(cut_off=True) if answer.reply.cut_off else Metadata()
    if answer.fallback:
        marks["model"] = answer.fallback
    if answer.reply.sources:
        marks["sources"] = [asdict(source) for source in answer.reply.sources]
    return marks


def result_or_failure(task: asyncio.Task[T]) -> T | AgentError:
    """A finished task's result, or its agent's failure. Anything else is raised."""
    error = task.exception()
    return error if isinstance(error, AgentError) else task.result()
