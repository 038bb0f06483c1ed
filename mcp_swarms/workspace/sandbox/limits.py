"""What one command may use, and measuring what it does use.

The kernel's own limits do not suffice: that on processes does not apply to root, that on
addresses stops Node and the JVM from starting, and control groups need privileges.
"""

import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from mcp_swarms.workspace.sandbox.base import Limit

BLOCK = 512
#: What even an empty file takes of the disk's room for files.
_LEAST_FILE_BYTES = 4096
_SECONDS_BETWEEN_WALKS = 5


@dataclass(frozen=True)
class Limits:
    seconds: float
    output_bytes: int = 16 * 2**20
    memory_bytes: int = 4 * 2**30
    processes: int = 512
    threads: int = 8192
    #: For the copy and the command's temporary files together.
    disk_bytes: int = 4 * 2**30


class Usage:
    """Create it before the command starts. `folders` are those that the command can write."""

    def __init__(self, limits: Limits, folders: Sequence[Path]) -> None:
        self._limits, self._folders = limits, folders
        self._free, self._walked_at = self._free_bytes(), time.monotonic()

    def of_processes(self, processes: Sequence[psutil.Process]) -> Limit | None:
        """The limit that they have passed."""
        if len(processes) > self._limits.processes:
            return "processes"
        if sum(map(_threads, processes)) > self._limits.threads:
            return "processes"
        most = self._limits.memory_bytes
        # The quick sum counts shared pages again for each process. The exact one is slow.
        if sum(map(_resident, processes)) > most and sum(map(_share, processes)) > most:
            return "memory"
        return None

    def fills_disk(self, processes: Sequence[psutil.Process]) -> bool:
        free, most = self._free_bytes(), self._limits.disk_bytes
        # A walk is slow in a large copy, and most commands write little.
        is_recent = time.monotonic() - self._walked_at < _SECONDS_BETWEEN_WALKS
        if is_recent and abs(self._free - free) < most / 16:
            return False
        try:
            files = [*_files(self._folders), *_deleted_files(processes)]
        except OSError:  # A folder that cannot be measured may hold anything.
            return self._free - free > most
        self._free, self._walked_at = free, time.monotonic()
        sizes = {(file.st_dev, file.st_ino): file.st_blocks * BLOCK for file in files}
        return sum(max(size, _LEAST_FILE_BYTES) for size in sizes.values()) > most

    def _free_bytes(self) -> int:
        one_for_each_disk = {folder.stat().st_dev: folder for folder in self._folders}
        return sum(shutil.disk_usage(folder).free for folder in one_for_each_disk.values())


def _threads(process: psutil.Process) -> int:
    try:
        return int(process.num_threads())
    except psutil.Error:
        return 0


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _share(process: psutil.Process) -> int:
    try:
        memory = process.memory_full_info()
    except psutil.Error:
        return _resident(process)
    return int(getattr(memory, "pss", memory.rss))  # Only Linux has the first.


def _files(folders: Sequence[Path]) -> Iterator[os.stat_result]:
    pending = list(map(str, folders))
    while pending:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)


def _deleted_files(processes: Sequence[psutil.Process]) -> Iterator[os.stat_result]:
    """Those that take room because they are still open. Only Linux lists them."""
    for process in processes:
        with suppress(OSError):
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                with suppress(OSError):
                    file = descriptor.stat()
                    if stat.S_ISREG(file.st_mode) and file.st_nlink == 0:
                        yield file
