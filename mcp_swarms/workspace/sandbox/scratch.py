"""The folders that hold copies. A file lock, which ends with its process, marks one in use."""

import logging
import secrets
import subprocess
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

logger = logging.getLogger(__name__)
_FOLDER = "copies"


class Scratch:
    """One run's folder."""

    def __init__(self, home: Path) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = home.resolve() / _FOLDER / secrets.token_hex(8)
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self._lock = _lock_of(self.path)
        self._lock.acquire()
        self.path.mkdir()

    def close(self) -> None:
        _remove_and_release(self.path, self._lock)


def has_copies(home: Path) -> bool:
    return any((home / _FOLDER).glob("*"))


def remove_abandoned(home: Path) -> None:
    """Remove the copies of runs that were killed. Every run does so as it ends."""
    for path in (home / _FOLDER).glob("*/"):
        lock = _lock_of(path)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        _remove_and_release(path, lock)


def remove(path: Path) -> None:
    """Unlike `shutil.rmtree`, these cope with any depth. Neither follows a link inside `path`."""
    if subprocess.run(["/bin/rm", "-rf", path], capture_output=True).returncode:
        subprocess.run(["/bin/chmod", "-R", "u+rwX", path], capture_output=True)
        if subprocess.run(["/bin/rm", "-rf", path], capture_output=True).returncode:
            logger.warning("The copy in %s could not be removed.", path)


def _remove_and_release(path: Path, lock: BaseFileLock) -> None:
    remove(path)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def _lock_of(path: Path) -> BaseFileLock:
    return FileLock(f"{path}.lock", mode=0o600, thread_local=False, fallback_to_soft=False)
