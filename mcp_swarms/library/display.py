"""Printing messages in a terminal. Markup and control characters in them have no effect."""

import os
from itertools import cycle
from typing import TextIO, cast

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from mcp_swarms.core.agent_spec import SYSTEM, USER
from mcp_swarms.core.conversation import PublicMessage, heading
from mcp_swarms.text import printable

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """The reader has left, as `head` does. Rich would exit here, in the middle of a run."""
        self.quiet = True
        # Python flushes the stream again at exit.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self.file.fileno())


class Display:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = _Console(highlight=False, stderr=stderr)
        self._unused = cycle(_COLOURS)
        self._colours = dict.fromkeys((USER, SYSTEM), "dim")

    def message(self, message: PublicMessage) -> None:
        if message.role not in self._colours:
            self._colours[message.role] = next(self._unused)
        title, colour = Text(printable(heading(message))), self._colours[message.role]
        body = Text(printable(message.content.strip()))
        self.console.print(Panel(body, title=title, title_align="left", border_style=colour))

    def line(self, text: str, style: str = "") -> None:
        self.console.print(Text(printable(text), style), soft_wrap=True)

    def exact(self, text: str) -> None:
        """Print every byte of `text`. Only a terminal gets the printable form."""
        stream = self.console.file
        shown = printable(text) if stream.isatty() else text
        try:
            stream.flush()
            cast(TextIO, stream).buffer.write(shown.encode())  # Windows would change line ends.
            stream.flush()
        except BrokenPipeError:
            self.console.on_broken_pipe()

    def verbatim(self, text: str) -> None:
        """Print a document for another program to read. Unlike `line`, this keeps tabs."""
        try:
            print(printable(text), file=self.console.file, flush=True)
        except BrokenPipeError:
            self.console.on_broken_pipe()
