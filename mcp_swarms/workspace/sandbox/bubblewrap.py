"""The sandbox on Linux. A command sees only what is mounted for it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp_swarms.workspace.sandbox.backend import Backend, shell_for
from mcp_swarms.workspace.sandbox.view import NODE_CACHES, View, system_folders

_TMP = Path("/tmp")
#: bubblewrap takes 9,000 arguments, and a mount needs three.
_MOST_ENTRIES = 2000


class Bubblewrap(Backend):
    @contextmanager
    def command_line(self, script: Path, view: View, scratch: Path) -> Iterator[list[str]]:
        options: list[str | Path] = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        # As process 1, the shell ends only once every other process has.
        options += ["--die-with-parent", "--new-session", "--as-pid-1"]
        options += ["--proc", "/proc", "--dev", "/dev"]
        # On disk, where their size is measured.
        options += ["--bind", script.parent, _TMP, "--bind", script.parent, "/dev/shm"]
        readable = [*system_folders(), *view.outside]
        hidden = [
            folder
            for folder in self.private
            if folder.is_dir() and any(parent in readable for parent in folder.parents)
        ]
        mounts: dict[Path, list[str | Path]] = {path: ["--ro-bind", path] for path in readable}
        mounts |= {folder: ["--tmpfs"] for folder in hidden}
        # In the copy, only the places of dependencies were checked for links.
        mounts = {place: how for place, how in mounts.items() if view.original not in place.parents}
        # At the checkout's own path, an editable install or a workspace link leads to the copy.
        mounts[view.original] = ["--bind", view.copy]
        for place in sorted(mounts):  # A folder comes before those in it.
            options += [*mounts[place], place]
        options += _dependencies(view, script.parent)
        for place in (*hidden, Path("/dev"), Path("/")):  # They are in memory, which is unmeasured.
            if view.original not in (place, *place.parents):
                options += ["--remount-ro", place]
        for name, value in view.environment(view.original, _TMP).items():
            options += ["--setenv", name, value]
        options += ["--chdir", view.original]
        yield [self.program, *map(str, options), *shell_for(_TMP / script.name)]


def _dependencies(view: View, temporary: Path) -> Iterator[str | Path]:
    folders = [view.original / folder for folder in view.inside]
    has_vite = any((folder / name).exists() for folder in folders for name in ("vite", "vitest"))
    for folder in folders:
        is_node = folder.name == "node_modules"
        caches = [folder / name for name in NODE_CACHES if is_node]
        # Vite must write there, and a mount point cannot be added to a read-only folder.
        needs_room = is_node and has_vite and not (folder / ".vite-temp").exists()
        if needs_room and len(entries := list(folder.iterdir())) <= _MOST_ENTRIES:
            yield from ("--tmpfs", folder)
            for entry in (entry for entry in entries if entry not in caches):
                if entry.is_symlink():
                    yield from ("--symlink", entry.readlink(), entry)
                else:
                    yield from ("--ro-bind", entry, entry)
        else:
            yield from ("--ro-bind", folder, folder)
            caches = [cache for cache in caches if cache.is_dir() and not cache.is_symlink()]
        for cache in caches:
            yield from ("--bind", tempfile.mkdtemp(dir=temporary), cache)
        yield from ("--remount-ro", folder)
