"""Where files are read from: the disk, or one revision of a repository."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from mcp_swarms.core.attachments import Revision
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git, GitError, checkout_of
from mcp_swarms.workspace.roots import TOO_LARGE, Roots, UnreadableError, is_inside
from mcp_swarms.workspace.walk import FileWalker, has_wildcard, is_folder, is_glob

_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 8


class Disk:
    def __init__(self, roots: Roots) -> None:
        self.roots = roots

    def is_many(self, path: Path) -> bool:
        """Whether it is a folder or a glob."""
        return is_folder(path) or is_glob(path)

    def is_folder(self, path: Path) -> bool:
        return is_folder(path)

    def is_missing(self, path: Path) -> bool:
        return not os.path.lexists(path)

    def find(self, path: Path, walker: FileWalker) -> Iterator[Path]:
        return walker.find(path)

    def read(self, path: Path) -> bytes:
        return self.roots.read(path)

    def read_each(self, paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
        """Those that can be read."""
        for path in paths:
            with suppress(UnreadableError):
                yield path, self.read(path)


class Overlay(Disk):
    """Other files in place of those in one folder, and the disk's elsewhere."""

    def __init__(self, roots: Roots, folder: Path) -> None:
        super().__init__(roots)
        self._folder = folder

    def is_many(self, path: Path) -> bool:
        if not (inside := self._inside(path)):
            return super().is_many(path)
        return inside not in self._paths and (inside in self._folders or has_wildcard(inside))

    def is_folder(self, path: Path) -> bool:
        inside = self._inside(path)
        return inside in self._folders if inside else super().is_folder(path)

    def is_missing(self, path: Path) -> bool:
        inside = self._inside(path)
        return inside not in self._paths if inside else super().is_missing(path)

    def find(self, path: Path, walker: FileWalker) -> Iterator[Path]:
        if not (inside := self._inside(path)):
            yield from (file for file in walker.find(path) if not self._inside(file))
        path = inside or Path(os.path.normpath(path))
        yield from walker.among(self._paths, path, lambda p: p in self._folders)

    def _inside(self, path: Path) -> Path | None:
        """The path as it is listed, if it is in the folder."""
        plain = Path(os.path.normpath(path))
        if plain.is_relative_to(self._folder):
            return plain
        real = Path(os.path.realpath(path))  # The folder may be reached through a link.
        if not is_inside(real, self._folder):
            return None
        return self._folder.joinpath(*real.parts[len(self._folder.parts) :])

    def _list(self) -> Iterable[Path]:
        raise NotImplementedError

    @cached_property
    def _paths(self) -> dict[Path, None]:
        return dict.fromkeys(self._list())

    @cached_property
    def _folders(self) -> set[Path]:
        nearest = {self._folder, *(path.parent for path in self._paths)}
        return nearest | {above for folder in nearest for above in folder.parents}


class AtRevision(Overlay):
    """A revision's files in its folder."""

    def __init__(self, roots: Roots, folder: Path, tree: str) -> None:
        super().__init__(roots, folder)
        self._tree = tree

    def read(self, path: Path) -> bytes:
        if not (inside := self._inside(path)):
            return super().read(path)
        with self._reading():
            for _, data in self._git.blobs([self._blob(inside)]):
                return data
        raise UnreadableError(path, f"{TOO_LARGE}, or was not fetched")

    def read_each(self, paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
        wanted: defaultdict[str, list[Path]] = defaultdict(list)
        for path in paths:
            if inside := self._inside(path):
                with suppress(UnreadableError):
                    wanted[self._blob(inside)].append(path)
            else:
                yield from super().read_each([path])
        with self._reading():
            for blob, data in self._git.blobs(list(wanted)):
                yield from ((path, data) for path in wanted.pop(blob))

    def _list(self) -> Iterable[Path]:
        return self._files

    def _blob(self, path: Path) -> str:
        for _ in range(_MOST_LINKS):
            self.roots.allow_name(path)
            if path not in self._files:
                remedy = f"Relative paths start at {self.roots.first}."
                raise UnreadableError(path, "does not exist in the revision", remedy)
            mode, blob = self._files[path]
            if mode == _SUBMODULE:
                raise UnreadableError(path, "is a submodule")
            if mode != _LINK:
                return blob
            path = Path(os.path.normpath(path.parent / self._targets.get(blob, path.name)))
        raise UnreadableError(path, "is a link that leads to no file")

    @cached_property
    def _git(self) -> Git:
        return Git(self._folder)

    @cached_property
    def _files(self) -> dict[Path, tuple[str, str]]:
        """The mode and id of each."""
        with self._reading():
            listing = self._git("ls-tree", "-r", "-z", "--end-of-options", self._tree, is_long=True)
        rows = (row.partition("\t") for row in os.fsdecode(listing).split("\0") if row)
        return {self._folder / name: (about[:6], about.split()[2]) for about, _, name in rows}

    @cached_property
    def _targets(self) -> dict[str, str]:
        links = {blob for mode, blob in self._files.values() if mode == _LINK}
        with self._reading():
            return {blob: os.fsdecode(data) for blob, data in self._git.blobs(links)}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except GitError as error:
            raise InvalidInputError(
                f"The diff's revision cannot be read in {self._folder}: {error}. "
                "Give the diff again."
            ) from None


def source_of(roots: Roots, revision: Revision | None) -> Disk:
    if revision and revision.tree:
        return AtRevision(roots, Path(revision.folder), revision.tree)
    return Disk(roots)


def source_before(roots: Roots, revision: Revision | None, path: Path) -> Disk:
    """Where `path` is as it was before the diff or, without one, at the last commit."""
    plain, remedy = roots.allow_name(path), "Leave `old` out."
    if revision is None:
        if not (top := checkout_of(plain.parent)):
            raise UnreadableError(path, "has no old version, as it is not in git", remedy)
        return AtRevision(roots, top, "HEAD")
    if not revision.before or not plain.is_relative_to(revision.folder):
        raise UnreadableError(path, "has no old version in this run", remedy)
    return AtRevision(roots, Path(revision.folder), revision.before)
