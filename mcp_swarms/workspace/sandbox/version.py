"""One version of a checkout: a commit, and the uncommitted files. This only reads."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.roots import SECRET, TOO_LARGE, Roots, UnreadableError, listed
from mcp_swarms.workspace.sandbox.edits import Edits, File
from mcp_swarms.workspace.secrets import holds_private_key

#: The folders of installed packages. They are mounted, and never copied.
DEPENDENCIES = (".venv", "node_modules")
MAX_UNCOMMITTED_BYTES = 50 * 10**6
_SUBMODULE = "is a submodule or another checkout, which sandbox_folders can add"
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
#: Takes a path, and why it is not in a copy.
LeaveOut = Callable[[str, str], None]


@contextmanager
def git_for_copies(folder: Path, git: Git | None = None) -> Iterator[Git]:
    try:
        yield git or Git(folder)
    except GitError as error:
        raise InvalidInputError(
            f"Commands run in a copy of a git checkout, and {folder} cannot be copied: {error}. "
            "Name the project's folder in `repository`, or run `git init` there."
        ) from None


def folder_to_copy(roots: Roots, folder: Path) -> Path:
    """The top of the checkout that holds `folder`, or as much of it as may be read."""
    folder = roots.allow(folder)
    with git_for_copies(folder) as git:
        return git.top if roots.root_of(git.top) else roots.root_of(folder) or folder


def uncommitted(roots: Roots, git: Git, leave_out: LeaveOut) -> Edits:
    """How the working tree differs from the last commit."""
    edits: Edits = {}
    size = 0
    # Unlike `git diff`, this never refreshes the index.
    for row in git.names(*_STATUS, "--ignore-submodules=all", "--", "."):
        path = git.top / row[3:]
        name = path.relative_to(git.folder).as_posix()
        if row.startswith("??") and any(part in DEPENDENCIES for part in name.split("/")):
            continue
        edits[name] = None
        try:
            if row.endswith("/"):
                raise UnreadableError(name, _SUBMODULE)
            edits[name] = file = _on_disk(roots, path)
        except UnreadableError as error:
            leave_out(name, error.reason)
            continue
        if (size := size + len(file.data if file else b"")) > MAX_UNCOMMITTED_BYTES:
            largest = sorted(edits, key=lambda name: -len((edits[name] or File(b"")).data))
            raise InvalidInputError(
                f"The uncommitted files are over the limit of {MAX_UNCOMMITTED_BYTES // 10**6} MB "
                f"for a copy. Commit them, or add them to .gitignore: {listed(largest, 3)}."
            )
    return edits


class Version:
    def __init__(
        self, roots: Roots, folder: Path, tree: str, edits: Edits, leave_out: LeaveOut
    ) -> None:
        self._edits, self._leave_out = edits, leave_out
        #: For each blob, the path and mode of each file that has it.
        self._uses: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        with git_for_copies(folder) as git:
            self._git = git  # Kept, because a new one starts three processes.
            listing = git("ls-tree", "-r", "-z", "--end-of-options", tree, is_long=True)
            for row in filter(None, os.fsdecode(listing).split("\0")):
                about, _, name = row.partition("\t")
                mode, kind, blob = about.split()
                if kind != "blob":
                    leave_out(name, _SUBMODULE)
                elif not roots.may_hold(folder, name):
                    leave_out(name, SECRET)
                elif name not in edits:
                    self._uses[blob].append((name, mode))

    def files(
        self, wanted: Callable[[str], bool] = lambda path: True
    ) -> Iterator[tuple[str, File]]:
        """Each file with its path. No secret file is among them."""
        yield from ((path, file) for path, file in self._edits.items() if file and wanted(path))
        unread = {b: named for b, uses in self._uses.items() if (named := _among(uses, wanted))}
        with git_for_copies(self._git.folder, self._git) as git:
            for blob, data in git.blobs(list(unread)):
                for name, mode in unread.pop(blob):
                    if _holds_key(data):
                        self._leave_out(name, SECRET)
                    else:
                        yield name, _in_git(data, mode)
        for uses in unread.values():
            for name, _ in uses:
                self._leave_out(name, f"{TOO_LARGE}, or was not fetched")


def read_file(path: Path, most_bytes: int = MAX_FILE_BYTES) -> File | None:
    """None unless it is a regular file or a link. It reads one byte past `most_bytes`."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return File(os.readlink(os.fsencode(path)), "link")  # noqa: PTH115 - A Path would tidy it.
    if not stat.S_ISREG(mode):
        return None
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return File(file.read(most_bytes + 1), "executable" if mode & stat.S_IXUSR else "file")


def is_plain_path(name: str) -> bool:
    """Whether it stays inside a folder, and outside any `.git`."""
    return "\0" not in name and not {"", ".", "..", ".git"}.intersection(name.lower().split("/"))


def _on_disk(roots: Roots, path: Path) -> File | None:
    roots.allow_name(path)
    if Path(os.path.realpath(path.parent)) != path.parent:  # Its folder has become a link.
        return None
    try:
        file = read_file(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UnreadableError(path, f"cannot be read ({error.strerror})") from None
    if file and len(file.data) > MAX_FILE_BYTES:
        raise UnreadableError(path, TOO_LARGE)
    if file and _holds_key(file.data):
        raise UnreadableError(path, SECRET)
    return file


def _among(uses: list[tuple[str, str]], wanted: Callable[[str], bool]) -> list[tuple[str, str]]:
    return [(name, mode) for name, mode in uses if wanted(name)]


def _in_git(data: bytes, mode: str) -> File:
    if mode == "120000":
        return File(data, "link")
    return File(data, "executable" if mode == "100755" else "file")


def _holds_key(data: bytes) -> bool:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return holds_private_key(data.decode("utf-16", errors="replace"))
    # The plain search first, as it is many times quicker.
    return (b"KEY" in data or b"PuTTY" in data) and holds_private_key(data.decode("latin-1"))
