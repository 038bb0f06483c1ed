"""Running a program to its end, then killing any child processes that it left."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from mcp_swarms.models.clis.program import Output
from mcp_swarms.settings import variable
from mcp_swarms.threads import in_thread

# An allow-list, since too many variables can switch a program to a billed API.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|TE?MP|XDG_\w+|DBUS_SESSION_BUS_ADDRESS"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|VOLTA_HOME|(ASDF|MISE)_(DATA_)?DIR"
    r"|SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|USER(NAME|PROFILE|DOMAIN)|HOME(DRIVE|PATH)"
    r"|(LOCAL)?APPDATA|PROGRAM(DATA|FILES|FILES\(X86\))",
    re.IGNORECASE,
)
_MOST_BYTES = 32_000_000


def inherited(also: tuple[str, ...]) -> dict[str, str]:
    """What a program needs of our environment to run, find its login and reach the network."""
    names = (name for name in list(os.environ) if name in also or _INHERITED.fullmatch(name))
    return {name: value for name in names if (value := variable(name))}


async def run(command: list[str], stdin: str, folder: Path, environment: dict[str, str]) -> Output:
    # Files, not pipes: they cannot fill up, a stray child cannot keep us waiting on them,
    # and they work on every kind of event loop.
    with TemporaryFile() as given, TemporaryFile() as stdout, TemporaryFile() as stderr:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        process = subprocess.Popen(
            command,
            stdin=given,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        try:
            code = await in_thread(process.wait)
        finally:
            _kill_group(process)  # With no `await`, so that a second cancellation cannot skip it.
        return Output(code, _read(stdout), _read(stderr))


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            taskkill = Path(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "taskkill.exe")
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    [taskkill, "/T", "/F", "/PID", str(process.pid)],
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=5,
                    creationflags=subprocess.CREATE_NO_WINDOW,
                )
            process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for zombies.
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)  # Its folder is removed next, and must not be written to again.


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(_MOST_BYTES).decode(errors="replace")
