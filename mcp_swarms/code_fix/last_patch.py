"""The patch that a follow-up starts from. The user may have applied it, or edited its files."""

from typing import Self

from pydantic import BaseModel

from mcp_swarms.code_fix.patch import from_top
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.git.command import Git
from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.edits import Edits, File, name_for_json, pack, unpack

#: Its field in a stored outcome. No result shows it.
LAST_PATCH = "fix_last_patch"


class LastPatch(BaseModel):
    #: The command that it passed.
    test: str
    patch: str
    #: As `pack` gives them.
    edits: dict[str, list[str] | None]
    #: For each of `edits`, the digest of the file that it was made from.
    before: dict[str, str | None]

    @classmethod
    async def of(cls, checkout: Checkout, fix: Fix, edits: Edits) -> Self:
        """Those of the winner's `edits` that are in its patch."""
        git = await in_thread(Git, checkout.folder)
        edits = {
            p: file for p, file in edits.items() if name_for_json(from_top(git, p)) in fix.before
        }
        files = await checkout.files(edits)
        before = {name_for_json(path): _digest(files.get(path)) for path in edits}
        return cls(test=fix.test, patch=fix.patch, edits=pack(edits), before=before)

    async def on(self, checkout: Checkout) -> tuple[Edits, list[str]]:
        """The edits that are still to be applied, and the files that have changed otherwise."""
        edits = unpack(self.edits)
        files = await checkout.files(edits)
        missing = {path: file for path, file in edits.items() if files.get(path) != file}
        changed = [p for p in missing if _digest(files.get(p)) != self.before[name_for_json(p)]]
        return {path: file for path, file in missing.items() if path not in changed}, changed


def _digest(file: File | None) -> str | None:
    return file.digest if file else None
