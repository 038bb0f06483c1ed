"""The `files` tools, which let an agent read, list and search files."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

from mcp_swarms.core.attachments import Revision, ToolText, numbered
from mcp_swarms.core.tool_loop import MAX_RESULT_CHARACTERS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.file_types import attachment, image_type, is_document
from mcp_swarms.workspace.line_search import LineSearch
from mcp_swarms.workspace.roots import Roots, UnreadableError
from mcp_swarms.workspace.sources import source_before, source_of
from mcp_swarms.workspace.walk import FileWalker, is_folder

_MAX_NAMES, _MAX_MATCHES, _MAX_NOTES = 300, 100, 8
_MAX_LINES_WITH_CONTEXT = 300


def file_tools(folder: str | Path, *others: str | Path) -> list[Callable[..., str]]:
    """Make the tools `read_file`, `list_files` and `search_files` for an agent.

    They can read only inside these folders, and never read secret files such as `.env`.
    Relative paths start at the first folder.

    Example:
        reviewer = Agent(agent_name="Reviewer", tools=file_tools("src", "docs"))
        print(reviewer.run("Where are the settings loaded?"))

    Raises:
        InvalidInputError: If one of the paths is not a folder.
    """
    folders = [Path(given).expanduser() for given in (folder, *others)]
    if wrong := next((path for path in folders if not is_folder(path)), None):
        raise InvalidInputError(f"{wrong} is not a folder. Name one that the agent may read.")
    return FileTools(Roots(folders)).tools


class FileTools:
    def __init__(self, roots: Roots, revision: Revision | None = None) -> None:
        """In the folder of `revision`, the tools see its files in place of those on disk."""
        self._roots, self.source = roots, source_of(roots, revision)
        self._revision = revision
        self.tools: list[Callable[..., str]] = [self.read_file, self.list_files, self.search_files]

    def read_file(
        self, path: str, first_line: int = 1, last_line: int = 0, old: bool = False
    ) -> str:
        """Read text, PDF, Office or .ipynb files, with line numbers. old: as before the diff."""
        if 0 < last_line < first_line:
            raise InvalidInputError("`last_line` is before `first_line`. Give a line's number.")
        notes: list[str] = []
        file = self._roots.locate(path)
        source = source_before(self._roots, self._revision, file) if old else self.source
        lines = numbered(self._text(file, source.read(file), notes)).split("\n")
        first, last = max(first_line, 1), last_line if last_line > 0 else len(lines)
        piece: list[str] = []
        room = MAX_RESULT_CHARACTERS - 100 - len(_heading(notes))
        for number, line in enumerate(lines[first - 1 : last], first):
            room -= len(line) + 1
            if room < 0 and piece:
                piece.append(f"[More from first_line={number}, of {len(lines)}.]")
                break
            piece.append(line)
        text = "\n".join(piece) or f"It has only {len(lines)} lines."
        return _with_warnings(_heading(notes) + text, notes)

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder, or those that match a glob such as src/**/*.py."""
        notes: list[str] = []
        found = _first(_MAX_NAMES, map(self._roots.name, self._files(path, notes)))
        return _with_warnings(found, notes)

    def search_files(
        self, text: str, path: str = ".", context: int = 0, regex: bool = False
    ) -> str:
        """Find text, in any case, in a file, folder or glob. context: lines around each hit."""
        search = LineSearch(text, context, regex)
        notes: list[str] = []
        about_ignores: list[str] = []
        is_named = not self.source.is_many(self._roots.locate(path))
        matches = self._matches(search, self._files(path, about_ignores), notes, is_named)
        found = _first(_MAX_LINES_WITH_CONTEXT if search.context else _MAX_MATCHES, matches)
        return _with_warnings(_heading(notes) + found, about_ignores + notes)

    def _matches(
        self, search: LineSearch, files: Iterable[Path], notes: list[str], is_named: bool
    ) -> Iterator[str]:
        for file, data in self.source.read_each(files):
            name = self._roots.name(file)
            try:
                content = self._text(file, data, notes)
            except UnreadableError as error:
                if is_named:
                    raise
                if is_document(name):  # Nobody expects a match in an image or a program.
                    notes.append(f"{name} was not searched: it {error.reason}.")
                continue
            yield from search.lines(name, content)

    def _files(self, given: str, notes: list[str]) -> Iterable[Path]:
        path = self._roots.locate(given)
        if self.source.is_many(path):
            return self.source.find(path, FileWalker(self._roots, notes))
        self.source.read(path)  # A named file that cannot be read is an error, not no result.
        return [path]

    def _text(self, path: Path, data: bytes, notes: list[str]) -> str:
        name = self._roots.name(path)
        if image_type(data):
            raise UnreadableError(name, "is an image", "Only the user can attach one.")
        return attachment(name, data, notes.append).content


def _with_warnings(text: str, notes: list[str]) -> ToolText:
    result = ToolText(text)
    result.warnings = _shown(notes)
    return result


def _shown(notes: list[str]) -> list[str]:
    hidden = len(notes) - _MAX_NOTES
    more = [f"{hidden} more warnings about files are not shown."] if hidden > 0 else []
    return notes[:_MAX_NOTES] + more


def _heading(notes: list[str]) -> str:
    """Warnings, such as a guessed encoding. They go first, so that the transcript shows them."""
    return f"[{' '.join(_shown(notes))}]\n" if notes else ""


def _first(limit: int, lines: Iterable[str]) -> str:
    found = list(islice(lines, limit + 1))
    more = ["[There are more. Ask for less.]"] if found[limit:] else []
    return "\n".join(found[:limit] + more) or "Nothing was found."
