"""The toolbox of a run that may run commands, and a pattern's way to its checkout."""

from pathlib import Path
from typing import Any

from mcp_swarms.core.agent_spec import AgentSpec
from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.run import Run
from mcp_swarms.core.tools import RUN, Tool, Toolbox
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import Settings
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.agent_copy import AgentCopy
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.choice import open_sandbox
from mcp_swarms.workspace.sandbox.edits import Edits
from mcp_swarms.workspace.sandbox.scratch import has_copies, remove_abandoned
from mcp_swarms.workspace.sandbox.version import folder_to_copy


class CommandTools(Toolbox):
    """Gives an agent with "run" in its tools a copy of its own."""

    def __init__(
        self,
        settings: Settings,
        roots: Roots,
        revision: Revision | None = None,
        repository: str | None = None,
    ) -> None:
        """It copies the checkout of `revision`, else of `repository`, else of the first root."""
        self._settings, self._roots, self._revision = settings, roots, revision
        self._repository = revision.folder if revision else repository or "."
        self._copies: dict[str, AgentCopy] = {}
        self.checkout: Checkout | None = None

    @classmethod
    def for_library(
        cls, settings: Settings, folder: Path, revision: Revision | None = None
    ) -> "CommandTools":
        """The calling program is trusted, so asking for commands is consent."""
        roots = Roots([folder], private=settings.home)
        return cls(settings.with_commands(), roots, revision)

    async def check_commands(self) -> None:
        self._sandbox = await open_sandbox(self._settings)
        folder = self._roots.locate(self._repository)
        self._folder = await in_thread(folder_to_copy, self._roots, folder)

    async def begin_commands(self, run: Run) -> None:
        self._run = run
        self.checkout = Checkout(
            run, self._settings, self._sandbox, self._roots, self._folder, self._revision
        )
        await self.checkout.begin()

    def copy_named(self, name: str, edits: Edits | None = None) -> AgentCopy:
        if not self.checkout:
            raise InvalidInputError(
                f'{name} cannot run commands. Give "run" to an agent of the swarm itself.'
            )
        if name not in self._copies:
            self._copies[name] = AgentCopy(self._run, self.checkout, name, edits or {})
        return self._copies[name]

    async def tools_for(self, agent: AgentSpec, given: Any) -> list[Tool]:
        if self.runs_commands(agent):
            copy = self.copy_named(agent.agent_name)
            if given == RUN:
                return copy.tools
            if self.is_files(given):
                return copy.file_tools
            if isinstance(getattr(given, "__self__", None), FileTools):
                return [tool for tool in copy.file_tools if tool.spec.name == given.__name__]
        return await super().tools_for(agent, given)

    def is_files(self, given: Any) -> bool:
        return bool(given == "files")

    async def close(self) -> None:
        if self.checkout:
            await self.checkout.close()
        if has_copies(self._settings.home):
            await in_thread(remove_abandoned, self._settings.home)


def checkout_for(run: Run) -> Checkout:
    """For a pattern whose `runs_commands` is true."""
    assert isinstance(run.toolbox, CommandTools)
    assert run.toolbox.checkout
    return run.toolbox.checkout


def copy_for(run: Run, name: str, edits: Edits | None = None) -> AgentCopy:
    """The copy with this name, which begins with `edits`. An agent's own has the agent's name.

    Example:
        copy = copy_for(run, "second attempt")
        await ask_with_tools(run, question, own_tools=[*copy.tools, *copy.file_tools])
    """
    assert isinstance(run.toolbox, CommandTools)
    return run.toolbox.copy_named(name, edits)
