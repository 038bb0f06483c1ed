"""Reading the `files` and `diff` arguments into attachments, within the size limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mcp_swarms.core.attachments import Attachment, Revision
from mcp_swarms.core.limits import MAX_FILE_BYTES, MAX_FILES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten
from mcp_swarms.workspace.file_types import attachment, image_type
from mcp_swarms.workspace.git.patch import read_patch
from mcp_swarms.workspace.git.revisions import compare, git_in
from mcp_swarms.workspace.line_ranges import LineRange, line_range
from mcp_swarms.workspace.path_patterns import WITHOUT_DIFF
from mcp_swarms.workspace.roots import Roots, UnreadableError, placed
from mcp_swarms.workspace.walk import LOCK_FILE, FileWalker, is_folder, is_glob, is_lock_file

DIFF = "git diff"


@dataclass
class AttachedFiles:
    files: list[Attachment] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: What file tools should read, if there is a diff.
    revision: Revision | None = None
    #: What was learned from the files, for the entry's `resolve_options`.
    options: dict[str, Any] = field(default_factory=dict)
    #: For a new conversation, if the files say more about it than the task does.
    title: str | None = None


def attach(
    roots: Roots,
    names: Sequence[str],
    diff: str | None = None,
    repository: str = ".",
    paths: Sequence[str] = (),
) -> AttachedFiles:
    """Read all the files and the diff, or raise InvalidInputError. This does blocking I/O."""
    reader = _Reader(roots)
    if diff:
        reader.add_diff(diff, repository, paths)
    elif paths:
        reader.notes.append(WITHOUT_DIFF)
    for name in names:
        reader.add(name)
    warnings = list(dict.fromkeys(reader.walker.warnings + reader.notes))
    return AttachedFiles(list(reader.files.values()), warnings, reader.revision)


def attach_own(names: Iterable[str | Path]) -> AttachedFiles:
    """Attach files from any folder. For the library, where the calling program is trusted."""
    paths = [str(names)] if isinstance(names, str | Path) else list(map(str, names))
    cwd = Path.cwd()
    drives = {Path(placed(given, cwd).anchor) for given in paths}
    return attach(Roots([cwd, *drives]), paths)


class _Reader:
    def __init__(self, roots: Roots) -> None:
        self.files: dict[str, Attachment] = {}
        self.notes: list[str] = []
        self.revision: Revision | None = None
        self.walker = FileWalker(roots)
        self._roots = roots
        self._files = self._bytes = 0
        #: The last file that lines were taken from.
        self._ranged: Attachment | None = None

    def add(self, given: str) -> None:
        path = self._roots.locate(given)
        if lines := line_range(path):
            found = [self._read_lines(lines)]
        elif not is_folder(path) and not is_glob(path):
            found = [self._read(path)]
        else:
            found = self._read_each(self.walker.find(path), images=is_glob(path))
        if not found:
            is_shallow = is_glob(path) and "**" not in given
            depth = "Only ** reaches into subfolders. " if is_shallow else ""
            raise InvalidInputError(
                f"{shorten(given, 200)} has no file that can be attached. {depth}Relative paths "
                f"start at {self._roots.first}. {' '.join(self.walker.warnings)}".strip()
            )
        self.files |= {file.path: file for file in found}

    def add_diff(self, which: str, repository: str, paths: Sequence[str]) -> None:
        folder = self._roots.allow(self._roots.locate(repository))
        with git_in(folder) as git:
            diff = compare(git, which)
            patch, untracked = read_patch(self.walker, diff, paths, self.notes.append)
        self.revision = Revision(folder=str(git.folder), tree=diff.after, before=diff.before)
        self._count(len(patch.encode()))
        new = [file.turn.text for file in self._read_each(untracked, images=False)]
        if not patch and not new:
            warnings = " ".join(self.walker.warnings + self.notes)
            raise InvalidInputError(
                f"`diff`: there are no changes to attach for {which!r} in {folder}. For the last "
                f"commit, use HEAD~1..HEAD. {warnings}".strip()
            )
        parts = [f"Changes: {which}", patch]
        if new:
            parts += ["New files, whole:", *new]
        # All under one name, so that a later diff replaces this one.
        self.files[DIFF] = Attachment(DIFF, "text/x-diff", "\n\n".join(filter(None, parts)))

    def _read_each(self, paths: Iterable[Path], images: bool) -> list[Attachment]:
        found = []
        for path in paths:
            try:
                if is_lock_file(path):
                    raise UnreadableError(path, LOCK_FILE)
                found.append(self._read(path, images))
            except UnreadableError as error:
                self.walker.leave_out(self._roots.name(path), error.reason)
        return found

    def _read(self, path: Path, images: bool = True) -> Attachment:
        name = self._roots.name(self._roots.allow(path))
        if name in self.files:
            return self.files[name]
        data = self._roots.read(path)
        if not images and image_type(data):  # Most are icons, and each one costs tokens.
            raise UnreadableError(name, "is an image that was not named")
        file = attachment(name, data, self.notes.append)
        self._count(file.size)  # A document's text can be far larger or smaller than its file.
        return file

    def _read_lines(self, lines: LineRange) -> Attachment:
        # All of it is read, since a part of a private key would not be recognised as one.
        name = self._roots.name(self._roots.allow(lines.path))
        if not self._ranged or self._ranged.path != name:
            self._ranged = attachment(name, self._roots.read(lines.path), self.notes.append)
        part = lines.of(self._ranged)
        if part.path not in self.files:
            self._count(part.size)
        return part

    def _count(self, size: int) -> None:
        self._files, self._bytes = self._files + 1, self._bytes + size
        if self._files > MAX_FILES or self._bytes > MAX_FILE_BYTES:
            raise InvalidInputError(
                f"That is over the limit of {MAX_FILES} files and {MAX_FILE_BYTES // 10**6} MB in "
                'all. Name fewer, or let the agents look things up with tools: ["files"].'
            )
