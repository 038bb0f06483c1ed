"""Which lines of a file's diff can take a comment."""

import re
from dataclasses import dataclass

from mcp_swarms.code_review.hosts.base import InlineComment

_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


@dataclass(frozen=True)
class Line:
    hunk: int
    #: An added line has no old number, and a removed line no new one.
    old: int | None
    new: int | None


class Hunks:
    def __init__(self, patch: str) -> None:
        self._lines: dict[tuple[str, int], Line] = {}
        hunk = old = new = 0
        for text in patch.split("\n"):
            if header := _HEADER.match(text):
                hunk, old, new = hunk + 1, int(header[1]), int(header[2])
            elif hunk and text.startswith((" ", "+", "-")):
                line = Line(hunk, None if text[0] == "+" else old, None if text[0] == "-" else new)
                if line.old is not None:
                    self._lines["removed", old] = line
                    old += 1
                if line.new is not None:
                    self._lines["new", new] = line
                    new += 1

    def last_line(self, comment: InlineComment) -> Line | None:
        """None unless one hunk has all its lines: a suggestion on fewer would be wrong."""
        first = self._lines.get((comment.side, comment.first_line))
        last = self._lines.get((comment.side, comment.last_line))
        return last if first and last and first.hunk == last.hunk else None
