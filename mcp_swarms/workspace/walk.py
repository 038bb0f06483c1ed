"""Finding the files in a folder, or those that match a glob."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePath

from mcp_swarms.core.limits import MAX_GLOB_CHARACTERS, MAX_GLOB_PARTS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.ignores import Ignores
from mcp_swarms.workspace.roots import Roots, UnreadableError, listed

Glob = tuple[str, ...]
EVERYTHING: Glob = ("**",)
LOCK_FILE = "is a lock file that was not named"
IGNORED = "is in .gitignore"
_WILDCARD = re.compile(r"[*?\[{]")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "go.work.sum"),
    *("packages.lock.json", "Package.resolved", ".terraform.lock.hcl", "pylock.toml"),
}
_MAX_CHOICES = 64
_MAX_ENTRIES = 200_000


class FileWalker:
    """Finds files, follows git's ignore rules, and records what it skips."""

    def __init__(self, roots: Roots, notes: list[str] | None = None) -> None:
        """Warnings about the ignore rules are added to `notes`."""
        self.roots = roots
        #: Of the names left out, the folders that the system refused to list.
        self.failed: set[str] = set()
        self._left_out: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.notes = [] if notes is None else notes
        self._ignores = Ignores(roots, self.notes.append)
        self._entries = 0

    @property
    def warnings(self) -> list[str]:
        skipped = [f"Left out (each {why}): {listed([*n])}." for why, n in self._left_out.items()]
        return skipped + self.notes

    @property
    def left_out(self) -> list[tuple[str, str]]:
        """Each name with its reason."""
        return [(name, reason) for reason, names in self._left_out.items() for name in names]

    def leave_out(self, name: str, reason: str) -> None:
        self._left_out[reason][name] = None

    def find(self, path: Path) -> Iterator[Path]:
        """The files in a folder, or those that match a glob."""
        for start, glob in _searches(path, is_folder(path), lambda p: not is_glob(p)):
            yield from self._walk(self.roots.allow(start), {glob})

    def among(
        self, files: Iterable[Path], path: Path, holds_files: Callable[[Path], bool]
    ) -> Iterator[Path]:
        """As `find`, but in a list of files that need not be on disk."""
        searches = _searches(
            path, holds_files(path), lambda p: holds_files(p) or not has_wildcard(p)
        )
        for start, glob in searches:
            depth = len(self.roots.allow_name(start).parts)
            for file in files:
                if file.parts[:depth] == start.parts and _matches(file.parts[depth:], glob):
                    try:
                        yield self.roots.allow_name(file)
                    except UnreadableError as error:
                        self.leave_out(self.roots.name(file), error.reason)

    def _walk(self, folder: Path, globs: set[Glob]) -> Iterator[Path]:
        for path in self._entries_of(folder):
            rest, is_dir = _remaining_globs(path.name, globs), is_folder(path)
            wanted = any(rest) if is_dir else bool({(), EVERYTHING} & rest)
            if not wanted or path.name == ".git":
                continue
            name = self.roots.name(path) + ("/" if is_dir else "")
            try:
                if self._ignores.is_ignored(path, is_dir):
                    raise UnreadableError(name, IGNORED)
                real = self.roots.allow(path)
                if not is_dir:
                    yield path
                elif real != path:
                    raise UnreadableError(name, "is a link to a folder")
                else:
                    self._ignores.enter(path)
                    yield from self._walk(path, rest - {()})
            except UnreadableError as error:
                self.leave_out(name, error.reason)

    def _entries_of(self, folder: Path) -> list[Path]:
        try:
            entries = sorted(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self.failed.add(f"{self.roots.name(folder)}/")
            raise UnreadableError(folder, f"cannot be read ({error.strerror})") from None
        self._entries += len(entries)
        if self._entries > _MAX_ENTRIES:
            raise InvalidInputError(f"That covers over {_MAX_ENTRIES:,} files. Narrow the path.")
        return entries


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises on a name that is too long.


def is_lock_file(path: PurePath) -> bool:
    """Package managers write these, and they are huge."""
    return path.suffix in (".lock", ".lockb", ".lockfile") or path.name in _LOCK_FILES


def has_wildcard(path: Path) -> bool:
    return bool(_WILDCARD.search(str(path)))


def is_glob(path: Path) -> bool:
    return has_wildcard(path) and not os.path.lexists(path)


def glob_matcher(pattern: str) -> Callable[[PurePath], bool]:
    """For relative paths. As in .gitignore, a name alone matches at any depth, as does a folder."""
    if len(pattern) > MAX_GLOB_CHARACTERS:
        raise InvalidInputError(f"A glob may have at most {MAX_GLOB_CHARACTERS:,} characters.")
    globs = []
    for text in _expand_braces(pattern):
        start = () if "/" in text.rstrip("/") else EVERYTHING
        globs.append(_simplified((*start, *PurePath(text.lstrip("/")).parts, *EVERYTHING)))
    return lambda path: any(_matches(path.parts, glob) for glob in globs)


def _searches(
    path: Path, is_whole_folder: bool, is_literal: Callable[[Path], bool]
) -> Iterator[tuple[Path, Glob]]:
    """Each folder to start in, with what to match below it."""
    if is_whole_folder:
        yield path, EVERYTHING
        return
    if len(str(path)) > MAX_GLOB_CHARACTERS:
        raise InvalidInputError(
            f"A glob may have at most {MAX_GLOB_CHARACTERS:,} characters, with its folder. "
            "Give several shorter ones."
        )
    for glob in map(Path, _expand_braces(str(path))):
        start = next(filter(is_literal, glob.parents), glob)  # Its name may have brackets.
        yield start, _simplified(glob.parts[len(start.parts) :])


def _matches(parts: Sequence[str], glob: Glob) -> bool:
    rest = {glob}
    for part in parts:
        rest = _remaining_globs(part, rest)
    return bool({(), EVERYTHING} & rest)


def _simplified(parts: Glob) -> Glob:
    """`parts` with one ** for each run of them, which matches the same."""
    glob = tuple(p for at, p in enumerate(parts) if parts[at : at + 2] != EVERYTHING * 2)
    if len(glob) > MAX_GLOB_PARTS:
        raise InvalidInputError(
            f"A glob may have at most {MAX_GLOB_PARTS} parts from its first wildcard on. "
            "One ** covers any depth."
        )
    return glob


def _remaining_globs(name: str, globs: set[Glob]) -> set[Glob]:
    """What is left of each glob once it has matched `name`."""
    rest: set[Glob] = set()
    for glob in globs:
        while glob[:1] == EVERYTHING:
            rest.add(glob)
            glob = glob[1:]
        if glob and fnmatch(name, glob[0]):
            rest.add(glob[1:])
    return rest


def _expand_braces(glob: str) -> Sequence[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    done: list[str] = []
    todo = [glob]
    while todo:
        if len(done) + len(todo) > _MAX_CHOICES:
            raise InvalidInputError(f"A glob may hold at most {_MAX_CHOICES} choices in braces.")
        text = todo.pop(0)
        if choice := _CHOICE.search(text):
            todo += [text.replace(choice[0], option, 1) for option in choice[1].split(",")]
        else:
            done.append(text)
    return done
