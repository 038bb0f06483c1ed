"""A conversation in the terminal. What a model wrote is shown as text, and never obeyed."""

from itertools import cycle

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from mcp_swarms.runs.markdown import heading
from mcp_swarms.runs.result import Result, Row
from mcp_swarms.text import printable

_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")


class Display:
    def __init__(self, console: Console) -> None:
        self.console = console
        self._unused = cycle(_COLOURS)
        self._colours = {"User": "dim"}

    def message(self, row: Row) -> None:
        if row.role not in self._colours:
            self._colours[row.role] = next(self._unused)
        title, colour = Text(printable(heading(row))), self._colours[row.role]
        body = Text(printable(row.content.strip()))
        self.console.print(Panel(body, title=title, title_align="left", border_style=colour))

    def line(self, text: str, style: str = "") -> None:
        self.console.print(Text(printable(text), style))

    def problems(self, result: Result) -> None:
        for failure in result.failures:
            self.line(f"{failure.agent_name or 'The run'} failed: {failure.message}", "red")
        for warning in result.warnings:
            self.line(warning, "yellow")
