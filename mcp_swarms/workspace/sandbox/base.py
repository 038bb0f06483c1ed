"""The seam between what runs commands and the sandbox that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

Limit = Literal["time", "output", "memory", "processes", "disk"]


@dataclass(frozen=True)
class Command:
    #: For the shell.
    text: str
    #: The only folder whose changes outlast the command. It starts there.
    copy: Path
    #: The checkout that was copied. The command can read none of it but `dependencies`.
    original: Path
    #: Installed packages, read-only. One inside `original` is at the same place in the copy.
    dependencies: Sequence[Path] = ()


class Ran(BaseModel):
    exit_code: int
    #: Both streams, in the order written. The middle of a long one is left out.
    output: str
    #: The limit that ended it.
    stopped_by: Limit | None = None


class Sandbox(Protocol):
    name: str

    async def run(self, command: Command) -> Ran:
        """When this returns or is cancelled, none of the command's processes is left.

        Run one command at a time in a copy: its links are checked only as a command starts.
        """
