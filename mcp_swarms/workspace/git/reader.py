"""Reading a change for a review: its files, their edits, and what a reviewer should know."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mcp_swarms.core.attachments import Revision
from mcp_swarms.core.limits import (
    MAX_COMPARED_BYTES,
    MAX_FILE_BYTES,
    MAX_REVIEWED_FILE_BYTES,
    MAX_REVIEWED_FILES,
)
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, redaction_warnings, shorten
from mcp_swarms.workspace.git.change import Change, ChangedFile, Skipped
from mcp_swarms.workspace.git.command import Git, GitError, checkout_of
from mcp_swarms.workspace.git.edits import edits_of
from mcp_swarms.workspace.git.kinds import BINARY, Marks, is_code, kind_of, marks
from mcp_swarms.workspace.git.revisions import Comparison, Entry, compare, git_in, head
from mcp_swarms.workspace.line_ranges import LineRange, line_range
from mcp_swarms.workspace.path_patterns import WITHOUT_DIFF
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError, listed
from mcp_swarms.workspace.secrets import holds_private_key
from mcp_swarms.workspace.sources import Disk, source_of
from mcp_swarms.workspace.walk import IGNORED, FileWalker, is_folder

_GUIDELINES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")
_TOO_LARGE = f"is over the limit of {MAX_REVIEWED_FILE_BYTES // 10**6} MB"
_NOT_TEXT = "cannot be decoded as text"
_NOT_FETCHED = "is missing from this partial clone"
_SAME_LINES = "changed only in its mode, encoding or line ends"
_SUBMODULE = "is a submodule or another checkout"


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
    folder = roots.allow(roots.locate(repository))
    if not is_folder(folder):
        raise UnreadableError(folder, "is not a folder", "Name the project's in `repository`.")
    reader, top = _Reader(roots, folder, warn), checkout_of(folder) or folder
    change = Change(description=clean(shorten(listed(files, 3), 200)))
    if folder != top:
        change.prefix = clean(f"{folder.relative_to(top).as_posix()}/")
    comparison, before = None, None
    if diff or not files:
        with git_in(folder) as git:
            comparison = compare(git, _as_reviewed(diff or "working"))
            reader.add_diff(comparison, paths)
            change.commit_messages = comparison.commit_messages()
        change.description = comparison.description + f" and {change.description}" * bool(files)
        change.revision = comparison.revision
        before = Revision(folder=str(git.top), tree=comparison.before)
    elif paths:
        warn(WITHOUT_DIFF)
    source = source_of(roots, change.revision)
    reader.add_whole(source, files, comparison)
    change.files, change.skipped = list(reader.files.values()), list(reader.skipped.values())
    if change.files:
        change.guidelines = reader.guidelines(source_of(roots, before), top)
    change.other_files = reader.others(source, other_files)
    return change


def _as_reviewed(diff: str) -> str:
    """In a review, one commit means that commit."""
    is_one = diff not in ("working", "staged") and ".." not in diff
    return f"{diff.removesuffix('^!')}^!" if is_one else diff


class _Reader:
    def __init__(self, roots: Roots, folder: Path, warn: Callable[[str], None]) -> None:
        self.files: dict[str, ChangedFile] = {}
        self.skipped: dict[str, Skipped] = {}
        self._roots, self._folder, self._warn = roots, folder, warn
        self._bytes = 0

    def add_diff(self, comparison: Comparison, paths: Sequence[str]) -> None:
        git = comparison.git
        if comparison.is_staged and not comparison.after:
            raise InvalidInputError(
                "`diff`: git cannot record the staged changes. Resolve any merge conflicts, and "
                "make sure that the repository can be written to. Or review `working`."
            )
        entries = comparison.narrowed(comparison.entries(), paths, self._warn)
        marked = marks(git, comparison.before, [name for e in entries for name in e.names])
        entries = [entry for entry in entries if self._is_wanted(entry, marked)]
        _check_count(len(entries))
        sizes = git.sizes(blob for entry in entries for blob in entry.blobs)
        entries = self._within_limits(entries, sizes)
        blobs = dict(git.read_blobs({blob: sizes[blob] for e in entries for blob in e.blobs}))
        texts = {entry: pair for entry in entries if (pair := self._texts(entry, blobs))}
        for entry, edits in zip(texts, edits_of(git, list(texts.values())), strict=True):
            file = ChangedFile(
                path=_shown(entry.path), status="modified", text=texts[entry][1], edits=edits
            )
            if entry.old_path:
                file.status, file.old_path = "renamed", _shown(entry.old_path)
            elif entry.before is None or entry.after is None:
                file.status = "deleted" if entry.before else "added"
            if edits or file.status != "modified":
                self._keep(file)
            else:
                self._skip(entry.path, _SAME_LINES)

    def add_whole(self, source: Disk, names: Sequence[str], comparison: Comparison | None) -> None:
        notes: list[str] = []
        walker = FileWalker(self._roots, notes)
        named: dict[Path, None] = {}
        found: dict[Path, None] = {}
        ranges: list[LineRange] = []
        for given in names:
            if lines := line_range(path := self._roots.locate(given)):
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
            is_unread = reason != IGNORED and (is_code(name) or reason.startswith("cannot"))
            self._skip(self._name(self._roots.first / name), reason, unread=is_unread)
        for note in notes:
            self._warn(note)
        wanted = dict.fromkeys(self._written_by_people(found, comparison)) | named
        _check_count(len(wanted) + len(self.files))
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

    def guidelines(self, source: Disk, top: Path) -> dict[str, str]:
        """Those of each folder from `top` down to a changed file. A copy is given once."""
        nearest = {Path(os.path.normpath(self._folder / path)).parent for path in self.files}
        folders = {above for near in nearest for above in (near, *near.parents)}
        inside = sorted(folder for folder in folders if folder.is_relative_to(top))
        found = self._read_each(source, (each / name for each in inside for name in _GUIDELINES))
        names: dict[tuple[str, str], str] = {}
        for name in sorted(found):
            names.setdefault((name.rpartition("/")[0], found[name]), name)
        return {name: text for (_, text), name in names.items() if text.strip()}

    def others(self, source: Disk, names: Sequence[str]) -> dict[str, str]:
        """One that is there but cannot be read is left out: empty would mean that it is gone."""
        paths = {self._folder / name: name for name in names if name not in self.files}
        found = self._read_each(source, paths)
        for path, name in paths.items():
            if name not in found and source.is_missing(path):
                found[name] = ""
        return found

    def _is_wanted(self, entry: Entry, marked: Marks) -> bool:
        try:
            for name in entry.names:
                self._roots.allow_name(self._folder / name)
        except UnreadableError as error:
            self._skip(entry.path, error.reason, unread=is_code(entry.path))
            return False
        # Both names count, or code could be moved out of sight and changed in one step.
        kinds = [kind_of(name, marked) for name in entry.names]
        if reason := _SUBMODULE if entry.is_submodule else all(kinds) and kinds[-1]:
            self._skip(entry.path, reason)
        return not reason

    def _within_limits(self, entries: list[Entry], sizes: dict[str, int]) -> list[Entry]:
        kept, total = [], 0
        for entry in entries:
            sides = [sizes.get(blob, 0) for blob in entry.blobs]
            if entry.after == "":
                with suppress(OSError):
                    sides.append((self._folder / entry.path).lstat().st_size)
            if not entry.blobs <= sizes.keys():
                self._skip(entry.path, _NOT_FETCHED, unread=True)
            elif max(sides, default=0) > MAX_REVIEWED_FILE_BYTES:
                self._skip(entry.path, _TOO_LARGE, unread=True)
            else:
                kept.append(entry)
                total += sum(sides)
        if total > MAX_COMPARED_BYTES:
            raise _over_limit(f"{MAX_COMPARED_BYTES // 10**6} MB, before and after the change")
        return kept

    def _texts(self, entry: Entry, blobs: dict[str, bytes]) -> tuple[str, str] | None:
        """The old and the new text, unless the file is skipped."""
        old, data = "", blobs.get(entry.after or "", b"")
        try:
            if entry.after == "":
                data = self._on_disk(self._folder / entry.path)
            try:
                old = self._text(entry.path, blobs.get(entry.before or "", b""), is_new=False)
            except UnreadableError as error:
                if error.reason == SECRET or entry.after is None:
                    raise
            return old, self._text(entry.path, data)
        except UnreadableError as error:
            is_wanted = bool(old) or holds_private_key(data.decode(errors="replace"))
            self._skip_unreadable(entry.path, data, error.reason, is_wanted)
            return None

    def _on_disk(self, path: Path) -> bytes:
        if os.path.islink(path):  # noqa: PTH114 - Path.is_symlink can raise.
            self._roots.allow(path.parent)
            return os.fsencode(path.readlink())  # As git stores it.
        return self._roots.read(path)

    def _written_by_people(self, paths: Iterable[Path], diff: Comparison | None) -> list[Path]:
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
            self._keep(ChangedFile(path=name, status="whole", text=self._text(name, data)))
        except UnreadableError as error:
            self._skip_unreadable(name, data, error.reason, is_wanted=is_named)

    def _add_lines(self, source: Disk, lines: LineRange) -> None:
        name = self._name(lines.path)
        is_whole = name in self.files and not self.files[name].only
        if not (name in self.files and self.files[name].only):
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
                found[name] = self._text(name, data)
                self._count(found[name])
            except UnreadableError as error:
                self._warn(f"{name} {error.reason}, so it was left out.")
        return found

    def _text(self, name: str, data: bytes, is_new: bool = True) -> str:
        if len(data) > MAX_REVIEWED_FILE_BYTES:
            raise UnreadableError(name, _TOO_LARGE)
        if b"\n" in data and b"\0" not in data:  # For git, a lone CR does not end a line.
            data = re.sub(rb"\r(?!\n)", b"<CR>", data)
        guesses: list[str] = []
        text = None if data.startswith(b"%PDF-") else decode(data, guesses.append)
        if text is None:
            raise UnreadableError(name, BINARY)
        if holds_private_key(text):
            raise UnreadableError(name, SECRET)
        if is_new:
            for warning in redaction_warnings(name, text):
                self._warn(clean(warning))
            for encoding in guesses:
                self._warn(clean(guess_warning(name, encoding)))
        return clean(text)

    def _keep(self, file: ChangedFile) -> None:
        if file.path in self.files:
            raise InvalidInputError(f"Two changed files are shown as {file.path}. Rename one.")
        self._count(file.text, *(line for edit in file.edits for line in edit.removed))
        self.files[file.path] = file
        self.skipped.pop(file.path, None)

    def _count(self, *texts: str) -> None:
        self._bytes += sum(len(text.encode()) for text in texts)
        if self._bytes > MAX_FILE_BYTES:
            raise _over_limit(f"{MAX_FILE_BYTES // 10**6} MB of text")

    def _skip_unreadable(self, name: str, data: bytes, reason: str, is_wanted: bool) -> None:
        # A stray NUL or a made-up key in code must not be a way to pass a review.
        is_wanted = is_wanted or is_code(name) or data.startswith(b"#!")
        unread = is_wanted or reason not in (BINARY, SECRET)
        self._skip(name, _NOT_TEXT if unread and reason == BINARY else reason, unread)

    def _skip(self, name: str, reason: str, unread: bool = False) -> None:
        if (name := _shown(name)) not in self.files:
            self.skipped[name] = Skipped(path=name, reason=reason, unread=unread)

    def _name(self, path: Path) -> str:
        with suppress(ValueError):  # On another drive, there is no relative path.
            path = Path(os.path.relpath(path, self._folder))
        return _shown(path.as_posix())


def _shown(name: str) -> str:
    """Bytes that are not UTF-8 are written out, so that two such names stay two."""
    return clean(re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:x}", name))


def _check_count(files: int) -> None:
    if files > MAX_REVIEWED_FILES:
        raise _over_limit(f"{MAX_REVIEWED_FILES:,} files: it has {files:,}")


def _over_limit(limit: str) -> InvalidInputError:
    return InvalidInputError(
        f"This review is over the limit of {limit}. Narrow it with `paths`, a shorter range or "
        "fewer `files`."
    )
