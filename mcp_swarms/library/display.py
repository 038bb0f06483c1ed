"""Printing messages in a terminal. Markup and control characters in them have no effect."""

from itertools import cycle

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from mcp_swarms.core.agent_spec import SYSTEM, USER
from mcp_swarms.core.conversation import PublicMessage, heading
from mcp_swarms.text import printable

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


class Display:
    def __init__(self, *, stderr: bool = False) -> None:
        self.console = Console(highlight=False, stderr=stderr)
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
