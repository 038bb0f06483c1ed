"""The `files` tools, with which an agent looks things up for itself."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from mcp_swarms.core.attachments import numbered
from mcp_swarms.core.tool_loop import MAX_RESULT_CHARACTERS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import shorten
from mcp_swarms.workspace.file_types import attachment
from mcp_swarms.workspace.roots import Roots, UnreadableError
from mcp_swarms.workspace.walk import FileWalker, is_folder, is_glob

_MOST_NAMES, _MOST_MATCHES = 300, 100


def file_tools(folder: str | Path, *others: str | Path) -> list[Callable[..., str]]:
    """Tools that read, list and search in these folders, and nowhere else."""
    folders = [Path(given).expanduser() for given in (folder, *others)]
    if wrong := next((path for path in folders if not is_folder(path)), None):
        raise InvalidInputError(f"{wrong} is not a folder. Name one that the agent may read.")
    return FileTools(Roots(folders)).tools


class FileTools:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self.tools: list[Callable[..., str]] = [self.read_file, self.list_files, self.search_files]

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file or a PDF, with line numbers. A long one comes in pieces."""
        lines = numbered(self._text(self._roots.locate(path))).split("\n")
        piece: list[str] = []
        room = MAX_RESULT_CHARACTERS - 100
        for number, line in enumerate(lines[max(first_line, 1) - 1 :], max(first_line, 1)):
            if (room := room - len(line) - 1) < 0 and piece:
                return "\n".join([*piece, f"[More from first_line={number}, of {len(lines)}.]"])
            piece.append(line)
        return "\n".join(piece) or f"It has only {len(lines)} lines."

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder, or those that match a glob such as src/**/*.py."""
        return _first(_MOST_NAMES, map(self._roots.name, self._files(path)))

    def search_files(self, text: str, path: str = ".") -> str:
        """Find the lines that hold this exact text, in any case, in a file, folder or glob."""
        return _first(_MOST_MATCHES, self._matches(text.casefold(), self._files(path)))

    def _matches(self, wanted: str, files: Iterable[Path]) -> Iterator[str]:
        for file in files:
            try:
                content = self._text(file)
            except UnreadableError:
                continue
            for number, line in enumerate(content.split("\n"), 1):
                if wanted in line.casefold():
                    yield f"{self._roots.name(file)}:{number}: {shorten(line, 200)}"

    def _files(self, spelling: str) -> Iterable[Path]:
        path = self._roots.locate(spelling)
        if is_folder(path) or is_glob(path):
            return FileWalker(self._roots).find(path)
        self._roots.read(path)  # A named file that cannot be read is an error, not a blank.
        return [path]

    def _text(self, path: Path) -> str:
        file = attachment(self._roots.name(path), self._roots.read(path), lambda note: None)
        if file.is_image:
            raise UnreadableError(file.path, "is an image", "Only the user can attach one.")
        return file.content


def _first(most: int, lines: Iterable[str]) -> str:
    found = list(islice(lines, most + 1))
    more = ["[There are more. Narrow the path.]"] if found[most:] else []
    return "\n".join(found[:most] + more) or "Nothing was found."
