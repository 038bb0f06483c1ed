"""`files` and `diff`: reading what a caller names, within the limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mcp_swarms.core.attachments import Attachment
from mcp_swarms.core.limits import MAX_FILE_BYTES, MAX_FILES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten
from mcp_swarms.workspace.contents import attachment
from mcp_swarms.workspace.diffs import changes
from mcp_swarms.workspace.finding import Finder, is_folder, is_glob
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError, placed


@dataclass
class Attached:
    files: list[Attachment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def attach(roots: Roots, names: Sequence[str], diff: str | None = None) -> Attached:
    """Read it all, or refuse. This blocks."""
    reader = _Reader(roots)
    if diff:
        reader.add_diff(diff)
    for name in names:
        reader.add(name)
    return Attached(list(reader.files.values()), reader.finder.warnings + reader.notes)


def attach_own(names: Iterable[str | Path]) -> Attached:
    """For the library, where the program that names a file is the user's own."""
    spellings = [str(names)] if isinstance(names, str | Path) else list(map(str, names))
    here = Path.cwd()
    drives = {Path(placed(spelling, here).anchor) for spelling in spellings}
    return attach(Roots([here, *drives]), spellings)


class _Reader:
    def __init__(self, roots: Roots) -> None:
        self.files: dict[str, Attachment] = {}
        self.notes: list[str] = []
        self.finder = Finder(roots)
        self._roots = roots
        self._bytes = 0

    def add(self, spelling: str) -> None:
        path = self._roots.locate(spelling)
        if not is_folder(path) and not is_glob(path):
            self._read(path)
        elif not self._read_each(self.finder.find(path), images=is_glob(path)):
            raise InvalidInputError(
                f"{shorten(spelling, 200)} has no file that can be attached. Relative paths start "
                f"at {self._roots.first}. {' '.join(self.finder.warnings)}".strip()
            )

    def add_diff(self, which: str) -> None:
        found = changes(self._roots, which)
        for name in found.withheld:
            self.finder.leave_out(name, SECRET)
        count = self._read_each((self._roots.first / name for name in found.new), images=False)
        if not found.patch and not count:
            raise InvalidInputError(
                f"`diff`: there are no changes to attach for {which!r} in {self._roots.first}. "
                f"For the last commit, use HEAD~1..HEAD. {' '.join(self.finder.warnings)}".strip()
            )
        news = "".join(f"\nNew file, attached whole: {name}" for name in self.files)
        patch = Attachment(f"git diff ({which})", "text/x-diff", (found.patch + news).strip())
        self._count(len(patch.content.encode()))
        self.files = {patch.path: patch} | self.files

    def _read_each(self, paths: Iterable[Path], images: bool) -> int:
        count = 0
        for path in paths:
            try:
                self._read(path, images)
                count += 1
            except UnreadableError as error:
                self.finder.leave_out(self._roots.name(path), error.reason)
        return count

    def _read(self, path: Path, images: bool = True) -> None:
        name = self._roots.name(self._roots.allow(path))
        if name not in self.files:
            data = self._roots.read(path)
            file = attachment(name, data, self.notes.append)
            if file.is_image and not images:  # Mostly icons, and each one costs.
                raise UnreadableError(name, "is an image that was not named")
            self._count(len(data))
            self.files[name] = file

    def _count(self, size: int) -> None:
        self._bytes += size
        if len(self.files) >= MAX_FILES or self._bytes > MAX_FILE_BYTES:
            raise InvalidInputError(
                f"That is over the limit of {MAX_FILES} files and {MAX_FILE_BYTES // 10**6} MB in "
                'all. Name less, or let the agents look things up with tools: ["files"].'
            )
