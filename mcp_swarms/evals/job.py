"""Many runs under one budget, several at once, that continue where they stopped.

Each row is an ordinary stored run. Its id is a hash of what it asks, so doing a job again finds
the rows that are done, even after its file was edited. They belong to an owner of their own, which
keeps them out of the user's list.
"""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from pydantic import Field

from mcp_swarms.core.budget import Account, Limits, current_job_budget
from mcp_swarms.core.journal import digest
from mcp_swarms.errors import InvalidInputError, RunActiveError, SameLimitError
from mcp_swarms.evals.checks import CheckedRow, RowChecks
from mcp_swarms.results.result import Result, result_of
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments
from mcp_swarms.runs.executor import RunHandle
from mcp_swarms.runs.identity import row_digests
from mcp_swarms.runs.owner import JOBS_SUFFIX, current_owner
from mcp_swarms.runs.planner import SharedFiles
from mcp_swarms.runs.service import Runs
from mcp_swarms.settings import Settings
from mcp_swarms.store.records import Status
from mcp_swarms.text import counted
from mcp_swarms.validation import Strict

logger = logging.getLogger("mcp_swarms")
GRACE_SECONDS = 15
# The ids that commit fb11646 gave to rows have none.
_KEY_PREFIX = "row"
# Finished rows wait in memory for a slower one before them.
_MOST_ROWS_AHEAD = 500


class JobOptions(Strict):
    #: For the whole job, including what it spent before it was interrupted.
    max_cost_usd: float | None = Field(None, gt=0)
    concurrency: int = Field(8, ge=1, le=128)
    #: Delete the stored runs of these rows, and pay for them again.
    fresh: bool = False


@dataclass
class Progress:
    """How far a job is. An observer first gets it before anything is spent."""

    total: int = 0
    done: int = 0
    failed: int = 0
    cost_usd: float = 0
    max_cost_usd: float = 0
    #: For the runs that were not done at the start, and the reply that a first guess assumes.
    likely_usd: float = 0
    reply_tokens: int = 0
    unpriced: set[str] = field(default_factory=set)
    is_out_of_money: bool = False
    is_draining: bool = False
    #: Where `likely_usd` comes from, in words.
    basis: str = ""


OnProgress = Callable[[Progress], None]


@dataclass
class _Row:
    start: StartArguments
    checked: CheckedRow
    #: A hash of what it asks. It is also the conversation's id, unless a release stored the row.
    key: str
    conversation_id: str
    limits: Limits
    status: Status | None = None
    cost_usd: float = 0


class Job:
    def __init__(self, runs: Runs, options: JobOptions, on_progress: OnProgress) -> None:
        self.runs, self._options, self._on_progress = runs, options, on_progress
        ceiling = runs.settings.max_cost_usd
        self._account = Account(options.max_cost_usd or min(Limits().max_cost_usd, ceiling))
        self.progress = Progress(max_cost_usd=self._account.limit_usd)
        self._checks = RowChecks(runs)
        self._rows: list[_Row] = []
        self._to_delete: list[str] = []
        self._active: set[RunHandle] = set()
        at_once = min(options.concurrency, runs.settings.max_active_runs or options.concurrency)
        self._slots = asyncio.Semaphore(at_once)

    async def prepare(
        self, rows: Iterable[tuple[str, StartArguments]], reply_tokens: int, fill_gaps: bool = False
    ) -> None:
        """Check each (place, run) and find what is done already. This spends nothing.

        With `fill_gaps`, a run that completed although some of its calls failed is resumed too.
        """
        stored = await self.runs.row_ids()
        has_released = any(not key.startswith(_KEY_PREFIX) for key in stored)
        seen: Counter[str] = Counter()
        for place, start in rows:
            try:
                files = await self._checks.files(start)
                checked = await self._checks.check(start, files, reply_tokens)
            except InvalidInputError as error:
                raise InvalidInputError(f"{place}: {error}" if place else str(error)) from None
            listed = [(file.path, file.media_type, text) for file, text in files.digests.items()]
            released_files = files.attached.files if has_released else None
            names = row_digests(start, checked.plan, [listed, checked.aliases], released_files)
            seen.update(names)  # A repeated row is asked again.
            current, *released = (digest([name, seen[name]]) for name in names)
            key = _KEY_PREFIX + current
            earlier = next((stored[k] for k in (key, *released) if k in stored), None)
            limits = self._limits(start, checked.plan.limits)
            self._rows.append(_Row(start, checked, key, earlier or key, limits))
        await self._find_earlier(set(stored.values()), fill_gaps)
        for row in self._rows:
            if row.status != "completed":
                self.progress.unpriced.update(row.checked.unpriced)
                self.progress.likely_usd += row.checked.likely_usd
        self.progress.total, self.progress.reply_tokens = len(self._rows), reply_tokens
        self.progress.basis = self._checks.basis(reply_tokens)
        without_key = [row for row in self._rows if row.status and row.key not in stored]
        _warn_of_aliases(without_key)
        self._on_progress(self.progress)
        # Last, as the observer may raise to stop the job.
        for conversation_id in self._to_delete:
            await self.runs.delete(conversation_id)
        if without_key:
            await self.runs.set_row_keys({row.conversation_id: row.key for row in without_key})

    async def files(self, start: StartArguments) -> SharedFiles:
        """What a row reads. It is kept for the rows that name the same."""
        return await self._checks.files(start)

    async def results(self) -> AsyncGenerator[Result | None, None]:
        """Each row's result, in order. None for a row that the budget did not let start."""
        current_job_budget.set(self._account)
        ahead: deque[asyncio.Task[Result | None]] = deque()
        try:
            for row in self._rows:
                ahead.append(asyncio.create_task(self._finish(row)))
                if len(ahead) >= _MOST_ROWS_AHEAD:
                    yield await ahead.popleft()
            while ahead:
                yield await ahead.popleft()
        finally:
            for task in ahead:
                task.cancel()
            await asyncio.gather(*ahead, return_exceptions=True)

    async def drain(self) -> None:
        """Wait a little for the replies that are being paid for, as a later start can use them."""
        if self._active:
            self.progress.is_draining = True
            self._on_progress(self.progress)
            await asyncio.gather(*(self.runs.drain(run, GRACE_SECONDS) for run in self._active))

    def _limits(self, start: StartArguments, limits: Limits) -> Limits:
        if "max_cost_usd" in start.common.model_fields_set:
            return limits
        whole = min(self._account.limit_usd, self.runs.settings.max_cost_usd)
        return limits.model_copy(update={"max_cost_usd": whole})

    async def _find_earlier(self, stored: set[str], fill_gaps: bool) -> None:
        rows = {row.conversation_id: row for row in self._rows if row.conversation_id in stored}
        for conversation_id, state in (await self.runs.row_states(list(rows))).items():
            row = rows[conversation_id]
            if state.status == "running":
                raise RunActiveError(
                    "This job is running in another process. Wait for it, or stop it."
                )
            if self._options.fresh:
                self._to_delete.append(conversation_id)
                row.conversation_id = row.key
                continue
            row.status, row.cost_usd = state.status, state.cost_usd
            if fill_gaps and row.status == "completed":
                stored_run = (await self.runs.snapshot(RunHandle(conversation_id, 1))).run
                row.status = "completed" if stored_run.outcome.is_final else "failed"
            self._account.counted_usd += state.counted_usd
            self.progress.cost_usd += row.cost_usd
            self.progress.done += row.status == "completed"

    async def _finish(self, row: _Row) -> Result | None:
        handle, progress = RunHandle(row.conversation_id, 1), self.progress
        async with self._slots:
            if row.status == "completed" or progress.is_out_of_money:
                return result_of(await self.runs.snapshot(handle)) if row.status else None
            self._active.add(handle)
            await self._launch(row)
            async for _ in self.runs.follow(handle, None):
                pass
            self._active.remove(handle)
            result = result_of(await self.runs.snapshot(handle))
            progress.cost_usd += (result.usage.cost_usd or 0) - row.cost_usd
            own_left = row.limits.max_cost_usd - (result.usage.cost_usd or 0)
            if result.status == "stopped" and result.stop_reason == "max_cost_usd":
                progress.is_out_of_money |= self._account.left_usd <= own_left + 1e-9
            if not (progress.is_out_of_money and result.status == "stopped"):
                progress.done += 1
                progress.failed += result.status != "completed"
            self._on_progress(progress)
            return result

    async def _launch(self, row: _Row) -> None:
        if row.status is None:
            common = row.start.common.model_copy(update=dict(row.limits))
            files = await self._checks.files(row.start)
            await self.runs.start_row(replace(row.start, common=common), row.conversation_id, files)
            return
        resume = ResumeArguments(conversation_id=row.conversation_id, **dict(row.limits))
        with suppress(SameLimitError):  # The row's own limit stopped it, and that has not changed.
            await self.runs.resume(resume)


def failure_of(result: Result) -> str | None:
    """Why a row failed. The job's budget running out is no failure."""
    if result.status == "stopped" and result.stop_reason != "max_cost_usd":
        return f"It stopped at {result.stop_reason}."  # A higher budget would not help.
    if result.status != "failed":
        return None
    # The first is the run's own, which for one model only repeats that model's.
    return result.failures[-1 if len(result.agents) == 1 else 0].message


def _warn_of_aliases(released: list[_Row]) -> None:
    """Those rows recorded only an alias's name. From now on they count as its present target's."""
    if rows := [row for row in released if row.checked.aliases]:
        names = ", ".join(sorted({name for row in rows for name in row.checked.aliases}))
        logger.warning(
            "An earlier version stored %s of %s, and not the model or address behind the name. "
            "They are used as they are. If you have changed either since, repeat with --fresh.",
            counted(len(rows), "run"),
            names,
        )


@asynccontextmanager
async def open_job(
    settings: Settings, options: JobOptions, on_progress: OnProgress
) -> AsyncIterator[Job]:
    # One budget needs one process, so a job never goes to a cluster.
    settings = settings.with_commands()  # Only a terminal or the user's own program starts a job.
    runs = Runs(settings.model_copy(update={"database_url": None, "temporal_address": None}))
    owner = current_owner.set(current_owner.get() + JOBS_SUFFIX)
    job = Job(runs, options, on_progress)
    try:
        yield job
    finally:
        try:
            await job.drain()
        finally:
            await runs.close()
            current_owner.reset(owner)
            current_job_budget.set(None)
