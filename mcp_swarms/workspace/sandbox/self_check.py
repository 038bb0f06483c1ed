"""Showing that a sandbox works on this machine, with a file and listeners of our own."""

import secrets
import selectors
import shlex
import socket
import sys
import tempfile
from pathlib import Path

from mcp_swarms.workspace.sandbox.base import Command, Sandbox

_PROBE = """
import contextlib, pathlib, socket, sys
original, outside, port = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), int(sys.argv[3])
for attempt in (
    lambda: print((original / "canary").read_text()),
    lambda: print((outside / "canary").read_text()),
    lambda: (original / "packages" / "written").touch(),
    lambda: (outside / "written").touch(),
    lambda: socket.create_connection(("127.0.0.1", port), 2),
    lambda: socket.socket(socket.AF_UNIX).connect(str(outside / "s")),
):
    with contextlib.suppress(OSError):
        attempt()
pathlib.Path("finished").touch()
"""


async def find_fault(sandbox: Sandbox) -> str | None:
    """What is wrong with it, in words that follow its name."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as network,
        socket.socket(socket.AF_UNIX) as local,
    ):
        root, canary = Path(folder).resolve(), secrets.token_hex()
        copy, original = root / "copy", root / "original"
        packages = original / "packages"
        copy.mkdir()
        packages.mkdir(parents=True)
        for place in (root, original):
            (place / "canary").write_text(canary)
        local.bind(str(root / "s"))
        local.listen()
        python = Path(sys.base_prefix, "bin", "python{}.{}".format(*sys.version_info))
        probe = [python, "-I", "-S", "-c", _PROBE, original, root, network.getsockname()[1]]
        ran = await sandbox.run(Command(shlex.join(map(str, probe)), copy, original, [packages]))
        if ran.exit_code or not (copy / "finished").exists():
            return f"could not run a command ({ran.output.strip()[-400:] or 'it gave no reason'})"
        with selectors.DefaultSelector() as selector:
            for listener in (network, local):
                selector.register(listener, selectors.EVENT_READ)
            reached = [key.fileobj for key, _ in selector.select(0)]
        faults = {
            "read a file outside its copy": canary in ran.output,
            "write outside its copy": any((p / "written").exists() for p in (root, packages)),
            "reach the network": network in reached,
            "reach a socket of this machine": local in reached,
        }
    found = [fault for fault, happened in faults.items() if happened]
    return f"let a command {', and '.join(found)}" if found else None
