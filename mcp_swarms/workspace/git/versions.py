"""The one reader of a diff: the old and new text of each file, or why it is left out."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mcp_swarms.core.limits import MAX_CHANGED_FILE_BYTES, MAX_CHANGED_FILES, MAX_COMPARED_BYTES
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, redaction_warnings
from mcp_swarms.workspace.git.change import Skipped
from mcp_swarms.workspace.git.kinds import BINARY, is_code, kind_of, marks
from mcp_swarms.workspace.git.revisions import Entry, GitDiff
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key

SAME_LINES = "changed only in its mode, encoding or line ends"
_TOO_LARGE = f"is over the limit of {MAX_CHANGED_FILE_BYTES // 10**6} MB"
_NOT_TEXT = "cannot be decoded as text"
_NOT_FETCHED = "is missing from this partial clone"
_SUBMODULE = "is a submodule or another checkout"
_UNMERGED = "has a merge conflict"

#: The old and the new text of each file. That of a side without the file is empty.
Versions = dict[Entry, tuple[str, str]]


class DiffReader:
    def __init__(
        self, roots: Roots, diff: GitDiff, paths: Sequence[str], warn: Callable[[str], None]
    ) -> None:
        self.entries = diff.entries(paths, warn)
        self.skipped: dict[Entry, Skipped] = {}
        self._roots, self._git, self._warn = roots, diff.git, warn
        names = [name for entry in self.entries for name in entry.names]
        self._marks = marks(diff.git, diff.before, names)

    def read(self, entries: Iterable[Entry]) -> Versions:
        """Each of `entries` ends up in the result or in `skipped`."""
        wanted = []
        for entry in entries:
            if skipped := self.excluded(entry):
                self.skipped[entry] = skipped
            else:
                wanted.append(entry)
        check_count(len(wanted))
        sizes = self._git.sizes(blob for entry in wanted for blob in entry.blobs)
        wanted = self._within_limits(wanted, sizes)
        blobs = dict(self._git.read_blobs({blob: sizes[blob] for e in wanted for blob in e.blobs}))
        return {entry: pair for entry in wanted if (pair := self._texts(entry, blobs))}

    def excluded(self, entry: Entry) -> Skipped | None:
        """Why it is left out, whatever it holds."""
        try:
            for name in entry.names:
                self._roots.allow_name(self._git.folder / name)
        except UnreadableError as error:
            return Skipped(path=shown(entry.path), reason=error.reason, unread=is_code(entry.path))
        if entry.is_submodule:
            return Skipped(path=shown(entry.path), reason=_SUBMODULE)
        if entry.is_unmerged:
            return Skipped(path=shown(entry.path), reason=_UNMERGED, unread=True)
        # Both names count, or code could be moved out of sight and changed in one step.
        kind = kind_of(entry.path, self._marks)
        if kind and kind_of(entry.old_path or entry.path, self._marks):
            return Skipped(path=shown(entry.path), reason=kind)
        return None

    def _within_limits(self, entries: list[Entry], sizes: dict[str, int]) -> list[Entry]:
        kept, total = [], 0
        for entry in entries:
            sides = [sizes.get(blob, 0) for blob in entry.blobs]
            if entry.after == "":
                with suppress(OSError):
                    sides.append((self._git.folder / entry.path).lstat().st_size)
            if not entry.blobs <= sizes.keys():
                self._skip_unread(entry, _NOT_FETCHED)
            elif max(sides, default=0) > MAX_CHANGED_FILE_BYTES:
                self._skip_unread(entry, _TOO_LARGE)
            else:
                kept.append(entry)
                total += sum(sides)
        if total > MAX_COMPARED_BYTES:
            raise over_limit(f"{MAX_COMPARED_BYTES // 10**6} MB, before and after the change")
        return kept

    def _texts(self, entry: Entry, blobs: dict[str, bytes]) -> tuple[str, str] | None:
        """The old and the new text, unless the file is skipped."""
        old, data = "", blobs.get(entry.after or "", b"")
        try:
            if entry.after == "":
                data = self._on_disk(self._git.folder / entry.path)
            try:
                old = text_of(entry.path, blobs.get(entry.before or "", b""), warn=lambda _: None)
            except UnreadableError as error:
                if error.reason == SECRET or entry.after is None:
                    raise
            return old, text_of(entry.path, data, self._warn)
        except UnreadableError as error:
            is_wanted = bool(old) or holds_private_key(data.decode(errors="replace"))
            self.skipped[entry] = unreadable(entry.path, data, error.reason, is_wanted)
            return None

    def _on_disk(self, path: Path) -> bytes:
        if os.path.islink(path):  # noqa: PTH114 - Path.is_symlink can raise.
            self._roots.allow(path.parent)
            return os.fsencode(path.readlink())  # As git stores it.
        return self._roots.read(path)

    def _skip_unread(self, entry: Entry, reason: str) -> None:
        self.skipped[entry] = Skipped(path=shown(entry.path), reason=reason, unread=True)


def text_of(name: str, data: bytes, warn: Callable[[str], None]) -> str:
    """Decoded, with Unix line ends and no credentials. Raises UnreadableError."""
    if len(data) > MAX_CHANGED_FILE_BYTES:
        raise UnreadableError(name, _TOO_LARGE)
    if b"\n" in data and b"\0" not in data:  # For git, a lone CR does not end a line.
        data = re.sub(rb"\r(?!\n)", b"<CR>", data)
    guesses: list[str] = []
    text = None if data.startswith(b"%PDF-") else decode(data, guesses.append)
    if text is None:
        raise UnreadableError(name, BINARY)
    if holds_private_key(text):
        raise UnreadableError(name, SECRET)
    for warning in redaction_warnings(name, text):
        warn(clean(warning))
    for encoding in guesses:
        warn(clean(guess_warning(name, encoding)))
    return clean(text)


def unreadable(name: str, data: bytes, reason: str, is_wanted: bool) -> Skipped:
    # A stray NUL or a made-up key must not be a way to hide code.
    is_wanted = is_wanted or is_code(name) or data.startswith(b"#!")
    unread = is_wanted or reason not in (BINARY, SECRET)
    if unread and reason == BINARY:
        reason = _NOT_TEXT
    return Skipped(path=shown(name), reason=reason, unread=unread)


def shown(name: str) -> str:
    """Bytes that are not UTF-8 are written out, so that two such names stay two."""
    return clean(re.sub("[\udc80-\udcff]", lambda byte: f"\\x{ord(byte[0]) & 0xFF:x}", name))


def check_count(files: int) -> None:
    if files > MAX_CHANGED_FILES:
        raise over_limit(f"{MAX_CHANGED_FILES:,} files: it has {files:,}")


def over_limit(limit: str) -> InvalidInputError:
    return InvalidInputError(
        f"This change is over the limit of {limit}. Narrow it with `paths`, a shorter range or "
        "fewer `files`."
    )
