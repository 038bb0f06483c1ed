"""The sandbox on Linux. A command sees only what is mounted for it."""

from pathlib import Path

from mcp_swarms.workspace.sandbox.backend import Backend, shell_for
from mcp_swarms.workspace.sandbox.view import View

_TMP = Path("/tmp")
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
#: Not all of /etc, where root could read keys and passwords.
_IN_ETC = (
    *("alternatives", "ld.so.*", "ld-musl-*", "passwd", "group", "hosts", "nsswitch.conf"),
    *("localtime", "timezone", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/ca-trust", "crypto-policies"),
    *("java*", "python3*", "perl", "php", "maven/m2.conf", "maven/logging"),
)


def system_folders() -> list[Path]:
    found = [path for pattern in _IN_ETC for path in Path("/etc").glob(pattern)]
    return [path for path in (*map(Path, _SYSTEM), *found) if path.exists()]


class Bubblewrap(Backend):
    def arguments(self, script: Path, view: View, temporary: Path) -> list[str]:
        options: list[str | Path] = ["--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        # As process 1, the shell ends only once every other process has.
        options += ["--die-with-parent", "--new-session", "--as-pid-1"]
        options += ["--proc", "/proc", "--dev", "/dev"]
        # On disk, where their size is measured.
        options += ["--bind", temporary, _TMP, "--bind", temporary, "/dev/shm"]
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
        options += ["--unsetenv", "OLDPWD", "--chdir", view.original]
        return [self.program, *map(str, options), *shell_for(_TMP / script.name)]
