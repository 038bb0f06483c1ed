"""Giving a copy its dependencies without mounts.

Each becomes a folder of links to the installed packages. Whatever led to the checkout's own code
(an editable install, a script's first line, a workspace link) leads to the copy's instead.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

from mcp_swarms.workspace.sandbox.view import NODE_CACHES, View, is_plain

_REBUILT = ("bin", ".bin", "lib", "python[0-9]*", "pypy[0-9]*", "site-packages", "@*")
_REWRITTEN = ("*.pth", "__editable__*", "*.egg-link", "_editable_impl_*", "pyvenv.cfg")
_DEEPEST = 3  # lib/python3.13/site-packages
_LARGEST_SCRIPT = 2**20


@contextmanager
def relocated(view: View, folder: Path, temporary: Path) -> Iterator[None]:
    """Build the dependencies in `folder`, and link to them from the copy for the duration."""
    linked = []
    try:
        for dependency in view.inside:
            place = view.copy / dependency
            if not is_plain(view.copy, dependency):  # It is inside one that is already linked.
                continue
            if place.is_dir() and any(place.iterdir()):
                view.left_out.append(dependency)
                continue
            _rebuild(view, folder, dependency, 0)
            if dependency.name == "node_modules":
                for cache in (folder / dependency / name for name in NODE_CACHES):
                    cache.unlink(missing_ok=True)
                    cache.symlink_to(tempfile.mkdtemp(dir=temporary))
            with suppress(FileNotFoundError):
                place.rmdir()
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(folder / dependency)
            linked.append(dependency)
        yield
    finally:
        for dependency in linked:
            if is_plain(view.copy, dependency.parent):
                with suppress(OSError):  # The command has removed or replaced it.
                    (view.copy / dependency).unlink()


def _rebuild(view: View, folder: Path, name: Path, depth: int) -> None:
    (folder / name).mkdir(parents=True)
    for source in (view.original / name).iterdir():
        place = folder / name / source.name
        is_script = name.name in ("bin", ".bin") or _matches(source, _REWRITTEN)
        if source.is_symlink():
            target = Path(os.path.realpath(source))
            if target.is_relative_to(view.original):
                target = view.copy / target.relative_to(view.original)
            place.symlink_to(target)
        elif source.is_dir() and depth < _DEEPEST and _matches(source, _REBUILT):
            _rebuild(view, folder, name / source.name, depth + 1)
        elif is_script and source.is_file() and source.stat().st_size < _LARGEST_SCRIPT:
            with place.open("xb") as file:  # Never through a link whose name differs in case.
                file.write(_rewritten(source.read_bytes(), view, folder))
            place.chmod(source.stat().st_mode & 0o755)
        else:
            place.symlink_to(source)


def _matches(path: Path, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(path.name, pattern) for pattern in patterns)


def _rewritten(content: bytes, view: View, folder: Path) -> bytes:
    if b"\0" in content:  # A compiled program.
        return content
    # Not through the copy, whose path may have a space, which a first line cannot hold.
    content = content.replace(b"#!%s/" % bytes(view.original), b"#!%s/" % bytes(folder), 1)
    whole_path = rb"(?<![\w.-])%s(?![\w.-])" % re.escape(bytes(view.original))
    return re.sub(whole_path, lambda _: bytes(view.copy), content)
