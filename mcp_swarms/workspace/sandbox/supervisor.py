"""Starting a sandbox's program, holding it to the limits, and ending all that it started."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import anyio
import psutil

from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.sandbox.base import Limit, Ran
from mcp_swarms.workspace.sandbox.limits import BLOCK, Limits, Usage, descendants

#: Given an empty folder for temporary files, the program to start and its arguments.
Prepare = Callable[[Path], Sequence[str]]

KEPT_BYTES = 24_000
_SECONDS_BETWEEN_CHECKS = 0.05
# Neither program follows a link inside the folder.
_REMOVE = 'chmod -R u+rwx "$scratch"; rm -rf "$scratch"'
# Only we hold the other end of stdin, so `read` returns when we die, even by SIGKILL.
_LAUNCH = f"""
scratch=$1 blocks=$2; shift 2
exec 3<&0 </dev/null
(
    read -r _ <&3
    trap '' TERM; kill -s TERM 0; kill -s KILL $$
    sleep 1; {_REMOVE}; kill -s KILL 0
) >/dev/null 2>&1 &
ulimit -c 0; ulimit -f "$blocks"
[ -w /proc/self/oom_score_adj ] && echo 1000 >/proc/self/oom_score_adj
exec nice "$@" 3<&-
"""
_SYSTEM_PATH = {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}


async def supervise(prepare: Prepare, copy: Path, limits: Limits) -> Ran:
    """On a thread, so that a busy event loop cannot delay a limit."""
    cancelled = threading.Event()
    work = asyncio.ensure_future(in_thread(_run, prepare, copy, limits, cancelled))
    try:
        return await asyncio.shield(work)
    finally:
        cancelled.set()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([work])


def _run(prepare: Prepare, copy: Path, limits: Limits, cancelled: threading.Event) -> Ran:
    with _scratch_folder() as scratch:
        program = prepare(scratch)
        usage, output = Usage(limits, [copy, scratch]), _Output(limits.output_bytes)
        largest_file = str(limits.disk_bytes // BLOCK)
        process = subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCH, "sh", scratch, largest_file, *program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=copy,
            env=_SYSTEM_PATH,
            start_new_session=True,
        )
        assert process.stdin
        reader = threading.Thread(target=output.read, args=[process.stdout], daemon=True)
        # The disk is measured on another thread, so that a large copy holds up no other check.
        with process.stdin, ThreadPoolExecutor(1) as walker:
            try:
                reader.start()
                limit = _watch(process, usage, walker, output, limits.seconds, cancelled)
            finally:
                _end(process)
        reader.join(1)
        if not limit and output.is_too_long:
            limit = "output"
        if not limit and usage.fills_disk([]):
            limit = "disk"
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    # A command that passed a limit has failed, even if it ended before we saw that.
    return Ran(exit_code=code or int(bool(limit)), output=output.text(), stopped_by=limit)


def _watch(
    process: subprocess.Popen[bytes],
    usage: Usage,
    walker: ThreadPoolExecutor,
    output: "_Output",
    seconds: float,
    cancelled: threading.Event,
) -> Limit | None:
    """Wait until the command ends, is cancelled or passes a limit."""
    deadline = time.monotonic() + seconds
    disk = walker.submit(usage.fills_disk, [])
    while not cancelled.is_set():
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_BETWEEN_CHECKS)
            return "disk" if disk.result() else None
        if output.is_too_long:
            return "output"
        if time.monotonic() > deadline:
            return "time"
        processes = descendants(process.pid)
        if limit := usage.of_processes(processes):
            return limit
        if disk.done():
            if disk.result():
                return "disk"
            disk = walker.submit(usage.fills_disk, processes)
    return None


def _end(process: subprocess.Popen[bytes]) -> None:
    left = descendants(process.pid) if process.returncode is None else []
    with suppress(ProcessLookupError, PermissionError):  # The second is macOS's, for a zombie.
        os.killpg(process.pid, signal.SIGKILL)
    for child in left:
        with suppress(psutil.Error):
            child.kill()
    process.wait()
    deadline = time.monotonic() + 5
    while any(map(_is_alive, left)) and time.monotonic() < deadline:
        time.sleep(0.005)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="swarms-")).resolve()
    try:
        yield scratch
    finally:
        variables = _SYSTEM_PATH | {"scratch": str(scratch)}
        subprocess.run(["/bin/sh", "-c", _REMOVE], env=variables, capture_output=True, check=False)


class _Output:
    """The start and the end of what a command writes."""

    def __init__(self, most_bytes: int) -> None:
        self._most, self._size = most_bytes, 0
        self._kept = bytearray()

    @property
    def is_too_long(self) -> bool:
        return self._size > self._most

    def read(self, stream: IO[bytes]) -> None:
        with stream:
            while not self.is_too_long and (chunk := os.read(stream.fileno(), 2**16)):
                self._size += len(chunk)
                self._kept += chunk
                del self._kept[KEPT_BYTES // 2 : -KEPT_BYTES // 2]

    def text(self) -> str:
        kept = self._kept.copy()
        if missing := self._size - len(kept):
            middle = KEPT_BYTES // 2
            kept[middle:middle] = f"\n[{missing:,} bytes are left out]\n".encode()
        return kept.decode(errors="replace")
