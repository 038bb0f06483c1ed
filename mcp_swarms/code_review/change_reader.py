"""Reading a `Change`: its files, their edits, and the project's guidelines for them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mcp_swarms.code_review import project_file
from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, shorten
from mcp_swarms.workspace.git.change import Change, ChangedFile, Skipped
from mcp_swarms.workspace.git.command import Git, GitError, checkout_of
from mcp_swarms.workspace.git.edits import edits_of
from mcp_swarms.workspace.git.kinds import Marks, is_code, kind_of, marks
from mcp_swarms.workspace.git.merges import resolution_of
from mcp_swarms.workspace.git.revisions import GitDiff, compare, git_in, head
from mcp_swarms.workspace.git.versions import (
    SAME_LINES,
    DiffReader,
    check_count,
    over_limit,
    shown,
    text_of,
    unreadable,
)
from mcp_swarms.workspace.guidelines import read_guidelines
from mcp_swarms.workspace.line_ranges import LineRange, line_range
from mcp_swarms.workspace.path_patterns import WITHOUT_DIFF
from mcp_swarms.workspace.roots import Roots, UnreadableError, listed
from mcp_swarms.workspace.sources import Disk, source_of
from mcp_swarms.workspace.walk import IGNORED, FileWalker, is_folder


def read_change(
    roots: Roots,
    diff: str | None,
    repository: str,
    files: Sequence[str],
    paths: Sequence[str],
    other_files: Sequence[str],
    warn: Callable[[str], None],
) -> Change:
    """Read `diff`, narrowed by `paths`, and `files` whole. This does blocking I/O.

    Raises:
        InvalidInputError: If an argument is wrong, or the change is over a limit.
    """
    folder = reviewed_folder(roots, repository)
    reader, top = _Reader(roots, folder, warn), checkout_of(folder) or folder
    change = Change(description=clean(shorten(listed(files, 3), 200)))
    if folder != top:
        change.prefix = clean(f"{folder.relative_to(top).as_posix()}/")
    comparison, before = None, None
    if diff or not files:
        with git_in(folder) as git:
            whole = compare(git, which := one_commit_alone(diff or "working"))
            comparison = resolution_of(whole, which, warn)
            reader.add_diff(comparison, paths)
            changed = comparison.entries((), warn=lambda _: None) if paths else []
            known = reader.files.keys() | reader.skipped.keys()
            change.excluded = sorted({shown(entry.path) for entry in changed} - known)
            messages = whole.commit_messages()
            change.commit_messages = messages if comparison is whole else messages[-1:]
        also = f" and {change.description}" if files else ""
        change.description = comparison.description + also
        change.revision = comparison.revision
        change.ends = Revision(folder=str(git.folder), tree=comparison.after, before=whole.before)
        before = Revision(folder=str(git.top), tree=whole.before)
    elif paths:
        warn(WITHOUT_DIFF)
    source = source_of(roots, change.revision)
    reader.add_whole(source, files, comparison)
    change.files, change.skipped = list(reader.files.values()), list(reader.skipped.values())
    if change.files:
        earlier = source_of(roots, before)
        change.guidelines = read_guidelines(earlier, top, folder, reader.files, warn)
    change.other_files = reader.others(source, other_files)
    return change


def reviewed_folder(roots: Roots, repository: str) -> Path:
    folder = roots.allow(roots.locate(repository))
    if not is_folder(folder):
        raise UnreadableError(folder, "is not a folder", "Name the project's in `repository`.")
    return folder


def is_uncommitted(diff: str) -> bool:
    return diff in ("working", "staged")


def one_commit_alone(diff: str) -> str:
    """Here one commit means that commit, not everything since it."""
    is_one = not is_uncommitted(diff) and ".." not in diff
    return f"{diff.removesuffix('^!')}^!" if is_one else diff


class _Reader:
    def __init__(self, roots: Roots, folder: Path, warn: Callable[[str], None]) -> None:
        self.files: dict[str, ChangedFile] = {}
        self.skipped: dict[str, Skipped] = {}
        self._roots, self._folder, self._warn = roots, folder, warn
        self._bytes = 0

    def add_diff(self, comparison: GitDiff, paths: Sequence[str]) -> None:
        if comparison.is_staged and not comparison.after:
            raise InvalidInputError(
                "`diff`: git cannot record the staged changes. Resolve any merge conflicts, and "
                "make sure that the repository can be written to. Or review `working`."
            )
        reader = DiffReader(self._roots, comparison, paths, self._warn)
        texts = reader.read(reader.entries)
        self.skipped |= {file.path: file for file in reader.skipped.values()}
        for entry, edits in zip(texts, edits_of(comparison.git, list(texts.values())), strict=True):
            file = ChangedFile(
                path=shown(entry.path), status="modified", text=texts[entry][1], edits=edits
            )
            if entry.old_path:
                file.status, file.old_path = "renamed", shown(entry.old_path)
            elif entry.before is None or entry.after is None:
                file.status = "deleted" if entry.before else "added"
            if entry.names == [project_file.NAME]:  # Dismissing a finding must not cost a review.
                self._skip(entry.path, "holds the settings of reviews")
            elif edits or file.status != "modified":
                self._keep(file)
            else:
                self._skip(entry.path, SAME_LINES)

    def add_whole(self, source: Disk, names: Sequence[str], comparison: GitDiff | None) -> None:
        walker = FileWalker(self._roots)
        named: dict[Path, None] = {}
        found: dict[Path, None] = {}
        ranges: list[LineRange] = []
        for given in names:
            path = self._roots.locate(given)
            if lines := line_range(path):
                ranges.append(lines)
            elif not source.is_many(path):
                named[path] = None
            elif inside := dict.fromkeys(source.find(path, walker)):
                found |= inside
            else:
                raise InvalidInputError(
                    f"{shorten(given, 200)} has no file to review. Relative paths start at "
                    f"{self._roots.first}. {' '.join(walker.warnings)}".strip()
                )
        for name, reason in walker.left_out:
            is_unread = reason != IGNORED and (is_code(name) or name in walker.failed)
            self._skip(self._name(self._roots.first / name), reason, unread=is_unread)
        for note in walker.notes:
            self._warn(note)
        wanted = dict.fromkeys(self._written_by_people(found, comparison)) | named
        check_count(len(wanted) + len(self.files))
        unread = dict(wanted)
        for path, data in source.read_each(wanted):
            del unread[path]
            self._add_whole(self._name(path), data, is_named=path in named)
        for path in unread:
            try:
                self._add_whole(self._name(path), source.read(path), is_named=path in named)
            except UnreadableError as error:
                if path in named:
                    raise
                self._skip(self._name(path), error.reason, unread=True)
        for lines in ranges:
            self._add_lines(source, lines)

    def others(self, source: Disk, names: Sequence[str]) -> dict[str, str]:
        """One that is there but cannot be read is left out: empty would mean that it is gone."""
        paths = {self._folder / name: name for name in names if name not in self.files}
        found = self._read_each(source, paths)
        for path, name in paths.items():
            if name not in found and source.is_missing(path):
                found[name] = ""
        return found

    def _written_by_people(self, paths: Iterable[Path], diff: GitDiff | None) -> list[Path]:
        names = {path: self._name(path) for path in paths}
        marked: Marks = {}
        if names and checkout_of(self._folder):
            with suppress(GitError):  # The walk has warned, and nothing goes unread for it.
                git = diff.git if diff else Git(self._folder)
                inside = [name for path, name in names.items() if path.is_relative_to(git.top)]
                marked = marks(git, diff.before if diff else head(git), inside)
        for path, name in list(names.items()):
            if reason := kind_of(name, marked):
                self._skip(names.pop(path), reason)
        return list(names)

    def _add_whole(self, name: str, data: bytes, is_named: bool) -> None:
        if name in self.files:  # From the diff, so its removed lines are kept.
            self.files[name].status = "whole"
            return
        try:
            self._keep(ChangedFile(path=name, status="whole", text=text_of(name, data, self._warn)))
        except UnreadableError as error:
            self.skipped[name] = unreadable(name, data, error.reason, is_wanted=is_named)

    def _add_lines(self, source: Disk, lines: LineRange) -> None:
        name = self._name(lines.path)
        is_whole = name in self.files and not self.files[name].only
        if is_whole or name not in self.files:
            self._add_whole(name, source.read(lines.path), is_named=True)
        if file := self.files.get(name):
            lines.within(name, file.text)
            if not is_whole:  # A file that is also named whole, or is in the diff, loses nothing.
                file.only.append((lines.first, lines.last))

    def _read_each(self, source: Disk, paths: Iterable[Path]) -> dict[str, str]:
        found = {}
        for path, data in source.read_each(paths):
            name = self._name(path)
            try:
                found[name] = text_of(name, data, self._warn)
                self._count(found[name])
            except UnreadableError as error:
                self._warn(f"{name} {error.reason}, so it was left out.")
        return found

    def _keep(self, file: ChangedFile) -> None:
        if file.path in self.files:
            raise InvalidInputError(f"Two changed files are shown as {file.path}. Rename one.")
        self._count(file.text, *(line for edit in file.edits for line in edit.removed))
        self.files[file.path] = file
        self.skipped.pop(file.path, None)

    def _count(self, *texts: str) -> None:
        self._bytes += sum(len(text.encode()) for text in texts)
        if self._bytes > MAX_FILE_BYTES:
            raise over_limit(f"{MAX_FILE_BYTES // 10**6} MB of text")

    def _skip(self, name: str, reason: str, unread: bool = False) -> None:
        name = shown(name)
        if name not in self.files:
            self.skipped[name] = Skipped(path=name, reason=reason, unread=unread)

    def _name(self, path: Path) -> str:
        with suppress(ValueError):  # On another drive, there is no relative path.
            path = Path(os.path.relpath(path, self._folder))
        return shown(path.as_posix())
