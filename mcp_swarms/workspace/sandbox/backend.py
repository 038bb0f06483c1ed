"""What every sandbox does alike. A subclass says only how its program is started."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.sandbox.base import Command, Ran
from mcp_swarms.workspace.sandbox.limits import Limits
from mcp_swarms.workspace.sandbox.supervisor import supervise
from mcp_swarms.workspace.sandbox.view import View

MAX_COMMAND_BYTES = 100_000


@dataclass
class Backend(ABC):
    name: str
    program: str
    limits: Limits
    #: The operator's `sandbox_folders`.
    folders: Sequence[Path]
    #: Folders to hide even if they are inside one that can be read.
    private: Sequence[Path]

    @abstractmethod
    def command_line(
        self, script: Path, view: View, scratch: Path
    ) -> AbstractContextManager[list[str]]:
        """What runs `script`. Of `scratch`, the command may write only the script's folder."""

    async def run(self, command: Command) -> Ran:
        text = command.text.encode(errors="replace")
        if len(text) > MAX_COMMAND_BYTES or b"\0" in text:
            raise InvalidInputError(
                f"A command may have up to {MAX_COMMAND_BYTES:,} bytes, and no null character."
            )
        view = View.of(command, self.folders)

        def prepare(scratch: Path) -> AbstractContextManager[list[str]]:
            temporary = scratch / "tmp"
            (temporary / "home").mkdir(parents=True)
            # In a file, the text passes through no shell outside the sandbox.
            script = temporary / ".command"
            script.write_bytes(text)
            return self.command_line(script, view, scratch)

        ran = await supervise(prepare, view.copy, self.limits)
        for folder in view.left_out:
            ran.output += f"\n[{folder} was not provided, because a link or a file is in its way]"
        return ran


def shell_for(script: Path) -> list[str]:
    # Models write for bash. With -c, its messages do not name the script's path.
    shell = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
    # srt would report a shell that these signals ended as a success.
    text = f'trap "exit 143" INT TERM; {shell} -c "$(/bin/cat "$0")"; exit $?'
    return ["/bin/sh", "-c", text, str(script)]
