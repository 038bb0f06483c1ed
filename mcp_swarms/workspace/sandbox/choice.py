"""Choosing this machine's sandbox, or refusing with the remedy. Nothing runs without one."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings
from mcp_swarms.workspace.sandbox.base import Sandbox

_PROGRAMS = {"bubblewrap": "bwrap", "srt": "srt"}
_INSTALL = {
    "bubblewrap": "Install it with `sudo apt install bubblewrap`, or your system's equivalent.",
    "srt": "Install it with `npm install -g @anthropic-ai/sandbox-runtime`.",
}
_MEND = {
    "bubblewrap": "On Ubuntu 24.04, run `sudo apt install apparmor-profiles && sudo "
    "apparmor_parser -r /usr/share/apparmor/extra-profiles/bwrap-userns-restrict`. In Docker, "
    "start the container with `--security-opt seccomp=unconfined --security-opt "
    "apparmor=unconfined --security-opt systempaths=unconfined`.",
    "srt": "Update it with `npm install -g @anthropic-ai/sandbox-runtime`. It needs Node.js 20.11 "
    "or newer and ripgrep (`brew install node ripgrep`), and on Linux bubblewrap and socat.",
}
_CHECK_SECONDS = 60
#: The programs that have passed the self-check in this process.
_checked: set[str] = set()


def require_commands(settings: Settings) -> None:
    """Refuse if commands are off, or no sandbox is installed. It starts no process."""
    if not settings.may_run_commands:
        needed = ["RUN_COMMANDS", "RUN_COMMANDS_OVER_HTTP"][: 1 + settings.over_http]
        switches = " and ".join(f"MCP_SWARMS_{name}=true" for name in needed)
        raise ConfigurationError(
            f"Running commands is off{' for HTTP callers' if settings.over_http else ''}. To let "
            f"agents run them in a sandbox, the operator sets {switches} (`run_commands`)."
        )
    _installed(settings)


async def open_sandbox(settings: Settings) -> Sandbox:
    """A sandbox that has passed its self-check."""
    require_commands(settings)
    # These need psutil, which most runs do not.
    from mcp_swarms.workspace.sandbox.bubblewrap import Bubblewrap
    from mcp_swarms.workspace.sandbox.limits import Limits
    from mcp_swarms.workspace.sandbox.self_check import find_fault
    from mcp_swarms.workspace.sandbox.srt import Srt

    name, program = _installed(settings)
    limits = Limits(settings.command_timeout_seconds)
    private = [Path.home().resolve(), settings.home.resolve()]
    backend = Srt if name == "srt" else Bubblewrap
    sandbox = backend(name, program, limits, settings.sandbox_folders, private)
    if program not in _checked:
        if fault := await find_fault(replace(sandbox, limits=Limits(_CHECK_SECONDS), folders=[])):
            raise ConfigurationError(f"No command may run, because {name} {fault}. {_MEND[name]}")
        _checked.add(program)
    return sandbox


def _installed(settings: Settings) -> tuple[str, str]:
    """The sandbox's name, and the path of its program."""
    if sys.platform == "win32":
        raise ConfigurationError("Windows has no sandbox for commands. Use WSL 2: `wsl --install`.")
    name = settings.sandbox or ("srt" if sys.platform == "darwin" else "bubblewrap")
    if not (program := shutil.which(_PROGRAMS[name])):
        raise ConfigurationError(f"Commands need the sandbox {name}. {_INSTALL[name]}")
    return name, str(Path(program).absolute())
