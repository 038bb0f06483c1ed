"""Which files are ignored: git's own answer in a checkout, and .gitignore files elsewhere."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mcp_swarms.core.limits import MAX_IGNORE_WILDCARDS
from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git, GitError, checkout_of, is_checkout
from mcp_swarms.workspace.roots import Roots, UnreadableError

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


class Ignores:
    """Answers for the entries of folders that a walk has reached from the top down."""

    def __init__(self, roots: Roots, warn: Callable[[str], None]) -> None:
        self._roots, self._warn = roots, warn
        #: For each folder, git's list of ignored paths, or None where git gives none.
        self._listed: dict[Path, set[str] | None] = {}
        self._specs: dict[Path, list[tuple[Path, GitIgnoreSpec]]] = {}

    def is_ignored(self, path: Path, is_dir: bool) -> bool:
        if (listed := self._listed_for(path.parent)) is not None:
            return _comparable(path) in listed
        slash = "/" if is_dir else ""
        for base, spec in reversed(self._specs_for(path.parent)):
            ignored = spec.check_file(path.relative_to(base).as_posix() + slash).include
            if ignored is not None:
                return ignored
        return False

    def enter(self, folder: Path) -> None:
        """Go down into `folder`. Its parent's list covers it, unless it is another checkout."""
        if folder not in self._listed and not is_checkout(folder):
            self._listed[folder] = self._listed_for(folder.parent)
            if self._listed[folder] is not None:
                self._check_git_can_read(folder / ".gitignore")

    def _listed_for(self, folder: Path) -> set[str] | None:
        if folder not in self._listed:
            self._listed[folder] = None
            try:
                if checkout_of(folder):
                    self._listed[folder] = _ignored_by(Git(folder))
                    self._check_git_can_read(folder / ".gitignore")
            except GitError as error:
                self._warn(
                    f"Git could not say what it ignores in {folder}: {error}. The .gitignore "
                    "files inside the roots were used instead."
                )
        return self._listed[folder]

    def _check_git_can_read(self, path: Path) -> None:
        # Git skips these rules in silence, and Windows PowerShell writes UTF-16 by default.
        with suppress(UnreadableError):
            data = self._roots.read(path)
            if b"\0" in data or (b"\r" in data and b"\n" not in data):
                self._warn(
                    f"Git cannot read the rules in {self._roots.name(path)}, so they were not "
                    "applied. Save it as UTF-8, with LF or CRLF line ends."
                )

    def _specs_for(self, folder: Path) -> list[tuple[Path, "GitIgnoreSpec"]]:
        from pathspec import GitIgnoreSpec

        if folder not in self._specs:
            is_top = folder == folder.parent or not self._roots.root_of(folder.parent)
            above, lines = [] if is_top else self._specs_for(folder.parent), self._lines_in(folder)
            own = [(folder, GitIgnoreSpec.from_lines(lines))] if lines else []
            self._specs[folder] = above + own
        return self._specs[folder]

    def _lines_in(self, folder: Path) -> list[str]:
        from pathspec import GitIgnoreSpec

        files, local = {}, folder / ".git/info/exclude"
        with suppress(OSError):  # Only its patterns are used, so models see nothing from .git.
            if local.resolve() == local and local.is_file():
                files[local] = local.read_bytes()
        with suppress(UnreadableError):
            files[folder / ".gitignore"] = self._roots.read(folder / ".gitignore")
        lines = []
        for path, data in files.items():
            name = self._roots.name(path)
            text = decode(data, partial(self._guessed, name))
            if text is None:
                self._warn(f"{name} is not text, so it was not applied. Save it as UTF-8.")
            for number, line in enumerate((text or "").split("\n"), 1):
                # Each wildcard multiplies the time that a match can take.
                if line[:1] != "#" and len(re.findall(r"\*+", line)) > MAX_IGNORE_WILDCARDS:
                    raise InvalidInputError(
                        f"{name}, line {number}, has over {MAX_IGNORE_WILDCARDS} wildcards. "
                        "Shorten the pattern, or name the files one by one."
                    )
                with suppress(ValueError, re.error):  # Git also skips a malformed pattern.
                    GitIgnoreSpec.from_lines([line])
                    lines.append(line)
        return lines

    def _guessed(self, name: str, encoding: str) -> None:
        self._warn(guess_warning(name, encoding))


def _ignored_by(git: Git) -> set[str]:
    command = ["ls-files", "--others", "--ignored", "--exclude-standard", "-z"]
    is_inside_ignored = git.folder != git.top and git(
        "check-ignore", "--no-index", str(git.folder), may_fail=True
    )
    # --directory lists node_modules as one entry. But it fails inside an ignored folder, and
    # before 2.32 it misses what is ignored inside an untracked one.
    if git.version >= (2, 32) and not is_inside_ignored:
        command.append("--directory")
    return {_comparable(git.folder / name) for name in git.names(*command)}


def _comparable(path: Path) -> str:
    # On macOS, git and the disk may write an accent in different ways.
    return unicodedata.normalize("NFC", str(path))
