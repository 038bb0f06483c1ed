"""The description of an agent, and the rules for a group of them."""

import logging
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, field_validator

from mcp_swarms.core.limits import MAX_AGENTS, MAX_PROMPT_CHARACTERS
from mcp_swarms.errors import AgentNotFoundError, InvalidInputError, suggest
from mcp_swarms.models.base import Model
from mcp_swarms.models.registry import Models
from mcp_swarms.text import clean, redaction_warnings
from mcp_swarms.validation import Strict

USER, SYSTEM, AGGREGATOR = "User", "System", "Aggregator"
MAX_NAME_LENGTH = 100


def _within_limit(text: str) -> str:
    if len(text) > MAX_PROMPT_CHARACTERS:
        raise ValueError(
            f"it has {len(text):,} characters, and the limit is {MAX_PROMPT_CHARACTERS:,}"
        )
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is blank. Say what the agents should work on")
    return text


def _cleaned(text: str) -> str:
    # For the library. The server has cleaned its arguments already, and warns in the result.
    for warning in redaction_warnings("A task or prompt", text):
        logging.getLogger("mcp_swarms").warning("%s", warning)
    return clean(text)


Prompt = Annotated[str, AfterValidator(_within_limit), AfterValidator(_cleaned)]
Task = Annotated[Prompt, AfterValidator(_not_blank)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class AgentSpec(Strict):
    """An agent's name, role and model. No pattern changes it, so many runs can share one."""

    agent_name: str = Field("", max_length=MAX_NAME_LENGTH)
    system_prompt: Prompt = ""
    model_name: str | None = None
    description: Prompt = Field("", description="Shown to others.")
    temperature: float | None = Field(None, ge=0, le=2, description="0-2.")
    max_tokens: int | None = Field(None, ge=1, description="Default 16000.")
    reasoning_effort: Effort | None = None
    tools: list[str] = Field([], max_length=64, description="files, web, or see get_catalog.")

    @field_validator("agent_name")
    @classmethod
    def _usable_name(cls, name: str) -> str:
        name = name.strip()
        if _folded(name) in map(_folded, (USER, SYSTEM, AGGREGATOR)):
            raise ValueError(f"{name!r} is a reserved role. Choose another name")
        if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
            raise ValueError("a name cannot hold line breaks or control characters")
        return name

    async def backend(self, models: Models) -> Model:
        return await models.get(self.model_name)

    def with_role(self, name: str, system_prompt: str, model_name: str | None = None) -> Self:
        """An agent that a pattern adds, such as the aggregator. Default: on this one's model."""
        fresh = {field: info.default for field, info in AgentSpec.model_fields.items()}
        role = {"agent_name": name, "system_prompt": system_prompt}
        return self.model_copy(update=fresh | role | {"model_name": model_name or self.model_name})


Spec = TypeVar("Spec", bound=AgentSpec)


def named_agents(agents: Sequence[Spec]) -> list[Spec]:
    """The agents of one run, each with a name of its own."""
    if not agents:
        raise InvalidInputError("`agents` is empty. Give at least one agent.")
    if len(agents) > MAX_AGENTS:
        raise InvalidInputError(f"There are {len(agents)} agents, and the limit is {MAX_AGENTS}.")
    taken: list[str] = []
    for name in filter(None, (agent.agent_name for agent in agents)):
        if unique_name(name, taken) != name:
            raise InvalidInputError(f"Duplicate agent name {name!r}. Each name must be unique.")
        taken.append(name)
    named = []
    for agent in agents:
        if agent.agent_name:
            named.append(agent)
        else:
            taken.append(unique_name("Worker", taken))
            named.append(agent.model_copy(update={"agent_name": taken[-1]}))
    return named


def unique_name(name: str, taken: Sequence[str]) -> str:
    """`name`, or else the first free one of `name 2`, `name 3` and so on."""
    used = set(map(_folded, (*taken, USER, SYSTEM, AGGREGATOR)))
    candidate, number = name, 1
    while _folded(candidate) in used:
        number += 1
        candidate = f"{name} {number}"
    return candidate


def agent_named(name: str, agents: Sequence[Spec], what: str = "agent") -> Spec:
    for agent in agents:
        if agent.agent_name == name:
            return agent
    names = (agent.agent_name for agent in agents)
    raise AgentNotFoundError(f"Unknown {what} {name[:100]!r}. {suggest(name, names)}")


def introductions(agents: Sequence[AgentSpec]) -> str:
    return ", ".join(
        f"{agent.agent_name} ({agent.description})" if agent.description else agent.agent_name
        for agent in agents
    )


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
