"""A copy of a checkout on disk. A command may have left anything in it.

So git never runs there, only regular files are opened, and no link is followed out of it. No
process outlives its command, which means that a path cannot change between its check and its use.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.versions import shown
from mcp_swarms.workspace.roots import TOO_LARGE, UnreadableError
from mcp_swarms.workspace.sandbox.base import Command, Ran, Sandbox
from mcp_swarms.workspace.sandbox.build_output import BuildOutput
from mcp_swarms.workspace.sandbox.edits import (
    MAX_EDITED_BYTES,
    MAX_EDITED_FILES,
    Edits,
    EditsError,
    File,
    size_of,
)
from mcp_swarms.workspace.sandbox.version import DEPENDENCIES, is_plain_path, read_file

#: Files and folders that were not there at the start. An ignored folder counts as one.
_MAX_NEW_ENTRIES = 200_000
#: It changes whenever the file does, as no command can set `st_ctime`.
_Stamp = tuple[int, int, int, int]


class CopyError(InvalidInputError):
    """The files could not be written."""


class Copy:
    """All methods but `run` block. Use one at a time."""

    def __init__(self, path: Path, original: Path, sandbox: Sandbox) -> None:
        self.path, self.original = path, original
        self._sandbox = sandbox
        self._dependencies: list[Path] = []
        self._build_output = BuildOutput()
        self._is_output: dict[tuple[str, bool], bool] = {}
        #: Of the version's files, before any edits.
        self._digests: dict[str, str] = {}
        self._stamps: dict[str, _Stamp | None] = {}
        self._folders = {""}
        self._edits: Edits = {}

    def fill(self, files: Iterable[tuple[str, File]], edits: Edits) -> None:
        """Write a version's files, with `edits` in place of theirs."""
        self.path.mkdir()
        links: list[tuple[str, File]] = []
        try:
            for name, file in self._edited(files, edits):
                self._make_folder(name.rpartition("/")[0])
                if file.kind == "link":
                    links.append((name, file))
                else:
                    self._create(name, file)
            for name, file in links:  # Last, so that nothing is written through one.
                self._create(name, file)
        except OSError as error:
            raise CopyError(
                f"The copy could not be written: {error.strerror} ({shown(str(error.filename))})."
            ) from None
        self._edits = {name: file for name, file in edits.items() if self._differs(name, file)}
        self._dependencies = list(self._installed())

    async def run(self, command: str) -> Ran:
        return await self._sandbox.run(
            Command(command, self.path, self.original, self._dependencies)
        )

    @property
    def names(self) -> Iterable[str]:
        """Its files, without build output, as `edits` last found them."""
        return self._stamps.keys()

    def read(self, name: str) -> bytes:
        """Raises UnreadableError, as `write` and `edit` do."""
        try:
            file = read_file(self.path / self._resolved(name))
        except (FileNotFoundError, NotADirectoryError):
            raise UnreadableError(name, "does not exist", "Check the path.") from None
        except OSError as error:
            raise UnreadableError(name, f"cannot be read ({error.strerror})") from None
        if not file or file.kind == "link":
            raise UnreadableError(name, "is not a regular file", "Name a file.")
        if len(file.data) > MAX_FILE_BYTES:
            raise UnreadableError(name, TOO_LARGE)
        return file.data

    def write(self, name: str, data: bytes) -> None:
        """Create or replace a file. An executable one stays so."""
        name = self._resolved(name)
        if any((self.original / name).is_relative_to(folder) for folder in self._dependencies):
            raise UnreadableError(name, "is in an installed package", "Those are read-only.")
        path = self.path / name
        try:
            is_executable = path.is_file() and path.stat().st_mode & 0o100
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # It may be a pipe, or have a second name.
            self._create(name, File(data, "executable" if is_executable else "file"))
        except OSError as error:
            problem = f"cannot be written ({error.strerror})"
            raise UnreadableError(name, problem, "Check the path.") from None
        self._stamps[name] = None

    def edit(self, name: str, old: str, new: str) -> None:
        """Replace the one place that has `old`. With no `old`, create the file."""
        wanted, replacement = (text.encode(errors="replace") for text in (old, new))
        if not old:
            if os.path.lexists(self.path / self._resolved(name)) and self.read(name):
                raise UnreadableError(name, "already exists", "Give the text to replace in `old`.")
            return self.write(name, replacement)
        data = self.read(name)
        # Models are shown Unix line ends, whatever the file has.
        if b"\r\n" in data and (wanted not in data or data.count(b"\r\n") == data.count(b"\n")):
            wanted, replacement = _with_crlf(wanted), _with_crlf(replacement)
        if (first := data.find(wanted)) < 0:
            raise UnreadableError(name, "does not have `old`", "Copy it exactly, with its spaces.")
        if data.find(wanted, first + 1) >= 0:
            raise UnreadableError(name, "has `old` more than once", "Add the lines around it.")
        return self.write(name, data.replace(wanted, replacement))

    def edits(self) -> Edits:
        """How it differs from its version, leaving out build output. Raises EditsError."""
        try:
            stamps = dict(self._walk())
            edits = self._edits | dict.fromkeys(self._stamps.keys() - stamps.keys())
            edits = {name: file for name, file in edits.items() if file or name in self._digests}
            size = size_of(edits)
            for name, stamp in stamps.items():
                if stamp != self._stamps.get(name):
                    size -= size_of({name: edits.pop(name, None)})
                    if self._differs(name, file := read_file(self.path / name, MAX_EDITED_BYTES)):
                        edits[name] = file
                        size += size_of({name: file})
                    _check_limits(len(edits), size, name)
        except OSError as error:
            raise EditsError(f"a file cannot be read ({error.strerror})") from None
        self._stamps, self._edits = dict(stamps), edits
        return dict(edits)

    def _edited(
        self, files: Iterable[tuple[str, File]], edits: Edits
    ) -> Iterator[tuple[str, File]]:
        for name, file in files:
            self._digests[_checked(name)] = file.digest
            if f"/{name}".endswith("/.gitignore") and file.kind != "link":
                self._build_output.add_rules(name, file.data)
            if name not in edits:
                yield name, file
        yield from ((_checked(name), file) for name, file in edits.items() if file)

    def _make_folder(self, name: str) -> None:
        missing = []
        while name not in self._folders:
            missing.append(name)
            name = name.rpartition("/")[0]
        for folder in reversed(missing):
            (self.path / folder).mkdir(exist_ok=True)
            self._folders.add(folder)

    def _create(self, name: str, file: File) -> None:
        path = f"{self.path}/{name}"  # A `Path` for each file would double the time.
        if file.kind == "link":
            os.symlink(file.data, path)  # noqa: PTH211
        else:
            mode = 0o755 if file.kind == "executable" else 0o644
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as new:
                new.write(file.data)
        self._stamps[name] = _stamp(os.lstat(path))

    def _installed(self) -> Iterator[Path]:
        """A link could lead anywhere, so only the operator can name one."""
        for folder in sorted(self._folders):
            for name in (f"{folder}/{last}".lstrip("/") for last in DEPENDENCIES):
                path = self.original / name
                is_copied = name in self._folders or name in self._stamps
                if not is_copied and path.is_dir() and path.resolve() == path:
                    yield path

    def _differs(self, name: str, file: File | None) -> bool:
        return (file.digest if file else None) != self._digests.get(name)

    def _resolved(self, name: str) -> str:
        """The path inside the copy that `name` leads to, with no link left in it."""
        given = Path(name)
        if given.is_relative_to(self.original):
            given = given.relative_to(self.original)
        with suppress(ValueError, RecursionError):
            inside = Path(os.path.realpath(self.path / given)).relative_to(self.path)
            # `realpath` gives up in silence at a loop of links, or a very long path.
            has_link = any(os.path.islink(self.path / part) for part in (inside, *inside.parents))  # noqa: PTH114
            if not has_link and is_plain_path(inside.as_posix()):
                return inside.as_posix()
        raise UnreadableError(name, "is not a file in the copy", "Give a path from its top.")

    def _walk(self) -> Iterator[tuple[str, _Stamp]]:
        room = len(self._digests) + len(self._folders) + _MAX_NEW_ENTRIES
        todo = [("", False)]
        while todo:
            prefix, is_in_output = todo.pop()
            with os.scandir(f"{self.path}/{prefix}") as entries:
                for entry in entries:
                    if (room := room - 1) < 0:
                        raise EditsError(f"there are over {_MAX_NEW_ENTRIES:,} new files")
                    name = prefix + entry.name
                    if entry.is_dir(follow_symlinks=False):
                        is_output = is_in_output or self._is_build_output(name, True)
                        if not is_output or name in self._folders:
                            todo.append((f"{name}/", is_output))
                    elif (
                        name in self._stamps
                        or name in self._digests
                        or not (is_in_output or self._is_build_output(name, False))
                    ):
                        yield name, _stamp(entry.stat(follow_symlinks=False))

    def _is_build_output(self, name: str, is_folder: bool) -> bool:
        if (name, is_folder) not in self._is_output:
            self._is_output[name, is_folder] = self._build_output.includes(name, is_folder)
        return self._is_output[name, is_folder]


def _checked(name: str) -> str:
    if not is_plain_path(name):
        raise InvalidInputError(f"{shown(name)[:200]!r} is not a path inside the checkout.")
    return name


def _check_limits(files: int, size: int, last: str) -> None:
    if files > MAX_EDITED_FILES or size > MAX_EDITED_BYTES:
        raise EditsError(
            f"with {shown(last)[:200]}, the edits are over the limit of {MAX_EDITED_FILES:,} files "
            f"and {MAX_EDITED_BYTES // 10**6} MB"
        )


def _stamp(found: os.stat_result) -> _Stamp:
    return found.st_ctime_ns, found.st_size, found.st_mode, found.st_ino


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
