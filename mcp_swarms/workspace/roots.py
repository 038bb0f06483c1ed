"""The folders that may be read, and the checks on every path."""

import copy
import os
import re
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import TypeVar
from urllib.parse import unquote

from mcp_swarms.core.limits import MAX_FILE_BYTES, MAX_PATH_CHARACTERS
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, shorten, unquoted
from mcp_swarms.workspace.secrets import is_secret

AnyPath = TypeVar("AnyPath", bound=PurePath)
SECRET = "may hold secrets"
TOO_LARGE = f"is over the limit of {MAX_FILE_BYTES // 10**6} MB"
_LINES = "Leave the line number out, or write path:10-20 in `files`."
_UPLOADS = "If it was uploaded to a chat, this server cannot reach it: put its text in `task`."
# Do not block on a pipe, or follow a link that replaced the file after the check.
_SAFE_OPEN_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class UnreadableError(InvalidInputError):
    """A file cannot be read. If it was found in a folder, it is skipped with `reason`."""

    def __init__(self, name: object, reason: str, remedy: str = "Leave it out.") -> None:
        super().__init__(f"{shorten(clean(str(name)), 200)} {reason}. {remedy}")
        self.reason = reason


class Roots:
    def __init__(self, folders: Iterable[Path], private: Path | None = None) -> None:
        """The folder `private` is never read, even if it is inside a root."""
        self._given = [folder.absolute() for folder in folders]
        self.folders = [_real(folder) for folder in self._given]
        self._private = private and _real(private)

    @property
    def first(self) -> Path:
        self.require()
        return self.folders[0]

    def require(self) -> None:
        if not self.folders:
            raise InvalidInputError(
                "This server may read no folder. Have the operator name some in "
                "MCP_SWARMS_ROOTS, or put the text in `task`."
            )

    def starting_at(self, folder: Path) -> "Roots":
        """The same, but relative paths start at `folder`, which is inside a root."""
        other = copy.copy(self)
        other.folders = list(dict.fromkeys([folder, *self.folders]))
        return other

    def may_hold(self, folder: Path, name: str) -> bool:
        """A quicker `allow_name`, for each of the many files in an allowed folder."""
        is_private = f"{folder}/{name}".casefold().startswith(f"{self._private}/".casefold())
        return not is_private and not is_secret(PurePath(name))

    def locate(self, given: str) -> Path:
        """The absolute path for a caller's text. It may be missing or forbidden."""
        path = placed(given, self.first)
        # On Windows, even looking up \\host\share would sign in to that host.
        if not any(root.is_relative_to(path.anchor) for root in self._given + self.folders):
            raise self._outside(given)
        return path

    def allow(self, path: Path) -> Path:
        """Resolve links in `path`. Raises UnreadableError if the result may not be read."""
        return self._allowed(path, _real(path))

    def allow_name(self, path: Path) -> Path:
        """As `allow`, for a file in git's history, to which the links on disk do not apply."""
        return self._allowed(path, Path(os.path.normpath(path)))

    def _allowed(self, path: Path, real: Path) -> Path:
        if (root := self.root_of(real)) is None:
            raise self._outside(path)
        as_named = path.relative_to(root) if path.is_relative_to(root) else PurePath(path.name)
        is_private = self._private and is_inside(real, self._private)
        if is_private or is_secret(as_named) or is_secret(PurePath(*real.parts[len(root.parts) :])):
            raise UnreadableError(path, SECRET, "Such files are never sent to a model.")
        return real

    def root_of(self, real: Path) -> Path | None:
        return next((root for root in self.folders if is_inside(real, root)), None)

    def name(self, real: Path) -> str:
        """The name to show for a file: relative to the first root, if it is inside it."""
        shown = real.relative_to(self.first) if real.is_relative_to(self.first) else real
        return clean(shown.as_posix())

    def read(self, path: Path) -> bytes:
        real = self.allow(path)
        try:
            if not stat.S_ISREG(real.stat().st_mode):
                raise UnreadableError(path, "is not a regular file")
            with os.fdopen(os.open(real, os.O_RDONLY | _SAFE_OPEN_FLAGS), "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except (FileNotFoundError, NotADirectoryError):
            advice = _LINES if re.search(r"[:#]L?\d", path.name) else _UPLOADS
            remedy = f"Relative paths start at {self.first}. {advice}"
            raise UnreadableError(path, "does not exist", remedy) from None
        except OSError as error:
            raise UnreadableError(path, f"cannot be read ({error.strerror})") from None
        if len(data) > MAX_FILE_BYTES:
            raise UnreadableError(path, TOO_LARGE)
        return data

    def _outside(self, name: object) -> UnreadableError:
        folders = ", ".join(map(str, self.folders))
        remedy = f"They are {folders}, and MCP_SWARMS_ROOTS can add more. {_UPLOADS}"
        return UnreadableError(name, "is outside the allowed folders", remedy)


def placed(given: str, start: AnyPath) -> AnyPath:
    """Parse a path as people paste it: in quotes, with `~`, or as a file:// address."""
    if len(given) > MAX_PATH_CHARACTERS:
        raise InvalidInputError(
            f"{given[:80]!r}… is over the limit of {MAX_PATH_CHARACTERS:,} characters for a "
            "path. Name a file, folder or glob, and put any text in `task`."
        )
    text = unquoted(given)
    if text.lower().startswith("file://"):
        text = unquote(text[len("file://") :].removeprefix("localhost"))
        text = text[1:] if text[2:3] == ":" else text  # Before a drive letter.
    if re.match(r"https?://", text, re.IGNORECASE):
        raise InvalidInputError("Web addresses are never fetched. Put the page's text in `task`.")
    if text[:2] in ("~", "~/", "~\\"):
        text = str(Path.home()) + text[1:]
    if not text or "\x00" in text:
        raise InvalidInputError(f"{given[:80]!r} is not a path. Name a file, folder or glob.")
    return start / text


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_inside(real: Path, folder: Path) -> bool:
    if real.is_relative_to(folder):
        return True
    # macOS ignores case, but keeps the case that the caller used.
    start = Path(*real.parts[: len(folder.parts)])
    try:
        return str(start).casefold() == str(folder).casefold() and start.samefile(folder)
    except OSError:
        return False
