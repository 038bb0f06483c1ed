"""The sandbox on Linux. A command sees only what is mounted for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mcp_swarms.workspace.sandbox.backend import Backend, shell_for
from mcp_swarms.workspace.sandbox.view import View, system_folders

_TMP = Path("/tmp")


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
        # At the checkout's own path, an editable install or a workspace link leads to the copy.
        mounts[view.original] = ["--bind", view.copy]
        for folder in view.inside:
            mounts[view.original / folder] = ["--ro-bind", view.original / folder]
        allowed_inside = {view.original / folder for folder in view.inside}
        for place in sorted(mounts):  # A folder comes before those in it.
            # Only those were checked for links.
            if view.original not in place.parents or place in allowed_inside:
                options += [*mounts[place], place]
        for place in (*hidden, "/dev", "/"):  # They are in memory, where nothing measures them.
            if view.original not in (place, *Path(place).parents):
                options += ["--remount-ro", place]
        for name, value in view.environment(view.original, _TMP).items():
            options += ["--setenv", name, value]
        options += ["--chdir", view.original]
        yield [self.program, *map(str, options), *shell_for(_TMP / script.name)]
