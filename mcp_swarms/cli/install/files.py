"""Reading and replacing another program's settings file, without ever leaving it damaged."""

import itertools
import os
import shutil
import sys
import tempfile
from pathlib import Path

from mcp_swarms.decoding import decode
from mcp_swarms.errors import ConfigurationError


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._data: bytes | None = path.read_bytes()
        except FileNotFoundError:
            self._data = None
        except OSError as error:
            raise ConfigurationError(f"it cannot be read ({error.strerror})") from None
        guesses: list[str] = []  # Writing back a wrong guess at a code page would garble the file.
        text = decode(self._data or b"", guesses.append)
        if text is None or any(not guess.startswith("utf") for guess in guesses):
            raise ConfigurationError("it is not saved as UTF-8")
        self.text = text

    def replace(self, text: str) -> Path | None:
        """Write `text` as plain UTF-8, which every client reads. Returns the backup, if any."""
        if b"\r\n" in (self._data or b"").replace(b"\0", b""):
            text = text.replace("\n", "\r\n")
        target, backup = self.path.resolve(), None
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if self._data is not None:
                # A rename would go through, but somebody made the file read-only on purpose.
                if not os.access(target, os.W_OK):
                    raise ConfigurationError("it is read-only")
                backup = self._unused_backup()
                _write(backup, self._data, like=target)
            _write(target, text.encode(), like=target)
        except OSError as error:
            raise ConfigurationError(f"it cannot be written ({error.strerror})") from None
        return backup

    def _unused_backup(self) -> Path:
        # Beside the link and not its target, which may be in a published repository of dotfiles.
        names = (Path(f"{self.path}.{number}.bak") for number in itertools.count(1))
        return next(name for name in names if not os.path.lexists(name))


def _write(path: Path, data: bytes, like: Path) -> None:
    """Write all or nothing, with the owner and mode of `like`, or else for this user only."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if like.exists():
            shutil.copymode(like, draft)
            if sys.platform != "win32" and os.geteuid() == 0:
                os.chown(draft, like.stat().st_uid, like.stat().st_gid)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
