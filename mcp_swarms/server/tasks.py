"""The Tasks extension. A task is only another name for a run, so it needs no state of its own."""

import asyncio
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcp_swarms.core.journal import Retry
from mcp_swarms.errors import ConversationNotFoundError
from mcp_swarms.results.markdown import spending, state
from mcp_swarms.results.result import result_of
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.service import Runs
from mcp_swarms.server import responses
from mcp_swarms.server.responses import as_protocol_errors
from mcp_swarms.store.records import Snapshot
from mcp_swarms.text import shorten

EXTENSION = "io.modelcontextprotocol/tasks"
POLL_MILLISECONDS = 1000
_ID = re.compile(r"(\w{1,64})\.([1-9][0-9]{0,8})\.([0-9]{1,9})(\.final)?", re.ASCII)
Context = ServerRequestContext[Any]
# The SDK has no types for this extension, and drops a model's null `ttlMs`, which is required.
Wire = dict[str, Any]


@dataclass(frozen=True)
class TaskId:
    handle: RunHandle
    #: A task that has ended may not restart, so each resume of a run is a new task.
    resumes: int
    #: Whether the call asked for `output_type="final"`.
    final: bool

    def __str__(self) -> str:
        run = f"{self.handle.conversation_id}.{self.handle.number}"
        return f"{run}.{self.resumes}{'.final' if self.final else ''}"


class TaskParams(types.RequestParams):
    task_id: str


def declared(context: Context) -> bool:
    """Whether this request may be answered with a task. Older revisions cannot carry one."""
    capabilities = context.session.client_capabilities
    extensions = (capabilities and capabilities.extensions) or {}
    return EXTENSION in extensions and context.protocol_version in MODERN_PROTOCOL_VERSIONS


async def created(runs: Runs, handle: RunHandle, final: bool) -> Wire:
    """The answer to the tool call that started or resumed a run."""
    snapshot = await runs.snapshot(handle)
    task = _describe(TaskId(handle, _resumes(snapshot), final), snapshot)
    # Even if the run is over already, as only `tasks/get` can carry its result.
    return task | {"resultType": "task", "status": "working"}


class Tasks:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def add_to(self, server: Server[Any]) -> None:
        server.extensions[EXTENSION] = {}
        server.add_request_handler("tasks/get", TaskParams, self.on_get)
        server.add_request_handler("tasks/cancel", TaskParams, self.on_cancel)
        server.add_request_handler("tasks/update", TaskParams, self.on_update)

    async def on_get(self, context: Context, params: TaskParams) -> Wire:
        task_id, snapshot = await self._find(context, params.task_id)
        task, status = _describe(task_id, snapshot), snapshot.run.outcome.status
        if task_id.resumes == _resumes(snapshot) and status in ("running", "cancelled"):
            return task | {"status": "working" if status == "running" else "cancelled"}
        # A task's `failed` is for protocol errors. A run that failed, or whose server died, has
        # a result, which says how to resume it.
        response = responses.launch_response(task_id.handle, result_of(snapshot), task_id.final)
        result = response.model_dump(mode="json", by_alias=True, exclude_none=True)
        return task | {"status": "completed", "result": result}

    async def on_cancel(self, context: Context, params: TaskParams) -> Wire:
        task_id, snapshot = await self._find(context, params.task_id)
        if task_id.resumes == _resumes(snapshot) and snapshot.run.outcome.status == "running":
            with as_protocol_errors():
                await asyncio.shield(self._runs.request_cancel(task_id.handle))
        return {}

    async def on_update(self, context: Context, params: TaskParams) -> Wire:
        """No run asks for input, and responses that nobody asked for are to be ignored."""
        await self._find(context, params.task_id)
        return {}

    async def _find(self, context: Context, text: str) -> tuple[TaskId, Snapshot]:
        if not declared(context):
            raise MCPError(
                types.MISSING_REQUIRED_CLIENT_CAPABILITY,
                f"Declare the extension {EXTENSION} to use tasks, or call get_conversation.",
                {"requiredCapabilities": {"extensions": {EXTENSION: {}}}},
            )
        with as_protocol_errors():
            if match := _ID.fullmatch(text):
                task_id = TaskId(RunHandle(match[1], int(match[2])), int(match[3]), bool(match[4]))
                if task_id.handle.number <= (await self._runs.latest(match[1])).number:
                    snapshot = await self._runs.snapshot(task_id.handle)
                    if task_id.resumes <= _resumes(snapshot):
                        return task_id, snapshot
            raise ConversationNotFoundError(
                f"Unknown task {shorten(text, 60)!r}. list_conversations finds every stored run."
            )


def _resumes(snapshot: Snapshot) -> int:
    return sum(isinstance(entry, Retry) for entry in snapshot.entries)


def _describe(task_id: TaskId, snapshot: Snapshot) -> Wire:
    run, result = snapshot.run, result_of(snapshot)
    elapsed = max([run.outcome.elapsed, *(entry.elapsed for entry in snapshot.entries)])
    summary = f"Conversation {run.conversation_id} is {state(result)}: {spending(result.usage)}."
    if result.status == "running" and len(result.messages) > 1:
        summary += " " + shorten(f"{result.messages[-1].role}: {result.messages[-1].content}", 200)
    return {
        "taskId": str(task_id),
        "statusMessage": summary,
        "createdAt": _timestamp(run.plan.started_at),
        "lastUpdatedAt": _timestamp(run.plan.started_at + elapsed),
        "ttlMs": None,
        "pollIntervalMs": POLL_MILLISECONDS,
    }


def _timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
