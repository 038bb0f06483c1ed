"""`path:10-20` in `files`: some lines of a file, under their true numbers."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from mcp_swarms.core.attachments import TEXT, Attachment
from mcp_swarms.workspace.roots import UnreadableError

_RANGE = re.compile(r"(.+):([0-9]{1,12})(?:-([0-9]{1,12}))?")
# Plain text would be numbered again, from 1.
_NUMBERED = "text/x-numbered-lines"


class LineRange(NamedTuple):
    path: Path
    first: int
    last: int

    def of(self, file: Attachment) -> Attachment:
        if file.media_type != TEXT:
            remedy = "A range is for lines of a text file, not pages or rows. Attach it whole."
            raise UnreadableError(file.path, "has no line numbers", remedy)
        lines = self.within(file.path, file.content)
        numbered = (f"{number}| {line}" for number, line in enumerate(lines, self.first))
        return Attachment(self._named(file.path), _NUMBERED, "\n".join(numbered))

    def within(self, name: str, text: str) -> list[str]:
        """These lines of `text`. Raises `UnreadableError` if it does not have them."""
        if not 1 <= self.first <= self.last:
            remedy = "Lines count from 1, and the lower number comes first, as in :10-20."
            raise UnreadableError(self._named(name), "is not a range of lines", remedy)
        lines = text.removesuffix("\n").split("\n") if text else []
        if self.last > len(lines):
            remedy = f"The file ends at line {len(lines)}, so give lines up to that."
            raise UnreadableError(self._named(name), "goes past the end", remedy)
        return lines[self.first - 1 : self.last]

    def _named(self, name: str) -> str:
        end = "" if self.last == self.first else f"-{self.last}"
        return f"{name}:{self.first}{end}"


def line_range(path: Path) -> LineRange | None:
    """The range at the end of `path`, unless a file has that very name."""
    # Only the last part is searched, so the colon of a drive never counts.
    found = _RANGE.fullmatch(path.name)
    if not found or os.path.lexists(path):
        return None
    return LineRange(path.parent / found[1], int(found[2]), int(found[3] or found[2]))
