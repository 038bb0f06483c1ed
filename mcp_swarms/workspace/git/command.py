"""Running git. The repository may be untrusted, so no program that it configures is run."""

import copy
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcp_swarms.core.limits import MAX_FILE_BYTES
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import is_credential, scrub, shorten

#: The start of every command that compares files.
DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "-O/dev/null"),
    *("--ignore-submodules=dirty", "--submodule=short"),
)
_SAFE_CONFIG = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "diff.autoRefreshIndex": "true",
}
_SAFE_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_TERMINAL_PROMPT": "0",
}
# These say where the operator's own settings are. GIT_DIR and others would point git elsewhere.
_KEPT_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
_TIMEOUT_SECONDS = 30
_BLOB_HEADER_BYTES = 100
_LONG_OUTPUT_BYTES = 200 * 10**6


class GitError(InvalidInputError):
    """Git gave no answer. The message is only the cause: the caller adds the remedy."""


class Git:
    """Runs git in one folder of a checkout, within 30 seconds and 20 MB of output a command.

    A command that compares files must start with DIFF.

    Example:
        tracked = Git(folder).names("ls-files", "-z")
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self._program = folder, _program()
        self._config = dict(_SAFE_CONFIG)
        self._index: Path | None = None
        self.version = tuple(int(number) for number in re.findall(rb"\d+", self("version"))[:2])
        if self.version < (2, 31):  # These ignore the settings that turn programs off.
            raise GitError("it needs git 2.31 or newer")
        self.top = Path(self.line("rev-parse", "--show-toplevel")).resolve()
        if not folder.is_relative_to(self.top):
            raise GitError("the repository has its files elsewhere")
        self._index = self._hook_index()
        for key in self.names("config", "--list", "--name-only", "-z"):
            if key.startswith("filter."):
                self._config[key] = "false" if key.endswith(".required") else ""
            elif key.startswith("merge.") and key.endswith(".driver"):
                self._config[key] = "false"  # Its files then count as conflicts.

    def __call__(
        self,
        *arguments: str,
        stdin: bytes = b"",
        may_fail: bool = False,
        is_long: bool = False,
    ) -> bytes:
        """What a command prints. `is_long` allows 200 MB of it."""
        most = _LONG_OUTPUT_BYTES if is_long else MAX_FILE_BYTES
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    [self._program, "--no-pager", *arguments],
                    cwd=self.folder,
                    env=self._environment(),
                    input=stdin,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    timeout=_TIMEOUT_SECONDS,
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                cause = getattr(error, "strerror", f"it took over {_TIMEOUT_SECONDS} s")
                raise GitError(cause) from None
            if done.returncode and not may_fail:
                said = shorten(scrub(done.stderr.decode(errors="replace")), 300)
                raise GitError(said.removeprefix("fatal: ").rstrip("."))
            if output.seek(0, os.SEEK_END) > most:
                raise GitError(f"git's output is over the limit of {most // 10**6} MB")
            output.seek(0)
            return output.read()

    def line(self, *arguments: str, may_fail: bool = False) -> str:
        return os.fsdecode(self(*arguments, may_fail=may_fail)).strip("\n")

    def names(self, *arguments: str) -> list[str]:
        """The fields that a command prints with -z."""
        return [os.fsdecode(name) for name in self(*arguments).split(b"\0") if name]

    def blobs(self, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each id with its content. It omits what is not a stored file within the size limit."""
        return self.read_blobs(self.sizes(ids))

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """In bytes, for each id that is a stored file."""
        listing = self("cat-file", "--batch-check", "--buffer", stdin=_lines(ids)).decode()
        return {blob: int(size) for blob, size in re.findall(r"(?m)^(\w+) blob (\d+)$", listing)}

    def read_blobs(self, sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
        batches: list[dict[str, int]] = []
        room = 0
        for blob, size in sizes.items():
            needed = size + _BLOB_HEADER_BYTES
            if needed > MAX_FILE_BYTES:
                continue
            if needed > room:
                batches.append({})
                room = MAX_FILE_BYTES
            batches[-1][blob], room = size, room - needed
        for batch in batches:
            output, end = self("cat-file", "--batch", "--buffer", stdin=_lines(batch)), -1
            for blob, size in batch.items():
                start = output.index(b"\n", end + 1) + 1
                end = start + size
                yield blob, output[start:end]

    def staged_tree(self) -> str | None:
        """The index as a tree. None during a merge conflict, or in a read-only repository."""
        index = self.folder / self.line("rev-parse", "--git-path", "index")
        # On a copy, since write-tree locks the index, which the user's own git may need.
        with suppress(GitError, OSError), self.with_spare_index(index) as spare:
            return spare.line("write-tree")
        return None

    @contextmanager
    def with_spare_index(self, copy_of: Path | None = None) -> Iterator["Git"]:
        """This git with a temporary index, which leaves the repository's own as it is."""
        with tempfile.TemporaryDirectory() as folder:
            spare = copy.copy(self)
            spare._index = Path(folder, "index")
            spare._config = self._config | {"core.splitIndex": "false", "index.sparse": "false"}
            if copy_of and copy_of.exists():
                shutil.copyfile(copy_of, spare._index)
            yield spare

    @contextmanager
    def in_spare_repository(self) -> Iterator["Git"]:
        """This git in an empty, temporary repository."""
        with tempfile.TemporaryDirectory() as folder:
            spare = copy.copy(self)
            spare.folder = spare.top = Path(folder)
            spare._index = None
            spare("init", "--quiet", "--template=")
            yield spare

    def _hook_index(self) -> Path | None:
        """The index that `git commit -a` gives its hooks, unless it is another repository's."""
        if not (given := os.environ.get("GIT_INDEX_FILE")):
            return None
        here = checkout_of(Path.cwd())
        index = ((here or Path.cwd()) / given).resolve()
        if (index.parent / "HEAD").exists():
            is_ours = index.parent == Path(self.line("rev-parse", "--absolute-git-dir")).resolve()
        else:
            is_ours = here == self.top
        return index if is_ours else None

    def _environment(self) -> dict[str, str]:
        kept = {
            name: value
            for name, value in os.environ.items()
            if name in _KEPT_VARIABLES or not name.startswith("GIT_")
            if not is_credential(name, value)
        }
        if self._index:
            kept["GIT_INDEX_FILE"] = str(self._index)
        for number, (key, value) in enumerate(self._config.items()):
            kept |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return kept | _SAFE_ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(self._config))}


def is_checkout(folder: Path) -> bool:
    """Whether a checkout starts here. In a worktree or a submodule, `.git` is a file."""
    return any(map(os.path.isfile, (folder / ".git", folder / ".git/HEAD")))


def checkout_of(folder: Path) -> Path | None:
    """The top of the nearest checkout that holds `folder`."""
    return next(filter(is_checkout, (folder, *folder.parents)), None)


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()


def _program() -> str:
    # Windows would look in the working directory first.
    name = "git.exe" if os.name == "nt" else "git"
    for folder in os.get_exec_path():
        if Path(folder).is_absolute() and (found := shutil.which(Path(folder, name))):
            return str(found)
    raise GitError("it needs git on the server's PATH")
