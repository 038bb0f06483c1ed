"""Algorithms as a caller sees them: a description, roles and checked arguments."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from mcp_swarms.core.spec import AgentSpec, unique_name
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
        try:
            hints = get_type_hints(self.function, include_extras=True)
        except NameError:  # Annotations that only a type checker can resolve.
            hints = {}
        parameters = list(inspect.signature(self.function).parameters.values())[2:]
        fields: dict[str, Any] = {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
            for p in parameters
            if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        config = ConfigDict(extra="allow" if takes_any else "forbid", allow_inf_nan=False)
        return create_model("Arguments", __config__=config, **fields)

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
