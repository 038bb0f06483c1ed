"""`Result`: a run's status, answer, messages and usage, as tools and commands return them."""

from typing import Any

from pydantic import BaseModel, Field

from mcp_swarms.core.conversation import PublicMessage
from mcp_swarms.core.findings import Review
from mcp_swarms.core.journal import Ledger
from mcp_swarms.models.base import Usage
from mcp_swarms.store.records import Snapshot, Status, StopReason

INDEX_URI = "swarm://conversations"


class Participant(BaseModel):
    agent_name: str
    model_name: str


class Row(PublicMessage):
    truncated: bool = False


class Problem(BaseModel):
    agent_name: str | None
    message: str

    def __str__(self) -> str:
        return f"{self.agent_name or 'The run'}: {self.message}"


class Result(BaseModel):
    conversation_id: str
    uri: str
    agents: list[Participant]
    status: Status
    stop_reason: StopReason | None
    answer: str | None
    data: Any
    review: Review | None = Field(None, exclude_if=lambda review: review is None)
    messages: list[Row]
    failures: list[Problem]
    usage: Usage
    usage_by_agent: dict[str, Usage]
    answer_truncated: bool = False
    warnings: list[str]
    next_cursor: str | None = None
    next_step: str | None


def uri_of(conversation_id: str) -> str:
    return f"{INDEX_URI}/{conversation_id}"


def result_of(snapshot: Snapshot) -> Result:
    """The whole result, with nothing cut."""
    run, ledger = snapshot.run, Ledger(snapshot.entries)
    outcome = run.outcome
    failures = [Problem(agent_name=f.agent_name, message=f.message) for f in ledger.failures]
    if outcome.error:
        failures.insert(0, Problem(agent_name=None, message=outcome.error))
    if snapshot.unsaved:
        ledger.warnings.insert(
            0, f"{snapshot.unsaved} Keep this server running: it saves the run once it can."
        )
    if snapshot.lacks_worker:
        ledger.warnings.insert(
            0,
            "No worker has taken this run yet. If that lasts, the operator should check Temporal, "
            "or start another `mcp-swarms worker`.",
        )
    return Result(
        conversation_id=run.conversation_id,
        uri=uri_of(run.conversation_id),
        agents=[
            Participant(agent_name=agent.agent_name, model_name=agent.model_name or "")
            for agent in run.plan.agents
        ],
        status=outcome.status,
        stop_reason=outcome.stop_reason,
        answer=outcome.answer,
        data=outcome.data,
        review=outcome.review,
        messages=[Row(**message.row()) for message in snapshot.messages],
        failures=failures,
        usage=ledger.usage,
        usage_by_agent=ledger.usage_by_agent,
        warnings=ledger.warnings,
        next_step=_next_step(snapshot),
    )


def _next_step(snapshot: Snapshot) -> str | None:
    run = snapshot.run
    this = f'conversation_id="{run.conversation_id}"'
    if not snapshot.is_latest:
        return f"The conversation has continued since. get_conversation({this}) has its latest run."
    match run.outcome.status:
        case "running":
            return f"Still running. Call get_conversation({this}) to wait; do not start it again."
        case "completed":
            return None
        case "stopped":
            limit = run.outcome.stop_reason or ""
            reached = f"{limit}={getattr(run.plan.limits, limit):g}"
            step = f"To go on, call resume_run({this}) with a higher {limit}."
            if usd := run.outcome.needs_usd:
                step += f" It needs about ${usd:.2f} in total."
            return f"It stopped at {reached}. {step}"
        case "failed":
            return f"Fix the cause in `failures`, then call resume_run({this}). Replies are kept."
        case _:
            return f"Call resume_run({this}) to go on. Finished replies are not paid for again."
