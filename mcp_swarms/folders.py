"""Telling a project's folder from the places where a client merely happens to start us."""

import os
import sys
import tempfile
from pathlib import Path

# Projects may live below these, but not be one.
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
        here, home = Path.cwd().resolve(), Path.home().resolve()
    except (OSError, RuntimeError):  # It was deleted, or there is no home.
        return None
    package = Path(__file__).parent
    shared: list[str | Path] = [*_SHARED, tempfile.gettempdir(), package.parent, sys.prefix]
    closed: list[str | Path] = [*_SYSTEM, package, own_home]
    closed += filter(None, map(os.environ.get, _WINDOWS))
    if home.is_relative_to(here) or here in (Path(folder).resolve() for folder in shared):
        return None
    return None if any(here.is_relative_to(Path(folder).resolve()) for folder in closed) else here
