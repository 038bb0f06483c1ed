"""From a call to a plan. Whatever can be refused is refused here, before anything is spent."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mcp_swarms.catalog.extensions import Extensions
from mcp_swarms.catalog.offers import OFFERS, Past
from mcp_swarms.catalog.teams import one_per_model
from mcp_swarms.core.answer_schema import shape_of
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.spec import AgentSpec, roster
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.arguments import Resume, Start
from mcp_swarms.store.records import Plan, StoredRun


@dataclass
class Planner:
    models: Models
    extensions: Extensions

    async def plan(self, start: Start, past: Past) -> Plan:
        shared = start.shared
        if shared.answer_schema is not None:
            try:
                shape_of(shared.answer_schema)
            except InvalidInputError as error:
                raise InvalidInputError(f"`answer_schema`: {error}") from None
        ceiling = self.models.settings.max_cost_usd
        limits = Limits(max_cost_usd=min(Limits().max_cost_usd, ceiling))
        agents = roster(await self._agents(start, past))
        return Plan(
            pattern=start.offer.name,
            options=start.offer.settle(start.options, agents, past),
            limits=self._changed(limits, shared.model_dump(exclude_unset=True)),
            agents=[self._with_model(agent) for agent in agents],
            seed=secrets.randbits(32),
            started_at=time.time(),
            answer_schema=shared.answer_schema,
        )

    async def pattern(self, plan: Plan) -> Pattern:
        """The plan's pattern, once its agents fit it and their models are usable."""
        pattern = await OFFERS[plan.pattern].build(plan.options, self.extensions)
        pattern.check(plan.agents)
        for agent in pattern.cast(plan.agents):
            await agent.backend(self.models)
        return pattern

    def limits_on_resume(self, run: StoredRun, resume: Resume) -> Limits:
        old, reason = run.plan.limits, run.outcome.stop_reason or ""
        new = self._changed(old, resume.model_dump(exclude_none=True))
        if run.outcome.status == "stopped" and getattr(new, reason) <= getattr(old, reason):
            raise InvalidInputError(
                f"This run stopped at {reason}={getattr(old, reason):g}, and limits count across "
                f"resumes. Give a higher {reason}."
            )
        return new

    def _changed(self, limits: Limits, given: dict[str, object]) -> Limits:
        changes = {name: given[name] for name in given.keys() & Limits.model_fields}
        limits, ceiling = limits.model_copy(update=changes), self.models.settings.max_cost_usd
        if limits.max_cost_usd > ceiling:
            raise InvalidInputError(
                f"max_cost_usd is above this server's limit of {ceiling:g}. Lower it, or have "
                "the operator raise MCP_SWARMS_MAX_COST_USD."
            )
        return limits

    async def _agents(self, start: Start, past: Past) -> Sequence[AgentSpec]:
        agents, models = start.shared.agents, start.shared.models
        if agents and models:
            raise InvalidInputError(
                "Give `agents` or `models`, not both. Each agent can have its own model_name."
            )
        if models:
            return one_per_model([name.strip() for name in models])
        if agents is not None or models is not None:
            return agents or []
        if past.plans:
            return past.plans[-1].agents
        return await start.offer.default_team(start.options, self.extensions)

    def _with_model(self, agent: AgentSpec) -> AgentSpec:
        # Written down now, so that a resume or a follow-up keeps it if the default changes.
        name = (agent.model_name or "").strip() or self.models.default_name()
        return agent.model_copy(update={"model_name": name})
