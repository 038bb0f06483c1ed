"""Algorithms as a caller sees them: a description, roles and checked arguments."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from mcp_swarms.core.spec import AgentSpec, unique_name
from mcp_swarms.core.toolbox import parameters_of
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.patterns.algorithms.roles import roles_of
from mcp_swarms.schemas import flat_schema
from mcp_swarms.text import shorten
from mcp_swarms.validation import validate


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
