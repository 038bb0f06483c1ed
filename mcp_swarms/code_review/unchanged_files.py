"""Reading the files outside a change that findings are in.

They are read with the reviewers' own file tools, so the same roots, revision and guards apply.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from mcp_swarms.code_review.excerpts import NumberedFile
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.core.journal import digest
from mcp_swarms.core.run import Run
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.change import Change, ChangedFile

_NUMBERED_LINE = re.compile(r"(?m)^(\d+)\| ?(.*)$")


class UnchangedFiles:
    def __init__(self, run: Run, change: Change, code: CodeIndex) -> None:
        self._run, self._change, self._code = run, change, code
        self._folder: str | None = None

    async def add(self, names: Iterable[str]) -> None:
        """Add the files that these names mean to the index, if they can be read."""
        for name in dict.fromkeys(names):
            if self._code.is_known(name):
                continue
            # Stored, so that a resume judges the same text, whatever is on disk by then.
            found = await self._run.remember(f"file {digest(name)}", partial(self._find, name))
            if found:
                file = ChangedFile(path=found[0], status="whole", text=found[1])
                self._code.files.setdefault(file.path, NumberedFile(file))

    async def _find(self, name: str) -> list[str] | None:
        if self._folder is None:
            self._folder = await self._reviewed_folder()
        for path in self._code.possible_paths(name):
            if text := await self._text(path if path.startswith("/") else self._folder + path):
                return [path, text]
        return None

    async def _reviewed_folder(self) -> str:
        """As the tools spell it: their paths start at the first root, which may be above it."""
        change = self._change
        if change.revision:
            return f"{change.revision.folder}/"
        known = {file.path: file.text for file in change.files} | change.other_files
        if not (path := next(filter(known.get, known), None)):
            return ""
        listed = (await self._use("list_files", path=f"**/{change.prefix}{path}")).split("\n")
        further_down = [name.removesuffix(path) for name in listed if name.endswith(f"/{path}")]
        for folder in dict.fromkeys([change.prefix, "", *further_down]):
            if (await self._text(folder + path)).split() == known[path].split():
                return folder
        return ""

    async def _text(self, path: str) -> str:
        lines: list[str] = []
        while True:
            piece = await self._use("read_file", path=path, first_line=len(lines) + 1)
            rows = _NUMBERED_LINE.findall(piece)
            if not rows or int(rows[0][0]) != len(lines) + 1:
                return "\n".join(lines)
            lines += (text for _, text in rows)

    async def _use(self, name: str, **arguments: Any) -> str:
        """The tool's result, or nothing if it refuses."""
        for tool in await self._run.toolbox.of(self._run.agents[0]):
            if tool.spec.name == name:
                with suppress(InvalidInputError):
                    return await tool.use(arguments, "")
        return ""
