"""`Checkout`: the files that a run began with, and fresh copies of them."""

import asyncio
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.run import Run
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.settings import Settings
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.revisions import head
from mcp_swarms.workspace.git.versions import shown
from mcp_swarms.workspace.roots import Roots, listed
from mcp_swarms.workspace.sandbox.base import Sandbox
from mcp_swarms.workspace.sandbox.copy import Copy
from mcp_swarms.workspace.sandbox.edits import Edits, File, pack, unpack
from mcp_swarms.workspace.sandbox.scratch import Scratch, remove
from mcp_swarms.workspace.sandbox.version import Version, git_for_copies, uncommitted


class Checkout:
    """Nothing that is done in a fresh copy is journalled, so do it inside `run.remember`.

    Example:
        async with checkout.fresh(edits) as copy:
            ran = await copy.run("pytest")
    """

    def __init__(
        self,
        run: Run,
        settings: Settings,
        sandbox: Sandbox,
        roots: Roots,
        folder: Path,
        revision: Revision | None,
    ) -> None:
        #: The top of what is copied. Commands and paths start at its copy.
        self.folder = folder
        self.roots, self.revision = roots.starting_at(folder), revision
        self._run, self._settings, self._sandbox = run, settings, sandbox
        self._left_out: defaultdict[str, set[str]] = defaultdict(set)
        self._versions: dict[bool, Version] = {}
        self._scratch: Scratch | None = None
        self._numbers = count(1)
        self._opening = asyncio.Lock()

    async def begin(self) -> None:
        """Store the starting state, or on a resume, read it."""
        self._start = await self._run.remember("checkout", self._read_start)
        if (folder := unquote(self._start["folder"], errors="surrogateescape")) != str(self.folder):
            raise InvalidInputError(
                f"This run works on a copy of {shown(folder)}. Resume it with the roots that it "
                "began with."
            )
        await self._version(before=False)  # If its commit is gone, fail before spending.

    @property
    def has_before(self) -> bool:
        """Whether the run has a diff, and so a version before it."""
        return bool(self.revision and self.revision.before)

    @asynccontextmanager
    async def fresh(
        self, edits: Edits | None = None, *, before: bool = False
    ) -> AsyncIterator[Copy]:
        """A new copy with `edits`, for this block. `before` is the version before the diff."""
        copy = await self.open(edits, before=before)
        try:
            yield copy
        finally:
            await in_thread(remove, copy.path)

    async def open(self, edits: Edits | None = None, *, before: bool = False) -> Copy:
        """As `fresh`, but it lasts until the run ends."""
        version = await self._version(before)
        async with self._opening:
            self._scratch = self._scratch or await in_thread(Scratch, self._settings.home)
        path = self._scratch.path / str(next(self._numbers))
        copy = Copy(path, self.folder, self._sandbox)
        await in_thread(copy.fill, version.files(), edits or {})
        self._warn()
        return copy

    async def files(self, paths: Collection[str], *, before: bool = False) -> dict[str, File]:
        """Those of `paths` that a fresh copy has."""
        version = await self._version(before)
        return await in_thread(lambda: dict(version.files(paths.__contains__)))

    async def close(self) -> None:
        if self._scratch:
            await in_thread(self._scratch.close)

    async def _read_start(self) -> dict[str, Any]:
        def read() -> dict[str, Any]:
            if self.revision and self.revision.tree:
                return {"tree": self.revision.tree, "edits": {}}
            with git_for_copies(self.folder) as git:
                tree = head(git)
                return {"tree": tree, "edits": pack(uncommitted(self.roots, git, self._leave_out))}

        start = await in_thread(read)
        self._warn()
        return start | {"folder": quote(os.fsencode(self.folder))}

    async def _version(self, before: bool) -> Version:
        tree, edits = self._start["tree"], self._start["edits"]
        if before:
            if not (self.revision and self.revision.before):
                raise InvalidInputError("This run has no `diff`, so no version before one.")
            tree, edits = self.revision.before, {}
        async with self._opening:
            if before not in self._versions:
                self._versions[before] = await in_thread(
                    lambda: Version(self.roots, self.folder, tree, unpack(edits), self._leave_out)
                )
        return self._versions[before]

    def _leave_out(self, name: str, reason: str) -> None:
        self._left_out[reason].add(shown(name))

    def _warn(self) -> None:
        for reason in list(self._left_out):
            names = listed(sorted(self._left_out.pop(reason)))
            self._run.warn(f"Not in the copy that commands run in (each {reason}): {names}.")
