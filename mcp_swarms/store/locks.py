"""File locks that show whether a process is executing a conversation's run.

The operating system frees a file lock when its process dies. A time-out could not tell a dead
process from a sleeping laptop.
"""

import asyncio
import time
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from mcp_swarms.errors import StoreError

# `is_held` takes the lock for a moment, which must not be mistaken for an active run.
_ACQUIRE_SECONDS = 0.3


class Locks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def acquire(self, conversation_id: str) -> BaseFileLock | None:
        """The lock, or None if the conversation has an active run."""
        deadline = time.monotonic() + _ACQUIRE_SECONDS
        while (lock := self.try_acquire(conversation_id)) is None and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        return lock

    def is_held(self, conversation_id: str) -> bool:
        if not self._path(conversation_id).exists():
            return False
        if lock := self.try_acquire(conversation_id):
            lock.release()
        return lock is None

    def forget(self, conversation_id: str) -> None:
        self._path(conversation_id).unlink(missing_ok=True)

    def try_acquire(self, conversation_id: str) -> BaseFileLock | None:
        path = self._path(conversation_id)
        # A soft lock would outlive its process.
        lock = FileLock(path, mode=0o600, thread_local=False, fallback_to_soft=False)
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            return None
        except OSError as error:
            raise StoreError(
                f"Cannot lock {path}: {error.strerror}. MCP_SWARMS_HOME must be a folder on a "
                "local disk, with free space, that can be written."
            ) from error
        return lock

    def _path(self, conversation_id: str) -> Path:
        return self._folder / f"{conversation_id}.lock"
