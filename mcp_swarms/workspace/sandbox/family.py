"""Finding and ending the processes of a command."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import psutil


class Family:
    """A process and those that it has started. One that leaves its parent is remembered."""

    def __init__(self, first: subprocess.Popen[bytes]) -> None:
        self.first = first
        self._known: set[psutil.Process] = set()

    def alive(self) -> list[psutil.Process]:
        self._known = set(filter(_is_alive, self._known))
        if self.first.returncode is None:
            with suppress(psutil.Error):
                self._known.update(psutil.Process(self.first.pid).children(recursive=True))
        return list(self._known)

    def end(self) -> None:
        left = self.alive()
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a zombie.
            os.killpg(self.first.pid, signal.SIGKILL)
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        self.first.wait()
        deadline = time.monotonic() + 5
        while any(map(_is_alive, left)) and time.monotonic() < deadline:
            time.sleep(0.005)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
