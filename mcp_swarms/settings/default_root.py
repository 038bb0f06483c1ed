"""Whether the working directory is a project, whose files may be read if no roots are set."""

import os
import sys
import tempfile
from pathlib import Path

# A project may be inside one of these folders, but may not be the folder itself.
_SHARED = ("/usr", "/usr/local", "/var", "/opt", "/tmp", "/home", "/Users", "/mnt", "/private")
_SYSTEM = (
    *("/bin", "/sbin", "/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/var/log"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/share", "/usr/local/bin"),
    *("/Applications", "/Library", "/System"),
)
_WINDOWS = (
    "SYSTEMROOT",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMDATA",
    "APPDATA",
    "LOCALAPPDATA",
)


def project_folder(own_home: Path) -> Path | None:
    """The working directory, unless it is the user's home, a system folder or this program's."""
    try:
        cwd, home = Path.cwd().resolve(), Path.home().resolve()
    except (OSError, RuntimeError):  # It was deleted, or there is no home.
        return None
    package = Path(__file__).parents[1]
    shared: list[str | Path] = [*_SHARED, tempfile.gettempdir(), package.parent, sys.prefix]
    forbidden: list[str | Path] = [*_SYSTEM, package, own_home]
    forbidden += filter(None, map(os.environ.get, _WINDOWS))
    if home.is_relative_to(cwd) or cwd in (Path(folder).resolve() for folder in shared):
        return None
    return None if any(cwd.is_relative_to(Path(folder).resolve()) for folder in forbidden) else cwd
