"""The patch that a follow-up starts from. The user may have applied it, or edited its files."""

from typing import Self

from pydantic import BaseModel

from mcp_swarms.workspace.sandbox.checkout import Checkout
from mcp_swarms.workspace.sandbox.edits import Edits, File, pack, unpack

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
    async def of(cls, checkout: Checkout, test: str, patch: str, edits: Edits) -> Self:
        files = await checkout.files(edits)
        before = {_stored(path): _digest(files.get(path)) for path in edits}
        return cls(test=test, patch=patch, edits=pack(edits), before=before)

    async def on(self, checkout: Checkout) -> tuple[Edits, list[str]]:
        """The edits that are still to be applied, and the files that have changed otherwise."""
        edits = unpack(self.edits)
        files = await checkout.files(edits)
        missing = {path: file for path, file in edits.items() if files.get(path) != file}
        changed = [p for p in missing if _digest(files.get(p)) != self.before[_stored(p)]]
        return {path: file for path, file in missing.items() if path not in changed}, changed


def _digest(file: File | None) -> str | None:
    return file.digest if file else None


def _stored(path: str) -> str:
    return next(iter(pack({path: None})))
