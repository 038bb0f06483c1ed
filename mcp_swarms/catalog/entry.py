"""`PatternEntry`: all that the server, the commands and the jobs know of one pattern's tool."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from mcp_swarms.catalog.plugins import Plugins
from mcp_swarms.catalog.teams import DEFAULT_TEAM
from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.pattern import Pattern
from mcp_swarms.core.sections import DataView, Section
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.models.registry import Models
from mcp_swarms.store.records import History, Plan
from mcp_swarms.workspace.attach import AttachedFiles, attach
from mcp_swarms.workspace.roots import Roots

Options = dict[str, Any]
PATHS = "Narrows diff, like .gitignore."


@dataclass(frozen=True)
class PromptTemplate:
    """An MCP prompt, which tells the calling model how to call a tool for a common job."""

    name: str
    title: str
    description: str
    #: All are optional, as some clients can only pass single words, or nothing.
    arguments: tuple[str, ...]
    #: What to do with the result.
    report: str
    preset: Options = field(default_factory=dict)


@dataclass(frozen=True)
class PatternEntry:
    name: str
    title: str
    description: str
    options: type[BaseModel]
    #: When to choose it, for the server's instructions.
    use: str
    sections: tuple[Section[Any], ...] = ()
    data_view: DataView | None = None
    prompts: tuple[PromptTemplate, ...] = ()
    task_name: str = "task"
    #: The task of a call that gives none. Without this, one is required.
    default_task: str = ""
    #: The common arguments that it does not take.
    without: tuple[str, ...] = ()
    #: A team to use in place of `default_team`.
    team: str | None = None
    #: Tools that every agent gets.
    tools: tuple[str, ...] = ()
    #: Whether its pattern calls `Run.post_interjections`.
    takes_interjections: bool = False
    #: Whether every run needs the sandbox. If so, it is listed only where commands may run.
    runs_commands: bool = False
    #: Whether its agents are used by a follow-up with a tool that has a `team` of its own.
    lends_agents: bool = True

    def read_files(self, roots: Roots, given: Options, history: History) -> AttachedFiles:
        """What goes with the task. This blocks."""
        attached = AttachedFiles()
        if given["files"] or given["diff"]:
            attached = attach(
                roots, given["files"], given["diff"], given["repository"], given["paths"]
            )
        elif given["paths"]:
            raise InvalidInputError("`paths` narrows `diff`. Give that too, or use `files`.")
        if history.plans and not given["diff"]:
            attached.revision = history.plans[-1].revision
        return attached

    async def default_agents(
        self, options: Options, earlier: Sequence[Plan], models: Models, plugins: Plugins
    ) -> Sequence[AgentSpec]:
        """For a call that names none. `earlier` are the conversation's runs."""
        return earlier[-1].agents if earlier else await self.default_team(options, plugins)

    def as_released(self, files: Sequence[Attachment]) -> Sequence[Attachment]:
        """The files of `read_files`, in the form that the releases hashed."""
        return files

    async def default_team(self, options: Options, plugins: Plugins) -> Sequence[AgentSpec]:
        return DEFAULT_TEAM

    def resolve_options(
        self, options: Options, agents: Sequence[AgentSpec], history: History
    ) -> Options:
        """Fill in what depends on the conversation, so that a resume need not compute it again."""
        return options

    async def build(self, options: Options, plugins: Plugins) -> Pattern:
        pattern = self.options(**options)
        assert isinstance(pattern, Pattern)
        return pattern
