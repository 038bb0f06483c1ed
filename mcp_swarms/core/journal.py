"""The record of a run: enough to replay it without paying for anything twice."""

import asyncio
import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from mcp_swarms.core.conversation import Message
from mcp_swarms.models.base import Reply, Usage
from mcp_swarms.text import clean


class _Entry(BaseModel):
    seq: int = 0
    #: Running time so far, over all resumes.
    elapsed: float = 0
    key: str = ""


class _Cost(_Entry):
    usage: Usage
    #: The most that the request can have cost, if `usage` is only an estimate.
    at_most_usd: float | None = None

    @property
    def counted_usd(self) -> float:
        """What counts against the limits on cost."""
        return max(self.usage.cost_usd or 0.0, self.at_most_usd or 0.0)


class Attempt(_Cost):
    """A request is about to be sent. Until it is charged, `usage` is its estimated input."""

    kind: Literal["attempt"] = "attempt"
    agent_name: str
    #: Version 0.1 did not store it.
    model: str = ""

    def as_lost(self) -> "Charge":
        """Its charge if it ended with the process that sent it: all that it reserved."""
        usage = self.usage
        if usage.cost_usd is not None:
            usage = usage.model_copy(update={"cost_usd": self.counted_usd})
        return Charge(attempt=self.seq, usage=usage, at_most_usd=self.at_most_usd, then="waiting")


class Charge(_Cost):
    kind: Literal["charge"] = "charge"
    attempt: int
    #: The agent's state from here: `retrying` after an error, `waiting` for its tools' results.
    then: Literal["done", "retrying", "waiting"] = "done"


class Answer(_Entry):
    kind: Literal["answer"] = "answer"
    reply: Reply
    #: The structured output, if any was asked for.
    data: Any = None
    #: The model that answered, if it was a fallback.
    fallback: str | None = None

    @property
    def text(self) -> str:
        return self.reply.text or json.dumps(self.data, ensure_ascii=False)


#: Starts the key of the failure of an agent that a pattern stopped waiting for.
GIVEN_UP_KEY = "left out:"


class Failure(_Entry):
    kind: Literal["failure"] = "failure"
    agent_name: str | None
    message: str
    #: The budget cut the reply off, so this stops the run.
    over_budget: bool = False
    #: The call was not made, to keep room for the last step.
    no_room: bool = False
    #: The model used all of `max_tokens` before it wrote any text.
    out_of_tokens: bool = False
    #: The request could not be made to fit the model's window.
    too_long: bool = False
    #: The pattern has asked for the same work in another way, so this is not reported.
    replaced: bool = False

    @property
    def is_given_up(self) -> bool:
        return self.key.startswith(GIVEN_UP_KEY)

    @property
    def is_left_out(self) -> bool:
        """Whether the run chose to do without the reply, and nothing went wrong."""
        return self.no_room or self.is_given_up


class Value(_Entry):
    """The outcome of a step that must not happen twice, such as a tool call."""

    kind: Literal["value"] = "value"
    value: Any


class Posted(_Entry):
    kind: Literal["posted"] = "posted"
    message: Message


class Warned(_Entry):
    kind: Literal["warned"] = "warned"
    #: Empty if it withdraws an earlier warning with the same key.
    text: str
    #: The citations that a page marks in the answer.
    marked: list[str] = Field([], exclude_if=lambda marked: not marked)


class Retry(_Entry):
    """On a resume: forget these failures, which ended the run, and make their calls again."""

    kind: Literal["retry"] = "retry"
    keys: list[str]


Entry = Annotated[
    Attempt | Charge | Answer | Failure | Value | Posted | Warned | Retry,
    Field(discriminator="kind"),
]
#: The key of a journal's first entry.
TASK_KEY = "task"
Save = Callable[[Sequence[Entry]], Awaitable[None]]
# How long an entry waits for others to share its commit, if nothing needs it saved sooner.
_BATCH_SECONDS = 0.002


class Journal:
    """A run's entries, in memory. `save` also writes them to a store."""

    def __init__(self, entries: Iterable[Entry] = (), save: Save | None = None) -> None:
        self.entries = list(entries)
        self._by_key = by_key(self.entries)
        self._save = save
        self._saved = len(self.entries)
        self._saving: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._once_saved: dict[int, Callable[[], None]] = {}
        self._earlier = max((entry.elapsed for entry in self.entries), default=0.0)
        self._since: float | None = None

    @property
    def opening(self) -> Message:
        """The run's task."""
        entry = self._by_key[TASK_KEY]
        assert isinstance(entry, Posted)
        return entry.message

    def start_clock(self) -> None:
        self._since = time.monotonic()

    @property
    def elapsed(self) -> float:
        return self._earlier + (0 if self._since is None else time.monotonic() - self._since)

    def get(self, key: str) -> Entry | None:
        return self._by_key.get(key)

    def add(self, entry: Entry, once_saved: Callable[[], None] = lambda: None) -> None:
        """Add an entry, and save it soon. Nothing outside may depend on it before that."""
        entry.seq, entry.elapsed = len(self.entries), self.elapsed
        self.entries.append(entry)
        _index(self._by_key, entry)
        if self._save:
            self._once_saved[entry.seq] = once_saved
            self._save_soon(self._save)
        else:
            once_saved()

    def warn(self, text: str) -> None:
        """Add a warning, once."""
        key = digest(["warning", text])
        if not self.get(key):
            self.add(Warned(key=key, text=clean(text)))

    async def flush(self) -> None:
        """Save what has been added. After a failure it stays here, for the next flush."""
        target = len(self.entries)
        while self._save and self._saved < target:
            await asyncio.shield(self._start_saving(self._save))

    def _save_soon(self, save: Save) -> None:
        loop = asyncio.get_running_loop()
        self._timer = self._timer or loop.call_later(_BATCH_SECONDS, self._start_saving, save)

    def _start_saving(self, save: Save) -> asyncio.Task[None]:
        self._cancel_timer()
        if self._saving is None or self._saving.done():
            self._saving = asyncio.create_task(self._save_pending(save))
            # If nobody is waiting for it, the next flush tries again and reports the failure.
            self._saving.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._saving

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    async def _save_pending(self, save: Save) -> None:
        self._cancel_timer()
        if pending := self.entries[self._saved :]:
            await save(pending)
        self._saved += len(pending)
        for entry in pending:
            self._once_saved.pop(entry.seq)()
        if self._saved < len(self.entries):
            self._save_soon(save)


def by_key(entries: Iterable[Entry]) -> dict[str, Entry]:
    """The entries with a key that no `Retry` has removed, oldest first."""
    index: dict[str, Entry] = {}
    for entry in entries:
        _index(index, entry)
    return index


def _index(index: dict[str, Entry], entry: Entry) -> None:
    if isinstance(entry, Retry):
        for key in entry.keys:
            index.pop(key, None)
    elif entry.key:
        index[entry.key] = entry


class Ledger:
    """What a run has spent and what went wrong, read from its journal."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        charges = {entry.attempt: entry for entry in entries if isinstance(entry, Charge)}
        calls: dict[str, list[Usage]] = {}
        self.counted_usd = 0.0
        self.counted_by_agent: defaultdict[str, float] = defaultdict(float)
        for entry in entries:
            if isinstance(entry, Attempt):
                cost = charges.get(entry.seq, entry)
                calls.setdefault(entry.agent_name, []).append(cost.usage)
                self.counted_usd += cost.counted_usd
                self.counted_by_agent[entry.agent_name] += cost.counted_usd

        current = by_key(entries).values()
        self.usage_by_agent = {name: total(usages) for name, usages in calls.items()}
        self.usage = total(self.usage_by_agent.values())
        self.failures = [
            entry for entry in current if isinstance(entry, Failure) and not entry.replaced
        ]
        warned = [entry for entry in current if isinstance(entry, Warned) and entry.text]
        self.warnings = [entry.text for entry in warned]
        self.marked = frozenset(citation for entry in warned for citation in entry.marked)


def total(usages: Iterable[Usage]) -> Usage:
    """The sum. If only some of it has a price, the cost covers that part and is an estimate."""
    parts = list(usages)
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    return Usage(
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        cached_tokens=sum(part.cached_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost_usd=round(sum(costs), 10) if costs or not parts else None,
        estimated=any(part.estimated for part in parts) or 0 < len(costs) < len(parts),
    )


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def uncharged(entries: Sequence[Entry]) -> list[Attempt]:
    """The requests that have not come back."""
    charged = {entry.attempt for entry in entries if isinstance(entry, Charge)}
    return [entry for entry in entries if isinstance(entry, Attempt) and entry.seq not in charged]
