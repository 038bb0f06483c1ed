"""A cluster's worker: it executes the runs that Temporal assigns, from where their journals end."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field

from opentelemetry import context, propagate

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.errors import InvalidInputError, StoreError, SupersededError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.cluster.temporal import Temporal
from mcp_swarms.runs.local import RunPool
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.planner import Planner
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Outcome, Snapshot, Ticket
from mcp_swarms.store.store import Store
from mcp_swarms.text import scrub
from mcp_swarms.threads import in_thread

logger = logging.getLogger(__name__)
SWEEP_SECONDS = 5
_SAVING_SECONDS = 5


@dataclass
class Worker:
    _planner: Planner
    _store: Store
    _temporal: Temporal
    _pool: RunPool
    _leaving: asyncio.Event = field(default_factory=asyncio.Event)
    _grace_seconds: float = 0

    async def work(self, most_runs: int) -> None:
        """Execute runs until `leave` is called and every run has been handed over."""
        sweeper = asyncio.create_task(self._sweep())
        try:
            await self._temporal.work(self._attempt, most_runs, self._leaving)
        finally:
            sweeper.cancel()
            await self._pool.halt_all("handed_over", _SAVING_SECONDS)

    def leave(self, grace_seconds: float) -> None:
        """Send no more calls, and give those in flight this long to finish."""
        self._grace_seconds = grace_seconds
        self._leaving.set()
        logger.info("Handing over, within %g s.", grace_seconds)

    async def _attempt(self, ticket: Ticket, attempt: int) -> bool:
        """Claim and execute the run, and return whether it is over."""
        try:
            if self._leaving.is_set():
                return False
            found = await self._store.claim(ticket, attempt)
            return found is None or await self._execute(found)
        except SupersededError as error:
            # If Temporal has lost its state and counts from 1 again, its attempts catch up.
            logger.info("%s", error)
        except StoreError as error:
            logger.warning("%s", error)
        return False

    async def _execute(self, found: Snapshot) -> bool:
        run = found.run
        try:
            loaded = await self._planner.load(found)
        except InvalidInputError as error:
            problem = f"A worker cannot execute this run. {scrub(str(error))}"
            run.outcome = Outcome(status="failed", stop_reason="error", error=problem)
            await self._store.finish_run(run)
            return True
        current_owner.set(run.owner)
        token = context.attach(propagate.extract(run.trace))
        active, finishing = self._pool.start(self._store, loaded, ExitStack())
        context.detach(token)
        leaving = asyncio.create_task(self._leaving.wait())
        try:
            await asyncio.wait([finishing, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not finishing.done():
                await active.drain(self._grace_seconds)
        finally:
            leaving.cancel()
            active.halt("handed_over")
        await asyncio.wait([finishing], timeout=_SAVING_SECONDS)
        return finishing.done() and finishing.result()

    async def _sweep(self) -> None:
        """Dispatch runs that Temporal never received, or has lost."""
        while True:
            try:
                for ticket in await self._store.sweep(SWEEP_SECONDS):
                    await self._temporal.dispatch(ticket)
            except StoreError as error:
                logger.warning("%s", error)
            await asyncio.sleep(SWEEP_SECONDS)


@asynccontextmanager
async def connected(settings: Settings, temporal_address: str) -> AsyncIterator[Worker]:
    settings = settings.for_http()  # Its runs are other people's.
    planner = Planner(Models(settings), Plugins(settings.home))
    with closing(await in_thread(Store, settings)) as store:
        temporal = await Temporal.connect(temporal_address, await store.identity())
        await temporal.check()
        # Importing LiteLLM would add seconds to the first take-over.
        for load in planner.models.clients_of([None, *planner.models.defaults()]):
            await in_thread(load)
        yield Worker(planner, store, temporal, RunPool(planner.chargeable))
