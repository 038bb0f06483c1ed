"""What the store holds, as plain records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.drafts import Draft
from mcp_swarms.core.journal import Entry
from mcp_swarms.core.run import RunSetup
from mcp_swarms.errors import RunActiveError

Status = Literal["running", "completed", "stopped", "failed", "cancelled", "interrupted"]
StopReason = Literal[
    "done",
    "lull",
    "max_loops",
    "max_cost_usd",
    "max_calls",
    "max_execution_time",
    "error",
    "cancelled",
    "interrupted",
]


class Plan(RunSetup):
    """Everything that is needed to execute a stored run, apart from its journal."""

    pattern: str
    options: dict[str, Any]
    answer_schema: dict[str, Any] | None = None
    #: The flows of a saved team, kept for a later `send_message`.
    team_flows: list[list[str]] | None = None
    #: What agents' file tools read, if not the working tree.
    revision: Revision | None = None
    #: The folder whose checkout is copied for commands, if there is no `revision`.
    repository: str | None = None
    #: For a new conversation, in place of the start of its task.
    title: str | None = None


@dataclass
class History:
    """The conversation that a run continues."""

    plans: Sequence[Plan] = ()
    messages: list[Message] = field(default_factory=list)
    outcomes: Sequence["Outcome"] = ()


class Outcome(BaseModel, extra="allow"):
    """How a run ended. Its extra fields are the sections of its result."""

    status: Status = "running"
    stop_reason: StopReason | None = None
    answer: str | None = None
    data: Any = None
    #: Why the run failed, where that is not already an agent's failure in the journal.
    error: str | None = None
    #: The failed calls that ended the run, which a resume makes again.
    retry: list[str] = []
    elapsed: float = 0
    #: For a run that stopped at `max_cost_usd`: about the total with which it could go on.
    needs_usd: float | None = None
    #: For a run that completed although calls failed: what a resume adds to the plan's options.
    resume_options: dict[str, Any] | None = None

    @property
    def is_final(self) -> bool:
        """Whether it completed, and left nothing for a resume to do."""
        return self.status == "completed" and self.resume_options is None


INTERRUPTED = Outcome(status="interrupted", stop_reason="interrupted")
CANCELLED = Outcome(status="cancelled", stop_reason="cancelled")


class Ticket(NamedTuple):
    """Identifies one start or resume of a run. It is all that Temporal is told."""

    conversation_id: str
    number: int
    generation: int

    def __str__(self) -> str:
        return "/".join(map(str, self))

    @classmethod
    def read(cls, text: str) -> "Ticket":
        conversation_id, number, generation = text.split("/")
        return cls(conversation_id, int(number), int(generation))


@dataclass
class StoredRun:
    conversation_id: str
    number: int
    plan: Plan
    outcome: Outcome
    owner: str = ""
    #: How often it was resumed, and Temporal's attempt since. Together they fence every write.
    generation: int = 0
    attempt: int = 0
    #: The W3C trace context of the call that started or resumed it, for a worker to join.
    trace: dict[str, str] = field(default_factory=dict)
    #: Its last turn has begun, so an interjection would come too late.
    interjections_closed: bool = False

    @property
    def ticket(self) -> Ticket:
        return Ticket(self.conversation_id, self.number, self.generation)


class Lease(NamedTuple):
    """Which attempt may execute an active run, and whether it should stop."""

    ticket: Ticket
    attempt: int
    cancel_requested: bool


@dataclass
class RunUpdate:
    messages: list[Message]
    is_over: bool
    #: Changes after each new message or status.
    version: float


@dataclass
class Snapshot:
    """One run, and the conversation's messages from some index on."""

    title: str
    run: StoredRun
    #: Without the answers, unless the whole journal was asked for.
    entries: list[Entry]
    messages: list[Message]
    is_latest: bool = True
    #: Why the store does not have all of this yet.
    unsaved: str | None = None
    #: It has been waiting for a cluster's worker for longer than is usual.
    lacks_worker: bool = False
    #: Interjections that no turn has posted yet.
    unposted: list[str] = field(default_factory=list)
    #: Replies that are not messages yet. Only the process that executes the run has them.
    drafts: list[Draft] = field(default_factory=list)


class RowState(NamedTuple):
    """How far a job's row is."""

    status: Status
    cost_usd: float
    #: What counts against the job's budget, which can be more.
    counted_usd: float


@dataclass(frozen=True)
class IdempotencyKey:
    """A caller's idempotency key, and a digest of the call that used it."""

    id: str
    digest: str


@dataclass
class Summary:
    conversation_id: str
    title: str
    pattern: str
    status: Status
    updated_at: float
    #: Of all its runs. None if no call had a price.
    cost_usd: float | None


Grouping = Literal["model", "day", "pattern"]


@dataclass(frozen=True)
class Spent:
    #: Empty if it is not known.
    name: str
    cost_usd: float | None
    calls: int
    unpriced_calls: int
    #: What the calls achieved, by name, if a pattern counts that.
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class PastRun:
    conversation_id: str
    #: The planned ones, by agent.
    models: dict[str, str]
    outcome: Outcome
    #: Its attempts and answers.
    entries: list[Entry]


def still_active(conversation_id: str) -> RunActiveError:
    return RunActiveError(
        f"A run is still active in conversation {conversation_id}.",
        tools="Wait for it with get_conversation, speak into it with send_message(interject=true), "
        "or end it with cancel_run.",
        commands="See it with `mcp-swarms show`, speak into it with `mcp-swarms interject`, or "
        "end it with `mcp-swarms cancel`.",
    )
