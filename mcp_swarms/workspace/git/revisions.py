"""What a `diff` argument compares, and which files differ."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mcp_swarms.core.attachments import Revision
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, shorten
from mcp_swarms.workspace.git.command import DIFF, Git, GitError
from mcp_swarms.workspace.path_patterns import PathPatterns
from mcp_swarms.workspace.secrets import holds_private_key

# No leading dash, which is an option, and no colon, which names a file in a commit.
_REVISION = re.compile(r"[\w@][\w./@^~{}+#=,-]{0,200}")
_FETCH = (
    "This is a shallow clone, so fetch more history: run `git fetch --unshallow`, or set "
    "`fetch-depth: 0` in actions/checkout."
)
_MOST_MESSAGES, _LONGEST_MESSAGE = 50, 4_000
_SUBMODULE = "160000"
_LISTING = ("--relative", "--find-renames", "-l1000", "--raw", "--no-abbrev", "-z")


class Entry(NamedTuple):
    """A file that differs. Paths start at git's folder."""

    path: str
    #: Set if it was renamed.
    old_path: str | None = None
    #: Git's id of the old content. None for a new file.
    before: str | None = None
    #: None if it was deleted, and empty if the content is on disk.
    after: str | None = ""
    #: Git's mode of the old and of the new file, such as 100644.
    modes: tuple[str, str] = ("", "")
    is_submodule: bool = False
    is_tracked: bool = True
    is_unmerged: bool = False

    @property
    def names(self) -> list[str]:
        return [self.old_path, self.path] if self.old_path else [self.path]

    @property
    def blobs(self) -> set[str]:
        return {blob for blob in (self.before, self.after) if blob}


@dataclass(frozen=True)
class GitDiff:
    git: Git
    description: str
    #: A commit, or the empty tree.
    before: str
    #: A commit or a tree. None for the working tree, or for an index that gave no tree.
    after: str | None = None
    is_staged: bool = False

    @property
    def revision(self) -> Revision | None:
        if not self.after:
            return None
        return Revision(folder=str(self.git.folder), tree=self.after, before=self.before)

    def entries(self, paths: Sequence[str], warn: Callable[[str], None]) -> list[Entry]:
        """The entries that `paths` selects. It warns about what no entry covers."""
        folder, entries = self.git.folder, self._all()
        if folder != self.git.top:
            outside = len(list(self._tracked("--no-relative"))) - len(list(self._tracked()))
            if outside > 0:
                warn(f"The diff covers only {folder}. Changed files outside it: {outside}.")
        if os.path.lexists(folder / ".gitmodules"):
            warn("The diff shows nothing inside submodules. Name one as `repository`.")
        names = [name for entry in entries for name in entry.names]
        kept = PathPatterns(paths).select(names, warn, cache(self._names_before))
        return [entry for entry in entries if kept.intersection(entry.names)]

    def commit_messages(self) -> list[str]:
        """Of the latest commits, oldest first."""
        if not self.after or self.is_staged:
            return []
        log = ("log", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "--format=%B", "-z")
        commits = (f"--max-count={_MOST_MESSAGES}", self.after, f"^{self.before}", "--")
        texts = self.git(*log, "--reverse", *commits).decode(errors="replace").split("\0")
        kept = (text.strip() for text in texts if not holds_private_key(text))
        return [clean(text)[:_LONGEST_MESSAGE] for text in kept if text]

    def _all(self) -> list[Entry]:
        found = {entry.path: entry for entry in self._tracked()}
        if not self.after and not self.is_staged:
            for name in self.git.names("ls-files", "--others", "--exclude-standard", "-z"):
                if old := found.get(name):  # After `git rm --cached`, it is also shown as deleted.
                    found[name] = old._replace(after="", modes=(old.modes[0], old.modes[0]))
                else:
                    found[name] = Entry(name, is_submodule=name.endswith("/"), is_tracked=False)
        return list(found.values())

    def _names_before(self) -> list[str]:
        listing = self.git("ls-tree", "-r", "--name-only", "-z", self.before, is_long=True)
        return os.fsdecode(listing).split("\0")[:-1]

    def _tracked(self, *options: str) -> Iterator[Entry]:
        sides = [self.before]  # No argument is the caller's own text.
        if self.after:
            sides.append(self.after)
        elif self.is_staged:
            sides.insert(0, "--cached")
        fields = iter(self.git.names(*DIFF, *_LISTING, *options, *sides, "--"))
        for line in fields:
            old_mode, mode, before, after, status = line.lstrip(":").split()
            *old_path, path = islice(fields, 2 if status[0] in "RC" else 1)
            yield Entry(
                path,
                old_path[0] if old_path else None,
                before if int(old_mode) and old_mode != _SUBMODULE else None,
                (after if self.after or self.is_staged else "") if int(mode) else None,
                modes=(old_mode, mode),
                is_submodule=(mode if int(mode) else old_mode) == _SUBMODULE,
                is_unmerged=status == "U",
            )


@contextmanager
def git_in(folder: Path) -> Iterator[Git]:
    """Git for a `diff`, whose failures get a remedy."""
    try:
        yield Git(folder)
    except GitError as error:
        raise InvalidInputError(
            f"`diff` failed in {folder}: {error}. Name the project's folder in `repository`, or "
            "use `files`, which works without git."
        ) from None


def compare(git: Git, which: str) -> GitDiff:
    """One commit means everything since it. `COMMIT^!` means that commit."""
    if which == "working":
        return GitDiff(git, "the uncommitted changes", head(git))
    if which == "staged":
        return GitDiff(git, "the staged changes", head(git), git.staged_tree(), is_staged=True)
    start, *rest = re.split(r"(\.\.\.?)", which, maxsplit=1)
    if not rest and which.endswith("^!"):
        name = which.removesuffix("^!")
        commit = _commit(git, name)
        return GitDiff(git, f"commit {name}", _first_parent(git, commit, name), commit)
    if not rest:
        return GitDiff(git, f"the changes since {which}", _commit(git, which))
    before, after = _commit(git, start or "HEAD"), _commit(git, rest[1] or "HEAD")
    if rest[0] == "...":
        before = git.line("merge-base", before, after, may_fail=True)
    if not before:
        remedy = _FETCH if _is_shallow(git) else "Use two dots to compare them directly."
        raise InvalidInputError(f"`diff`: the two ends of {which} share no commit. {remedy}")
    return GitDiff(git, which, before, after)


def head(git: Git) -> str:
    """The last commit, or the empty tree if there is none."""
    return resolved(git, "HEAD") or _empty_tree(git)


def _first_parent(git: Git, commit: str, name: str) -> str:
    # The commit itself is read, since git treats the oldest of a shallow clone as having no parent.
    if not (parent := re.match(rb"tree \w+\nparent (\w+)", git("cat-file", "commit", commit))):
        return _empty_tree(git)
    if not (found := resolved(git, parent[1].decode())):
        raise InvalidInputError(f"`diff`: the commit before {name} is missing. {_FETCH}")
    return found


def _commit(git: Git, name: str) -> str:
    if commit := resolved(git, name):
        return commit
    remedy = "Give working, staged, or a range such as main...HEAD."
    if _is_shallow(git):
        remedy = f"{_FETCH} A fetched branch may be named origin/main."
    raise InvalidInputError(f"`diff`: {shorten(name, 80)!r} is no commit in {git.folder}. {remedy}")


def resolved(git: Git, name: str) -> str:
    if not _REVISION.fullmatch(name):
        return ""
    return git.line("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", may_fail=True)


def _empty_tree(git: Git) -> str:
    return git.line("hash-object", "-t", "tree", "--stdin")


def _is_shallow(git: Git) -> bool:
    return git.line("rev-parse", "--is-shallow-repository") == "true"
