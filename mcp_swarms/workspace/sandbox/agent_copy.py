"""An agent's own copy, and the tools that work in it. Each step is journalled with its edits."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp_swarms.core.attachments import ToolText
from mcp_swarms.core.run import Run
from mcp_swarms.core.tools import Tool, function_tool
from mcp_swarms.text import clean, shorten
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.file_tools import FileTools
from mcp_swarms.workspace.roots import Roots
from mcp_swarms.workspace.sandbox.base import Ran
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.copy import Copy
from mcp_swarms.workspace.sandbox.edits import Edits, EditsError, pack, size_of, unpack
from mcp_swarms.workspace.sandbox.scratch import remove
from mcp_swarms.workspace.sources import Overlay

#: Over all of one copy's steps, each of which stores the files that it changed whole.
MAX_STORED_BYTES = 100 * 10**6
_ROW_LINES, _ROW_CHARACTERS = 12, 1_000


class AgentCopy:
    """Its files are written at the first step that the journal does not have."""

    def __init__(self, run: Run, checkout: Checkout, name: str, edits: Edits) -> None:
        #: As the last step left them. A resume starts with all of them, so a pattern that
        #: reads them between two turns must do so inside `run.remember`.
        self.edits = dict(edits)
        self._run, self._checkout, self._name = run, checkout, name
        self._copy: Copy | None = None
        self._stored_bytes = 0
        self._lock = asyncio.Lock()
        for state in run.tool_states():
            if state.get("copy") == name:
                self._apply(unpack(state["changed"]), unpack(state["restored"]))
        #: `run_command` and `edit_file`.
        self.tools = [self._in_copy(tool) for tool in (self.run_command, self.edit_file)]
        reader = FileTools(checkout.roots, checkout.revision)
        #: `read_file`, `list_files` and `search_files`, which see this copy.
        self.file_tools = [self._in_copy(tool) for tool in reader.tools]
        self._reader = reader

    async def run_command(self, command: str) -> str:
        """Run a shell command at the top of your own copy of the project, with no network or .git.

        Changes to its files last. The directory, variables and processes do not.
        """
        assert self._copy
        ran = await self._copy.run(command)
        output = clean(ran.output)
        text = f"{_ending(ran)}\n{output}"
        end = "\n".join(output.rstrip().split("\n")[-_ROW_LINES:])[-_ROW_CHARACTERS:]
        row = f"$ {shorten(clean(command), 300)}\n→ {_ending(ran)}\n{end}"
        return await self._with_edits(text, row.rstrip())

    async def edit_file(self, path: str, old: str, new: str) -> str:
        """In your own copy, replace `old`, which must occur once. An empty `old` makes a file."""
        assert self._copy
        await in_thread(self._copy.edit, path, old, new)
        return await self._with_edits("Edited." if old else "Created.")

    async def discard(self) -> None:
        """Free the disk. The edits stay, and another step would write the files again."""
        if copy := self._copy:
            self._copy = None
            await in_thread(remove, copy.path)

    def _in_copy(self, function: Callable[..., str | Awaitable[str]]) -> Tool:
        tool = function_tool(function)

        async def use(arguments: dict[str, Any], key: str) -> str:
            async with self._lock:  # An agent may have several turns at once.
                await self._run.save()
                self._copy = self._copy or await self._checkout.open(self.edits)
                self._reader.source = _InCopy(self._checkout.roots, self._copy)
                return await tool.use(arguments, key)

        return replace(tool, use=use, in_order=True)

    async def _with_edits(self, text: str, row: str = "") -> ToolText:
        assert self._copy
        try:
            now = await in_thread(self._copy.edits)
            changed = dict(now.items() - self.edits.items())
            if self._stored_bytes + size_of(changed) > MAX_STORED_BYTES:
                raise EditsError(f"over {MAX_STORED_BYTES // 10**6} MB of edits have been stored")
        except EditsError as error:
            await self.discard()
            undone = (
                f"[This step's changes were undone, and build output was removed: {error}. "
                "Write large files to /tmp, or to a folder that git ignores.]"
            )
            result = ToolText(f"{text}\n{undone}")
            result.row = row and f"{row}\n{undone}"
            return result
        restored: Edits = dict.fromkeys(self.edits.keys() - now.keys())
        result = ToolText(text)
        result.row = row
        if changed or restored:
            packed = await in_thread(pack, changed)
            result.state = {"copy": self._name, "changed": packed, "restored": pack(restored)}
            self._apply(changed, restored)
        return result

    def _apply(self, changed: Edits, restored: Edits) -> None:
        kept = {path: file for path, file in self.edits.items() if path not in restored}
        self.edits = kept | changed
        self._stored_bytes += size_of(changed)


class _InCopy(Overlay):
    """A copy's files, under the paths of the original."""

    def __init__(self, roots: Roots, copy: Copy) -> None:
        super().__init__(roots, copy.original)
        self._copy = copy

    def read(self, path: Path) -> bytes:
        if not (inside := self._inside(path)):
            return super().read(path)
        return self._copy.read(str(self.roots.allow_name(inside)))

    def _list(self) -> Iterable[Path]:
        return (self._folder / name for name in sorted(self._copy.names))


def _ending(ran: Ran) -> str:
    stopped = f", stopped at the limit on {ran.stopped_by}" if ran.stopped_by else ""
    return f"Exit code {ran.exit_code}{stopped}."
