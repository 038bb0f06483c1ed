"""What the caller's own finished runs say about the cost of the next one."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from mcp_swarms.core.calls.input_size import likely_tokens
from mcp_swarms.core.estimate import LIKELY_REPLY
from mcp_swarms.core.journal import Answer, Attempt, Charge, Entry, Posted
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import Model
from mcp_swarms.runs.likely_cost import Rates, Sample, Totals, fitted_rates
from mcp_swarms.runs.owner import current_owner
from mcp_swarms.runs.planner import PlannedRun, Planner
from mcp_swarms.runs.workload import Workload
from mcp_swarms.store.records import Plan
from mcp_swarms.threads import in_thread

if TYPE_CHECKING:
    from mcp_swarms.store.store import Store

# How many runs a fit uses, and among how many of the latest they are looked for.
_MOST_USED, _MOST_SEARCHED = 5, 100


@dataclass(frozen=True)
class Learned:
    rates: Rates
    #: The conversation and the number of each run that they were fitted to.
    runs: frozenset[tuple[str, int]]


class PastRuns:
    """For one dry run or one job. It reads the store once for each kind of run and model."""

    def __init__(self, store: Callable[[], Awaitable["Store"]], planner: Planner) -> None:
        self._store, self._planner = store, planner
        self._learned: dict[tuple[object, ...], Learned | None] = {}

    async def learned(self, run: PlannedRun, name: str | None, model: Model) -> Learned | None:
        """From the latest runs like `run` that called this model. None if there is none."""
        key = name, *_kind(run.plan, name, run.pattern.variant_options)
        if key not in self._learned:
            self._learned[key] = await self._learn(run, name, model)
        return self._learned[key]

    async def _learn(self, run: PlannedRun, name: str | None, model: Model) -> Learned | None:
        store, variant = await self._store(), run.pattern.variant_options
        latest = await store.completed_runs(
            current_owner.get(), run.plan.pattern, model.name, _MOST_SEARCHED
        )
        kind = _kind(run.plan, name, variant)
        alike = [place for place, plan in latest.items() if _kind(plan, name, variant) == kind]
        samples = {
            place: sample
            for place in alike[:_MOST_USED]
            if (sample := await self._sample(*place, name, model))
        }
        return Learned(fitted_rates([*samples.values()]), frozenset(samples)) if samples else None

    async def _sample(
        self, conversation_id: str, number: int, name: str | None, model: Model
    ) -> Sample | None:
        store, owner = await self._store(), current_owner.get()
        try:
            found = await store.snapshot(
                owner, conversation_id, number, start=0, whole_journal=True
            )
            pattern = await self._planner.pattern(found.run.plan)
        except InvalidInputError:  # It has just been deleted, or its plugin has changed since.
            return None
        opening, *posted = (entry for entry in found.entries if isinstance(entry, Posted))
        messages = found.messages[: opening.message.index + 1]
        run = PlannedRun(found.run.plan, pattern, opening, messages, number)

        def measure() -> Sample | None:
            turns = Workload(run, model.traits.window).turns().get(name)
            used = _used(found.entries, model.name)
            replies = [likely_tokens(entry.message.content) for entry in posted]
            return Sample(turns, used, fmean(replies or [0])) if turns and used.calls else None

        return await in_thread(measure)


def _kind(plan: Plan, name: str | None, variant_options: Sequence[str]) -> tuple[object, ...]:
    """What runs must share for one to be scaled to another."""
    agents = [agent for agent in plan.agents if agent.model_name == name]
    return (
        plan.pattern,
        *(plan.options.get(option) for option in variant_options),
        frozenset(tool for agent in agents for tool in agent.tools),
        frozenset(agent.reasoning_effort for agent in agents),
    )


def _used(entries: Sequence[Entry], model: str) -> Totals:
    attempts = {e.seq: e for e in entries if isinstance(e, Attempt) and e.model == model}
    charges = (e for e in entries if isinstance(e, Charge) and e.attempt in attempts)
    usages = [charge.usage for charge in charges if charge.usage.input_tokens]
    # A call without a report may be stored with its whole output limit, which is seldom billed.
    reported = [usage.output_tokens for usage in usages if not usage.estimated]
    usual = fmean(reported or [LIKELY_REPLY])
    return Totals(
        calls=len(usages),
        input=sum(usage.input_tokens for usage in usages),
        cached=sum(usage.cached_tokens for usage in usages),
        output=sum(reported) + sum(min(u.output_tokens, usual) for u in usages if u.estimated),
        searches=_searches(entries, model),
    )


def _searches(entries: Sequence[Entry], model: str) -> float:
    """An answer does not name its model, so each model gets its share by calls."""
    models = [entry.model for entry in entries if isinstance(entry, Attempt)]
    searches = sum(entry.reply.searches for entry in entries if isinstance(entry, Answer))
    return searches * models.count(model) / max(len(models), 1)
