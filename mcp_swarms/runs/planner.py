"""Turning a call's arguments into a plan. Bad input is refused here, before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from mcp_swarms.catalog.agent_tools import NamedTools, roots_of
from mcp_swarms.catalog.patterns import PATTERNS
from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import Teams, assign_models, one_per_model, with_model
from mcp_swarms.core.agent_spec import AgentSpec, named_agents
from mcp_swarms.core.attachments import Attachment, check_conversation_limits
from mcp_swarms.core.budget import Limits, current_job_budget
from mcp_swarms.core.calls.structured_output import output_spec_of
from mcp_swarms.core.conversation import Conversation, Message, files_in
from mcp_swarms.core.journal import Posted, digest
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.runner import preflight, runs_commands
from mcp_swarms.errors import ConfigurationError, InvalidInputError, SameLimitError
from mcp_swarms.models.base import Model, Tokens
from mcp_swarms.models.registry import Models
from mcp_swarms.runs.active_run import LoadedRun
from mcp_swarms.runs.arguments import ResumeArguments, StartArguments
from mcp_swarms.store.records import History, Plan, Snapshot, StoredRun
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.attach import AttachedFiles
from mcp_swarms.workspace.sandbox.choice import require_commands

if TYPE_CHECKING:
    from mcp_swarms.catalog.team_files import Team


@dataclass
class PlannedRun:
    """A run that has passed the preflight, and is not stored yet."""

    plan: Plan
    pattern: Pattern
    opening: Posted
    #: The whole conversation, ending with the new task.
    messages: list[Message]
    number: int


@dataclass(frozen=True)
class SharedFiles:
    """Files that are read once for many runs, and stored once."""

    attached: AttachedFiles
    #: Of each file's content.
    digests: dict[Attachment, str]

    @classmethod
    def of(cls, attached: AttachedFiles) -> "SharedFiles":
        return cls(attached, {file: digest(file.content) for file in attached.files})


@dataclass
class Planner:
    models: Models
    plugins: Plugins

    @cached_property
    def chargeable(self) -> Models:
        """The models that a run may call."""
        return PricedModels(self.models) if self.models.settings.max_daily_usd else self.models

    async def draft(
        self, start: StartArguments, history: History, attached: AttachedFiles
    ) -> PlannedRun:
        plan = await self.plan(start, history, attached)
        pattern = await self.pattern(plan)
        if runs_commands(pattern, plan.agents, NamedTools(self.models.settings)):
            plan.repository = self._repository(plan, start, history)
        opening = pattern.opening(start.task, plan.agents, history.messages, attached.files)
        messages = [*history.messages, opening.message]
        if history.plans and opening.message.files:
            check_conversation_limits(files_in(messages).values())
        await self._check(pattern, plan, messages)
        return PlannedRun(plan, pattern, opening, messages, len(history.plans) + 1)

    async def plan(self, start: StartArguments, history: History, attached: AttachedFiles) -> Plan:
        common = start.common
        if common.answer_schema is not None:
            try:
                output_spec_of(common.answer_schema)
            except InvalidInputError as error:
                raise InvalidInputError(f"`answer_schema`: {error}") from None
        ceiling = self.models.settings.max_cost_usd
        limits = Limits(max_cost_usd=min(Limits().max_cost_usd, ceiling))
        agents, team = await self._participants(start, history)
        team_flows = team.flows if team else None
        if history.plans and not (team or common.agents or common.models):
            team_flows = history.plans[-1].team_flows
        agents, options = named_agents(agents), start.options | attached.options
        is_first = common.team or all(plan.pattern != start.entry.name for plan in history.plans)
        if is_first and options.get("flows", ()) is None:
            options = options | {"flows": team_flows}
        named = options.get("code") or options.get("algorithm", "")
        if team and team.algorithm and named in (None, team.algorithm):
            arguments = team.algorithm_args | options["algorithm_args"]
            options = options | {"algorithm": team.algorithm, "algorithm_args": arguments}
        tools = [*common.tools, *start.entry.tools]
        agents = [await self._with_model_and_tools(agent, tools) for agent in agents]
        return Plan(
            pattern=start.entry.name,
            options=start.entry.resolve_options(options, agents, history),
            # An entry's options may give a limit another default.
            limits=self._updated_limits(limits, options | common.model_dump(exclude_unset=True)),
            agents=agents,
            answer_schema=common.answer_schema,
            team_flows=team_flows,
            revision=attached.revision,
            title=attached.title,
        )

    def _repository(self, plan: Plan, start: StartArguments, history: History) -> str:
        """As an absolute path, since a resume may have other roots. A follow-up keeps it."""
        given = plan.options.get("repository") or start.common.repository
        if given == "." and history.plans:
            given = history.plans[-1].repository or given
        return str(roots_of(self.models.settings).locate(given))

    async def pattern(self, plan: Plan) -> Pattern:
        return await PATTERNS[plan.pattern].build(plan.options, self.plugins)

    async def _check(self, pattern: Pattern, plan: Plan, messages: Sequence[Message]) -> None:
        toolbox = NamedTools(self.models.settings, plan.revision, plan.repository)
        await preflight(pattern, plan.agents, messages, self.chargeable, toolbox)

    async def load(self, found: Snapshot) -> LoadedRun:
        pattern = await self.pattern(found.run.plan)
        await self._check(pattern, found.run.plan, found.messages)
        return LoadedRun(found.run, pattern, Conversation(found.messages), found.entries)

    async def attached(self, start: StartArguments, history: History) -> AttachedFiles:
        if start.entry.runs_commands:
            require_commands(self.models.settings)
        given, roots = start.common.model_dump() | start.options, roots_of(self.models.settings)
        return await in_thread(start.entry.read_files, roots, given, history)

    def limits_on_resume(self, run: StoredRun, resume: ResumeArguments) -> Limits:
        old, reason = run.plan.limits, run.outcome.stop_reason or ""
        new = self._updated_limits(old, resume.model_dump(exclude_none=True))
        if reason == "max_cost_usd" and current_job_budget.get():
            return new  # It may be the job's budget that has grown.
        if run.outcome.status == "stopped" and getattr(new, reason) <= getattr(old, reason):
            raise SameLimitError(
                f"This run stopped at {reason}={getattr(old, reason):g}, and limits count across "
                f"resumes. Give a higher {reason}."
            )
        return new

    def _updated_limits(self, limits: Limits, given: dict[str, object]) -> Limits:
        changes = {name: given[name] for name in given.keys() & Limits.model_fields}
        limits, ceiling = limits.model_copy(update=changes), self.models.settings.max_cost_usd
        if limits.max_cost_usd > ceiling:
            raise InvalidInputError(
                f"max_cost_usd is above this server's limit of {ceiling:g}. Lower it, or have "
                "the operator raise MCP_SWARMS_MAX_COST_USD."
            )
        return limits

    async def _participants(
        self, start: StartArguments, history: History
    ) -> tuple[Sequence[AgentSpec], "Team | None"]:
        """Who takes part, and their team if one is named."""
        common, entry = start.common, start.entry
        earlier = [p for p in history.plans if not entry.team or PATTERNS[p.pattern].lends_agents]
        is_named = common.agents or common.models or earlier
        if not (name := common.team or (None if is_named else entry.team)):
            return await self._agents(start, earlier), None
        if common.agents:
            raise InvalidInputError("Give `agents` or `team`, not both.")
        teams = await in_thread(Teams.read, self.models.settings.home)
        team = teams.named(name)
        if common.models:
            return assign_models(team.agents, common.models), team
        return await teams.line_up(name, self.models), team

    async def _agents(self, start: StartArguments, earlier: Sequence[Plan]) -> Sequence[AgentSpec]:
        agents, models = start.common.agents, start.common.models
        if agents and models:
            raise InvalidInputError(
                "Give `agents` or `models`, not both. Each agent can have its own model_name."
            )
        if models:
            return one_per_model([name.strip() for name in models])
        if agents is not None:
            return agents
        return await start.entry.default_agents(start.options, earlier, self.models, self.plugins)

    async def _with_model_and_tools(self, agent: AgentSpec, tools: list[str]) -> AgentSpec:
        # Stored now, so that a resume or a follow-up keeps it if the default changes.
        if not getattr(agent, "model", None):  # A library's agent may bring its own back end.
            agent = await with_model(agent, self.models)
        tools = list(dict.fromkeys([*agent.tools, *tools]))
        return agent.model_copy(update={"tools": tools})


class PricedModels(Models):
    """Only the models with a known price. Others would bypass the daily limit."""

    def __init__(self, models: Models) -> None:
        super().__init__(models.settings)
        self._models = models
        self._priced: set[str] = set()

    async def get(self, name: str | None) -> Model:
        model = await self._models.described(name)
        if model.name not in self._priced:
            if model.cost(Tokens(1, 1)) is None:
                raise ConfigurationError(
                    f"No price is known for {model.name}, so it cannot count towards this "
                    "server's daily limit. Choose another model, or have the operator give it "
                    "input_price and output_price in config.toml."
                )
            self._priced.add(model.name)
        return model
