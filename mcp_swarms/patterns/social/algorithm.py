"""An algorithm's roles, description and checked arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from pydantic import BaseModel

from mcp_swarms.core.agent_spec import AgentSpec, unique_name
from mcp_swarms.core.tools import parameters_of
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.schemas import flat_schema
from mcp_swarms.text import shorten
from mcp_swarms.validation import validate

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Roles:
    names: tuple[str, ...]
    #: The role that any number of further agents can also take.
    repeated: str | None = None
    #: An argument that, if given, is a list with one item for each agent.
    one_each: str | None = None

    def __str__(self) -> str:
        least = self.names.count(self.repeated)
        return ", ".join(
            f"{name} ({least} or more)" if name == self.repeated else name
            for name in dict.fromkeys(self.names)
        )

    def check(self, algorithm: str, count: int, arguments: Mapping[str, Any]) -> None:
        least = len(self.names)
        if count < least or (count > least and not self.repeated):
            raise InvalidInputError(
                f"{algorithm} needs {'at least ' if self.repeated else ''}{least} agents, not "
                f"{count}. Their roles, in order: {self}."
            )
        if (items := arguments.get(self.one_each or "")) and len(items) != count:
            raise InvalidInputError(
                f"`{self.one_each}` has {len(items)} items. Give one for each of {count} agents."
            )


def roles(
    *names: str, repeated: str | None = None, one_each: str | None = None
) -> Callable[[Function], Function]:
    """Declare an algorithm's roles, so that a wrong number of agents is refused at once.

        @roles("Author", "Critic", repeated="Critic")
        def critique(agents, task): ...

    `repeated` names the role that any further agents take.
    """

    def declare(function: Function) -> Function:
        vars(function)["roles"] = Roles(names, repeated, one_each)
        return function

    return declare


def roles_of(function: Callable[..., Any]) -> Roles | None:
    declared = getattr(function, "roles", None)
    return declared if isinstance(declared, Roles) else None


@dataclass(frozen=True)
class Algorithm:
    function: Callable[..., Any]

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        return parameters_of(self.function, skip=2)

    def checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return dict(validate(self._arguments, arguments))
        except InvalidInputError as error:
            raise InvalidInputError(f"In algorithm_args: {error}") from None

    def own_team(self) -> list[AgentSpec] | None:
        """One agent for each role, if its roles differ."""
        if (roles := roles_of(self.function)) is None or len(set(roles.names)) < 2:
            return None
        names: list[str] = []
        for role in roles.names:
            names.append(unique_name(role, names))
        return [AgentSpec(agent_name=name) for name in names]

    def describe(self) -> dict[str, Any]:
        summary = (inspect.getdoc(self.function) or "").partition("\n\n")[0]
        return {
            "description": shorten(summary, 300),
            "roles": str(roles_of(self.function) or "any"),
            "arguments": flat_schema(self._arguments)["properties"],
        }
