"""`--apply`: the only code that writes to the user's working tree."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from mcp_swarms.code_fix.patch import APPLY, with_lf
from mcp_swarms.code_fix.result import Fix
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.workspace.git.command import Git, GitError
from mcp_swarms.workspace.git.versions import shown
from mcp_swarms.workspace.roots import listed
from mcp_swarms.workspace.sandbox.edits import File, name_from_json
from mcp_swarms.workspace.sandbox.version import is_plain_path, read_file


def apply_fix(top: Path, fix: Fix) -> list[str]:
    """Write all of the patch or none of it, and return its files' names, fit to print.

    Raises InvalidInputError. The index is left as it is.
    """
    if not fix.patch:
        raise InvalidInputError("There is no patch to apply.")
    before = {name_from_json(name): digest for name, digest in fix.before.items()}
    if outside := [name for name in before if not is_plain_path(name)]:
        raise _refusal(f"it names files outside the working tree: {_listed(outside)}.")
    try:
        _apply(Git(Git(top.resolve()).top), fix.patch.encode(), before)
    except GitError as error:
        raise _refusal(f"{error}.") from None
    except OSError as error:
        raise _refusal(f"{error.strerror} ({shown(str(error.filename))}).") from None
    return sorted(map(shown, before))


def _apply(git: Git, patch: bytes, before: dict[str, str | None]) -> None:
    found = {name: _read(git.top, name) for name in before}
    if changed := [name for name in before if not _is_same(found[name], before[name])]:
        if _is_applied(git, patch):
            raise InvalidInputError(f"The patch is already applied to {_listed(changed)}.")
        raise _refusal(
            f"these files have changed since the fix began: {_listed(changed)}. "
            "Undo those changes, or run the fix again."
        )
    git(*APPLY, "--check", stdin=patch)  # It refuses a path through a link.
    modes = {name: (git.top / name).lstat().st_mode for name, file in found.items() if file}
    folders = {path for name in before for path in (git.top / name).parents}
    new_folders = [path for path in folders if not os.path.isdir(path)]  # noqa: PTH112
    try:
        git(*APPLY, stdin=patch)
        # Git only warns of a file that it cannot delete.
        kept = [name for name, file in found.items() if file and _read(git.top, name) == file]
        if kept and not _is_applied(git, patch):
            raise GitError(f"{_listed(kept)} could not be written")
    except BaseException:  # Git stops half way if a write fails.
        _restore(git.top, found, modes, new_folders)
        raise


def _read(top: Path, name: str) -> File | None:
    path = top / name
    if Path(os.path.realpath(path.parent)) != path.parent:
        return None
    try:
        return read_file(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_same(file: File | None, digest: str | None) -> bool:
    """A checkout may differ from its commit in line ends, and in which files are executable."""
    if not file or not digest:
        return not file and not digest
    if file.kind != "link" and not digest.startswith("link"):
        file = File(file.data, "executable" if digest.startswith("executable") else "file")
    return any(form and form.digest == digest for form in (file, with_lf(file)))


def _is_applied(git: Git, patch: bytes) -> bool:
    try:
        git(*APPLY, "--reverse", "--check", stdin=patch)
    except GitError:
        return False
    return True


def _restore(
    top: Path, found: dict[str, File | None], modes: dict[str, int], new_folders: list[Path]
) -> None:
    for name, file in found.items():
        if _read(top, name) not in (file, None):
            (top / name).unlink()
    for folder in sorted(new_folders, reverse=True):
        with suppress(OSError):  # Git may not have come to it.
            folder.rmdir()
    for name, file in found.items():
        if file and not _read(top, name):
            path = top / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if file.kind == "link":
                path.symlink_to(os.fsdecode(file.data))
            else:
                path.write_bytes(file.data)
                path.chmod(stat.S_IMODE(modes[name]))


def _refusal(cause: str) -> InvalidInputError:
    return InvalidInputError(f"The patch was not applied: {cause}")


def _listed(names: list[str]) -> str:
    return listed(sorted(map(shown, names)))
