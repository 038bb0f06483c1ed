"""The Temporal client and worker. Temporal retries a run on workers until one finishes it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any, Self

from temporalio import activity, workflow
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from mcp_swarms.errors import StoreError
from mcp_swarms.store.records import Ticket
from mcp_swarms.text import scrub, shorten
from mcp_swarms.threads import in_thread

#: Takes a ticket and Temporal's attempt. False passes the run to the next attempt.
Execute = Callable[[Ticket, int], Coroutine[Any, Any, bool]]
_HEARTBEAT_SECONDS = 2
# A frozen worker's open poll can take one more attempt, so a take-over may take twice this.
_HEARTBEAT_TIMEOUT = timedelta(seconds=10)
_REQUEST_SECONDS = 10
_NO_TIMEOUT = timedelta(days=3650)


@workflow.defn(name="swarm_run")
class _RunWorkflow:
    @workflow.run
    async def run(self, ticket: str) -> None:
        await workflow.execute_activity(
            "play",
            ticket,
            heartbeat_timeout=_HEARTBEAT_TIMEOUT,
            start_to_close_timeout=_NO_TIMEOUT,  # The run has its own limit.
            # The store caps the attempts, since only it can tell a hand-over from a crash.
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=2)),
        )


@dataclass
class Temporal:
    _client: Client
    _address: str
    _queue: str

    @classmethod
    async def connect(cls, address: str, store_identity: str) -> Self:
        # Temporal's own variables give the namespace, the API key and TLS.
        options = ClientConfig.load_client_connect_config(disable_file=True)
        options["target_host"] = address
        async with _explained(address):
            client = await Client.connect(**options, runtime=_runtime())
        return cls(client, address, f"mcp-swarms-{store_identity}")

    async def check(self) -> None:
        async with _explained(self._address):
            request = DescribeNamespaceRequest(namespace=self._client.namespace)
            await self._client.workflow_service.describe_namespace(request)

    async def dispatch(self, ticket: Ticket) -> None:
        """Does nothing if the run is already dispatched."""
        async with _explained(self._address):
            await self._client.start_workflow(
                _RunWorkflow.run,
                str(ticket),
                id=f"{self._queue}/{ticket}",
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )

    async def work(self, execute: Execute, most_runs: int, stop: asyncio.Event) -> None:
        """Take runs until `stop` is set, then wait for those that were taken.

        `execute` runs on the caller's loop, where an algorithm may block. Heartbeats use another.
        """
        loop = asyncio.get_running_loop()

        def on_loop(work: Coroutine[Any, Any, bool]) -> asyncio.Future[bool]:
            return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))

        @activity.defn(name="play")
        async def execute_activity(ticket: str) -> None:
            await _heartbeat_during(on_loop(execute(Ticket.read(ticket), activity.info().attempt)))

        async def poll() -> None:
            async with self._worker(execute_activity, most_runs):
                await on_loop(stop.wait())

        await in_thread(asyncio.run, poll())

    def _worker(self, execute: Callable[..., Any], most_runs: int) -> Worker:
        return Worker(
            self._client,
            task_queue=self._queue,
            workflows=[_RunWorkflow],
            activities=[execute],
            max_concurrent_activities=most_runs,
            max_heartbeat_throttle_interval=timedelta(seconds=1),
            graceful_shutdown_timeout=_NO_TIMEOUT,  # `execute` bounds it.
            # The workflow is one line: it needs no sandbox, and no cache to tie it to a worker.
            workflow_runner=UnsandboxedWorkflowRunner(),
            max_cached_workflows=0,
            # A busy worker that took more of its steps would let them time out, and get them again.
            max_concurrent_workflow_tasks=4,
            disable_eager_activity_execution=True,
            # Each poll that a frozen worker leaves open can cost a run one more time-out.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        )


@cache
def _runtime() -> Runtime:
    """By default Temporal logs to stdout, which may be carrying the protocol."""
    logs = LoggingConfig(
        LoggingConfig.default.filter, LogForwardingConfig(logging.getLogger(__name__))
    )
    return Runtime(telemetry=TelemetryConfig(logging=logs))


async def _heartbeat_during(work: asyncio.Future[bool]) -> None:
    with suppress(asyncio.CancelledError):  # Temporal has given up on this attempt.
        while not (await asyncio.wait([work], timeout=_HEARTBEAT_SECONDS))[0]:
            activity.heartbeat()
    if work.cancel() or not work.result():
        raise ApplicationError(
            "The run is handed over to another worker.",
            next_retry_delay=timedelta(seconds=0.5),
            category=ApplicationErrorCategory.BENIGN,
        )


@asynccontextmanager
async def _explained(address: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_REQUEST_SECONDS):
            yield
    except (RPCError, RuntimeError, TimeoutError) as error:  # Connecting raises RuntimeError.
        cause = shorten(scrub(str(error)), 200).rstrip(".") or "no answer"
        raise StoreError(
            f"Temporal at {address} is not available: {cause}. Check that it is running, and "
            "MCP_SWARMS_TEMPORAL_ADDRESS."
        ) from error
