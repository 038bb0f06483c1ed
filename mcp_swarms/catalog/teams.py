"""The agents to use when the caller names none: a team, or one agent for each model."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_swarms.core.agent_spec import MAX_NAME_LENGTH, AgentSpec, unique_name
from mcp_swarms.errors import ConfigurationError, InvalidInputError, suggest
from mcp_swarms.models.registry import Models
from mcp_swarms.models.vendors import vendor_of

if TYPE_CHECKING:
    from mcp_swarms.catalog.team_files import Team

_BUILT_IN = Path(__file__).parent / "built_in_teams"
_TEAM_FILE = re.compile(r"(.+)\.ya?ml(\.txt)?", re.IGNORECASE)

DEFAULT_TEAM = (
    AgentSpec(
        agent_name="Analyst",
        description="works out the best answer",
        system_prompt="You work out the best answer from the evidence. Commit to a position, give "
        "your reasons, and say how sure you are.",
    ),
    AgentSpec(
        agent_name="Skeptic",
        description="looks for what is wrong",
        system_prompt="You test the obvious answer. Look for false assumptions, missing evidence "
        "and cases where it fails. Be specific, and concede a point that holds.",
    ),
    AgentSpec(
        agent_name="Pragmatist",
        description="weighs cost and effort",
        system_prompt="You care about what works in practice. Weigh cost, effort and risk, and "
        "name the simplest next step that is good enough.",
    ),
)


@dataclass
class Teams:
    """The teams now on disk. A saved team replaces a built-in team of the same name."""

    usable: dict[str, Team] = field(default_factory=dict)
    built_in: set[str] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, home: Path) -> Teams:
        """Read the built-in and the saved teams. This does blocking I/O."""
        from mcp_swarms.catalog.team_files import Team, read_team

        default = Team(description="Used when no agents are given.", agents=list(DEFAULT_TEAM))
        files = {path.stem: [path] for path in sorted(_BUILT_IN.glob("*.yaml"))}
        saved: dict[str, list[Path]] = {}
        for path in sorted((home / "teams").glob("[!.~]*.[yY]*")):
            # Notepad adds .txt, and Explorer hides it.
            if named := _TEAM_FILE.fullmatch(path.name):
                saved.setdefault(unicodedata.normalize("NFC", named[1]), []).append(path)
        teams = cls({"default": default}, files.keys() - saved.keys())
        for name, (path, *others) in (files | saved).items():
            try:
                if others:
                    raise ConfigurationError(f"{path} and {others[0]} are one team. Remove one.")
                teams.usable[name] = read_team(path)
            except ConfigurationError as error:
                teams.usable.pop(name, None)
                teams.problems[name] = str(error)
        return teams

    def named(self, name: str) -> Team:
        if name in self.problems:
            raise ConfigurationError(self.problems[name])
        if name not in self.usable:
            raise InvalidInputError(f"Unknown team {name[:80]!r}. {suggest(name, self.usable)}")
        return self.usable[name]

    async def line_up(self, name: str, models: Models) -> list[AgentSpec]:
        """The team's agents, each with the model that it gets if the caller names none."""
        agents = self.named(name).agents
        if name in self.built_in:
            return assign_models(agents, (await vendors(models))[: len(agents)])
        return [await with_model(agent, models) for agent in agents]


@cache
def first_wordings() -> dict[str, str]:
    """For each built-in role that has been reworded, its text as it was first released."""
    from mcp_swarms.catalog.team_files import read_team

    teams = json.loads((_BUILT_IN / "first_wordings.json").read_bytes())
    return {
        agent.system_prompt: first[agent.agent_name]
        for name, first in teams.items()
        for agent in read_team(_BUILT_IN / f"{name}.yaml").agents
    }


async def with_model(agent: AgentSpec, models: Models) -> AgentSpec:
    name = (agent.model_name or "").strip() or await models.default()
    return agent.model_copy(update={"model_name": name})


async def vendors(models: Models) -> list[str]:
    """The default model, and the default of each other vendor that a key reaches.

    With one vendor that is one model: its weaker models would make a panel worse.
    """
    default = await models.default()
    if vendor_of(default) is None or models.is_alias(default):
        return [default]  # Whoever chose a local model or a gateway wants their text to stay there.
    by_vendor: dict[str | None, str] = {}
    for name in (default, *models.defaults()):
        by_vendor.setdefault(vendor_of(name), name)
    return list(by_vendor.values())


def assign_models(roles: Sequence[AgentSpec], model_names: Sequence[str]) -> list[AgentSpec]:
    """Pair roles with models. The shorter list repeats, so that all of both are used."""
    agents: list[AgentSpec] = []
    pairs = zip(cycle(roles), cycle(model_names))
    for role, model_name in islice(pairs, max(len(roles), len(model_names))):
        name = unique_name(role.agent_name, [agent.agent_name for agent in agents])
        agents.append(role.model_copy(update={"agent_name": name, "model_name": model_name}))
    return agents


def one_per_model(model_names: Sequence[str]) -> list[AgentSpec]:
    """Agents named after their models, without the provider."""
    agents: list[AgentSpec] = []
    for model_name in model_names:
        short = " ".join(model_name.rpartition("/")[2].split())[: MAX_NAME_LENGTH - 4] or "Worker"
        name = unique_name(short, [agent.agent_name for agent in agents])
        agents.append(AgentSpec.model_construct(agent_name=name, model_name=model_name))
    return agents
