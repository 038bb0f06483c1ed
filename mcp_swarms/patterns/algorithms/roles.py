"""The parts that an algorithm needs played."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from mcp_swarms.errors import InvalidInputError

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
    """Declare an algorithm's roles, so that a wrong number of agents is refused at once."""

    def declare(function: Function) -> Function:
        vars(function)["roles"] = Roles(names, repeated, one_each)
        return function

    return declare


def roles_of(function: Callable[..., Any]) -> Roles | None:
    declared = getattr(function, "roles", None)
    return declared if isinstance(declared, Roles) else None
