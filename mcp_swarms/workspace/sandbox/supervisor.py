"""Starting a sandbox's program, holding it to the limits, and ending all that it started."""

import asyncio
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import anyio

from mcp_swarms.threads import in_thread
from mcp_swarms.workspace.sandbox.base import Limit, Ran
from mcp_swarms.workspace.sandbox.family import Family
from mcp_swarms.workspace.sandbox.limits import BLOCK, Limits, Usage
from mcp_swarms.workspace.sandbox.printed import Printed

#: Given an empty folder for temporary files, the program to start and its arguments.
Prepare = Callable[[Path], AbstractContextManager[Sequence[str]]]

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
_SYSTEM_PATH = {"PATH": "/usr/bin:/bin"}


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
    with _scratch_folder() as scratch, prepare(scratch) as program:
        usage, output = Usage(limits, [copy, scratch]), Printed(limits.output_bytes)
        largest_file = str(limits.disk_bytes // BLOCK)
        process = subprocess.Popen(
            ["/bin/sh", "-c", _LAUNCH, "sh", scratch, largest_file, *program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=scratch,
            env=_SYSTEM_PATH,
            start_new_session=True,
        )
        assert process.stdin
        family = Family(process)
        reader = threading.Thread(target=output.read, args=[process.stdout], daemon=True)
        # The disk is measured on another thread, so that a large copy holds up no other check.
        with process.stdin, ThreadPoolExecutor(1) as walker:
            try:
                reader.start()
                limit = _watch(family, usage, walker, output, limits.seconds, cancelled)
            finally:
                family.end()
        reader.join(1)
        if not limit and output.is_too_long:
            limit = "output"
        if not limit and usage.fills_disk([]):
            limit = "disk"
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    # A command that passed a limit has failed, even if it ended before we saw that.
    return Ran(exit_code=code or int(bool(limit)), output=output.text(), stopped_by=limit)


def _watch(
    family: Family,
    usage: Usage,
    walker: ThreadPoolExecutor,
    output: Printed,
    seconds: float,
    cancelled: threading.Event,
) -> Limit | None:
    """Wait until the command ends, is cancelled or passes a limit."""
    deadline = time.monotonic() + seconds
    disk = walker.submit(usage.fills_disk, [])
    while not cancelled.is_set():
        with suppress(subprocess.TimeoutExpired):
            family.first.wait(_SECONDS_BETWEEN_CHECKS)
            return "disk" if disk.result() else None
        if output.is_too_long:
            return "output"
        if time.monotonic() > deadline:
            return "time"
        processes = family.alive()
        if limit := usage.of_processes(processes):
            return limit
        if disk.done():
            if disk.result():
                return "disk"
            disk = walker.submit(usage.fills_disk, processes)
    return None


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    scratch = Path(tempfile.mkdtemp(prefix="swarms-")).resolve()
    try:
        yield scratch
    finally:
        variables = _SYSTEM_PATH | {"scratch": str(scratch)}
        subprocess.run(["/bin/sh", "-c", _REMOVE], env=variables, capture_output=True, check=False)
