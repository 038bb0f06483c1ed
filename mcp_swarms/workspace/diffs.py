"""Git diffs, without the changes to secret files and lock files."""

import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from mcp_swarms.decoding import decode, guess_warning
from mcp_swarms.errors import InvalidInputError
from mcp_swarms.text import clean, redaction_warnings, shorten
from mcp_swarms.workspace.git import Git, GitError
from mcp_swarms.workspace.roots import SECRET, Roots, UnreadableError
from mcp_swarms.workspace.secrets import holds_private_key, is_secret
from mcp_swarms.workspace.walk import LOCK_FILE, FileWalker, is_lock_file

# No leading dash, which is an option, and no colon, which names a file in a commit.
_REVISION = re.compile(r"[\w@][\w./@^~{}+-]{0,200}")
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--relative"),
    *("--ignore-submodules=dirty", "--submodule=short", "--find-renames"),
)
_CONTEXT = "--unified=10"


@dataclass
class Changes:
    patch: str
    #: Files that git does not track yet.
    new: list[Path]
    #: About changes that the patch omits, guessed encodings and hidden credentials.
    warnings: list[str]


class _Change(NamedTuple):
    #: Two for a renamed file.
    names: list[str]
    #: Git's ids of the content before and after.
    blobs: set[str]


def changes(walker: FileWalker, folder: Path, which: str) -> Changes:
    """The diff of `folder`, without forbidden files. `walker` records which were left out."""
    try:
        return _changes(walker, Git(folder), which)
    except GitError as error:
        raise InvalidInputError(
            f"`diff` failed in {folder}: {error}. Name the project's folder in `repository`, or "
            "use `files`, which works without git."
        ) from None


def _changes(walker: FileWalker, git: Git, which: str) -> Changes:
    roots, folder = walker.roots, git.folder
    prefix = "" if folder == roots.first else f"{roots.name(folder)}/"
    diff = (*_DIFF, f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}", *_compared(git, which))
    changed, excluded = _changed(git, *diff), []
    with_keys = _blobs_with_keys(git, changed)
    for names, blobs in changed:
        reasons = (_why_excluded(roots, folder / name) for name in names)
        if reason := SECRET if blobs & with_keys else next(filter(None, reasons), None):
            for name in names:  # Both names of a renamed file, or it would show as new, whole.
                walker.leave_out(roots.name(folder / name), reason)
                excluded.append(f":(exclude,literal){name}")
    sections, warnings = [], []
    for raw in re.split(rb"(?m)^(?=diff --)", git(*diff, _CONTEXT, "--", ".", *excluded)):
        guesses: list[str] = []  # Each file may have its own encoding.
        section = decode(raw, guesses.append) or raw.decode(errors="replace")
        name = clean(section.partition("\n")[0].rpartition(" b/")[2])
        if holds_private_key(section):
            walker.leave_out(name, SECRET)
        else:
            sections.append(clean(section))
            warnings += redaction_warnings(f"The diff of {name}", section)
            warnings += [guess_warning(f"The diff of {name}", guess) for guess in guesses]
    is_working_tree = which != "staged" and ".." not in which
    new = git.names("ls-files", "--others", "--exclude-standard", "-z") if is_working_tree else []
    everywhere = _changed(git, *diff, "--no-relative")
    if (elsewhere := len(everywhere) - len(changed)) > 0:
        warnings.append(f"The diff covers only {folder}. Changed files outside it: {elsewhere}.")
    if os.path.lexists(folder / ".gitmodules"):
        warnings.append("The diff shows nothing inside submodules. Name one as `repository`.")
    return Changes("".join(sections), [folder / name for name in new], warnings)


def _changed(git: Git, *diff: str) -> list[_Change]:
    fields, found = iter(git.names(*diff, "--raw", "--no-abbrev", "-z")), []
    for line in fields:
        *_, before, after, status = line.split()
        found.append(_Change(list(islice(fields, 2 if status[0] in "RC" else 1)), {before, after}))
    return found


def _blobs_with_keys(git: Git, changed: list[_Change]) -> set[str]:
    """The compared versions that hold a private key. The file on disk may no longer have it."""
    blobs = git.blobs({blob for change in changed for blob in change.blobs})
    return {blob for blob, data in blobs if holds_private_key(data.decode(errors="replace"))}


def _why_excluded(roots: Roots, path: Path) -> str | None:
    try:
        roots.allow(path.parent)  # For a link, git shows only the target's path.
    except UnreadableError as error:
        return error.reason
    # A change in the middle of a key would show without the header that identifies it as a key.
    if is_secret(PurePath(path.name)) or holds_private_key(_text(roots, path)):
        return SECRET
    return LOCK_FILE if is_lock_file(path) else None


def _text(roots: Roots, path: Path) -> str:
    try:
        return roots.read(path).decode(errors="replace")
    except UnreadableError:
        return ""


def _compared(git: Git, which: str) -> list[str]:
    """The arguments that say what to compare. None of them is the caller's own text."""
    if which == "staged":
        return ["--cached"]
    if which == "working":
        empty = ("hash-object", "-t", "tree", "--stdin")  # For a repository with no commit.
        return [_commit(git, "HEAD") or git(*empty).decode().strip()]
    parts = re.split(r"(\.\.\.?)", which, maxsplit=1)
    for at in range(0, len(parts), 2):
        if not (commit := _commit(git, parts[at] or "HEAD")):
            raise InvalidInputError(
                f"`diff`: {shorten(parts[at], 80)!r} is no commit in {git.folder}. Give "
                "working, staged, or a range such as main...HEAD."
            )
        parts[at] = commit
    return ["".join(parts)]


def _commit(git: Git, revision: str) -> str:
    if not _REVISION.fullmatch(revision):
        return ""
    arguments = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    return git(*arguments, may_fail=True).decode().strip()
