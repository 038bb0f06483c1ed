"""Tools that agents can call, and how a Python function becomes one."""

import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, create_model

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.base import ToolSpec
from mcp_swarms.schemas import flat_schema
from mcp_swarms.settings import Settings
from mcp_swarms.threads import in_thread
from mcp_swarms.validation import validate

if TYPE_CHECKING:
    from mcp_swarms.core.run import Run

RUN = "run"
#: The name of the provider's own web search, which no code here runs.
WEB = "web"


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    #: Takes the arguments and the step's journal key. `InvalidInputError` goes to the model.
    use: Callable[[dict[str, Any], str], Awaitable[str]]
    #: A call may depend on those before it, so the agent's calls are made one at a time.
    in_order: bool = False


class Toolbox:
    """The tools of one run. This class takes only functions; the server's also takes names."""

    def check(self, agents: Sequence[AgentSpec]) -> None:
        """Refuse tools that are known to be unusable, without starting anything."""
        if any(map(self.searches, agents)):
            require_web(Settings.load())

    def searches(self, agent: AgentSpec) -> bool:
        return WEB in agent.tools

    def runs_commands(self, agent: AgentSpec) -> bool:
        return RUN in agent.tools

    async def check_commands(self) -> None:
        """Refuse a run that needs a sandbox, unless one works."""
        raise InvalidInputError("This run has no sandbox for commands.")

    async def begin_commands(self, run: "Run") -> None:
        """After `check_commands`, and before the first model call."""

    async def of(self, agent: AgentSpec) -> list[Tool]:
        tools: list[Tool] = []
        given: list[Any] = [t for t in agent.tools if not (t == WEB and self.searches(agent))]
        for item in dict.fromkeys(given):
            tools += await self.tools_for(agent, item)
        names = [tool.spec.name for tool in tools]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InvalidInputError(f"{agent.agent_name} has two tools named {twice}. Rename one.")
        return tools

    async def tools_for(self, agent: AgentSpec, given: Any) -> list[Tool]:
        """What one item of the agent's `tools` stands for."""
        return await self.named(given) if isinstance(given, str) else [function_tool(given)]

    async def named(self, name: str) -> list[Tool]:
        raise InvalidInputError(
            f"In the library a tool is a function, not a name like {name[:80]!r}. For files, "
            'pass tools=file_tools(folder). The only names are "web" and "run".'
        )

    async def close(self) -> None:
        """End whatever was started for the run."""


def require_web(settings: Settings) -> None:
    if not settings.web_search:
        raise InvalidInputError(
            'Web search is turned off here. Leave "web" out of `tools`, or have the operator set '
            "MCP_SWARMS_WEB_SEARCH=true."
        )


def function_tool(function: Callable[..., Any]) -> Tool:
    """The function's name, docstring and annotations are what the model reads."""
    name = getattr(function, "__name__", "")
    if not (name.isidentifier() and name.isascii()):
        raise InvalidInputError(f"A tool must be a function with a name, and {function!r} is not.")
    try:
        parameters = parameters_of(function)
        schema = flat_schema(parameters)
    except RuntimeError as error:  # Pydantic's errors about types, and endless nesting.
        problem = str(error).partition(". ")[0]
        raise InvalidInputError(f"JSON cannot carry the arguments of {name}: {problem}.") from None

    async def use(arguments: dict[str, Any], key: str) -> str:
        checked = dict(validate(parameters, arguments))
        try:
            result = await call_user_code(function, **checked)
        except InvalidInputError:
            raise
        except Exception as error:  # The model may work around it, and the transcript shows it.
            raise InvalidInputError(f"{name} raised {type(error).__name__}: {error}") from error
        return result if isinstance(result, str) else json.dumps(result, default=str)

    return Tool(ToolSpec(name, " ".join((inspect.getdoc(function) or name).split()), schema), use)


async def call_user_code(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """The result of a function that may block, or may be async."""
    result = await in_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result


def parameters_of(function: Callable[..., Any], skip: int = 0) -> type[BaseModel]:
    """A model that checks the function's keyword arguments, after the first `skip`."""
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError:  # Annotations that only a type checker can resolve.
        hints = {}
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    fields: dict[str, Any] = {
        p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
        for p in parameters
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    config = ConfigDict(extra="allow" if takes_any else "forbid", allow_inf_nan=False)
    return create_model("Arguments", __config__=config, **fields)
