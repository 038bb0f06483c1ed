"""The rules that a repository gives for work on some of its files."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten
from mcp_swarms.workspace.git.versions import shown, text_of
from mcp_swarms.workspace.roots import UnreadableError, listed
from mcp_swarms.workspace.rule_formats import front_matter, imports, matches_any
from mcp_swarms.workspace.sources import AtRevision, Disk
from mcp_swarms.workspace.walk import FileWalker

#: In characters, for one file and for all.
LONGEST_FILE, MOST_TEXT = 30_000, 50_000
_MOST_HOPS = 5
_WITH_IMPORTS = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_FILES = (*_WITH_IMPORTS, ".github/copilot-instructions.md", ".cursorrules")


class _Scoped(NamedTuple):
    """A folder of rules, each of which says what files it is for."""

    folder: str
    ending: str
    #: The field of the front matter that holds the globs.
    field: str
    applies_without_globs: bool


_SCOPED = (
    _Scoped(".claude/rules", ".md", "paths", applies_without_globs=True),
    _Scoped(".github/instructions", ".instructions.md", "applyto", applies_without_globs=False),
    _Scoped(".cursor/rules", ".mdc", "globs", applies_without_globs=False),
)


def read_guidelines(
    source: Disk,
    top: Path,
    folder: Path,
    paths: Iterable[str],
    warn: Callable[[str], None],
    *,
    for_review: bool = True,
) -> dict[str, str]:
    """The rules for `paths` in the repository at `top`, by file. All names start at `folder`.

    Each folder from `top` down to one of the paths may have rules. Imported files come last, so
    they are the first to be left out for size. This does blocking I/O.
    """
    below: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in (Path(os.path.normpath(folder / name)) for name in paths):
        for above in path.parents:
            if above.is_relative_to(top):
                below[above].append(path)
    rules = _Rules(source, top, folder, warn, for_review)
    rules.add_files(sorted(below))
    for base in sorted(below):
        for kind in _SCOPED:
            rules.add_scoped(base, kind, below[base])
    rules.add_imports()
    if rules.left_out:
        warn(
            f"The repository's rules are over the limit of {MOST_TEXT:,} characters, so these "
            f"were left out: {listed(rules.left_out)}. Shorten some, or give them globs."
        )
    return rules.texts


class _Rules:
    def __init__(
        self, source: Disk, top: Path, folder: Path, warn: Callable[[str], None], for_review: bool
    ) -> None:
        self.texts: dict[str, str] = {}
        self.left_out: list[str] = []
        self._source, self._top, self._folder = source, top, folder
        self._warn, self._for_review = warn, for_review
        self._room = MOST_TEXT
        #: Each text with the folder that it is for, so that a copy is given once.
        self._seen: set[tuple[Path, str]] = set()
        #: The files whose imports are still to be read, each with the folder that it is for.
        self._importing: dict[Path, Path] = {}

    def add_files(self, bases: list[Path]) -> None:
        names = ("REVIEW.md", *_FILES) if self._for_review else _FILES
        wanted = {base / name: (base, name) for name in names for base in bases}
        for path, text in self._read(wanted):
            base, name = wanted[path]
            if self._keep(path, base, text) and name in _WITH_IMPORTS:
                self._importing[path] = base

    def add_scoped(self, base: Path, kind: _Scoped, paths: list[Path]) -> None:
        if not self._source.is_folder(base / kind.folder):
            return
        found: list[Path] = []
        with suppress(UnreadableError):  # It is above the allowed folders.
            found += self._source.find(base / kind.folder, FileWalker(self._source.roots))
        inside = [path.relative_to(base) for path in paths]
        for path, text in self._read(file for file in found if file.name.endswith(kind.ending)):
            try:
                if self._applies(kind, front_matter(text[:LONGEST_FILE]), inside):
                    self._keep(path, base, text)
            except InvalidInputError as error:
                self._warn(f"{self._name(path)} was left out. {error}")

    def _applies(self, kind: _Scoped, fields: dict[str, list[str]], paths: list[Path]) -> bool:
        if self._for_review and "code-review" in fields.get("excludeagent", ()):
            return False
        if "true" in map(str.lower, fields.get("alwaysapply", ())):
            return True
        globs = fields.get(kind.field)
        return matches_any(globs, paths) if globs else kind.applies_without_globs

    def add_imports(self) -> None:
        for _ in range(_MOST_HOPS):
            wanted, self._importing = self._imported(), {}
            for path, text in self._read(wanted):
                if self._keep(path, wanted[path], text):
                    self._importing[path] = wanted[path]
        if too_deep := [self._name(path) for path in self._imported()]:
            self._warn(f"Left out (each is over {_MOST_HOPS} imports deep): {listed(too_deep)}.")

    def _imported(self) -> dict[Path, Path]:
        """The new files that those of the last hop import."""
        wanted: dict[Path, Path] = {}
        for file, base in self._importing.items():
            for given in dict.fromkeys(imports(self.texts[self._name(file)])):
                path, problem = Path(os.path.normpath(file.parent / given)), ""
                if given.startswith("~") or not self._is_in_repository(path):
                    problem = "is outside the repository"
                elif self._source.is_missing(path) or self._source.is_folder(path):
                    # Anything else may be a person's handle or a package.
                    problem = "is not in the repository" if given.endswith(".md") else ""
                elif self._name(path) not in (*self.texts, *self.left_out):
                    try:
                        self._source.roots.allow_name(path)
                        wanted.setdefault(path, base)
                    except UnreadableError as error:
                        problem = error.reason
                if problem:
                    name = shorten(given, 200)
                    self._warn(
                        f"{self._name(file)} imports {name}, which {problem}. It was left out."
                    )
        return wanted

    def _read(self, paths: Iterable[Path]) -> Iterator[tuple[Path, str]]:
        """In the order given, which decides what is left out for size."""
        wanted = list(filter(self._is_in_repository, paths))
        found = dict(self._source.read_each(wanted))
        for path in filter(found.__contains__, wanted):
            try:
                yield path, text_of(self._name(path), found[path], self._warn)
            except UnreadableError as error:
                self._warn(f"{self._name(path)} {error.reason}, so it was left out.")

    def _keep(self, path: Path, base: Path, text: str) -> bool:
        name, room = self._name(path), min(self._room, LONGEST_FILE)
        if not text.strip() or (base, text) in self._seen:
            return False
        self._seen.add((base, text))
        if not room:
            self.left_out.append(name)
            return False
        self._room -= min(len(text), room)
        if len(text) > room:
            self._warn(
                f"Only the first {room:,} characters of {name} were used. The repository's rules "
                f"may have {LONGEST_FILE:,} in one file, and {MOST_TEXT:,} in all."
            )
            text = f"{text[:room]}\n[The rest is left out.]"
        self.texts[name] = text
        return True

    def _is_in_repository(self, path: Path) -> bool:
        """A link on disk may lead out of it. One in a revision is followed only inside it."""
        if path.is_relative_to(self._top) and not isinstance(self._source, AtRevision):
            path = Path(os.path.realpath(path))
        return path.is_relative_to(self._top)

    def _name(self, path: Path) -> str:
        return shown(Path(os.path.relpath(path, self._folder)).as_posix())
