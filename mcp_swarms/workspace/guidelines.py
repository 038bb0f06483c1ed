"""The rules that a repository gives for work on some of its files."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from mcp_swarms.workspace.git.versions import shown, text_of
from mcp_swarms.workspace.roots import UnreadableError
from mcp_swarms.workspace.sources import Disk

_NAMES = ("AGENTS.md", "CLAUDE.md", "REVIEW.md")


def read_guidelines(
    source: Disk, top: Path, folder: Path, paths: Iterable[str], warn: Callable[[str], None]
) -> dict[str, str]:
    """The rules for `paths` in the repository at `top`, by file. Names start at `folder`."""
    nearest = {Path(os.path.normpath(folder / path)).parent for path in paths}
    folders = {above for near in nearest for above in (near, *near.parents)}
    inside = sorted(each for each in folders if each.is_relative_to(top))
    found = {}
    for path, data in source.read_each(each / name for each in inside for name in _NAMES):
        name = shown(Path(os.path.relpath(path, folder)).as_posix())
        try:
            found[name] = text_of(name, data, warn)
        except UnreadableError as error:
            warn(f"{name} {error.reason}, so it was left out.")
    names: dict[tuple[str, str], str] = {}
    for name in sorted(found):
        names.setdefault((name.rpartition("/")[0], found[name]), name)
    return {name: text for (_, text), name in names.items() if text.strip()}
