"""Reading the files outside a change that findings are in.

They are read with the reviewers' own file tools, so the same roots, revision and guards apply.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcp_swarms.code_review.excerpts import NumberedFile
from mcp_swarms.code_review.locations import CodeIndex
from mcp_swarms.core.journal import digest
from mcp_swarms.core.run import Run
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.change import Change, ChangedFile

_NUMBERED_LINE = re.compile(r"(?m)^(\d+)\| ?(.*)$")


class UnchangedFiles:
    def __init__(self, run: Run, change: Change, code: CodeIndex, top: str) -> None:
        self._run, self._code = run, code
        # Runs of the releases have no `top`, so their paths start at the first root.
        on_disk = Path(top, change.prefix) if top else Path()
        self._folder = Path(change.revision.folder) if change.revision else on_disk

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
        for path in self._code.possible_paths(name):
            if text := await self._text(str(self._folder / path)):
                return [path, text]
        return None

    async def _text(self, path: str) -> str:
        lines: list[str] = []
        while True:
            piece = await self._read(path, len(lines) + 1)
            rows = _NUMBERED_LINE.findall(piece)
            if not rows or int(rows[0][0]) != len(lines) + 1:
                return "\n".join(lines)
            lines += (text for _, text in rows)

    async def _read(self, path: str, first_line: int) -> str:
        """The tool's result, or nothing if it refuses."""
        for tool in await self._run.toolbox.of(self._run.agents[0]):
            if tool.spec.name == "read_file":
                with suppress(InvalidInputError):
                    return await tool.use({"path": path, "first_line": first_line}, "")
        return ""
