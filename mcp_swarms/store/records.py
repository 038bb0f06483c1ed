"""What the store holds, as plain records."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Entry
from mcp_swarms.core.spec import AgentSpec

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


class Plan(BaseModel):
    """All that it takes to play a run, apart from its journal."""

    pattern: str
    options: dict[str, Any]
    agents: list[AgentSpec]
    limits: Limits
    seed: int
    started_at: float
    answer_schema: dict[str, Any] | None = None


class Outcome(BaseModel):
    status: Status = "running"
    stop_reason: StopReason | None = None
    answer: str | None = None
    data: Any = None
    #: Why the run failed, where that is not already an agent's failure in the journal.
    error: str | None = None
    #: The failed calls that ended the run, which a resume makes again.
    retry: list[str] = []
    elapsed: float = 0


INTERRUPTED = Outcome(status="interrupted", stop_reason="interrupted")


@dataclass
class StoredRun:
    conversation_id: str
    number: int
    plan: Plan
    outcome: Outcome
    owner: str = ""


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


@dataclass(frozen=True)
class Request:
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
