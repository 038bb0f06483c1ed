"""From a call to a plan. Whatever can be refused is refused here, before anything is spent."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mcp_swarms.catalog.extensions import Extensions
from mcp_swarms.catalog.offers import OFFERS, Past
from mcp_swarms.catalog.teams import Teams, cast, one_per_model, vendors
from mcp_swarms.catalog.toolbox import check_tools, roots_of
from mcp_swarms.core.answer_schema import shape_of
from mcp_swarms.core.attachments import check_room, check_sight
from mcp_swarms.core.budget import Limits
from mcp_swarms.core.conversation import Message, files_in
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.spec import AgentSpec, roster
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.hosted import HostedModel
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.arguments import Resume, Shared, Start
from mcp_swarms.runs.pricing import PricedModels
from mcp_swarms.store.records import Plan, StoredRun
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attaching import Attached, attach

Flows = list[list[str]] | None


@dataclass
class Planner:
    models: Models
    extensions: Extensions

    @cached_property
    def chargeable(self) -> Models:
        """The models that a run may call."""
        return PricedModels(self.models) if self.models.settings.max_daily_usd else self.models

    async def plan(self, start: Start, past: Past) -> Plan:
        shared = start.shared
        if shared.answer_schema is not None:
            try:
                shape_of(shared.answer_schema)
            except InvalidInputError as error:
                raise InvalidInputError(f"`answer_schema`: {error}") from None
        ceiling = self.models.settings.max_cost_usd
        limits = Limits(max_cost_usd=min(Limits().max_cost_usd, ceiling))
        agents, team_flows = await self._cast(start, past)
        agents, options = roster(agents), start.options
        is_first = shared.team or all(plan.pattern != start.offer.name for plan in past.plans)
        if is_first and options.get("flows", ()) is None:
            options = options | {"flows": team_flows}
        return Plan(
            pattern=start.offer.name,
            options=start.offer.settle(options, agents, past),
            limits=self._changed(limits, shared.model_dump(exclude_unset=True)),
            agents=[self._equipped(agent, shared.tools) for agent in agents],
            seed=secrets.randbits(32),
            started_at=time.time(),
            answer_schema=shared.answer_schema,
            team_flows=team_flows,
        )

    async def pattern(self, plan: Plan) -> Pattern:
        """The plan's pattern, once its agents fit it and their models are usable."""
        pattern = await OFFERS[plan.pattern].build(plan.options, self.extensions)
        pattern.check(plan.agents)
        check_tools(plan.agents, self.models.settings)
        for agent in pattern.cast(plan.agents):
            await agent.backend(self.chargeable)
        return pattern

    async def attached(self, shared: Shared) -> Attached:
        if not shared.files and not shared.diff:
            return Attached()
        return await in_thread(
            attach, roots_of(self.models.settings), shared.files, shared.diff, shared.repository
        )

    async def check_files(self, agents: Sequence[AgentSpec], messages: Sequence[Message]) -> None:
        """Refuse files that the models cannot take. The last message is the new task."""
        if not (files := files_in(messages)):
            return
        models = [await self.models.described(agent.model_name) for agent in agents]
        # Loading any other kind may download it, so that is checked when the run begins.
        hosted = [model for model in models if isinstance(model, HostedModel)]
        await in_thread(check_room, files.values(), hosted)
        check_sight(messages[-1].files, models)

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

    async def _cast(self, start: Start, past: Past) -> tuple[Sequence[AgentSpec], Flows]:
        """Who takes part, and their team's flows."""
        shared = start.shared
        if not shared.team:
            if past.plans and shared.agents is None and shared.models is None:
                return past.plans[-1].agents, past.plans[-1].team_flows
            return await self._agents(start), None
        if shared.agents:
            raise InvalidInputError("Give `agents` or `team`, not both.")
        teams = await in_thread(Teams.read, self.models.settings.home)
        team = teams.named(shared.team)
        if shared.models:
            return cast(team.agents, shared.models), team.flows
        if shared.team in teams.built_in:
            models = vendors(self.models)
            return cast(team.agents, models[: len(team.agents)]), team.flows
        return team.agents, team.flows

    async def _agents(self, start: Start) -> Sequence[AgentSpec]:
        agents, models = start.shared.agents, start.shared.models
        if agents and models:
            raise InvalidInputError(
                "Give `agents` or `models`, not both. Each agent can have its own model_name."
            )
        if models:
            return one_per_model([name.strip() for name in models])
        if agents is not None:
            return agents
        if models is not None:
            raise InvalidInputError("`models` is empty. Name at least one, or leave it out.")
        return await start.offer.default_team(start.options, self.extensions)

    def _equipped(self, agent: AgentSpec, tools: list[str]) -> AgentSpec:
        # Written down now, so that a resume or a follow-up keeps it if the default changes.
        name = (agent.model_name or "").strip() or self.models.default_name()
        tools = list(dict.fromkeys([*agent.tools, *tools]))
        return agent.model_copy(update={"model_name": name, "tools": tools})
