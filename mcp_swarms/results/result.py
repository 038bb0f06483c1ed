"""`Result`: a run's status, answer, messages and usage, as tools and commands return them."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import SkipJsonSchema

from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.core.activity import AgentActivity, activity_of
from mcp_swarms.core.conversation import PublicMessage
from mcp_swarms.core.estimate import Estimate
from mcp_swarms.core.journal import Ledger
from mcp_swarms.core.sections import Section
from mcp_swarms.core.sources import CitedSource, merged_sources
from mcp_swarms.models.base import Usage
from mcp_swarms.store.records import Plan, Snapshot, Status, StopReason
from mcp_swarms.text import shorten

INDEX_URI = "swarm://conversations"
SECTIONS = [section for entry in PATTERNS.values() for section in entry.sections]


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


def _is_none(value: object) -> bool:
    return value is None


class _Answer(BaseModel):
    conversation_id: str
    uri: str
    agents: list[Participant]
    status: Status | Literal["estimated"]
    stop_reason: StopReason | None
    failures: list[Problem]
    answer: str | None
    data: Any


if TYPE_CHECKING:
    _WithSections = _Answer
else:
    _fields = {s.name: (s.model | None, Field(None, exclude_if=_is_none)) for s in SECTIONS}
    _WithSections = create_model("Sections", __base__=_Answer, **_fields)


class Result(_WithSections):
    sources: list[CitedSource] | None = Field(None, exclude_if=_is_none)
    estimate: Estimate | None = Field(None, exclude_if=_is_none)
    activity: list[AgentActivity] | None = Field(None, exclude_if=_is_none)
    messages: list[Row]
    usage: Usage
    usage_by_agent: dict[str, Usage]
    answer_truncated: bool = False
    warnings: list[str]
    next_cursor: str | None = None
    #: For a run that stopped at `max_cost_usd`: about the total with which it could go on.
    needs_usd: float | None = Field(None, exclude_if=_is_none)
    next_step: str | None
    #: The answer's citations that failed their check. It is for pages: callers have `warnings`.
    marked: SkipJsonSchema[frozenset[str]] = Field(frozenset(), exclude=True)

    @property
    def sections(self) -> list[tuple[Section[Any], Any]]:
        """Those that it has, each with its value."""
        return [(section, value) for section in SECTIONS if (value := section.of(self))]

    @property
    def answer_section(self) -> Section[Any] | None:
        """The one whose Markdown is the answer."""
        return next((section for section, _ in self.sections if section.is_answer), None)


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
    names, is_running = (a.agent_name for a in run.plan.agents), outcome.status == "running"
    ledger.warnings[:0] = (_unposted(text, is_running) for text in snapshot.unposted)
    sources = merged_sources(snapshot.messages)
    may_search = any("web" in agent.tools for agent in run.plan.agents)
    return Result(
        conversation_id=run.conversation_id,
        uri=uri_of(run.conversation_id),
        agents=_line_up(run.plan),
        status=outcome.status,
        stop_reason=outcome.stop_reason,
        answer=outcome.answer,
        data=outcome.data,
        sources=sources if sources or may_search else None,
        activity=activity_of(names, snapshot.entries) if is_running else None,
        messages=[Row(**message.row()) for message in snapshot.messages],
        failures=failures,
        usage=ledger.usage,
        usage_by_agent=ledger.usage_by_agent,
        warnings=ledger.warnings,
        marked=ledger.marked,
        needs_usd=outcome.needs_usd,
        next_step=_next_step(snapshot),
        **(outcome.model_extra or {}),
    )


def estimated_result(
    plan: Plan, conversation_id: str | None, estimate: Estimate, warnings: list[str]
) -> Result:
    """A dry run's. It has an id only if it would continue a conversation."""
    step = (
        f"{estimate.summary} Nothing was spent or stored. To run it, make the same call without "
        "dry_run."
    )
    if not estimate.fits:
        step += (
            f" It may stop early, at max_cost_usd={plan.limits.max_cost_usd:g} or "
            f"max_calls={plan.limits.max_calls}, or not start: a call first reserves the most that "
            "it can cost. Raise those, or ask for less."
        )
    return Result(
        conversation_id=conversation_id or "",
        uri=uri_of(conversation_id) if conversation_id else "",
        agents=_line_up(plan),
        status="estimated",
        stop_reason=None,
        answer=None,
        data=None,
        estimate=estimate,
        messages=[],
        failures=[],
        usage=Usage(),
        usage_by_agent={},
        warnings=warnings,
        next_step=step,
    )


def _line_up(plan: Plan) -> list[Participant]:
    return [
        Participant(agent_name=a.agent_name, model_name=a.model_name or "") for a in plan.agents
    ]


def _unposted(text: str, is_running: bool) -> str:
    if is_running:
        return f"Your interjection will be posted before the next turn: {shorten(text, 100)}"
    return f"The run ended before your interjection was posted. A resume posts it: {text}"


def _next_step(snapshot: Snapshot) -> str | None:
    run = snapshot.run
    this = f'conversation_id="{run.conversation_id}"'
    if not snapshot.is_latest:
        return f"The conversation has continued since. get_conversation({this}) has its latest run."
    match run.outcome.status:
        case "running":
            return f"Still running. Call get_conversation({this}) to wait; do not start it again."
        case "completed" if run.outcome.is_final:
            return None
        case "completed":
            return f"Fix the cause in `failures`. resume_run({this}) then asks only who is missing."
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
